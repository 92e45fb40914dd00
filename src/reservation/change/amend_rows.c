#include "reservation/change/amend_rows.h"

#include "core/base/sort.h"
#include "pg/clock.h"

static Instant start_of(const Allocation *row) {
    return Max(row->during.start, clock_now());
}

/* By node, part and start from now on. */
static int compare_rows(const void *left, const void *right) {
    const Allocation *a = left, *b = right;

    if (a->node_id != b->node_id)
        return NG_COMPARE(a->node_id, b->node_id);
    return a->part != b->part ? NG_COMPARE(a->part, b->part) : NG_COMPARE(start_of(a), start_of(b));
}

static bool hold_the_same(const Allocation *a, const Allocation *b) {
    return resources_compare(&a->share, &b->share) == 0 && a->exclusive == b->exclusive &&
           term_lists_equal(&a->exclusive_groups, &b->exclusive_groups) && a->tasks == b->tasks &&
           device_shares_equal(&a->devices, &b->devices);
}

/* Both lists are of one node, and sorted. Returns INSTANT_MAX if they agree. */
static Instant first_difference(Allocations old, Allocations wanted) {
    Instant first = INSTANT_MAX;

    for (size_t i = 0, k = 0; i < old.count || k < wanted.count;) {
        const Allocation *a = &old.items[i], *b = &wanted.items[k];
        int order = i == old.count ? 1 : k == wanted.count ? -1 : compare_rows(a, b);

        if (order || !hold_the_same(a, b))
            first = Min(first, start_of(order > 0 ? b : a));
        else if (a->during.end != b->during.end)
            first = Min(first, Min(a->during.end, b->during.end));
        i += order <= 0;
        k += order >= 0;
    }
    return first;
}

/* Rows stay, or are shortened or prolonged in place, as far as they can be. */
static void change_node(const Amendment *amendment, Allocations old, Allocations wanted,
                        BookingChange *change) {
    Instant since = first_difference(old, wanted);
    bool prolongs = since == amendment->end;

    /* All rows that end then are prolonged or none is, so the parts on the node must agree. */
    ALLOCATIONS_FOREACH (row, &wanted)
        prolongs &= row->during.end != since;
    ALLOCATIONS_FOREACH (row, &wanted)
        if (!prolongs && row->during.start < since && since < row->during.end)
            since = row->during.start;
    if (old.count && since < allocations_range(&old).end)
        booking_give_up_node(change, old.items[0].node_id, since);
    ALLOCATIONS_FOREACH (row, &wanted) {
        Allocation gain = *row;

        gain.during.start = Max(gain.during.start, since);
        if (gain.during.start < gain.during.end)
            allocations_add(
                prolongs && row->during.start < since ? &change->prolonged : &change->added, gain);
    }
}

/* Takes the rows of that node off the front of the list. */
static Allocations take_node(Allocations *rows, int64 node) {
    Allocations taken = {.items = rows->items};

    for (; rows->count && rows->items->node_id == node; rows->count--, rows->items++)
        taken.count++;
    return taken;
}

void amend_rows_list_change(const Amendment *amendment, Allocations wanted, BookingChange *change) {
    Allocations old = {0};

    ALLOCATIONS_FOREACH (row, &amendment->rows)
        allocations_add(&old, *row);
    ng_sort(old.items, old.count, sizeof(Allocation), compare_rows);
    ng_sort(wanted.items, wanted.count, sizeof(Allocation), compare_rows);
    while (old.count || wanted.count) {
        int64 node = Min(old.count ? old.items->node_id : PG_INT64_MAX,
                         wanted.count ? wanted.items->node_id : PG_INT64_MAX);

        change_node(amendment, take_node(&old, node), take_node(&wanted, node), change);
    }
}
