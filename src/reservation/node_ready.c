/* node_ready: an early end to the turnaround that is under way. */
#include "reservation/write/ledger.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "pg/clock.h"
#include "pg/run_as.h"
#include "index/copies/intents.h"
#include "events/record.h"

/* The nodes are looked up as the caller, so that one that row security hides does not exist. */
static IdList nodes_named(Datum hostlist) {
    static SqlQuery query = {"SELECT name, id FROM nodegroup._named_nodes($1) AS named (name)"
                             " LEFT JOIN nodegroup.nodes USING (name)",
                             {TEXTOID}};
    RunAs before = run_as_begin(GetUserId(), 0);
    QueryResult named = query_run(&query, (QueryRun){.values = &hostlist});
    IdList nodes = {0};

    run_as_end(before);
    for (uint64 i = 0; i < named.count; i++) {
        bool is_null;

        id_list_add(&nodes, DatumGetInt64(query_value(&named, i, 2, &is_null)));
        if (is_null)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("node \"%s\" does not exist", query_text(&named, i, 1)));
    }
    return nodes;
}

static IdList distinct_ids(const QueryResult *rows, int column) {
    IdList ids = {0};

    for (uint64 i = 0; i < rows->count; i++)
        id_list_add(&ids, DatumGetInt64(query_value(rows, i, column, NULL)));
    id_list_sort(&ids);
    return ids;
}

PG_FUNCTION_INFO_V1(nodegroup_node_ready);
Datum nodegroup_node_ready(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the nodes must not be null"));
    PreventCommandIfReadOnly("node_ready()");
    ledger_lock_tables();

    IdList nodes = nodes_named(PG_GETARG_DATUM(0));
    intents_note_release(clock_now());

    /* Only the end of the outer scope writes events, so the inner one can name them all first. */
    EventScope outer = events_begin(), inner = events_begin();
    QueryResult ended = ledger_end_turnaround(&nodes, clock_now());
    IdList reservations = distinct_ids(&ended, 1);
    NG_FOREACH (reservation, reservations.items, reservations.count) {
        events_end(inner, "ready", *reservation);
        CHECK_FOR_INTERRUPTS();
    }
    events_end(outer, NULL, 0);
    PG_RETURN_INT32((int32)distinct_ids(&ended, 2).count);
}
