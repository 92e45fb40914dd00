/*
 * Keeps imports and the mirror from undoing one another's closures, or an admin's.
 *
 * A trigger records every write to a node's `available` or `reason` as an admin's. An import or the
 * mirror writes these columns through _state_availability, which then corrects the record. Both
 * hold the node's row lock, so the latest snapshot always shows a record that matches the node.
 */
#include "tables/nodes/node_tables.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "pg/query.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"

/* In these commands $1 is the closer, and $2 is the array that the step before has returned. */
#define STATEMENTS                                                                                 \
    " jsonb_to_recordset($2) AS s (id bigint, available boolean, reason text, is_new boolean)"     \
    " JOIN nodegroup.nodes n ON n.id = s.id "
#define CHANGES                                                                                    \
    " jsonb_to_recordset($2)"                                                                      \
    " AS change (id bigint, available boolean, reason text, closers text[], reason_by text) "

/* clang-format off */
static const char lock_nodes[] =
    "SELECT jsonb_agg(locked) FROM ("
    "    SELECT s.* FROM" STATEMENTS
    "    WHERE s.is_new OR NOT s.available OR NOT n.available OR n.reason IS DISTINCT FROM s.reason"
    "    ORDER BY n.id FOR NO KEY UPDATE OF n) locked";

/*
 * A closure of unknown origin becomes the closer's if it states the same closure now, or if the
 * reason is one that only it writes. It becomes an admin's if the closer could have made it, but
 * calls the node open. A closed node whose closers are none is an admin's, and is left alone.
 */
static const char decide_changes[] =
    "SELECT jsonb_agg(jsonb_build_object("
    "    'id', n.id, 'closers', next.closers, 'reason', next.reason,"
    "    'available', next.closers = '{}' AND NOT old.is_admins,"
    "    'reason_by', CASE WHEN NOT old.may_write THEN c.reason_by"
    "                      WHEN next.reason IS NOT NULL THEN $1 END)) "
    "FROM" STATEMENTS "LEFT JOIN nodegroup._closures c ON c.node_id = n.id,"
    "LATERAL (SELECT coalesce(s.is_new OR c.closers IS NULL AND ("
    "    s.available = n.available AND n.reason IS NOT DISTINCT FROM s.reason"
    "    OR $1 = 'mirror' AND n.reason = 'removed from its inventory'"
    "    OR $1 = 'import' AND n.reason IN ('NotReady', 'SchedulingDisabled', 'reports no load')"
    "), false)) AS claim (holds),"
    "LATERAL (SELECT CASE WHEN n.available THEN '{}' WHEN claim.holds THEN ARRAY[$1]"
    "    WHEN c.closers IS NOT NULL THEN c.closers"
    "    WHEN s.available AND ($1 = 'import' OR n.reason IS NULL) THEN '{}' END) AS known (closers),"
    "LATERAL (SELECT is_admins, NOT is_admins"
    "        AND (n.reason IS NULL OR claim.holds OR c.reason_by IS NOT DISTINCT FROM $1)"
    "    FROM (SELECT NOT n.available AND known.closers = '{}') AS admin (is_admins)"
    ") AS old (is_admins, may_write),"
    "LATERAL (SELECT"
    "    CASE WHEN old.is_admins OR s.available IS NULL THEN known.closers"
    "         WHEN s.available THEN array_remove(known.closers, $1)"
    "         WHEN $1 = ANY (known.closers) THEN known.closers ELSE known.closers || $1 END,"
    "    CASE WHEN NOT old.may_write THEN n.reason"
    "         WHEN s.available OR $1 = 'mirror' THEN s.reason ELSE coalesce(s.reason, n.reason) END"
    ") AS next (closers, reason) "
    "WHERE known.closers IS NOT NULL";

static const char write_nodes[] =
    "UPDATE nodegroup.nodes n SET available = change.available, reason = change.reason "
    "FROM" CHANGES "WHERE n.id = change.id "
    "AND (n.available, n.reason) IS DISTINCT FROM (change.available, change.reason)";

/* A site's trigger may have closed a node that was to be opened, and that closure is the site's. */
static const char write_records[] =
    "INSERT INTO nodegroup._closures AS c SELECT n.id, change.closers, change.reason_by "
    "FROM" CHANGES "JOIN nodegroup.nodes n ON n.id = change.id "
    "WHERE n.available = change.available AND (NOT n.available OR n.reason IS NOT NULL) "
    "ON CONFLICT (node_id) DO UPDATE SET closers = excluded.closers, reason_by = excluded.reason_by "
    "WHERE (c.closers, c.reason_by) IS DISTINCT FROM (excluded.closers, excluded.reason_by)";

/* $2 says whether the reason stays that of whoever wrote it. */
static SqlQuery record_as_admins = {
    .text = "INSERT INTO nodegroup._closures AS c VALUES ($1, '{}') ON CONFLICT (node_id) "
            "DO UPDATE SET closers = '{}', reason_by = CASE WHEN $2 THEN c.reason_by END",
    .types = {INT8OID, BOOLOID}};
/* clang-format on */

static SqlQuery forget_node = {.text = "DELETE FROM nodegroup._closures WHERE node_id = $1",
                               .types = {INT8OID}};
static SqlQuery forget_all = {.text = "DELETE FROM nodegroup._closures"};

/* Returns the array that the command has selected, or zero. */
static Datum run_step(const char *command, Datum closer, Datum rows, Snapshot snapshot) {
    QueryResult result = query_run_once(
        (SqlQuery){.text = command, .types = {TEXTOID, JSONBOID}, .nested_loops = true},
        (QueryRun){.values = (Datum[]){closer, rows}, .snapshot = snapshot});
    bool is_null = true;
    Datum selected = result.rows ? query_value(&result, 0, 1, &is_null) : 0;

    return is_null ? 0 : selected;
}

/* The mirror works on the latest rows at any isolation level, and an import on those it sees. */
static Datum run_as_caller(const char *command, Datum closer, Datum rows) {
    bool is_mirror = strcmp(TextDatumGetCString(closer), "mirror") == 0;
    RunAs before = run_as_begin(GetUserId(), 0);
    Datum result = run_step(command, closer, rows, is_mirror ? GetLatestSnapshot() : NULL);

    run_as_end(before);
    return result;
}

static Datum run_on_records(const char *command, Datum closer, Datum rows) {
    RunAs before = run_as_owner();
    Datum result = run_step(command, closer, rows, GetLatestSnapshot());

    run_as_end(before);
    return result;
}

/*
 * Each statement has a node's `id`, its `available` and `reason` in the inventory, and `is_new` if
 * the closer has just inserted it so. The nodes are locked and written with the caller's rights,
 * so only those who may update a node can change its record.
 */
PG_FUNCTION_INFO_V1(closures_state_availability);
Datum closures_state_availability(PG_FUNCTION_ARGS) {
    Datum closer = PG_GETARG_DATUM(0);
    Datum statements = run_as_caller(lock_nodes, closer, PG_GETARG_DATUM(1));
    Datum changes = statements ? run_on_records(decide_changes, closer, statements) : 0;

    if (changes) {
        run_as_caller(write_nodes, closer, changes);
        run_on_records(write_records, closer, changes);
    }
    PG_RETURN_VOID();
}

static void note_row(const TriggerData *trigger) {
    bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
    TupleTableSlot *old = trigger->tg_trigslot, *row = is_update ? trigger->tg_newslot : old;
    const int reason = NODES_COLUMN_REASON - 1;

    slot_getallattrs(old);
    slot_getallattrs(row);
    bool is_open = DatumGetBool(row->tts_values[NODES_COLUMN_AVAILABLE - 1]);
    bool has_reason = !row->tts_isnull[reason];
    bool keeps_reason = is_open && has_reason && !old->tts_isnull[reason] &&
                        datum_image_eq(old->tts_values[reason], row->tts_values[reason], false, -1);
    bool forgets = TRIGGER_FIRED_BY_DELETE(trigger->tg_event) || (is_open && !has_reason);
    Datum values[] = {row->tts_values[NODES_COLUMN_ID - 1], BoolGetDatum(keeps_reason)};

    query_run(forgets ? &forget_node : &record_as_admins,
              (QueryRun){.values = values, .snapshot = GetLatestSnapshot()});
}

PG_FUNCTION_INFO_V1(closures_note);
Datum closures_note(PG_FUNCTION_ARGS) {
    const TriggerData *trigger = trigger_call_on(fcinfo, node_tables_nodes());

    /* A dump or a publisher may bring the records too. */
    if (restore_is_loading() || IsLogicalWorker())
        return PointerGetDatum(NULL);

    RunAs before = run_as_owner();
    if (TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
        note_row(trigger);
    else
        query_run(&forget_all, (QueryRun){.snapshot = GetLatestSnapshot()});
    run_as_end(before);
    return PointerGetDatum(NULL);
}
