/* The state of pick_agg: every row, gathered by the bytes of its key. */
#ifndef NODEGROUP_PICK_AGG_H
#define NODEGROUP_PICK_AGG_H

#include "pg/host.h"

#include "core/base/name_table.h"

typedef struct PickAggRow {
    char *node;
    double score; /* NaN for NULL */
} PickAggRow;

/* Keys that are equal but spelt differently, as 1 and 1.0 are, are merged only at the end. */
typedef struct PickAggRows {
    size_t count, capacity;
    PickAggRow *items;
} PickAggRows;

typedef struct PickAggArguments {
    int nodes;
    bool scored;
    Oid key_type;
    int16 key_length;
    bool key_by_value;
} PickAggArguments;

typedef struct PickAggState {
    PickAggArguments arguments;
    NameTable keys;
    PickAggRows *groups; /* The rows of each key, by its number. */
    int group_count, group_capacity;
} PickAggState;

/*
 * Appends the values in a key as text, each ended by a NUL, so that comparing bytes compares
 * value by value. False if one of them is NULL.
 */
bool pick_agg_spell_key(NgText *out, Datum key, Oid type);

#endif
