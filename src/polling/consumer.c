#include "polling/consumer.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"

/* Whether the consumer c has yet to read the event e, or to learn of a pruning. */
#define IS_UNSEEN(row) "(" row ".xid >= c.next_xid OR " row ".xid = ANY (c.open_xids))"
#define IS_UNREAD IS_UNSEEN("e") " AND (e.xid <> c.own_xid OR e.id > c.own_id)"
#define HAS_MISSED_PRUNING                                                                         \
    "EXISTS (SELECT FROM nodegroup._event_prunings p WHERE " IS_UNSEEN("p") ")"

#define THE_CONSUMER "c AS (SELECT * FROM nodegroup.event_consumers WHERE name = $1)"
#define UNREAD_EVENTS                                                                              \
    "unread AS (SELECT e.* FROM c, LATERAL (SELECT id, at, reservation FROM nodegroup.events e"    \
    " WHERE " IS_UNREAD " OFFSET 0) e)"

/* clang-format off */

/*
 * The reservations to look at again by the time $2, each with the times of its first and its last
 * unread change, and with whether it is a plan.
 */
static SqlQuery list_touched = {
    "WITH " THE_CONSUMER ", " UNREAD_EVENTS ", "
    "lost AS (SELECT coalesce(advanced_at, $2) AS since FROM c"
    "         WHERE next_xid IS NULL OR " HAS_MISSED_PRUNING "), "
    "touched AS ("
    "    SELECT reservation, least(min(since), $2) AS since, least(max(changed), $2) AS changed"
    "    FROM ("
    "        SELECT reservation, at, at FROM unread WHERE reservation IS NOT NULL"
    "        UNION ALL"
    "        SELECT reservation, NULL, NULL FROM nodegroup._consumer_holds"
    "        WHERE consumer = $1 AND due <= $2"
    "        UNION ALL"
    "        SELECT reservation, NULL, NULL FROM nodegroup._consumer_holds"
    "        WHERE consumer = $1 AND EXISTS (TABLE lost)"
    "        UNION ALL"
    "        SELECT reservation, since, NULL FROM lost, LATERAL ("
    "            SELECT reservation FROM nodegroup.allocations"
    "            WHERE coalesce(upper(during), 'infinity') > since OFFSET 0) unfinished"
    "    ) reasons (reservation, since, changed) GROUP BY reservation"
    ") "
    "SELECT array_agg(reservation), array_agg(since), array_agg(changed), array_agg(("
    "    SELECT bool_or(state = 'planned') FROM nodegroup.jobs WHERE reservation = t.reservation)) "
    "FROM touched t",
    {TEXTOID, TIMESTAMPTZOID}};

/* When those reservations hold each node that the user sees, and whether it sees them too. */
static SqlQuery list_held = {
    "SELECT array_agg(t.reservation), array_agg(since), array_agg(node_id), array_agg(node),"
    "       array_agg(held),"
    "       array_agg(EXISTS (SELECT FROM nodegroup.reservations WHERE id = t.reservation)) "
    "FROM unnest($1, $2, $3) t (reservation, since, is_plan), LATERAL ("
    "    SELECT node_id, max(node) AS node, range_agg(during) AS held FROM nodegroup.allocations"
    "    WHERE reservation = t.reservation AND is_plan IS NOT TRUE"
    "    GROUP BY node_id) a",
    {INT8ARRAYOID, TIMESTAMPTZARRAYOID, BOOLARRAYOID}};

/*
 * Compares what is held with what the consumer has been told, and queues the difference among the
 * unread events. A hold that has vanished ends with its last change, or before the node's next
 * start if that is earlier. Changes keep the order of their ids, even where their times do not.
 * A reservation that has become hidden starts nothing more, but is not said to end before it does.
 */
static SqlQuery enqueue = {
    "WITH " THE_CONSUMER ", " UNREAD_EVENTS ", "
    "holds AS ("
    "    SELECT reservation, node_id, coalesce(a.node, told.node) AS node, started, ended, changed,"
    "           coalesce(held, '{}') AS held, coalesce(started, told.since, a.since) AS since,"
    "           started IS NOT NULL AND (held @> started) IS NOT TRUE AS has_vanished"
    "    FROM ("
    "        SELECT * FROM unnest($5, $6, $7, $8, $9, $10)"
    "            a (reservation, since, node_id, node, held, is_visible)"
    "        WHERE is_visible OR ("
    "            SELECT started FROM nodegroup._consumer_holds"
    "            WHERE consumer = $1 AND reservation = a.reservation AND node_id = a.node_id"
    "        ) IS NOT NULL"
    "    ) a FULL JOIN ("
    "        SELECT h.*, changed FROM unnest($3, $4) t (id, changed), LATERAL ("
    "            SELECT * FROM nodegroup._consumer_holds"
    "            WHERE consumer = $1 AND reservation = t.id OFFSET 0) h"
    "    ) told USING (reservation, node_id)"
    "    WHERE told.since IS NOT NULL OR coalesce(upper(held), 'infinity') > a.since"
    "), spans AS ("
    "    SELECT reservation, node_id, node, upper(span) AS ends,"
    "           (span @> started) IS NOT TRUE AS is_new,"
    "           CASE WHEN span @> started THEN started ELSE greatest(lower(span), ended) END"
    "               AS starts"
    "    FROM holds, unnest(held) span"
    "    WHERE lower(span) <= $2 AND coalesce(upper(span), 'infinity') > since"
    "), moments (reservation, node_id, node, action, at, starts, ends) AS ("
    "    SELECT reservation, node_id, node, 'start', starts, starts, ends FROM spans WHERE is_new"
    "    UNION ALL"
    "    SELECT reservation, node_id, node, 'end', ends, starts, ends FROM spans WHERE ends <= $2"
    "    UNION ALL"
    "    SELECT reservation, node_id, node, 'end', NULL, started, changed FROM holds"
    "    WHERE has_vanished"
    "), timed AS ("
    "    SELECT reservation, node_id, node, action, starts, ends, coalesce(at, least(ends,"
    "               min(at) FILTER (WHERE action = 'start') OVER (PARTITION BY node_id))) AS at"
    "    FROM moments"
    "), news (id, at, rank, action, reservation, nodes, during) AS ("
    "    SELECT id, min(at) OVER (ORDER BY id DESC), 0, NULL, NULL, NULL, NULL FROM unread"
    "    UNION ALL"
    "    SELECT NULL, at, CASE action WHEN 'end' THEN 1 ELSE 2 END, action, reservation,"
    "           array_agg(node ORDER BY node_id),"
    "           CASE action WHEN 'end' THEN tstzrange(least(min(starts), at), at)"
    "           ELSE tstzrange(at, nullif(max(coalesce(ends, 'infinity')), 'infinity')) END"
    "    FROM timed GROUP BY at, action, reservation"
    "), queued AS ("
    "    INSERT INTO nodegroup._consumer_queue"
    "    SELECT $1, row_number() OVER (ORDER BY at, rank, id, reservation) + ("
    "               SELECT coalesce(max(place), 0) FROM nodegroup._consumer_queue"
    "               WHERE consumer = $1),"
    "           id, at, action, reservation, nodes, during FROM news"
    ") "
    "INSERT INTO nodegroup._consumer_holds AS old "
    "SELECT $1, reservation, node_id, node, greatest(since, last_end),"
    "       CASE WHEN running @> started THEN started"
    "            WHEN running IS NOT NULL THEN greatest(lower(running), ended) END, last_end,"
    "       CASE WHEN running IS NOT NULL THEN upper(running)"
    "            ELSE lower(held * multirange(tstzrange($2, NULL))) END "
    "FROM holds, LATERAL ("
    "    SELECT (array_agg(span) FILTER (WHERE span @> $2))[1] AS running,"
    "           greatest(ended, CASE WHEN has_vanished THEN changed END,"
    "                    max(upper(span)) FILTER (WHERE upper(span) <= $2)) AS last_end"
    "    FROM unnest(held) span WHERE coalesce(upper(span), 'infinity') > since) present "
    "ON CONFLICT (consumer, reservation, node_id) DO UPDATE "
    "SET (node, since, started, ended, due) ="
    "    (excluded.node, excluded.since, excluded.started, excluded.ended, excluded.due) "
    "WHERE old IS DISTINCT FROM excluded",
    {TEXTOID, TIMESTAMPTZOID, INT8ARRAYOID, TIMESTAMPTZARRAYOID, INT8ARRAYOID, TIMESTAMPTZARRAYOID,
     INT8ARRAYOID, TEXTARRAYOID, TSTZMULTIRANGEARRAYOID, BOOLARRAYOID}};

/* Adding zero keeps the planner from walking down all ids in search of the transaction's own. */
static SqlQuery store_position = {
    "WITH forgotten AS ("
    "    DELETE FROM nodegroup._consumer_holds"
    "    WHERE consumer = $1 AND due IS NULL AND started IS NULL AND since < $2 - interval '1 day'"
    ") "
    "UPDATE nodegroup.event_consumers "
    "SET advanced_at = $2, role = $3, next_xid = pg_snapshot_xmax(seen),"
    "    open_xids = ARRAY(SELECT pg_snapshot_xip(seen)) || own, own_xid = own,"
    "    own_id = (SELECT coalesce(max(id + 0), 0) FROM nodegroup.events WHERE xid = own) "
    "FROM pg_current_snapshot() seen, pg_current_xact_id() own WHERE name = $1",
    {TEXTOID, TIMESTAMPTZOID, TEXTOID}};

/* An event that shows although its transaction has not ended has come from another server. */
static SqlQuery disown_restored = {
    "UPDATE nodegroup.events e SET xid = NULL FROM nodegroup.event_consumers c "
    "WHERE c.name = $1 AND " IS_UNREAD,
    {TEXTOID}};

/* clang-format on */

ConsumerState consumer_peek(Datum name) {
    static SqlQuery peek = {"SELECT role, due <= $2 OR " HAS_MISSED_PRUNING
                            " OR EXISTS (SELECT FROM nodegroup.events e WHERE " IS_UNREAD ")"
                            " FROM nodegroup.event_consumers c WHERE name = $1",
                            {TEXTOID, TIMESTAMPTZOID}};
    QueryResult found = query_run_as_owner(
        &peek, (QueryRun){.values = (Datum[]){name, TimestampTzGetDatum(GetCurrentTimestamp())}});

    if (!found.count)
        return (ConsumerState){.has_unread = true};
    return (ConsumerState){query_text(&found, 0, 1), DatumGetBool(query_value(&found, 0, 2, NULL))};
}

static Datum user_name(void) {
    return CStringGetTextDatum(GetUserNameFromId(GetUserId(), false));
}

const char *consumer_lock(Datum name) {
    static SqlQuery lock = {"INSERT INTO nodegroup.event_consumers AS c VALUES ($1, $2)"
                            " ON CONFLICT (name) DO UPDATE SET role = c.role RETURNING role",
                            {TEXTOID, TEXTOID}};
    QueryResult locked =
        query_run_as_owner(&lock, (QueryRun){.values = (Datum[]){name, user_name()}});

    return query_text(&locked, 0, 1);
}

/* The parameters of a query. A zero stands for NULL, as the array_agg of no rows is. */
typedef Datum QueryValues[QUERY_MAX_PARAMETERS];

static QueryResult run_under(SqlQuery *query, QueryValues values, Snapshot snapshot) {
    char nulls[QUERY_MAX_PARAMETERS];

    for (int i = 0; i < QUERY_MAX_PARAMETERS; i++)
        nulls[i] = values[i] ? ' ' : 'n';
    return query_run(query, (QueryRun){.values = values, .nulls = nulls, .snapshot = snapshot});
}

/* A NULL comes as zero. */
static Datum column(const QueryResult *result, int number) {
    return query_value(result, 0, number, NULL);
}

void consumer_advance(Datum name) {
    static SqlQuery read_clock = {
        "SELECT greatest(advanced_at, clock_timestamp()), next_xid IS NULL"
        " FROM nodegroup.event_consumers WHERE name = $1",
        {TEXTOID}};
    Oid user = GetUserId();
    Datum role = user_name();
    Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
    RunAs caller = run_as_owner();

    /* The clock is read after the snapshot, so that every change which shows lies in the past. */
    QueryResult clock = run_under(&read_clock, (QueryValues){name}, snapshot);
    Datum now = column(&clock, 1);
    QueryResult touched = run_under(&list_touched, (QueryValues){name, now}, snapshot);

    RunAs owner = run_as_begin(user, 0);
    QueryResult held = run_under(
        &list_held, (QueryValues){column(&touched, 1), column(&touched, 2), column(&touched, 4)},
        snapshot);
    run_as_end(owner);

    run_under(&enqueue,
              (QueryValues){name, now, column(&touched, 1), column(&touched, 3), column(&held, 1),
                            column(&held, 2), column(&held, 3), column(&held, 4), column(&held, 5),
                            column(&held, 6)},
              snapshot);
    run_under(&store_position, (QueryValues){name, now, role}, snapshot);
    if (DatumGetBool(column(&clock, 2)))
        run_under(&disown_restored, (QueryValues){name}, snapshot);
    run_as_end(caller);
    UnregisterSnapshot(snapshot);
}

/* The places in a queue have no gaps. */
QueryResult consumer_dequeue(Datum name, int count) {
    static SqlQuery take = {
        "WITH taken AS (DELETE FROM nodegroup._consumer_queue WHERE consumer = $1 AND place < $2 +"
        "  (SELECT min(place) FROM nodegroup._consumer_queue WHERE consumer = $1) RETURNING *)"
        " SELECT array_agg(id), array_agg(at), array_agg(action), array_agg(reservation),"
        "  array_agg(nodes::text), array_agg(during)"
        " FROM (TABLE taken ORDER BY place) ordered HAVING count(*) > 0",
        {TEXTOID, INT4OID}};

    return query_run_as_owner(&take, (QueryRun){.values = (Datum[]){name, Int32GetDatum(count)}});
}

void consumer_finish(Datum name) {
    static SqlQuery store_due = {
        "UPDATE nodegroup.event_consumers SET due = CASE"
        " WHEN EXISTS (SELECT FROM nodegroup._consumer_queue WHERE consumer = $1) THEN '-infinity'"
        " ELSE (SELECT coalesce(min(due), 'infinity') FROM nodegroup._consumer_holds"
        "       WHERE consumer = $1) END WHERE name = $1",
        {TEXTOID}};

    query_run_as_owner(&store_due, (QueryRun){.values = &name});
}

PG_FUNCTION_INFO_V1(nodegroup_note_pruning);
Datum nodegroup_note_pruning(PG_FUNCTION_ARGS) {
    static SqlQuery note = {.text = "INSERT INTO nodegroup._event_prunings"
                                    " VALUES (pg_current_xact_id()) ON CONFLICT DO NOTHING"};

    trigger_call_on(fcinfo, extension_relation("events"));
    query_run_as_owner(&note, (QueryRun){0});
    return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(nodegroup_skip_replicated);
Datum nodegroup_skip_replicated(PG_FUNCTION_ARGS) {
    const TriggerData *trigger = (TriggerData *)fcinfo->context;

    if (!CALLED_AS_TRIGGER(fcinfo))
        trigger_call_refuse();
    if (restore_or_replication_is_loading())
        return PointerGetDatum(NULL);
    return PointerGetDatum(trigger->tg_newtuple ? trigger->tg_newtuple : trigger->tg_trigtuple);
}
