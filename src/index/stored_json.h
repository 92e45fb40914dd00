/*
 * Quick readers of stored jsonb and numerics, which take most of the time of building the index.
 * Both forms are fixed, since pg_upgrade keeps them.
 */
#ifndef NODEGROUP_STORED_JSON_H
#define NODEGROUP_STORED_JSON_H

#include "types/host.h"

#include "utils/jsonb.h"

/* The members of one container, without JsonbIterator's allocation and bookkeeping. */
typedef struct StoredMembers {
    const JEntry *entries;
    char *data;
    uint32 count, next;
    uint32 first_value; /* the entry of the first value: keys come before all values */
    uint32 key_offset, value_offset;
} StoredMembers;

StoredMembers stored_members(JsonbContainer *container);

/* `key` is left alone in an array. A nested container comes as jbvBinary. */
bool stored_members_next(StoredMembers *members, JsonbValue *key, JsonbValue *value);

/* As the cast to float8 gives it, but NaN where that fails. */
double stored_number_to_double(Numeric number);

/* As numeric_normalize gives it. It may be written to `buffer`. */
#define STORED_NUMBER_BUFFER 24
const char *stored_number_to_text(Numeric number, char *buffer);

#endif
