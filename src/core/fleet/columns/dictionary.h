/* Byte strings stored once in an arena and counted by use, so that equal ones have equal codes. */
#ifndef NODEGROUP_DICTIONARY_H
#define NODEGROUP_DICTIONARY_H

#include "core/base/arena.h"

typedef struct DictionaryEntry {
    Ref next;
    uint32_t hash;
    uint32_t uses;
    uint32_t length : 28, kind : 4;
    union {
        double number;
        uint32_t link;
    } payload;    /* the owner's; zero in a new entry */
    char bytes[]; /* followed by a NUL */
} DictionaryEntry;

/* Zeroed, it is empty. */
typedef struct Dictionary {
    Ref chains;
    uint32_t chain_count, entry_count;
} Dictionary;

static inline DictionaryEntry *dictionary_entry(const Arena *arena, Ref code) {
    return arena_at(arena, code);
}

/* Zero if absent. */
Ref dictionary_find(const Arena *arena, const Dictionary *dictionary, int kind, const void *bytes,
                    size_t length);

/* Finds or adds, and counts one more use. */
Ref dictionary_acquire(Arena *arena, Dictionary *dictionary, int kind, const void *bytes,
                       size_t length);
void dictionary_release(Arena *arena, Dictionary *dictionary, Ref code);

#endif
