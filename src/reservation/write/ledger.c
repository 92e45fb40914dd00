#include "reservation/write/ledger.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"
#include "index/log/change_log.h"
#include "index/view.h"
#include "request/request_stored.h"
#include "caps/caps.h"
#include "reservation/write/row_security.h"

/* Loops that repeat a write end here, since a site's own trigger could undo every one. */
#define MAX_PASSES 100

#define NAME_MAX_BYTES 1000

#define ALLOCATION_COLUMNS_WITH(during)                                                            \
    " reservation, node, share, " during ", exclusive, node_id, maintenance, exclusive_groups,"    \
    " part, tasks, group_key, turnaround, devices "
#define ALLOCATION_COLUMNS ALLOCATION_COLUMNS_WITH("during")

/*
 * Whether a row lies on one of the nodes $3, or none is listed. Unlike = ANY ($3), a subquery that
 * is no join is hashed, whatever the statistics say.
 */
#define ON_NODES " AND (cardinality($3) = 0 OR node_id IN (SELECT unnest($3)))"
#define CUT_TYPES                                                                                  \
    { INT8OID, TSTZRANGEOID, INT8ARRAYOID }

/* Whether a row reaches past the stretch $2 on both sides, and what is then left after it. */
#define SPANS_STRETCH " NOT (during &> $2 OR during &< $2) "
#define FAR_END ALLOCATION_COLUMNS_WITH("during - tstzrange(NULL, upper($2))")
#define FAR_ENDS                                                                                   \
    "SELECT" FAR_END "FROM nodegroup.allocations WHERE reservation = $1 AND" SPANS_STRETCH ON_NODES

#define RUNNING_END ALLOCATION_COLUMNS_WITH("tstzrange($2, upper(during))")
#define RUNNING_ENDS                                                                               \
    "SELECT" RUNNING_END                                                                           \
    "FROM nodegroup.allocations WHERE reservation = $1 AND lower(during) < $2 AND during @> $2"

static QueryResult run_with(SqlQuery *query, QueryRun run) {
    RunAs before = run_as_owner();
    QueryResult result = query_run(query, run);

    run_as_end(before);
    return result;
}

static QueryResult run(SqlQuery *query, Datum *values) {
    return run_with(query, (QueryRun){.values = values});
}

static QueryResult run_cut(SqlQuery *query, int64 reservation, const Cut *cut) {
    return run(query, (Datum[]){Int64GetDatum(reservation), window_to_datum(cut->during),
                                id_list_to_array(&cut->nodes)});
}

/* The bigint that was returned, or zero if no row was. */
static int64 id_in(QueryResult result) {
    return result.count ? DatumGetInt64(query_value(&result, 0, 1, NULL)) : 0;
}

static Allocations allocations_in(QueryResult result) {
    Allocations allocations = {0};

    for (uint64 i = 0; i < result.count; i++) {
        Datum values[ALLOCATION_WRITTEN_COLUMNS];
        bool nulls[ALLOCATION_WRITTEN_COLUMNS];

        heap_deform_tuple(result.rows[i], result.columns, values, nulls);
        allocations_add(&allocations, allocation_from_columns(result.columns, values, nulls));
        heap_freetuple(result.rows[i]);
        CHECK_FOR_INTERRUPTS();
    }
    return allocations;
}

void ledger_lock_tables(void) {
    Tables tables;

    view_lock_tables(&tables);
    LockRelationOid(tables.identity.tables[TABLE_ALLOCATIONS], RowExclusiveLock);
    change_log_lock(&tables, STREAM_NODES);
    LockRelationOid(extension_relation("reservations"), RowExclusiveLock);
    tables_lock_btrees(&tables);
}

bool ledger_is_own(const char *owner) {
    Oid role = get_role_oid(owner, true);

#if PG_VERSION_NUM >= 160000
    return OidIsValid(role) && member_can_set_role(GetUserId(), role);
#else
    return OidIsValid(role) && is_member_of_role(GetUserId(), role);
#endif
}

PG_FUNCTION_INFO_V1(nodegroup_is_own);
Datum nodegroup_is_own(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(ledger_is_own(text_to_cstring(PG_GETARG_TEXT_PP(0))));
}

bool ledger_may_act_for(const char *owner) {
    if (ledger_is_own(owner))
        return true;

    Oid user = GetUserId();
    Oid table = extension_relation("reservations");
    return pg_class_aclcheck(table, user, ACL_UPDATE) == ACLCHECK_OK ||
           pg_attribute_aclcheck(table, get_attnum(table, "owner"), user, ACL_UPDATE) ==
               ACLCHECK_OK;
}

void ledger_check_owner(const char *owner) {
    if (!ledger_may_act_for(owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for a reservation of another owner"),
                errhint("That takes the access level \"portal\"."));
}

static void check_may_change(const Reservation *reservation) {
    if (reservation->is_maintenance && pg_class_aclcheck(extension_relation("allocations"),
                                                         GetUserId(), ACL_DELETE) != ACLCHECK_OK)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to change maintenance"),
                errhint("That takes the access level \"admin\"."));
    ledger_check_owner(reservation->owner);
}

void ledger_check_length(const char *text, const char *column) {
    if (text && strlen(text) > NAME_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a reservation's %s may be %d bytes long at most", column, NAME_MAX_BYTES));
}

void ledger_check_duration(const RequestTime *time) {
    if (!time->has_duration)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a reservation needs the request key \"duration\""),
            errhint("Give an interval such as \"2 hours\", or \"infinity\". Or give an \"end\"."));
}

void ledger_take_name(const char *owner, const char *name) {
    static SqlQuery query = {
        "WITH freed AS (UPDATE nodegroup.reservations SET holds_name = false"
        "  WHERE owner = $1 AND name = $2 AND holds_name AND NOT during && tstzrange($3, NULL))"
        " SELECT id FROM nodegroup.reservations"
        " WHERE owner = $1 AND name = $2 AND holds_name AND during && tstzrange($3, NULL)",
        {TEXTOID, TEXTOID, TIMESTAMPTZOID}};
    int64 holder =
        id_in(run(&query, (Datum[]){CStringGetTextDatum(owner), CStringGetTextDatum(name),
                                    TimestampTzGetDatum(clock_now())}));

    if (holder)
        ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                errmsg("\"%s\" already has an unfinished reservation named \"%s\"", owner, name),
                errdetail("It is reservation %lld.", (long long)holder),
                errhint("If this call is a retry, the first one went through."));
}

/* The parameters $1 to $7 of a statement that writes a request. Up to three of its own follow. */
#define REQUEST_COLUMNS                                                                            \
    "request, choice, series_start, series_every, series_duration, series_until, series_time_zone"
#define REQUEST_TYPES                                                                              \
    JSONBOID, INT4OID, TIMESTAMPTZOID, INTERVALOID, INTERVALOID, TIMESTAMPTZOID, TEXTOID

#define REQUEST_COLUMN_COUNT 7

/* Returns how many of the columns have values. The others are NULL. */
static int request_values(const Reservation *reservation, Datum *values) {
    const RequestTime *series = &reservation->series;

    values[0] = JsonbPGetDatum(reservation->request);
    values[1] = Int32GetDatum(reservation->choice);
    if (!series->recurs)
        return 2;

    Interval *duration = palloc(sizeof(Interval));
    *duration = (Interval){.time = series->duration};
    values[2] = TimestampTzGetDatum(series->origin);
    values[3] = IntervalPGetDatum(&series->every);
    values[4] = IntervalPGetDatum(duration);
    values[5] = TimestampTzGetDatum(series->until);
    values[6] = CStringGetTextDatum(pg_get_timezone_name(series->zone));
    return REQUEST_COLUMN_COUNT;
}

static QueryResult write_request(SqlQuery *query, const Reservation *reservation, Datum first,
                                 Datum second, const char *third) {
    Datum values[] = {
        [REQUEST_COLUMN_COUNT] = first, second, third ? CStringGetTextDatum(third) : 0};
    char nulls[] = "nnnnnnn   ";

    memset(nulls, ' ', request_values(reservation, values));
    nulls[lengthof(values) - 1] = third ? ' ' : 'n';
    return run_with(query, (QueryRun){values, nulls});
}

#define INSERT_RESERVATION(on_conflict)                                                            \
    {                                                                                              \
        "INSERT INTO nodegroup.reservations (" REQUEST_COLUMNS ", during, owner, name)"            \
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)" on_conflict " RETURNING id",           \
        {                                                                                          \
            REQUEST_TYPES, TSTZRANGEOID, TEXTOID, TEXTOID                                          \
        }                                                                                          \
    }

/* Zero if a concurrent transaction has taken the name, or a site's trigger has skipped the row. */
static int64 try_insert_reservation(const Reservation *reservation) {
    static SqlQuery unnamed = INSERT_RESERVATION("");
    static SqlQuery named = INSERT_RESERVATION(
        " ON CONFLICT (owner, name) WHERE name IS NOT NULL AND holds_name DO NOTHING");

    return id_in(write_request(reservation->name ? &named : &unnamed, reservation,
                               window_to_datum(reservation->during),
                               CStringGetTextDatum(reservation->owner), reservation->name));
}

void ledger_update_request(const Reservation *reservation) {
    static SqlQuery query = {"UPDATE nodegroup.reservations SET (" REQUEST_COLUMNS ")"
                             " = ($1, $2, $3, $4, $5, $6, $7) WHERE id = $8",
                             {REQUEST_TYPES, INT8OID}};

    write_request(&query, reservation, Int64GetDatum(reservation->id), 0, NULL);
}

void ledger_update_owner(int64 reservation, const char *owner) {
    static SqlQuery query = {"UPDATE nodegroup.reservations SET owner = $2 WHERE id = $1",
                             {INT8OID, TEXTOID}};

    run(&query, (Datum[]){Int64GetDatum(reservation), CStringGetTextDatum(owner)});
}

void ledger_update_pooled(int64 reservation, const Resources *pooled) {
    static SqlQuery query = {
        "UPDATE nodegroup.reservations SET pooled = nullif($2, '')::nodegroup.resources"
        " WHERE id = $1 AND coalesce(pooled::text, '') <> $2",
        {INT8OID, TEXTOID}};
    NgText text = {0};

    resources_print(&text, pooled);
    run(&query,
        (Datum[]){Int64GetDatum(reservation), CStringGetTextDatum(pooled->count ? text.data : "")});
}

void ledger_update_grace(int64 reservation, const int64 *grace) {
    static SqlQuery query = {"UPDATE nodegroup.reservations SET preemptible = $2 WHERE id = $1",
                             {INT8OID, INTERVALOID}};
    Datum values[] = {Int64GetDatum(reservation), grace ? turnaround_to_datum(*grace) : 0};

    run_with(&query, (QueryRun){values, grace ? NULL : " n"});
}

/* A reservation that is reused may have taken of the pools under another choice. */
static void write_pooled(int64 id, const Reservation *reservation, bool is_reused) {
    Resources pooled = request_stored_pooled(reservation->request, reservation->choice);

    if (pooled.count || (is_reused && caps_read()))
        ledger_update_pooled(id, &pooled);
}

void ledger_raise_skipped(void) {
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
            errmsg("a trigger on nodegroup.reservations has skipped the new reservation"),
            errhint("To refuse a reservation, have the trigger raise an error."));
}

int64 ledger_insert_reservation(const Reservation *reservation) {
    int64 id = try_insert_reservation(reservation);

    for (int pass = 0; !id && reservation->name && pass < MAX_PASSES; pass++) {
        ledger_take_name(reservation->owner, reservation->name);
        id = try_insert_reservation(reservation);
    }
    if (!id)
        ledger_raise_skipped();
    write_pooled(id, reservation, false);

    const int64 *grace = request_stored_grace(reservation->request, reservation->choice);
    if (grace)
        ledger_update_grace(id, grace);
    return id;
}

#define WHOLE_COLUMNS REQUEST_COLUMNS ", during, owner, overruns_at, preemptible"

/* The reused ones or the new ones, with WHOLE_COLUMNS and then the id. */
static NamedRows whole_rows(const List *wholes, bool reused) {
    static const Oid types[] = {REQUEST_TYPES,  TSTZRANGEOID, TEXTOID,
                                TIMESTAMPTZOID, INTERVALOID,  INT8OID};
    NamedRows rows = {.name = "wholes",
                      .columns = CreateTemplateTupleDesc(lengthof(types)),
                      .rows = tuplestore_begin_heap(false, false, work_mem)};
    ListCell *cell;

    for (int i = 0; i < (int)lengthof(types); i++)
        TupleDescInitEntry(rows.columns, (AttrNumber)(i + 1), psprintf("c%d", i), types[i], -1, 0);
    foreach (cell, wholes) {
        const WholeBooking *whole = lfirst(cell);
        const Reservation *reservation = &whole->reservation;

        if (reused != (whole->reused != 0))
            continue;

        const int64 *grace = request_stored_grace(reservation->request, reservation->choice);
        Datum values[] = {[REQUEST_COLUMN_COUNT] = window_to_datum(reservation->during),
                          CStringGetTextDatum(reservation->owner),
                          TimestampTzGetDatum(reservation->during.end),
                          grace ? turnaround_to_datum(*grace) : 0,
                          Int64GetDatum(whole->reused)};
        bool nulls[lengthof(values)] = {[REQUEST_COLUMN_COUNT + 2] = !reservation->runs_job,
                                        !grace};

        for (int i = request_values(reservation, values); i < REQUEST_COLUMN_COUNT; i++)
            nulls[i] = true;
        tuplestore_putvalues(rows.rows, rows.columns, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
    return rows;
}

static QueryResult write_wholes(const char *command, const List *wholes, bool reused) {
    NamedRows rows = whole_rows(wholes, reused);
    uint64 count = tuplestore_tuple_count(rows.rows);
    RunAs before = run_as_owner();
    QueryResult written = count ? query_run_once((SqlQuery){command, .nested_loops = true},
                                                 (QueryRun){.named = &rows})
                                : (QueryResult){0};

    run_as_end(before);
    tuplestore_end(rows.rows);
    if (written.count != count)
        ledger_raise_skipped();
    return written;
}

void ledger_put_reservations(const List *wholes) {
#define FROM_WHOLES " FROM wholes w (" WHOLE_COLUMNS ", id)"
    QueryResult added = write_wholes("INSERT INTO nodegroup.reservations (" WHOLE_COLUMNS ")"
                                     " SELECT " WHOLE_COLUMNS FROM_WHOLES " RETURNING id",
                                     wholes, false);
    uint64 next = 0;
    ListCell *cell;

    write_wholes("UPDATE nodegroup.reservations r SET (" WHOLE_COLUMNS ") = (SELECT " WHOLE_COLUMNS
                 " FROM (SELECT w.*) own)" FROM_WHOLES " WHERE r.id = w.id",
                 wholes, true);
    foreach (cell, wholes) {
        WholeBooking *whole = lfirst(cell);

        whole->reservation.id =
            whole->reused ? whole->reused : DatumGetInt64(query_value(&added, next++, 1, NULL));
        write_pooled(whole->reservation.id, &whole->reservation, whole->reused != 0);
    }
}

static Reservation read_reservation(int64 id, HeapTuple row, TupleDesc columns) {
    enum {
        NAME,
        OWNER,
        IS_MAINTENANCE,
        RUNS_JOB,
        IS_DISPLACED,
        REQUEST,
        CHOICE,
        DURING,
        START,
        EVERY,
        DURATION,
        UNTIL,
        ZONE,
        COUNT
    };
    Datum values[COUNT];
    bool nulls[COUNT];

    heap_deform_tuple(row, columns, values, nulls);
    Reservation reservation = {.id = id,
                               .name = nulls[NAME] ? NULL : TextDatumGetCString(values[NAME]),
                               .is_maintenance = DatumGetBool(values[IS_MAINTENANCE]),
                               .runs_job = DatumGetBool(values[RUNS_JOB]),
                               .is_displaced = DatumGetBool(values[IS_DISPLACED]),
                               .owner = TextDatumGetCString(values[OWNER]),
                               .request =
                                   nulls[REQUEST] ? NULL : DatumGetJsonbPCopy(values[REQUEST]),
                               .choice = DatumGetInt32(values[CHOICE]),
                               .during = window_from_datum(values[DURING])};
    if (memchr(&nulls[START], true, COUNT - START))
        return reservation;

    const char *zone = TextDatumGetCString(values[ZONE]);
    reservation.series = (RequestTime){.recurs = true,
                                       .origin = DatumGetTimestampTz(values[START]),
                                       .start = DatumGetTimestampTz(values[START]),
                                       .every = *DatumGetIntervalP(values[EVERY]),
                                       .duration = DatumGetIntervalP(values[DURATION])->time,
                                       .until = DatumGetTimestampTz(values[UNTIL]),
                                       .zone = pg_tzset(zone)};
    if (!reservation.series.zone)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("time zone \"%s\" of reservation %lld is not known", zone, (long long)id));
    return reservation;
}

Reservation ledger_lock_reservation(int64 id) {
#define SELECT_RESERVATION                                                                         \
    "SELECT name, owner, kind = 'maintenance', overruns_at IS NOT NULL,"                           \
    " preempted_at IS NOT NULL, request, choice, during, series_start,"                            \
    " series_every, series_duration, series_until, series_time_zone FROM nodegroup.reservations "  \
    "WHERE id = $1"
    /* The owner is checked before the lock too, so that nobody can hold up another's booking. */
    static SqlQuery queries[] = {{SELECT_RESERVATION, {INT8OID}},
                                 {SELECT_RESERVATION " FOR NO KEY UPDATE", {INT8OID}}};
    Reservation reservation = {0};

    ledger_lock_tables();
    bool hidden = row_security_hides_reservation(id);
    for (size_t i = 0; i < lengthof(queries); i++) {
        QueryResult found = run(&queries[i], (Datum[]){Int64GetDatum(id)});

        if (hidden || !found.count)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reservation %lld does not exist", (long long)id));
        reservation = read_reservation(id, found.rows[0], found.columns);
        check_may_change(&reservation);
    }
    return reservation;
}

Allocations ledger_allocations(int64 reservation, Instant instant) {
    static SqlQuery query = {"SELECT" ALLOCATION_COLUMNS "FROM nodegroup.allocations"
                             " WHERE reservation = $1 AND during && tstzrange($2, NULL)"
                             " ORDER BY part, node_id, lower(during)",
                             {INT8OID, TIMESTAMPTZOID}};

    return allocations_in(
        run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(instant)}));
}

Allocations ledger_far_ends(int64 reservation, const Cut *cut) {
    static SqlQuery query = {FAR_ENDS, CUT_TYPES};

    return allocations_in(run_cut(&query, reservation, cut));
}

Allocations ledger_running_ends(int64 reservation, Instant instant) {
    static SqlQuery query = {RUNNING_ENDS, {INT8OID, TIMESTAMPTZOID}};

    return allocations_in(
        run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(instant)}));
}

IdList ledger_nodes_named(int64 reservation, Datum hostlist) {
    static SqlQuery query = {
        "WITH held AS ("
        "  SELECT DISTINCT node, node_id FROM nodegroup.allocations WHERE reservation = $1)"
        " SELECT node, node_id"
        " FROM nodegroup._named_hosts($2, ARRAY(SELECT node FROM held)) AS named (node)"
        " LEFT JOIN held USING (node)",
        {INT8OID, TEXTOID}};
    QueryResult named = run(&query, (Datum[]){Int64GetDatum(reservation), hostlist});
    IdList nodes = {0};

    if (!named.count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the hostlist names no node"));
    for (uint64 i = 0; i < named.count; i++) {
        bool is_null;

        id_list_add(&nodes, DatumGetInt64(query_value(&named, i, 2, &is_null)));
        if (is_null)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reservation %lld does not hold node \"%s\"", (long long)reservation,
                           query_text(&named, i, 1)),
                    errhint("nodegroup.allocations lists its nodes."));
    }
    id_list_sort(&nodes);
    return nodes;
}

/* Runs a command that reads the allocations as the table "placed". The snapshot may be NULL. */
static void run_on_placed(SqlQuery *query, const Allocations *allocations, Snapshot snapshot) {
    NamedRows placed = {.name = "placed",
                        .columns = CreateTemplateTupleDesc(ALLOCATION_WRITTEN_COLUMNS),
                        .rows = tuplestore_begin_heap(false, false, work_mem)};
    Relation table = table_open(extension_relation("allocations"), RowExclusiveLock);

    for (int column = 1; column <= ALLOCATIONS_COLUMNS; column++)
        TupleDescCopyEntry(placed.columns, column, RelationGetDescr(table), column);
    table_close(table, NoLock);
    TupleDescInitEntry(placed.columns, ALLOCATIONS_COLUMNS + 1, "turnaround", INTERVALOID, -1, 0);
    TupleDescInitEntry(placed.columns, ALLOCATIONS_COLUMNS + 2, "devices", JSONBOID, -1, 0);
    ALLOCATIONS_FOREACH (row, allocations) {
        Datum values[ALLOCATION_WRITTEN_COLUMNS];
        bool nulls[ALLOCATION_WRITTEN_COLUMNS];

        allocation_to_columns(row, values, nulls);
        tuplestore_putvalues(placed.rows, placed.columns, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
    run_with(query, (QueryRun){.named = &placed, .snapshot = snapshot});
    tuplestore_end(placed.rows);
}

void ledger_insert_allocations(int64 reservation, const Allocations *allocations) {
    static SqlQuery query = {"INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ")"
                             " SELECT * FROM placed"};

    ALLOCATIONS_FOREACH (row, allocations)
        row->reservation = reservation ? reservation : row->reservation;
    run_on_placed(&query, allocations, NULL);
}

void ledger_update_devices(const Allocations *allocations) {
    static SqlQuery query = {"UPDATE nodegroup.allocations a SET devices = p.devices FROM placed p"
                             " WHERE (a.reservation, a.node_id, a.part, a.during) = "
                             "(p.reservation, p.node_id, p.part, p.during)",
                             .nested_loops = true};
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());

    run_on_placed(&query, allocations, latest);
    UnregisterSnapshot(latest);
}

const RequestPart *ledger_stored_shape(int64 reservation) {
    static SqlQuery query = {"SELECT request, choice FROM nodegroup.reservations"
                             " WHERE id = $1 AND request IS NOT NULL AND kind = 'booking'",
                             {INT8OID}};
    QueryResult found = run_with(&query, (QueryRun){.values = (Datum[]){Int64GetDatum(reservation)},
                                                    .snapshot = GetLatestSnapshot()});

    return found.count ? request_stored_try_shape(DatumGetJsonbP(query_value(&found, 0, 1, NULL)),
                                                  DatumGetInt32(query_value(&found, 0, 2, NULL)))
                       : NULL;
}

/* Rows are changed in place here and below, so that columns of the site's keep their values. */
void ledger_prolong(int64 reservation, const Allocations *gains) {
    static SqlQuery query = {"UPDATE nodegroup.allocations SET during = during + $2"
                             " WHERE reservation = $1 AND upper(during) = lower($2)" ON_NODES,
                             CUT_TYPES};

    run_cut(&query, reservation, &(Cut){gains->items[0].during, allocations_nodes(gains)});
}

bool ledger_try_lock_allocations(int64 reservation, Span stretch, ItemPointer busy_row) {
    static SqlQuery query = {
        "SELECT ctid FROM nodegroup.allocations WHERE reservation = $1 AND during && $2"
        " AND ctid NOT IN (SELECT ctid FROM nodegroup.allocations"
        "  WHERE reservation = $1 AND during && $2 FOR NO KEY UPDATE SKIP LOCKED) LIMIT 1",
        {INT8OID, TSTZRANGEOID}};
    QueryResult busy = run(&query, (Datum[]){Int64GetDatum(reservation), window_to_datum(stretch)});

    if (busy.count)
        *busy_row = *(ItemPointer)DatumGetPointer(query_value(&busy, 0, 1, NULL));
    return !busy.count;
}

void ledger_lock_allocation(ItemPointer row) {
    static SqlQuery query = {"SELECT FROM nodegroup.allocations WHERE ctid = $1 FOR NO KEY UPDATE",
                             {TIDOID}};

    run(&query, (Datum[]){PointerGetDatum(row)});
}

void ledger_trim(int64 reservation, const Cut *cut) {
    static SqlQuery query = {
        "WITH gone AS (DELETE FROM nodegroup.allocations"
        "  WHERE reservation = $1 AND during <@ $2" ON_NODES ")"
        " UPDATE nodegroup.allocations SET during = during - $2 WHERE reservation = $1"
        " AND during && $2 AND NOT during <@ $2 AND NOT" SPANS_STRETCH ON_NODES,
        CUT_TYPES};

    run_cut(&query, reservation, cut);
}

/* In one statement, the guard can see that the far ends were held before. They are cut first. */
void ledger_split(int64 reservation, const Cut *cut) {
    static SqlQuery query = {
        "WITH cut AS (UPDATE nodegroup.allocations SET during = tstzrange(lower(during), lower($2))"
        "  WHERE reservation = $1 AND" SPANS_STRETCH ON_NODES " RETURNING 1)"
        " INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ") " FAR_ENDS
        " AND (SELECT count(*) FROM cut) > 0",
        CUT_TYPES};

    run_cut(&query, reservation, cut);
}

void ledger_close_past(int64 reservation, Instant instant, const char *owner) {
    static SqlQuery query = {
        "WITH cut AS (UPDATE nodegroup.allocations"
        "  SET during = during * tstzrange(NULL, $2), past_owner = $3"
        "  WHERE reservation = $1 AND lower(during) < $2 AND past_owner IS NULL RETURNING 1)"
        " INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ") " RUNNING_ENDS
        " AND past_owner IS NULL AND (SELECT count(*) FROM cut) > 0",
        {INT8OID, TIMESTAMPTZOID, TEXTOID}};

    run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(instant),
                          CStringGetTextDatum(owner)});
}

/* None is under way where the reservation is using the same again, as it is after a transfer. */
QueryResult ledger_end_turnaround(const IdList *nodes, Instant instant) {
    static SqlQuery query = {
        "UPDATE nodegroup.allocations a SET turnaround = $2 - upper(during)"
        " WHERE node_id = ANY ($1) AND " HELD_UNTIL_SQL " > $2 AND upper(during) <= $2"
        " AND NOT EXISTS (SELECT FROM nodegroup.allocations b"
        "  WHERE b.reservation = a.reservation AND b.node_id = a.node_id AND b.during @> $2"
        "  AND b.share OPERATOR(nodegroup.=) a.share AND b.exclusive = a.exclusive"
        "  AND b.exclusive_groups IS NOT DISTINCT FROM a.exclusive_groups)"
        " RETURNING reservation, node_id",
        {INT8ARRAYOID, TIMESTAMPTZOID}};

    return run(&query, (Datum[]){id_list_to_array(nodes), TimestampTzGetDatum(instant)});
}

/* A job whose nodes have been given back early does not overrun. */
void ledger_update_during(int64 reservation) {
    static SqlQuery query = {
        "UPDATE nodegroup.reservations r SET (during, overruns_at) = (SELECT held, CASE"
        "   WHEN r.overruns_at IS NULL OR r.overruns_at = upper(held) THEN r.overruns_at"
        "   WHEN held && tstzrange($2, NULL) THEN coalesce(upper(held), 'infinity') END"
        "  FROM (SELECT coalesce(range_merge(range_agg(a.during)), 'empty')"
        "   FROM nodegroup.allocations a WHERE reservation = $1) AS left_over (held))"
        " WHERE id = $1 AND (kind = 'booking' OR request IS NULL)",
        {INT8OID, TIMESTAMPTZOID}};

    run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(clock_now())});
}

void ledger_update_until(int64 reservation, Instant until) {
    static SqlQuery query = {"UPDATE nodegroup.reservations SET series_until = $2 WHERE id = $1",
                             {INT8OID, TIMESTAMPTZOID}};

    run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(until)});
}

void ledger_rename_node(int64 id, Datum old_name, Datum new_name) {
    static SqlQuery query = {
        "UPDATE nodegroup.allocations SET node = $3 WHERE node_id = $1 AND node = $2",
        {INT8OID, TEXTOID, TEXTOID}};

    /* An older snapshot would miss the bookings that were committed since. */
    run_with(&query, (QueryRun){.values = (Datum[]){Int64GetDatum(id), old_name, new_name},
                                .snapshot = GetLatestSnapshot()});
}

int64 ledger_find_node(const char *name) {
    static SqlQuery query = {"SELECT id FROM nodegroup.nodes WHERE name = $1", {TEXTOID}};

    return id_in(run(&query, (Datum[]){CStringGetTextDatum(name)}));
}
