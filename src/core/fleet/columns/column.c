#include "core/fleet/columns/column.h"

static uint32_t directory_capacity(uint32_t page_count) {
    uint32_t capacity = 2;
    while (capacity < page_count)
        capacity *= 2;
    return capacity;
}

/* Pages that lie together cost a scan far fewer misses of the cache and the TLB. */
static uint32_t pages_ahead(uint32_t page_count) {
    return NG_MIN(page_count / 2 + 1, 64);
}

void *column_add_page(Arena *arena, Column *column, uint32_t block, size_t page_size, int fill) {
    if (block >= column->page_capacity) {
        uint32_t capacity = directory_capacity(block + 1);
        column->pages = arena_grow(arena, column->pages, column->page_capacity * sizeof(Ref),
                                   capacity * sizeof(Ref));
        column->page_capacity = capacity;
    }
    if (!column->spare_count) {
        uint32_t count = pages_ahead(column->page_count);
        column->spare = arena_alloc_run(arena, page_size, &count);
        column->spare_count = count;
    }
    Ref page = column->spare;
    column->spare += arena_stride(page_size);
    column->spare_count--;
    column->page_count++;
    ((Ref *)arena_at(arena, column->pages))[block] = page;
    return memset(arena_at(arena, page), fill, page_size);
}

void column_free(Arena *arena, Column *column, size_t page_size) {
    const Ref *pages = arena_at(arena, column->pages);
    for (uint32_t i = 0; i < column->page_capacity; i++)
        arena_free(arena, pages[i], page_size);
    for (uint32_t i = 0; i < column->spare_count; i++)
        arena_free(arena, column->spare + i * arena_stride(page_size), page_size);
    arena_free(arena, column->pages, column->page_capacity * sizeof(Ref));
    *column = (Column){0};
}

size_t column_size(uint32_t page_count, size_t page_size) {
    /* The directories that were outgrown add up to less than the last one. */
    return (page_count + pages_ahead(page_count) - 1) * arena_block_size(page_size) +
           (size_t)page_count * ARENA_RUN_ALIGNMENT +
           2 * sizeof(Ref) * directory_capacity(page_count);
}
