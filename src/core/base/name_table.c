#include "core/base/name_table.h"

#define BLOCK_MAX_BYTES 65536

static uint32_t hash_name(const char *text, size_t length) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3U;
    return (uint32_t)(hash ^ hash >> 32);
}

static bool is_named(const NameTable *names, int number, const char *text, size_t length) {
    const TableName *name = &names->items[number];
    return name->length == length && memcmp(name->text, text, length) == 0;
}

static void hash_new_names(NameTable *names) {
    names->keys.width = 1;
    for (int number = (int)names->keys.count; number < names->count; number++) {
        Ref key = hash_name(names->items[number].text, names->items[number].length);
        while ((int)key_table_add(&names->keys, &key) != number)
            key++;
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
    for (Ref key = hash_name(text, length);; key++) {
        uint32_t number = key_table_find(&names->keys, &key);
        if (number == NO_KEY)
            return -1;
        if (is_named(names, (int)number, text, length))
            return (int)number;
    }
}

int name_table_find_near(NameTable *names, const char *text, size_t length, int near) {
    for (int guess = NG_MAX(near, 0); guess <= near + 1 && guess < names->count; guess++)
        if (is_named(names, guess, text, length))
            return guess;
    return name_table_find(names, text, length);
}

int name_table_intern(NameTable *names, const char *text, size_t length) {
    hash_new_names(names);
    for (Ref key = hash_name(text, length);; key++) {
        int number = (int)key_table_add(&names->keys, &key);
        if (number == names->count)
            return name_table_add(names, text, length);
        if (is_named(names, number, text, length))
            return number;
    }
}
