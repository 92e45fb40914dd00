/* The keys that one JSON object of a request has, found in the table of rules. */
#ifndef NODEGROUP_REQUEST_KEYS_H
#define NODEGROUP_REQUEST_KEYS_H

#include "core/model/request_rules.h"
#include "request/request_field.h"

/* Only the fields that `given` marks are set. */
typedef struct RequestKeys {
    bool given[KEY_COUNT];
    Field fields[KEY_COUNT];
} RequestKeys;

/* Returns NULL if the key is absent. */
static inline const Field *request_key(const RequestKeys *keys, RequestKey key) {
    return keys->given[key] ? &keys->fields[key] : NULL;
}

/* Reads an object's keys, and raises for an unknown one. `holder` is NULL at the top level. */
void request_keys_read(RequestKeys *keys, JsonbContainer *object, const Field *holder);

/* Lays a patch over the keys that have been read. A null removes its key, and a key its rival. */
void request_keys_patch(RequestKeys *keys, JsonbContainer *patch, const Field *holder);

#endif
