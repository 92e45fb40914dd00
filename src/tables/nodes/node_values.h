/*
 * Checks and normal forms of what the tables nodes and metrics hold. Bad values come back as an
 * NgError and are never raised, and the tables' triggers accept and keep whatever passed here.
 */
#ifndef NODEGROUP_NODE_VALUES_H
#define NODEGROUP_NODE_VALUES_H

#include "types/resources_datum.h"

#include "core/model/request_part.h"

#define NODE_NAME_MAX_BYTES 1000
#define DOCUMENT_MAX_TERMS 1000
#define PROPERTY_MAX_ELEMENTS 1024

/*
 * In normal form, keys are in lower case and no aliases, and nothing absent (null, "", []) is
 * left, inside arrays either.
 */
typedef enum DocumentKind {
    DOCUMENT_PROPERTIES,   /* strings, numbers, booleans and flat arrays of them */
    DOCUMENT_LOAD_SCALING, /* numbers */
    DOCUMENT_METRICS,      /* numbers and booleans */
    DOCUMENT_LOAD_REPORT,  /* the same, and the nulls that delete a metric */
} DocumentKind;

bool node_check_name(const char *name, size_t length, NgError *error);

/*
 * These two leave their first argument as it is if it is in normal form. `previous` is the value
 * that it replaces, or NULL: a term carried over from there is not subjected to aliases again.
 * Nor is anything during a restore. Call vocabulary_refresh first.
 */
bool node_normalize_document(Jsonb **document, DocumentKind kind, Jsonb *previous, NgError *error);
bool node_normalize_capacity(Datum *capacity, const Datum *previous, NgError *error);

Jsonb *node_empty_document(void);

/* Takes what measure_number_length does. */
Numeric node_number(const char *digits);
Numeric node_scale_number(Numeric number, Quantity unit);

/* Says which node an error from this file is about. Returns false. */
bool node_blame(NgError *error, const char *name, size_t length);

/* The reverse of json_property_value. A string's text is not copied. */
JsonbValue node_property_json(const PropertyValue *value);

#endif
