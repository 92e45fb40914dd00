/*
 * Turns the values that the tables store into a fleet's terms and codes. Most rows repeat the keys
 * of the row before, in the same places, and many of its values. So memos of what was last seen
 * save most look-ups in the dictionary.
 */
#ifndef NODEGROUP_DECODER_H
#define NODEGROUP_DECODER_H

#include "pg/json_value.h"

#include "core/fleet/fleet_write.h"

#define MEMO_TERMS 128
#define MEMO_BYTES 256

/* The key that was last seen in one place of a document, and its value if that was a string. */
typedef struct TermMemoEntry {
    const DictionaryEntry *name;
    Ref term;
    Ref value; /* The memo holds one use of it. */
} TermMemoEntry;

typedef struct TermMemo {
    bool names_metrics;
    TermMemoEntry places[MEMO_TERMS];
} TermMemo;

/* The last value of the type resources, as it was stored and as the fleet takes it. */
typedef struct AmountsMemo {
    size_t size;
    char stored[MEMO_BYTES];
    int count;
    TermAmount *items;
    double cpus;
} AmountsMemo;

/* The last value of nodes.devices, and its lists. The memo holds a use of each code. */
typedef struct DevicesMemo {
    Jsonb *stored;
    int count;
    TermCode *lists;
} DevicesMemo;

/* The caller sets the first two members and `metrics.names_metrics`, and zeroes the rest. */
typedef struct Decoder {
    Fleet *fleet;
    MemoryContext context; /* It lasts as long as the decoder. */
    TermMemo properties, metrics, scales, resources;
    AmountsMemo amounts;
    DevicesMemo devices;
} Decoder;

/* Gives up the memos' uses of codes. */
void decoder_end(Decoder *decoder);

/* Returns a use of the code for one property's value, or zero if that counts as absent. */
Ref decode_property(Fleet *fleet, const JsonbValue *json);

/* These fill in the node's properties, and its lists of devices for the terms of its capacity. */
void decode_properties(Decoder *decoder, JsonMembers properties, NodeImage *node);
void decode_devices(Decoder *decoder, Jsonb *stored, const AmountsMemo *capacity, NodeImage *node);

/* The members that are numbers or booleans. */
TermNumber *decode_numbers(Fleet *fleet, TermMemo *memo, JsonMembers members, int *count);

/* The positive amounts in a value of the type resources. The items last as long as the decoder. */
const AmountsMemo *decode_amounts(Decoder *decoder, Datum datum);

#endif
