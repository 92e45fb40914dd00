#include "core/base/key_table.h"

static bool same_key(const Ref *a, const Ref *b, int width) {
    for (int i = 0; i < width; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

/* The cell that holds the key, or the empty one where it belongs. */
static uint32_t *cell_of(const KeyTable *table, const Ref *key) {
    uint64_t hash = 0;
    for (int i = 0; i < table->width; i++)
        hash = ((hash >> 29) ^ hash ^ key[i]) * 0x9e3779b97f4a7c15U;

    for (uint32_t at = (uint32_t)(hash >> 32);; at++) {
        uint32_t *cell = &table->cells[at & (table->cell_count - 1)];
        if (*cell == NO_KEY || same_key(key_table_key(table, *cell), key, table->width))
            return cell;
    }
}

static void grow(KeyTable *table) {
    table->cell_count = NG_MAX(table->cell_count * 4, 64);
    table->keys =
        ng_realloc(table->keys, table->cell_count / 2 * sizeof(Ref) * (size_t)table->width);
    ng_free(table->cells);
    table->cells = ng_alloc(table->cell_count * sizeof(uint32_t));
    memset(table->cells, 0xFF, table->cell_count * sizeof(uint32_t));
    for (uint32_t i = 0; i < table->count; i++) {
        ng_check_interrupts_at(i);
        *cell_of(table, key_table_key(table, i)) = i;
    }
}

uint32_t key_table_add(KeyTable *table, const Ref *key) {
    if (table->count >= table->cell_count / 2)
        grow(table);
    uint32_t *cell = cell_of(table, key);
    if (*cell == NO_KEY) {
        *cell = table->count++;
        Ref *stored = (Ref *)key_table_key(table, *cell);
        for (int i = 0; i < table->width; i++)
            stored[i] = key[i];
    }
    return *cell;
}

uint32_t key_table_find(const KeyTable *table, const Ref *key) {
    return table->count ? *cell_of(table, key) : NO_KEY;
}

void key_table_free(KeyTable *table) {
    ng_free(table->keys);
    ng_free(table->cells);
}
