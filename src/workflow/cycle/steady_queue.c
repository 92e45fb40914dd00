#include "workflow/cycle/steady_queue.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "workflow/dags/job_tables.h"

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

/* A limit on hours counts the past, back to the start of its period. */
#define COUNTED_SINCE                                                                              \
    "(SELECT least($1, min(coalesce(date_trunc(period, $1, 'UTC'), '-infinity')))"                 \
    " FROM nodegroup.limits WHERE hours IS NOT NULL)"

#define OWN_TABLES                                                                                 \
    "(SELECT unnest(extconfig) FROM pg_extension WHERE extname = 'nodegroup')"

/* The beginning of a booking counts as a change, and so does each minute of an overrun. */
static const char digest_of_bookings[] =
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.jobs WHERE " JOB_IS_UNFINISHED "),"
    "(SELECT (bit_xor(version), count(*) FILTER (WHERE has_begun),"
    "         (SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.reservations"
    "          WHERE id = ANY (array_agg(DISTINCT a.reservation)::int8[])))"
    " FROM (SELECT " ROW_VERSION ", lower(during) <= $1, reservation FROM nodegroup.allocations"
    "       WHERE coalesce(upper(during), 'infinity') > " COUNTED_SINCE ")"
    "      AS a (version, has_begun, reservation)),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup._past_nodes WHERE " COUNTED_SINCE " < $1),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.allocations"
    " WHERE turnaround > '0' AND nodegroup._held_until(during, turnaround) > $1),"
    "(SELECT (bit_xor(" ROW_VERSION "), min(floor(extract(epoch FROM $1) / 60)),"
    "         (SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.allocations"
    "          WHERE reservation = ANY (array_agg(r.id))))"
    " FROM nodegroup.reservations r WHERE overruns_at <= $1)";

/* A session caches these as of the latest commit, whatever its snapshot. */
static const char digest_of_cached[] =
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.accounts),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.limits),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.pools),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.terms),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM nodegroup.aliases),"
    "(SELECT bit_xor(hashtextextended((oid, rolname, rolsuper, rolinherit)::text, 0)) FROM pg_roles),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM pg_auth_members),"
    "(SELECT datdba FROM pg_database WHERE datname = current_database()),"
    "(SELECT xmin FROM pg_namespace WHERE nspname = 'nodegroup'),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM pg_class WHERE oid IN " OWN_TABLES "),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM pg_attribute WHERE attrelid IN " OWN_TABLES "),"
    "(SELECT bit_xor(" ROW_VERSION ") FROM pg_proc WHERE proname = 'reserve')";

static const char digest_of_settings[] =
    "(SELECT md5(string_agg(setting, E'\\n' ORDER BY name)) FROM pg_settings"
    " WHERE name LIKE 'nodegroup.%' AND name <> 'nodegroup.on_behalf_of'"
    "    OR name IN ('TimeZone', 'timezone_abbreviations', 'DateStyle', 'IntervalStyle'))";

/*
 * A policy may read anything. A limit on how far ahead some nodes or times can be booked frees them
 * as the clock moves, and so does a limit on hours while a job overruns.
 */
static const char defies_digest[] =
    "EXISTS (SELECT FROM pg_class WHERE oid IN " OWN_TABLES " AND relrowsecurity)"
    " OR EXISTS (SELECT FROM nodegroup.limits"
    "  WHERE max_ahead IS NOT NULL AND num_nonnulls(match, during) > 0"
    "   OR hours IS NOT NULL AND EXISTS (SELECT FROM nodegroup.reservations WHERE overruns_at <= $1))";

/* clang-format on */

/* A request may say "tomorrow", and in every time zone a day begins on a quarter of an hour. */
#define DIGEST_PERIOD (15 * USECS_PER_MINUTE)

/* Returns NULL if no digest can stand for all that the plans depend on. */
static const char *digest(uint64 question) {
    QueryResult tables = query_run(&list_whole_tables, (QueryRun){.read_only = true});
    SqlQuery sum = {psprintf("SELECT CASE WHEN NOT (%s) THEN (%s, %s, %s, %s, $2)::text END",
                             defies_digest, query_text(&tables, 0, 1), digest_of_bookings,
                             digest_of_cached, digest_of_settings),
                    {TIMESTAMPTZOID, INT8OID}};
    Datum values[] = {TimestampTzGetDatum(clock_now()), UInt64GetDatum(question)};
    QueryResult seen = query_run_once(sum, (QueryRun){.values = values, .read_only = true});

    if (!query_text(&seen, 0, 1))
        return NULL;

    QueryResult latest = query_run_once((SqlQuery){psprintf("SELECT (%s)::text", digest_of_cached)},
                                        (QueryRun){.snapshot = GetLatestSnapshot()});
    return psprintf("%s%s", query_text(&seen, 0, 1), query_text(&latest, 0, 1));
}

bool steady_queue_holds(uint64 question) {
    static SqlQuery read = {"SELECT digest FROM nodegroup._steady_queue WHERE during @> $1",
                            {TIMESTAMPTZOID}};
    RunAs before = run_as_owner();
    QueryResult noted =
        query_run(&read, (QueryRun){.values = (Datum[]){TimestampTzGetDatum(clock_now())},
                                    .read_only = true});
    const char *present = noted.count ? digest(question) : NULL;

    run_as_end(before);
    return present && strcmp(query_text(&noted, 0, 1), present) == 0;
}

void steady_queue_note(uint64 question) {
    static SqlQuery replace = {
        "WITH old AS (DELETE FROM nodegroup._steady_queue)"
        " INSERT INTO nodegroup._steady_queue VALUES ($1, tstzrange($2, $3))",
        {TEXTOID, TIMESTAMPTZOID, TIMESTAMPTZOID}};
    Instant now = clock_now(), until = (now / DIGEST_PERIOD + 1) * DIGEST_PERIOD;
    RunAs before = run_as_owner();

    CommandCounterIncrement();
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
    const char *present = digest(question);
    PopActiveSnapshot();

    if (present)
        query_run(&replace, (QueryRun){.values = (Datum[]){CStringGetTextDatum(present),
                                                           TimestampTzGetDatum(now),
                                                           TimestampTzGetDatum(until)}});
    run_as_end(before);
}
