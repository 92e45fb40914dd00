/* Names the attached sources that are out of step, since their nodes may be out of date. */
#include "explain/explain_report.h"

#include "access/xact.h"

#include "pg/run_as.h"

/* Some changes show only when a source's rows are compared, which is too slow for a large one. */
static SqlQuery find_sources = {
    .text = "SELECT coalesce(s.name, a.source::text) AS name FROM nodegroup.attachments a "
            "LEFT JOIN nodegroup._attached_sources s ON s.source = a.source "
            "WHERE EXISTS (SELECT FROM nodegroup._attach_faults f WHERE f.source = a.source) "
            "OR nodegroup._source_fault(a.source, compares => NOT EXISTS ("
            "SELECT FROM nodegroup._attached_rows OFFSET 10000)) IS NOT NULL "
            "UNION SELECT source::text "
            "FROM (SELECT source FROM nodegroup._attached_rows LIMIT 10000) l "
            "WHERE source NOT IN (SELECT source FROM nodegroup.attachments) ORDER BY name"};

/* The check takes a new snapshot, which a parallel plan forbids. */
List *explain_stale_sources(void) {
    List *rows = NIL;

    if (IsInParallelMode())
        return NIL;

    QueryResult found = query_run_as_owner(&find_sources, (QueryRun){.read_only = true});
    for (uint64 i = 0; i < found.count; i++) {
        const char *name = query_text(&found, i, 1);
        ExplainRow *row = explain_row(
            "source", NO_COUNT,
            psprintf("the nodes may be out of step with their source %s; see attach_errors", name));

        explain_put_text(row, "source", name);
        rows = lappend(rows, row);
    }
    return rows;
}
