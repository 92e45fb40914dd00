#include "core/base/name_table.h"

#define BLOCK_MAX_BYTES 65536

typedef struct NameSlot {
    uint32_t hash;
    int place; /* the name's number plus one, or 0 if the slot is free */
} NameSlot;

static uint32_t hash_name(const char *text, size_t length) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3U;
    return (uint32_t)(((hash ^ hash >> 32) * 0x9e3779b97f4a7c15U) >> 32);
}

static bool is_named(const NameTable *names, int number, const char *text, size_t length) {
    const TableName *name = &names->items[number];
    return name->length == length && memcmp(name->text, text, length) == 0;
}

static void hash_new_names(NameTable *names) {
    size_t needed = (size_t)names->count * 2;
    if (names->slot_count <= needed) {
        names->slot_count = NG_MAX(names->slot_count, 16);
        while (names->slot_count <= needed)
            names->slot_count *= 2;
        ng_free(names->slots);
        names->slots = NG_NEW(NameSlot, names->slot_count);
        names->hashed = 0;
    }
    size_t mask = names->slot_count - 1;
    while (names->hashed < names->count) {
        const TableName *name = &names->items[names->hashed++];
        uint32_t hash = hash_name(name->text, name->length);
        size_t at = hash & mask;
        while (names->slots[at].place)
            at = (at + 1) & mask;
        names->slots[at] = (NameSlot){hash, names->hashed};
    }
}

int name_table_add(NameTable *names, const char *text, size_t length) {
    if (names->spare_bytes <= length) {
        names->spare_bytes = length + NG_MIN((size_t)(names->count + 4) * 16, BLOCK_MAX_BYTES);
        names->spare = ng_alloc(names->spare_bytes);
    }
    memcpy(names->spare, text, length);
    names->spare[length] = '\0';
    NG_PUSH(names->items, names->count, names->capacity, (TableName){names->spare, length});
    names->spare += length + 1;
    names->spare_bytes -= length + 1;
    return names->count - 1;
}

int name_table_find(NameTable *names, const char *text, size_t length) {
    hash_new_names(names);
    uint32_t hash = hash_name(text, length);
    size_t mask = names->slot_count - 1;
    for (size_t at = hash & mask; names->slots[at].place; at = (at + 1) & mask) {
        NameSlot slot = names->slots[at];
        if (slot.hash == hash && is_named(names, slot.place - 1, text, length))
            return slot.place - 1;
    }
    return -1;
}

int name_table_find_near(NameTable *names, const char *text, size_t length, int near) {
    for (int guess = NG_MAX(near, 0); guess <= near + 1 && guess < names->count; guess++)
        if (is_named(names, guess, text, length))
            return guess;
    return name_table_find(names, text, length);
}

int name_table_intern(NameTable *names, const char *text, size_t length) {
    int number = name_table_find(names, text, length);
    return number >= 0 ? number : name_table_add(names, text, length);
}
