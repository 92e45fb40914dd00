/* What the inventory readers share: they fill in one node's record at a time and hand it on. */
#ifndef NODEGROUP_NODE_READER_H
#define NODEGROUP_NODE_READER_H

#include "core/values/hostlist.h"
#include "core/values/resources.h"
#include "core/values/term.h"
#include "core/base/chars.h"

#define READER_MAX_NODES HOSTLIST_MAX_HOSTS
#define READER_MAX_FIELDS 4096 /* of one node */

#define READER_MIB (QUANTITY_ONE << 20)

typedef enum FieldKind {
    FIELD_STRING,
    FIELD_NUMBER,  /* as measure_number_length takes it */
    FIELD_BOOLEAN, /* true or false, in any case */
} FieldKind;

typedef struct NodeField {
    const char *term; /* in lower case */
    FieldKind kind;
    Chars text;
    bool in_array; /* even if it is the term's only value */
    Quantity unit; /* multiplies a metric */
} NodeField;

/* The values of one term are neighbours, and make an array. */
typedef struct NodeFields {
    int count, capacity;
    NodeField *items;
} NodeFields;

typedef enum Availability {
    NODE_UNSTATED,
    NODE_AVAILABLE,
    NODE_UNAVAILABLE,
} Availability;

typedef struct NodeRecord {
    NodeFields properties, metrics;
    Resources capacity; /* in no order, and with the zeros that the file states */
    int capacity_room;
    const char *restated; /* a property that the text gives in full, even if empty; or NULL */
    Availability availability;
    Chars reason;
} NodeRecord;

/* The caller sets the first five and zeroes the rest. */
typedef struct NodeReader {
    TermLookup look_up;
    bool (*take_node)(struct NodeReader *reader, Chars name);
    void (*warn)(const NgError *warning);
    void *state;
    bool is_format_named; /* The user chose the format, so it was not detected. */

    NodeRecord record;
    int line; /* being read, or 0 in a format without lines */
    int node_count;
    NgError error; /* once a function has returned false; its line is `line` */
} NodeReader;

void reader_start_node(NodeReader *reader);

/* Hands on the record under one name, or under each name of a hostlist. */
bool reader_emit(NodeReader *reader, Chars name);
bool reader_emit_hosts(NodeReader *reader, Chars hostlist);

void reader_warn(NodeReader *reader, const char *message, const char *hint);

/* An empty text adds nothing. reader_add_field is only for a term that the record lacks so far. */
void reader_add_field(NodeFields *fields, NodeField field);
void reader_add_property(NodeReader *reader, const char *term, FieldKind kind, Chars text);
void reader_add_list(NodeReader *reader, const char *term, Chars list, const char *separators);

/* Adds to what the record has of the term. */
bool reader_add_amount(NodeReader *reader, const char *term, Quantity amount);

/*
 * Reads an amount of a term. A bare number counts in `unit`. If that makes it fewer bytes than
 * 1 MiB, its unit was most likely forgotten, and it is refused.
 */
bool reader_quantity(NodeReader *reader, const char *term, Chars text, Quantity unit,
                     Quantity *result);

/* An empty text adds nothing. */
bool reader_add_resource(NodeReader *reader, const char *term, Chars text, Quantity unit);
bool reader_add_metric(NodeReader *reader, const char *term, Chars text, Quantity unit);

/* Slurm and PBS mean mega by a bare "m", which a quantity refuses as ambiguous. */
Chars reader_with_mega(Chars size);

/* A number that reads back as it is written: no plus sign, leading zero or exponent. */
bool reader_is_plain_number(Chars text);

/* What a scheduler says about one node. Keys ignore letter case. */
typedef struct Attribute {
    Chars key, value;
} Attribute;

typedef struct Attributes {
    int count, capacity;
    Attribute *items;
} Attributes;

bool attributes_add(Attributes *attributes, Chars key, Chars value, NgError *error);

/* The last value under any of the keys, which have "|" between them; else empty. */
Chars attributes_get(const Attributes *attributes, const char *keys);

/* Fills in the record of one node. */
typedef bool (*AttributeReader)(NodeReader *reader, const Attributes *attributes);

/* Hands on the node that the attributes describe, and empties them for the next. */
bool reader_emit_attributes(NodeReader *reader, Chars name, Attributes *attributes,
                            AttributeReader read);

#endif
