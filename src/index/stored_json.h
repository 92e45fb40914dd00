/*
 * Quick readers of stored jsonb and numerics, which take most of the time of building the index.
 * Both forms are fixed, since pg_upgrade keeps them.
 */
#ifndef NODEGROUP_STORED_JSON_H
#define NODEGROUP_STORED_JSON_H

#include "pg/host.h"

#include "utils/jsonb.h"

/* The members of one container, without JsonbIterator's allocation and bookkeeping. */
typedef struct StoredMembers {
    const JEntry *entries;
    char *data;
    uint32 count, next;
    uint32 first_value; /* the entry of the first value: keys come before all values */
    uint32 key_offset, value_offset;
} StoredMembers;

static inline StoredMembers stored_members(JsonbContainer *container) {
    uint32 count = JsonContainerSize(container);
    uint32 first_value = JsonContainerIsObject(container) ? count : 0;
    return (StoredMembers){.entries = container->children,
                           .data = (char *)&container->children[first_value + count],
                           .count = count,
                           .first_value = first_value,
                           .value_offset = getJsonbOffset(container, (int)first_value)};
}

static inline void stored_read_entry(JEntry entry, char *data, uint32 *offset, JsonbValue *value) {
    uint32 start = *offset;

    JBE_ADVANCE_OFFSET(*offset, entry);
    if (JBE_ISSTRING(entry)) {
        value->type = jbvString;
        value->val.string.val = data + start;
        value->val.string.len = (int)(*offset - start);
    } else if (JBE_ISNUMERIC(entry)) {
        value->type = jbvNumeric;
        value->val.numeric = (Numeric)(data + INTALIGN(start));
    } else if (JBE_ISBOOL(entry)) {
        value->type = jbvBool;
        value->val.boolean = JBE_ISBOOL_TRUE(entry);
    } else if (JBE_ISCONTAINER(entry)) {
        value->type = jbvBinary;
        value->val.binary.data = (JsonbContainer *)(data + INTALIGN(start));
    } else {
        value->type = jbvNull;
    }
}

/* `key` is left alone in an array. A nested container comes as jbvBinary. */
static inline bool stored_members_next(StoredMembers *members, JsonbValue *key, JsonbValue *value) {
    if (members->next == members->count)
        return false;
    if (members->first_value)
        stored_read_entry(members->entries[members->next], members->data, &members->key_offset,
                          key);
    stored_read_entry(members->entries[members->first_value + members->next], members->data,
                      &members->value_offset, value);
    members->next++;
    return true;
}

/* As the cast to float8 gives it, but NaN where that fails. */
double stored_number_to_double(Numeric number);

/* As numeric_normalize gives it. It may be written to `buffer`. */
#define STORED_NUMBER_BUFFER 24
const char *stored_number_to_text(Numeric number, char *buffer);

#endif
