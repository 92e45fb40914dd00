#include "reservation/repair_damage.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "core/base/spans.h"
#include "pg/extension.h"
#include "pg/run_as.h"

#define SURVEY_QUERY                                                                               \
    "WITH lost AS MATERIALIZED (SELECT node, bool_or(cause = 'capacity') AS shrunken"              \
    "  FROM nodegroup._conflicts(ARRAY(SELECT DISTINCT node_id FROM nodegroup.allocations"         \
    "   WHERE reservation = $1)) WHERE reservation = $1 GROUP BY node)"                            \
    " SELECT CASE WHEN node IN (SELECT node FROM lost)"                                            \
    "   THEN node IN (SELECT node FROM lost WHERE shrunken) END,"                                  \
    "  reservation, node, share, during, exclusive, node_id, maintenance,"                         \
    "  exclusive_groups, part, tasks, group_key"                                                   \
    " FROM nodegroup.allocations"                                                                  \
    " WHERE reservation = $1 AND during && tstzrange(nodegroup._now(), NULL)"                      \
    " ORDER BY part, node_id, lower(during)"

typedef enum Loss {
    KEPT,
    LOST,
    SHRUNKEN,
} Loss;

/* Returns the loss of each row. */
static Loss *read_rows(int64 reservation, Allocations *rows) {
    MemoryContext caller = CurrentMemoryContext;
    Relation table = table_open(extension_relation("allocations"), AccessShareLock);
    RunAs before =
        run_as_begin(table->rd_rel->relowner, SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);

    table_close(table, NoLock);
    SPI_connect();
    if (SPI_execute_with_args(SURVEY_QUERY, 1, (Oid[]){INT8OID},
                              (Datum[]){Int64GetDatum(reservation)}, NULL, true, 0) < 0)
        elog(ERROR, "could not read the conflicts of reservation %lld", (long long)reservation);
    MemoryContextSwitchTo(caller);

    Loss *losses = NG_NEW(Loss, SPI_processed);
    for (uint64 i = 0; i < SPI_processed; i++) {
        Datum values[1 + ALLOCATIONS_COLUMNS];
        bool nulls[1 + ALLOCATIONS_COLUMNS];
        heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, values, nulls);
        losses[i] = nulls[0] ? KEPT : DatumGetBool(values[0]) ? SHRUNKEN : LOST;
        allocations_add(rows, allocation_from_columns(values + 1, nulls + 1));
        CHECK_FOR_INTERRUPTS();
    }
    SPI_finish();
    run_as_end(before);
    return losses;
}

static int compare_spans(const void *left, const void *right) {
    const Span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Occurrences that merely touch stay apart, each a row of its own. */
static Windows distinct_windows(Spans spans) {
    Windows windows = {0, spans.items};

    if (spans.count)
        qsort(spans.items, spans.count, sizeof(Span), compare_spans);
    for (size_t i = 0; i < spans.count; i++) {
        Span *last = windows.count ? &windows.spans[windows.count - 1] : NULL;
        if (last && spans.items[i].start < last->end)
            last->end = Max(last->end, spans.items[i].end);
        else
            windows.spans[windows.count++] = spans.items[i];
    }
    return windows;
}

Damage damage_survey(int64 reservation, Instant now) {
    Damage damage = {0};
    const Loss *losses = read_rows(reservation, &damage.rows);
    Hostlist names = {0, NG_NEW(char *, damage.rows.count)};
    Spans spans[2] = {{0}};
    NgText hosts = {0};

    damage.holdings = NG_NEW(Holding, damage.rows.count);
    for (size_t i = 0; i < damage.rows.count; i++) {
        const Allocation *row = &damage.rows.items[i];
        bool lost = losses[i] != KEPT;

        spans_add(&spans[lost], (Span){Max(row->during.start, now), row->during.end});
        if (i && row->part == row[-1].part && row->node_id == row[-1].node_id)
            continue;
        damage.holdings[damage.holding_count++] = (Holding){row, lost};
        if (losses[i] == SHRUNKEN)
            node_ids_add(&damage.shrunken, row->node_id);
        if (lost) {
            node_ids_add(&damage.lost, row->node_id);
            names.names[names.count++] = unconstify(char *, row->node);
        }
    }
    damage.windows = distinct_windows(spans[damage.lost.count > 0]);
    if (names.count)
        hostlist_fold(&hosts, &names);
    damage.lost_hosts = ng_excerpt(hosts.data ? hosts.data : "", hosts.length);
    return damage;
}
