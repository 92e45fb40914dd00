#include "workflow/cycle/ready_jobs.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "tables/booking_tables.h"

static Datum name_array(const List *names) {
    TermList array = {list_length(names), NG_NEW(const char *, list_length(names))};

    for (int i = 0; i < array.count; i++)
        array.names[i] = list_nth(names, i);
    return term_list_to_array(&array);
}

void ready_jobs_note(const char *dag, const List *ready_names, const List *other_names) {
    /* The lock passes over a job that has been deleted since the queue was read. */
    static SqlQuery note = {
        .text = "WITH forgotten AS (DELETE FROM nodegroup._ready_jobs r USING unnest($3) name"
                "  WHERE (r.dag, r.job) = ($1, name))"
                " INSERT INTO nodegroup._ready_jobs (dag, job, since)"
                " SELECT $1, j.name, nodegroup._now() FROM unnest($2) ready, LATERAL ("
                "  SELECT name FROM nodegroup.jobs WHERE (dag, name) = ($1, ready) AND NOT EXISTS ("
                "   SELECT FROM nodegroup._ready_jobs r WHERE (r.dag, r.job) = ($1, ready))"
                "  FOR KEY SHARE) j"
                " ON CONFLICT DO NOTHING",
        .types = {TEXTOID, TEXTARRAYOID, TEXTARRAYOID},
        .nested_loops = true};

    if (ready_names || other_names)
        query_run_as_owner(
            &note, (QueryRun){.values = (Datum[]){CStringGetTextDatum(dag), name_array(ready_names),
                                                  name_array(other_names)}});
}

Instant ready_jobs_since(const char *dag, const char *job) {
    static SqlQuery find = {
        .text = "SELECT since FROM nodegroup._ready_jobs WHERE (dag, job) = ($1, $2)",
        .types = {TEXTOID, TEXTOID}};
    QueryResult found = query_run_as_owner(
        &find, (QueryRun){.values = (Datum[]){CStringGetTextDatum(dag), CStringGetTextDatum(job)}});

    return found.count ? DatumGetTimestampTz(query_value(&found, 0, 1, NULL)) : clock_now();
}
