#include "reservation/repair_damage.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "reservation/conflicts.h"
#include "reservation/ledger.h"

static int compare_spans(const void *left, const void *right) {
    const Span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Joins those that overlap. Occurrences that merely touch stay apart, each a row of its own. */
static Windows distinct_windows(Spans spans) {
    Windows windows = {0, spans.items};

    ng_sort(spans.items, spans.count, sizeof(Span), compare_spans);
    NG_FOREACH (span, spans.items, spans.count) {
        Span *last = windows.count ? &windows.spans[windows.count - 1] : NULL;
        if (last && span->start < last->end)
            last->end = Max(last->end, span->end);
        else
            windows.spans[windows.count++] = *span;
    }
    return windows;
}

static void find_losses(Damage *damage) {
    Conflicts conflicts = conflicts_of(&damage->rows);

    NG_FOREACH (conflict, conflicts.items, conflicts.count) {
        id_list_add(&damage->lost, conflict->node_id);
        if (strcmp(conflict->cause, CONFLICT_CAPACITY) == 0)
            id_list_add(&damage->shrunken, conflict->node_id);
    }
    id_list_sort(&damage->lost);
    id_list_sort(&damage->shrunken);
}

Damage damage_of(int64 reservation) {
    Damage damage = {.rows = ledger_allocations(reservation, clock_now())};
    Hostlist names = {0, NG_NEW(char *, damage.rows.count)};
    Spans spans = {0};
    NgText hosts = {0};

    find_losses(&damage);
    damage.holdings = NG_NEW(Holding, damage.rows.count);
    ALLOCATIONS_FOREACH (row, &damage.rows) {
        bool lost = id_list_find(&damage.lost, row->node_id) >= 0;

        if (lost || !damage.lost.count)
            spans_add(&spans, (Span){Max(row->during.start, clock_now()), row->during.end});
        if (row > damage.rows.items && row->part == row[-1].part && row->node_id == row[-1].node_id)
            continue;
        damage.holdings[damage.holding_count++] = (Holding){row, lost};
        if (lost)
            names.names[names.count++] = unconstify(char *, row->node);
    }
    damage.windows = distinct_windows(spans);
    if (names.count)
        hostlist_fold(&hosts, &names);
    damage.lost_hosts = ng_excerpt(hosts.data ? hosts.data : "", hosts.length);
    return damage;
}
