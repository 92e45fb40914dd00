#include "placement/preemptibles.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "core/model/turnaround.h"
#include "pg/extension.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/booking_tables.h"
#include "tables/turnarounds.h"
#include "caps/allowance.h"

/* Whether the allocation a of the reservation r still holds its node. A user's query has it too. */
#define STILL_HOLDS                                                                                \
    " (coalesce(pg_catalog.upper(a.during), 'infinity') OPERATOR(pg_catalog.>) $1"                 \
    "  OR pg_catalog.upper(a.during) OPERATOR(pg_catalog.=) r.overruns_at) "

typedef enum PreemptibleColumn {
    PREEMPTIBLE_ID,
    PREEMPTIBLE_VERSION,
    PREEMPTIBLE_DURING,
    PREEMPTIBLE_GRACE,
    PREEMPTIBLE_HAS_OVERRUN,
    PREEMPTIBLE_NODE,
    PREEMPTIBLE_TURNAROUND,
} PreemptibleColumn;

typedef struct PreemptibleReader {
    MemoryContext context;
    Instant now;
    const IdList *released;
    List *found;
} PreemptibleReader;

static Preemptible *preemptible_in(const TupleTableSlot *row, Instant now) {
    const Datum *values = row->tts_values;
    Preemptible *found = palloc(sizeof(Preemptible));
    int64 grace = turnaround_from_datum(values[PREEMPTIBLE_GRACE]);

    *found = (Preemptible){.reservation = DatumGetInt64(values[PREEMPTIBLE_ID]),
                           .version = *(ItemPointer)DatumGetPointer(values[PREEMPTIBLE_VERSION]),
                           .during = window_from_datum(values[PREEMPTIBLE_DURING]),
                           .soonest_end = now,
                           .has_overrun = DatumGetBool(values[PREEMPTIBLE_HAS_OVERRUN])};
    if (found->has_overrun)
        found->during.end = INSTANT_MAX;
    else
        found->soonest_end = turnaround_add(now, grace);
    return found;
}

/* The rows of one reservation follow one another. */
static void take_row(void *state, TupleTableSlot *row) {
    PreemptibleReader *reader = state;
    int64 id = DatumGetInt64(row->tts_values[PREEMPTIBLE_ID]);

    if (id_list_find(reader->released, id) >= 0)
        return;

    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    if (!reader->found || ((Preemptible *)llast(reader->found))->reservation != id)
        reader->found = lappend(reader->found, preemptible_in(row, reader->now));

    Preemptible *last = llast(reader->found);
    last->row_count++;
    id_list_add(&last->nodes, DatumGetInt64(row->tts_values[PREEMPTIBLE_NODE]));
    if (!row->tts_isnull[PREEMPTIBLE_TURNAROUND])
        last->turnaround =
            Max(last->turnaround, turnaround_from_datum(row->tts_values[PREEMPTIBLE_TURNAROUND]));
    MemoryContextSwitchTo(caller);
}

int preemptible_compare_starts(const Preemptible *a, const Preemptible *b) {
    return a->during.start != b->during.start ? NG_COMPARE(b->during.start, a->during.start)
                                              : NG_COMPARE(b->reservation, a->reservation);
}

static int compare_losses(const ListCell *left, const ListCell *right) {
    const Preemptible *a = lfirst(left), *b = lfirst(right);

    return a->nodes.count != b->nodes.count ? NG_COMPARE(a->nodes.count, b->nodes.count)
                                            : preemptible_compare_starts(a, b);
}

/* The condition is that of the index reservations_preemptible. A mere plan has no grace. */
List *preemptibles_read(Instant now, const IdList *released) {
    static SqlQuery query = {
        "SELECT r.id, r.ctid, r.during,"
        "  CASE WHEN r.preemptible > '0' AND r.overruns_at IS NULL AND ("
        "   SELECT true FROM nodegroup.jobs WHERE reservation = r.id AND state = 'planned' LIMIT 1)"
        "   THEN '0' ELSE r.preemptible END,"
        "  coalesce(r.overruns_at <= $1, false), held.*"
        " FROM ONLY nodegroup.reservations r, LATERAL ("
        "  SELECT node_id, turnaround FROM ONLY nodegroup.allocations a"
        "  WHERE reservation = r.id AND" STILL_HOLDS "OFFSET 0) held"
        " WHERE r.preemptible IS NOT NULL AND NOT isempty(r.during) AND r.kind = 'booking'"
        "  AND coalesce(CASE WHEN r.overruns_at IS NULL THEN upper(r.during) END, 'infinity') > $1",
        {TIMESTAMPTZOID},
        .nested_loops = true};
    PreemptibleReader reader = {CurrentMemoryContext, now, released};
    RunAs before = run_as_owner();
    ListCell *cell;

    query_stream(&query,
                 (QueryRun){.values = (Datum[]){TimestampTzGetDatum(now)}, .read_only = true},
                 take_row, &reader);
    run_as_end(before);
    foreach (cell, reader.found)
        id_list_sort(&((Preemptible *)lfirst(cell))->nodes);
    list_sort(reader.found, compare_losses);
    return reader.found;
}

bool preemptibles_may_be_hidden(void) {
    return bookings_are_hidden() ||
           check_enable_rls(extension_relation("nodes"), InvalidOid, true) == RLS_ENABLED ||
           pg_class_aclcheck(extension_relation("reservations"), GetUserId(), ACL_SELECT) !=
               ACLCHECK_OK;
}

/* The query keeps the user's search_path, as row security may need it, and so qualifies all. */
List *preemptibles_visible(const List *all, Instant now) {
    IdList ids = {0}, row_counts = {0}, seen = {0};
    List *visible = NIL;
    ListCell *cell;

    foreach (cell, all) {
        id_list_add(&ids, ((Preemptible *)lfirst(cell))->reservation);
        id_list_add(&row_counts, ((Preemptible *)lfirst(cell))->row_count);
    }

    QueryResult whole = query_run_once(
        (SqlQuery){
            "SELECT p.id FROM ROWS FROM (pg_catalog.unnest($2), pg_catalog.unnest($3))"
            " AS p (id, row_count) WHERE p.row_count OPERATOR(pg_catalog.=) ("
            "  SELECT pg_catalog.count(*) FROM ONLY nodegroup.reservations r"
            "  JOIN ONLY nodegroup.allocations a ON a.reservation OPERATOR(pg_catalog.=) r.id"
            "  JOIN ONLY nodegroup.nodes n ON n.id OPERATOR(pg_catalog.=) a.node_id"
            "  WHERE r.id OPERATOR(pg_catalog.=) p.id AND" STILL_HOLDS ")",
            {TIMESTAMPTZOID, INT8ARRAYOID, INT8ARRAYOID},
            .nested_loops = true},
        (QueryRun){.values = (Datum[]){TimestampTzGetDatum(now), id_list_to_array(&ids),
                                       id_list_to_array(&row_counts)},
                   .read_only = true});
    for (uint64 i = 0; i < whole.count; i++)
        id_list_add(&seen, DatumGetInt64(query_value(&whole, i, 1, NULL)));
    id_list_sort(&seen);
    foreach (cell, all)
        if (id_list_find(&seen, ((Preemptible *)lfirst(cell))->reservation) >= 0)
            visible = lappend(visible, lfirst(cell));
    return visible;
}

/* A job that has overrun has no end to move, so it can only be ended at once. */
Instant preemptible_end(const Preemptible *preemptible, Instant start) {
    return preemptible->has_overrun
               ? preemptible->soonest_end
               : Max(preemptible->soonest_end, start - preemptible->turnaround);
}

Instant preemptible_soonest_free(const Preemptible *preemptible) {
    return turnaround_add(preemptible->soonest_end, preemptible->turnaround);
}

PreemptibleNames preemptible_names(const Preemptible *preemptible) {
    static SqlQuery query = {
        "SELECT owner, ARRAY(SELECT name FROM nodegroup.nodes WHERE id = ANY ($2) ORDER BY id)"
        " FROM nodegroup.reservations WHERE id = $1",
        {INT8OID, INT8ARRAYOID}};
    Datum values[] = {Int64GetDatum(preemptible->reservation),
                      id_list_to_array(&preemptible->nodes)};
    QueryResult found = query_run_as_owner(&query, (QueryRun){.values = values, .read_only = true});

    Assert(found.count == 1);
    return (PreemptibleNames){query_value(&found, 0, 1, NULL), query_value(&found, 0, 2, NULL)};
}
