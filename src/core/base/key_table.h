/* Numbers distinct tuples of codes in the order they are first seen. Lives in local memory. */
#ifndef NODEGROUP_KEY_TABLE_H
#define NODEGROUP_KEY_TABLE_H

#include "core/base/arena.h"

#define NO_KEY UINT32_MAX

/* The two codes that stand for a 64-bit number in a key. */
#define KEY_WORDS(number) (Ref)(uint64_t)(number), (Ref)((uint64_t)(number) >> 32)

/* Starts zeroed but for its width. */
typedef struct KeyTable {
    int width;
    uint32_t count, cell_count;
    Ref *keys;
    uint32_t *cells;
} KeyTable;

uint32_t key_table_add(KeyTable *table, const Ref *key);
uint32_t key_table_find(const KeyTable *table, const Ref *key);
void key_table_free(KeyTable *table);

static inline const Ref *key_table_key(const KeyTable *table, uint32_t number) {
    NG_ASSERT(number < table->count);
    return table->keys + (size_t)number * (size_t)table->width;
}

#endif
