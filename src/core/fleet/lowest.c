#include "core/fleet/lowest.h"

#include <math.h>

#include "core/fleet/columns/masks.h"

static bool comes_after(const Chosen *a, const Chosen *b) {
    if (a->score < b->score)
        return false;
    if (a->score > b->score)
        return true;
    bool a_is_null = isnan(a->score), b_is_null = isnan(b->score);
    return a_is_null != b_is_null ? a_is_null : a->order > b->order;
}

/* Puts a node into the hole at `at` of a heap that has its last node on top. */
static void sift_down(Chosen *heap, uint32_t count, uint32_t at, Chosen node) {
    for (uint32_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_after(&heap[child + 1], &heap[child]);
        if (!comes_after(&heap[child], &node))
            break;
        heap[at] = heap[child];
    }
    heap[at] = node;
}

static void build_heap(Chosen *heap, uint32_t count) {
    for (uint32_t at = count / 2; at-- > 0;)
        sift_down(heap, count, at, heap[at]);
}

static inline void challenge(Chosen *heap, uint32_t count, Chosen node) {
    if (comes_after(&heap[0], &node))
        sift_down(heap, count, 0, node);
}

static void sort_heap(Chosen *heap, uint32_t count) {
    while (count-- > 1) {
        Chosen displaced = heap[count];
        heap[count] = heap[0];
        sift_down(heap, count, 0, displaced);
        if (count % 65536 == 0)
            ng_check_interrupts();
    }
}

void lowest_of_list(const double *scores, const Slot *slots, uint32_t slot_count, Chosen *lowest,
                    uint32_t count) {
    NG_ASSERT(count <= slot_count);
    for (uint32_t i = 0; i < count; i++)
        lowest[i] = (Chosen){scores ? scores[i] : NAN, i, slots[i]};
    if (!scores || !count)
        return;

    build_heap(lowest, count);
    for (uint32_t i = count; i < slot_count; i++)
        challenge(lowest, count, (Chosen){scores[i], i, slots[i]});
    sort_heap(lowest, count);
}

uint32_t lowest_of_fleet(const Fleet *fleet, const Mask *masks, FormulaBinding *rank,
                         Chosen *lowest, uint32_t count) {
    double scores[BLOCK_SLOTS];
    uint32_t kept = 0;

    for (uint32_t block = 0; block < fleet_block_count(fleet) && count; block++) {
        Mask rivals = masks[block];
        if (!mask_any(rivals))
            continue;
        formula_evaluate(rank, block, rivals.words, scores);
        if (kept == count && lowest->score < INFINITY)
            masks_keep_below(&rivals, scores, nextafter(lowest->score, INFINITY));

        const int64_t *ids = column_written_page(fleet->arena, &fleet->root->ids, block);
        MASK_FOREACH (at, rivals) {
            Chosen node = {scores[at], ids[at], block * BLOCK_SLOTS + (Slot)at};
            if (kept == count) {
                challenge(lowest, count, node);
                continue;
            }
            lowest[kept++] = node;
            if (kept == count)
                build_heap(lowest, count);
        }
    }
    if (kept < count)
        build_heap(lowest, kept);
    sort_heap(lowest, kept);
    return kept;
}
