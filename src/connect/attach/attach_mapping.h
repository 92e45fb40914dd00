/* Which columns of a source fill which fields of a node. */
#ifndef NODEGROUP_ATTACH_MAPPING_H
#define NODEGROUP_ATTACH_MAPPING_H

#include "types/resources_datum.h"

#include "executor/tuptable.h"
#include "utils/relcache.h"

typedef enum AttachSection {
    ATTACH_PROPERTIES,
    ATTACH_CAPACITY,
    ATTACH_METRICS,
    ATTACH_SECTIONS,
} AttachSection;

typedef struct AttachField {
    const char *term;
    int column;          /* its place in the mapping's list of columns */
    List *path;          /* of keys into a JSON column */
    Numeric unit;        /* or NULL */
    JsonbContainer *any; /* the values that mean available, or NULL */
} AttachField;

/* Either one column holds all of a section's terms, or each term has a field. */
typedef struct AttachFields {
    const AttachField *whole;
    List *terms;
} AttachFields;

typedef struct AttachMapping {
    Jsonb *document;
    List *columns; /* distinct names */
    const AttachField *name, *key, *available;
    AttachFields sections[ATTACH_SECTIONS];
    bool skips_credentials; /* among the keys of a column that holds all properties */
} AttachMapping;

/* Raises 22023 on a senseless mapping. */
AttachMapping *attach_mapping_parse(Jsonb *document);

/* Where the mapped columns lie in a relation. NULL on error. */
AttrNumber *attach_mapping_bind(const AttachMapping *mapping, Relation relation, NgError *error);

/* Whether a column or a JSON key of this name may hold a secret. */
bool attach_is_credential(const char *name, int length);

/* A row of a source as a node. */
typedef struct AttachRecord {
    const char *key; /* "" if the row has none */
    const char *name;
    const char *error; /* why the row is unusable; then the rest is unset */
    Datum sections[ATTACH_SECTIONS];
    bool available;
} AttachRecord;

/* These run no function that a user could have written, such as a cast. */
const char *attach_row_key(const AttachMapping *mapping, TupleTableSlot *row,
                           const AttrNumber *columns);
bool attach_row_is_available(const AttachMapping *mapping, TupleTableSlot *row,
                             const AttrNumber *columns);
AttachRecord attach_row_record(const AttachMapping *mapping, TupleTableSlot *row,
                               const AttrNumber *columns);

#endif
