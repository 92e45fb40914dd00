#include "workflow/cycle/preempted_jobs.h"

#include "access/htup_details.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/query.h"
#include "pg/result_row.h"
#include "reservation/write/displace.h"

#define REPORT_COLUMNS 6

/* The run that was cut short does not count as an attempt. */
void preempted_jobs_report(ReturnSetInfo *result) {
    static SqlQuery any = {"SELECT FROM nodegroup.jobs WHERE reason = '" PREEMPTED_REASON
                           "' LIMIT 1"};
    static SqlQuery requeue = {
        "WITH due AS ("
        "  SELECT j.dag, j.name, j.reservation, r.during"
        "  FROM nodegroup.jobs j LEFT JOIN nodegroup.reservations r ON r.id = j.reservation"
        "  WHERE j.reason = '" PREEMPTED_REASON "' AND (j.state = 'waiting'"
        "   OR j.state = 'running' AND NOT r.during && tstzrange($1, NULL))"
        "  FOR NO KEY UPDATE OF j SKIP LOCKED),"
        " requeued AS ("
        "  UPDATE nodegroup.jobs j SET state = 'waiting', reason = NULL, reservation = NULL,"
        "   attempt = greatest(attempt - 1, 0)"
        "  FROM due WHERE (j.dag, j.name) = (due.dag, due.name) RETURNING j.id, due.*)"
        " SELECT dag, name, 'preempted', reservation, during, ARRAY("
        "  SELECT DISTINCT ON (node_id) node FROM nodegroup.allocations a"
        "  WHERE a.reservation = q.reservation AND upper(a.during) = upper(q.during)"
        "  ORDER BY node_id)"
        " FROM requeued q ORDER BY id",
        {TIMESTAMPTZOID},
        .nested_loops = true};

    if (!query_run(&any, (QueryRun){0}).count)
        return;

    QueryResult jobs =
        query_run(&requeue, (QueryRun){.values = (Datum[]){TimestampTzGetDatum(clock_now())}});
    for (uint64 i = 0; i < jobs.count; i++) {
        Datum values[REPORT_COLUMNS];
        bool nulls[REPORT_COLUMNS];

        heap_deform_tuple(jobs.rows[i], jobs.columns, values, nulls);
        result_row_put(result, values, nulls, REPORT_COLUMNS);
    }
}
