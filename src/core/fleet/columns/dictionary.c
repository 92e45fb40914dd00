#include "core/fleet/columns/dictionary.h"

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint32_t hash_of(int kind, const unsigned char *bytes, size_t length) {
    uint64_t hash = length * 8 + (uint64_t)kind, word;

    for (; length >= 8; bytes += 8, length -= 8) {
        memcpy(&word, bytes, 8);
        hash = mix(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | bytes[length - 1];
    return (uint32_t)mix(mix(hash, word), 0);
}

static Ref *chain_of(const Arena *arena, const Dictionary *dictionary, uint32_t hash) {
    return (Ref *)arena_at(arena, dictionary->chains) + (hash & (dictionary->chain_count - 1));
}

static Ref find(const Arena *arena, const Dictionary *dictionary, uint32_t hash, int kind,
                const void *bytes, size_t length) {
    if (!dictionary->entry_count)
        return 0;
    for (Ref code = *chain_of(arena, dictionary, hash); code;) {
        const DictionaryEntry *entry = dictionary_entry(arena, code);
        if (entry->hash == hash && entry->kind == kind && entry->length == length &&
            memcmp(entry->bytes, bytes, length) == 0)
            return code;
        code = entry->next;
    }
    return 0;
}

Ref dictionary_find(const Arena *arena, const Dictionary *dictionary, int kind, const void *bytes,
                    size_t length) {
    return find(arena, dictionary, hash_of(kind, bytes, length), kind, bytes, length);
}

static void link_entry(const Arena *arena, const Dictionary *dictionary, Ref code) {
    DictionaryEntry *entry = dictionary_entry(arena, code);
    Ref *chain = chain_of(arena, dictionary, entry->hash);
    entry->next = *chain;
    *chain = code;
}

static void add_chains(Arena *arena, Dictionary *dictionary) {
    Dictionary old = *dictionary;
    const Ref *chains = arena_at(arena, old.chains);
    uint32_t count = NG_MAX(old.chain_count * 4, 256);

    dictionary->chains = arena_grow(arena, 0, 0, count * sizeof(Ref));
    dictionary->chain_count = count;
    for (uint32_t i = 0; i < old.chain_count; i++) {
        for (Ref code = chains[i], next; code; code = next) {
            next = dictionary_entry(arena, code)->next;
            link_entry(arena, dictionary, code);
        }
    }
    arena_free(arena, old.chains, old.chain_count * sizeof(Ref));
}

Ref dictionary_acquire(Arena *arena, Dictionary *dictionary, int kind, const void *bytes,
                       size_t length) {
    uint32_t hash = hash_of(kind, bytes, length);
    Ref code = find(arena, dictionary, hash, kind, bytes, length);

    if (code) {
        dictionary_entry(arena, code)->uses++;
        return code;
    }
    if (dictionary->entry_count >= dictionary->chain_count)
        add_chains(arena, dictionary);
    code = arena_alloc(arena, sizeof(DictionaryEntry) + length + 1);

    DictionaryEntry *entry = dictionary_entry(arena, code);
    *entry = (DictionaryEntry){
        .hash = hash, .uses = 1, .length = (uint32_t)length, .kind = (uint32_t)kind};
    memcpy(entry->bytes, bytes, length);
    entry->bytes[length] = '\0';
    link_entry(arena, dictionary, code);
    dictionary->entry_count++;
    return code;
}

void dictionary_release(Arena *arena, Dictionary *dictionary, Ref code) {
    DictionaryEntry *entry = dictionary_entry(arena, code);
    NG_ASSERT(entry->uses > 0);
    if (--entry->uses)
        return;

    Ref *link = chain_of(arena, dictionary, entry->hash);
    while (*link != code)
        link = &dictionary_entry(arena, *link)->next;
    *link = entry->next;
    dictionary->entry_count--;
    arena_free(arena, code, sizeof(DictionaryEntry) + entry->length + 1);
}
