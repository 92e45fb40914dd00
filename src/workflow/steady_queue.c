#include "workflow/steady_queue.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "workflow/job_tables.h"

/* clang-format off */

/* Any write gives a row another place or another transaction. */
#define ROW_VERSION "hashtidextended(ctid, xmin::text::int8)"

/* Every dumped table counts whole unless it is named here, so that a new one is never missed. */
static SqlQuery list_whole_tables = {
    "SELECT string_agg(format('%s, (SELECT bit_xor(" ROW_VERSION ") FROM %s)',"
    "                         relfilenode, c.oid::regclass), ', ' ORDER BY c.oid)"
    " FROM pg_extension e JOIN pg_class c ON c.oid = ANY (e.extconfig)"
    " WHERE extname = 'nodegroup' AND relkind = 'r' AND relname NOT IN ('allocations', 'reservations',"
    "  'jobs', 'dependencies', 'metrics', 'events', '_past_nodes', '_attached_rows')"};

/* The beginning and the end of a booking count as changes, and so does each minute of an overrun. */
static const char digest_of_the_rest[] =
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.jobs WHERE " JOB_IS_UNFINISHED "),"
    "(SELECT (bit_xor(version), count(*) FILTER (WHERE has_begun),"
    "         (SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.reservations"
    "          WHERE id = ANY (array_agg(DISTINCT a.reservation)::int8[])))"
    " FROM (SELECT " ROW_VERSION ", lower(during) <= $1, reservation FROM nodegroup.allocations"
    "       WHERE coalesce(upper(during), 'infinity') > $1) AS a (version, has_begun, reservation)),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.allocations"
    " WHERE turnaround > '0' AND nodegroup._held_until(during, turnaround) > $1),"
    "(SELECT (bit_xor(" ROW_VERSION "), min(floor(extract(epoch FROM $1) / 60)))"
    " FROM nodegroup.reservations WHERE overruns_at <= $1),"
    "current_setting('nodegroup.turnaround'), current_setting('nodegroup.search_budget'),"
    "current_setting('TimeZone'), $2";

/* clang-format on */

static Datum digest(uint64 question) {
    QueryResult tables = query_run(&list_whole_tables, (QueryRun){.read_only = true});
    SqlQuery sum = {
        psprintf("SELECT (%s, %s)::text", query_text(&tables, 0, 1), digest_of_the_rest),
        {TIMESTAMPTZOID, INT8OID}};
    Datum values[] = {TimestampTzGetDatum(clock_now()), UInt64GetDatum(question)};
    QueryResult result = query_run_once(sum, (QueryRun){.values = values, .read_only = true});

    return query_value(&result, 0, 1, NULL);
}

bool steady_queue_holds(uint64 question) {
    static SqlQuery read = {"SELECT digest FROM nodegroup._steady_queue WHERE during @> $1",
                            {TIMESTAMPTZOID}};
    RunAs before = run_as_owner();
    QueryResult noted =
        query_run(&read, (QueryRun){.values = (Datum[]){TimestampTzGetDatum(clock_now())},
                                    .read_only = true});
    bool holds =
        noted.count && strcmp(query_text(&noted, 0, 1), TextDatumGetCString(digest(question))) == 0;

    run_as_end(before);
    return holds;
}

void steady_queue_note(uint64 question, Instant until) {
    static SqlQuery replace = {
        "WITH old AS (DELETE FROM nodegroup._steady_queue)"
        " INSERT INTO nodegroup._steady_queue VALUES ($1, tstzrange($2, $3))",
        {TEXTOID, TIMESTAMPTZOID, TIMESTAMPTZOID}};
    Instant now = clock_now();

    if (until <= now)
        return;

    RunAs before = run_as_owner();
    CommandCounterIncrement();
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();

    Datum values[] = {digest(question), TimestampTzGetDatum(now),
                      TimestampTzGetDatum(Min(until, now + USECS_PER_MINUTE))};
    PopActiveSnapshot();
    query_run(&replace, (QueryRun){.values = values});
    run_as_end(before);
}
