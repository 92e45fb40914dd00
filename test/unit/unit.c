#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/sort.h"

/* The header comes before the block, so the sanitizers still see a one-byte overrun. */
typedef struct Block {
    struct Block *previous, *next;
} Block;

static Block blocks = {&blocks, &blocks};
static int tests_run, tests_failed, checks_failed;
static uint64_t random_state;

static void *track(Block *block) {
    if (!block)
        abort();
    *block = (Block){&blocks, blocks.next};
    blocks.next->previous = block;
    blocks.next = block;
    return block + 1;
}

static Block *untrack(void *pointer) {
    Block *block = (Block *)pointer - 1;
    block->previous->next = block->next;
    block->next->previous = block->previous;
    return block;
}

void *ng_alloc(size_t size) {
    return track(malloc(sizeof(Block) + size));
}

void *ng_realloc(void *pointer, size_t size) {
    return track(realloc(pointer ? untrack(pointer) : NULL, sizeof(Block) + size));
}

void ng_free(void *pointer) {
    if (pointer)
        free(untrack(pointer));
}

void ng_check_interrupts(void) {
}

/* The tests are written in UTF-8. */
int ng_character_length(const char *first_byte) {
    unsigned char byte = (unsigned char)*first_byte;
    return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0);
}

/* The server's sort is not stable, so this one reverses the items first to keep none in order. */
static void reverse(char *items, size_t count, size_t size) {
    for (size_t i = 0; i < count / 2 * size; i++) {
        char *other = items + (count - 1 - i / size) * size + i % size, byte = items[i];
        items[i] = *other;
        *other = byte;
    }
}

void ng_sort(void *items, size_t count, size_t size, NgCompare compare) {
    reverse(items, count, size);
    if (count > 1)
        qsort(items, count, size, compare);
}

void ng_sort_with(void *items, size_t count, size_t size, NgCompareWith compare, void *context) {
    reverse(items, count, size);
    if (count > 1)
        qsort_r(items, count, size, compare, context);
}

void unit_free_all(void) {
    for (Block *block = blocks.next, *next; block != &blocks; block = next) {
        next = block->next;
        free(block);
    }
    blocks = (Block){&blocks, &blocks};
}

uint64_t unit_random(uint64_t bound) {
    uint64_t mixed = (random_state += 0x9e3779b97f4a7c15U);
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return (mixed ^ (mixed >> 31)) % bound;
}

bool unit_check(bool holds, const char *file, int line, const char *condition) {
    if (!holds && checks_failed++ < 10)
        printf("# %s:%d: %s\n", file, line, condition);
    return holds;
}

bool unit_check_text(const char *actual, const char *expected, const char *file, int line) {
    bool same = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;
    if (!same && checks_failed++ < 10)
        printf("# %s:%d: got \"%s\", expected \"%s\"\n", file, line, actual ? actual : "(null)",
               expected ? expected : "(null)");
    return same;
}

void unit_run(void (*test)(void), const char *name) {
    checks_failed = 0;
    random_state = 1;
    test();
    unit_free_all();
    tests_failed += checks_failed > 0;
    printf("%sok %d - %s\n", checks_failed ? "not " : "", ++tests_run, name);
}

int unit_finish(void) {
    printf("1..%d\n", tests_run);
    return tests_failed > 0;
}
