/* For the request parser's own files: values of a request that know where they were written. */
#ifndef NODEGROUP_REQUEST_FIELD_H
#define NODEGROUP_REQUEST_FIELD_H

#include "core/model/request_rules.h"
#include "tables/vocabulary.h"
#include "request/request.h"
#include "pg/json_value.h"

extern const char *const request_key_names[KEY_COUNT];

/* The path is spelt out only for an error. */
typedef struct Field {
    const struct Field *parent; /* NULL for a key of the request itself */
    const char *name;           /* not NUL-terminated; NULL for an element of an array */
    int name_length, index;
    JsonbValue value;
} Field;

/* Only the fields that `given` marks are set. */
typedef struct RequestKeys {
    uint32 given;
    Field fields[KEY_COUNT];
} RequestKeys;

/* NULL if absent. */
static inline const Field *request_key(const RequestKeys *keys, RequestKey key) {
    return (keys->given >> key) & 1 ? &keys->fields[key] : NULL;
}

/* Lays an object over `keys`, a null removing its key. `holder` is NULL for the request itself. */
void request_keys_read(RequestKeys *keys, JsonbContainer *object, const Field *holder);

typedef struct FieldCursor {
    const Field *of;
    JsonbIterator *iterator; /* NULL for a lone value that stands for a list */
    int count, next;
} FieldCursor;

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
int field_choice(const Field *field, const char *const *words, int count, const char *hint);

/* The term that a name means, and what a bare 1 under that name is. `unit` may be NULL. */
const char *field_term(const Field *field, const char *name, size_t length, TermKind kind,
                       Quantity *unit);

/* Such as parts[0].per_node.cpus. */
char *field_path(const Field *field);

/* The value as JSON, cut to fit in a message. */
const char *field_shown(const Field *field);

__attribute__((noreturn)) void field_refuse(const Field *field, const char *hint,
                                            const char *format, ...) NG_PRINTF(3, 4);
__attribute__((noreturn)) void field_expected(const Field *field, const char *expected,
                                              const char *hint);

/* Raises another parser's error as 22023, or 54000 for a limit. The hint is for one without. */
__attribute__((noreturn)) void field_raise(const Field *field, NgError *error, const char *hint);
__attribute__((noreturn)) void field_too_many(const Field *field, int limit, const char *what);

/* What a request and its patches have expanded, so that a hostlist they share is expanded once. */
typedef struct ExpandedHosts {
    bool allows_bare_sizes, allows_unknown_hosts;
    int64 total;
    List *sources, *hostlists;
} ExpandedHosts;

/* The readers of each group of keys. */
void request_read_shape(const RequestKeys *keys, ExpandedHosts *hosts, RequestPart *shape);
void request_read_time(const RequestKeys *keys, Instant now, RequestTime *time);
TermList request_read_properties(const Field *field);
TermList request_sort_properties(const char **names, int count);
const char *request_read_property(const Field *field);
PropertyLimits request_read_limits(const Field *field);
void request_read_matches(const Field *field, RequestPart *part);
Hostlist *request_read_hosts(const Field *field, ExpandedHosts *expanded);
Demands request_read_demands(const Field *field, const ExpandedHosts *reading);
RangeSet request_read_amounts(const Field *field, const BareNumbers *bare, const char *hint);

/* Absent if nodegroup.default_rank is empty. */
RequestFormula request_default_rank(void);

#endif
