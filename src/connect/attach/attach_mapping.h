/* Which columns of a source fill which fields of a node. */
#ifndef NODEGROUP_ATTACH_MAPPING_H
#define NODEGROUP_ATTACH_MAPPING_H

#include "types/resources_datum.h"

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
    JsonbContainer *any; /* the values that mean yes, or NULL */
} AttachField;

/* Either one column holds all of a section's terms, or each term has a field. */
typedef struct AttachFields {
    const AttachField *whole;
    List *terms;
} AttachFields;

/* An entry of `via`: a column of the view carries the values of a table's column. */
typedef struct AttachRoute {
    const char *table, *table_column;
    int column; /* its place in the mapping's list of columns */
} AttachRoute;

typedef struct AttachMapping {
    Jsonb *document;
    List *columns; /* distinct names */
    const AttachField *name, *key, *available, *reason;
    AttachFields sections[ATTACH_SECTIONS];
    bool skips_credentials; /* among the keys of a column that holds all properties */
    List *conditions;       /* the fields of `where` */
    List *routes;
    bool must_follow, must_not_follow;
} AttachMapping;

/* Raises 22023 on a senseless mapping. */
AttachMapping *attach_mapping_parse(Jsonb *document);

/* Returns NULL instead, as when a change of the vocabulary has made a stored mapping invalid. */
AttachMapping *attach_mapping_try_parse(Jsonb *document, NgError *error);

/* Where the mapped columns lie in a relation. NULL on error. */
AttrNumber *attach_mapping_bind(const AttachMapping *mapping, Relation relation, NgError *error);

#endif
