/* The values of a request. Each knows where it was written, so that an error can say so. */
#ifndef NODEGROUP_REQUEST_FIELD_H
#define NODEGROUP_REQUEST_FIELD_H

#include "pg/json_value.h"
#include "tables/nodes/vocabulary.h"

/* A value with its place in the request. The path is spelt out only for an error. */
typedef struct Field {
    const struct Field *parent; /* NULL for a key of the request itself. */
    const char *name;           /* It has no NUL at its end, and is NULL in an array. */
    int name_length, index;
    JsonbValue value;
    bool is_column; /* It is no key of a request, but a column that is written like one. */
} Field;

typedef struct FieldCursor {
    const Field *of;
    JsonbIterator *iterator; /* NULL for a lone value that stands for a list. */
    int count, next;
} FieldCursor;

/* `of` is NULL for the request itself. */
FieldCursor field_open(JsonbContainer *container, const Field *of);

/* A value that is no array stands for a list of one. More than `limit` items are refused. */
FieldCursor field_elements(const Field *field, int limit);
FieldCursor field_members(const Field *field, int limit, const char *hint);
bool field_next(FieldCursor *cursor, Field *item);

static inline bool field_is_object(const Field *field) {
    return json_is_object(&field->value);
}

static inline bool field_is_array(const Field *field) {
    return json_is_array(&field->value);
}

/* Whether the value is this lower-case word, in any case. */
bool field_is_word(const Field *field, const char *word);

bool field_quantity(const Field *field, Quantity *result, NgError *error);

/* Each raises, with the hint, on a value of another kind. */
char *field_text(const Field *field, const char *hint);
bool field_boolean(const Field *field);
int field_count(const Field *field, const char *hint);
int field_choice(const Field *field, const char *const *words, const char *hint);

/* The term that a name means, and what a bare 1 under that name is. `unit` may be NULL. */
const char *field_term(const Field *field, const char *name, size_t length, TermKind kind,
                       Quantity *unit);

/* Returns a path such as parts[0].per_node.cpus. */
char *field_path(const Field *field);

__attribute__((noreturn)) void field_refuse(const Field *field, const char *hint,
                                            const char *format, ...) NG_PRINTF(3, 4);
__attribute__((noreturn)) void field_expected(const Field *field, const char *expected,
                                              const char *hint);

/* Raises another parser's error as 22023, or 54000 for a limit. The hint is for one without. */
__attribute__((noreturn)) void field_raise(const Field *field, NgError *error, const char *hint);
__attribute__((noreturn)) void field_too_many(const Field *field, int limit, const char *what);

#endif
