#include "core/model/turnaround.h"

#include "core/base/id_list.h"
#include "core/base/sort.h"

void turnaround_cut(Span *during, int64_t *turnaround, Span within) {
    Span held = span_overlap(turnaround_span(*during, *turnaround), within);

    during->start = held.start;
    during->end = NG_MAX(held.start, NG_MIN(during->end, held.end));
    if (held.end != INSTANT_MAX)
        *turnaround = held.end > during->end ? held.end - during->end : 0;
}

bool turnaround_release(Span *during, int64_t turnaround, Instant at) {
    during->end = NG_MIN(during->end, at);
    return during->start < during->end && turnaround_add(during->end, turnaround) > at;
}

static Instant held_until(const TermUse *use) {
    return turnaround_add(use->during.end, use->turnaround);
}

static int compare_uses(const void *left, const void *right) {
    const TermUse *a = left, *b = right;

    return a->reservation != b->reservation ? NG_COMPARE(a->reservation, b->reservation)
                                            : NG_COMPARE(a->during.start, b->during.start);
}

/* The most that the uses take at one time. They are in the order of their starts. */
static Quantity peak_of(const TermUse *uses, size_t count, TermUse *running) {
    size_t running_count = 0;
    Quantity peak = 0;

    NG_FOREACH (use, uses, count) {
        Quantity sum = use->amount;
        size_t kept = 0;

        NG_FOREACH (other, running, running_count) {
            if (other->during.end <= use->during.start)
                continue;
            sum += other->amount;
            running[kept++] = *other;
        }
        running[kept] = *use;
        running_count = kept + 1;
        peak = NG_MAX(peak, sum);
    }
    return peak;
}

/* Sweeps over uses of one reservation, in the order of their starts. */
static void add_overlapping(TermUses *amounts, const TermUse *uses, size_t count) {
    TermUse *holding = ng_alloc(2 * count * sizeof(TermUse));
    size_t holding_count = 0, next = 0;
    IdList instants = {0};

    NG_FOREACH (use, uses, count) {
        id_list_add(&instants, use->during.start);
        id_list_add(&instants, use->during.end);
        id_list_add(&instants, held_until(use));
    }
    id_list_sort(&instants);
    for (size_t i = 0; i + 1 < instants.count; i++) {
        Span step = {instants.items[i], instants.items[i + 1]};
        Quantity in_use = 0;
        size_t kept = 0;

        ng_check_interrupts();
        while (next < count && uses[next].during.start <= step.start)
            holding[holding_count++] = uses[next++];
        NG_FOREACH (use, holding, holding_count) {
            in_use += use->during.end > step.start ? use->amount : 0;
            if (held_until(use) > step.start)
                holding[kept++] = *use;
        }
        holding_count = kept;

        Quantity extra = peak_of(holding, holding_count, holding + count) - in_use;
        if (extra > 0)
            term_uses_add(amounts, (TermUse){uses->reservation, step, 0, extra});
    }
    ng_free(holding);
    ng_free(instants.items);
}

TermUses turnaround_amounts(TermUses *uses) {
    TermUses amounts = {0};

    ng_sort(uses->items, uses->count, sizeof(TermUse), compare_uses);
    for (size_t first = 0, end; first < uses->count; first = end) {
        const TermUse *use = &uses->items[first];
        Instant until = held_until(use);

        for (end = first + 1; end < uses->count && uses->items[end].during.start < until &&
                              uses->items[end].reservation == use->reservation;
             end++)
            until = NG_MAX(until, held_until(&uses->items[end]));
        if (end > first + 1)
            add_overlapping(&amounts, use, end - first);
        else if (until > use->during.end)
            term_uses_add(&amounts,
                          (TermUse){use->reservation, {use->during.end, until}, 0, use->amount});
    }
    return amounts;
}
