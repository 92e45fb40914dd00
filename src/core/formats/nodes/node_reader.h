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
    Chars heading;    /* the name as a table spells it, or empty */
    FieldKind kind;
    Chars text;
    bool in_array;  /* even if it is the term's only value */
    bool is_forced; /* The property keeps the node for the requests that name it. */
    Quantity unit;  /* multiplies a metric */
} NodeField;

/* The values of one term are neighbours, and make an array. */
typedef struct NodeFields {
    int count, capacity;
    NodeField *items;
} NodeFields;

/* Some alike units of a resource. A field with no text is absent. */
typedef struct DeviceRun {
    const char *term;
    Quantity count;
    NodeField type;
    NodeField place;   /* This is their socket, their file or their address. */
    bool has_identity; /* If one run of a resource has this, all its units are devices. */
} DeviceRun;

typedef struct DeviceRuns {
    int count, capacity;
    DeviceRun *items;
} DeviceRuns;

typedef enum Availability {
    NODE_UNSTATED,
    NODE_AVAILABLE,
    NODE_UNAVAILABLE,
} Availability;

typedef struct NodeRecord {
    NodeFields properties, metrics;
    Resources capacity; /* It is in no order, and keeps the zeros that the text states. */
    int capacity_room;
    DeviceRuns devices;
    bool is_partial; /* The source may have left out terms that the node still has. */
    Availability availability;
    Chars reason;
} NodeRecord;

/* The caller sets the first six and zeroes the rest. */
typedef struct NodeReader {
    TermLookup look_up;
    bool (*take_node)(struct NodeReader *reader, Chars name);
    void (*warn)(const NgError *warning);
    /* Gives the text of a file that the inventory includes, if the user has passed it. */
    bool (*find_file)(struct NodeReader *reader, Chars path, Chars *text);
    void *state;
    bool is_format_named; /* The user chose the format, so it was not detected. */

    /*
     * A format sets these two before it hands on a node. They say what an import removes from it:
     * the terms that the last text from the same source gave it, and the restated terms, which this
     * text gives in full whoever has set them. `restated` has "|" before each name.
     */
    const char *source;
    NgText restated;
    Resources licences; /* The whole cluster has these. They too are set before the first node. */

    NodeRecord record;
    const char *file; /* the included file that is being read, or NULL */
    int line;         /* being read, or 0 in a format without lines */
    int node_count;
    NgError error; /* This is set once a function has returned false, and lies at `line`. */
} NodeReader;

void reader_start_node(NodeReader *reader);

/* Hands on the record under one name, or under each name of a hostlist. */
bool reader_emit(NodeReader *reader, Chars name);
bool reader_emit_hosts(NodeReader *reader, Chars hostlist);

/* `terms` has "|" between its names. */
void reader_restate(NodeReader *reader, const char *terms);

void reader_warn(NodeReader *reader, const char *message, const char *hint);

/* An empty text adds nothing. reader_add_field is only for a term that the record lacks so far. */
void reader_add_field(NodeFields *fields, NodeField field);
void reader_add_property(NodeReader *reader, const char *term, FieldKind kind, Chars text);
void reader_add_list(NodeReader *reader, const char *term, Chars list, const char *separators);
void reader_force_property(NodeReader *reader, const char *term, FieldKind kind, Chars text);
void reader_add_count(NodeReader *reader, const char *term, int64_t count);

/* The kind of a value in a format that has no types. */
FieldKind reader_kind_of(Chars text);

/* The first value of the term, or NULL. */
const NodeField *reader_find_field(const NodeFields *fields, const char *term);

/* The record's amount of the term, or NULL if the text has not stated one. */
Quantity *reader_find_amount(const NodeReader *reader, const char *term);

/* The resource that a name stands for. Any other name is taken for a resource of its own. */
TermMeaning reader_resource(const NodeReader *reader, const char *name);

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

#endif
