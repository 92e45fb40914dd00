#include "reservation/ledger.h"

#include "access/table.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/spans.h"
#include "pg/extension.h"
#include "index/change_log.h"
#include "index/direct_write.h"
#include "index/own_changes.h"
#include "index/view.h"
#include "pg/run_as.h"
#include "pg/statement.h"
#include "types/window_datum.h"
#include "reservation/guard.h"
#include "reservation/row_security.h"

#define MAX_PASSES 100 /* a site's own trigger could undo every one */
#define ALLOCATION_COLUMNS                                                                         \
    "reservation, node, share, during, exclusive, node_id, maintenance, exclusive_groups, part, "  \
    "tasks, group_key"

typedef struct Session {
    RunAs before;
    Relation allocations;
} Session;

static int splitting_at = -1; /* the trigger depth of a statement that splits rows */

/* Stays in the caller's memory context, so that what is read from the rows lasts. */
static Session begin(void) {
    MemoryContext caller = CurrentMemoryContext;
    Session session;

    table_close(table_open(extension_relation("nodes"), AccessShareLock),
                NoLock); /* always first */
    session.allocations = table_open(extension_relation("allocations"), AccessShareLock);
    session.before = run_as_begin(session.allocations->rd_rel->relowner,
                                  SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
    SPI_connect();
    MemoryContextSwitchTo(caller);
    return session;
}

static void finish(Session *session) {
    SPI_finish();
    run_as_end(session->before);
    table_close(session->allocations, NoLock);
}

static void run_alone(Statement *statement, Datum *values) {
    Session session = begin();
    statement_run(statement, values, NULL, InvalidSnapshot);
    finish(&session);
}

/* The bigint that the statement returns, or zero. */
static int64 run_for_id(Statement *statement, Datum *values, const char *nulls) {
    Session session = begin();
    int64 id = statement_run(statement, values, nulls, InvalidSnapshot)
                   ? DatumGetInt64(statement_result(1, NULL))
                   : 0;
    finish(&session);
    return id;
}

void ledger_lock_tables(void) {
    Tables tables;

    view_lock_tables(&tables);
    LockRelationOid(tables.identity.tables[TABLE_ALLOCATIONS], RowExclusiveLock);
    change_log_lock(&tables, STREAM_NODES);
    LockRelationOid(extension_relation("reservations"), RowExclusiveLock);
}

void ledger_check_owner(const char *owner) {
    Oid user = GetUserId();
    if (strcmp(owner, GetUserNameFromId(user, false)) == 0)
        return;

    Oid table = extension_relation("reservations");
    if (pg_class_aclcheck(table, user, ACL_UPDATE) != ACLCHECK_OK &&
        pg_attribute_aclcheck(table, get_attnum(table, "owner"), user, ACL_UPDATE) != ACLCHECK_OK)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for a reservation of another owner"),
                errhint("That takes the access level \"portal\"."));
}

void ledger_claim_name(const char *owner, const char *name, Instant now) {
    static Statement statement = {
        "WITH freed AS (UPDATE nodegroup.reservations SET holds_name = false"
        "  WHERE owner = $1 AND name = $2 AND holds_name AND NOT during && tstzrange($3, NULL))"
        " SELECT id FROM nodegroup.reservations"
        " WHERE owner = $1 AND name = $2 AND holds_name AND during && tstzrange($3, NULL)",
        {TEXTOID, TEXTOID, TIMESTAMPTZOID}};
    int64 holder = run_for_id(
        &statement,
        (Datum[]){CStringGetTextDatum(owner), CStringGetTextDatum(name), TimestampTzGetDatum(now)},
        NULL);

    if (holder)
        ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                errmsg("\"%s\" already has an unfinished reservation named \"%s\"", owner, name),
                errdetail("It is reservation %lld.", (long long)holder),
                errhint("If this call is a retry, the first one went through."));
}

#define INSERT_RESERVATION(on_conflict)                                                            \
    {                                                                                              \
        "INSERT INTO nodegroup.reservations (name, owner, request, choice, during, series_start,"  \
        " series_every, series_duration, series_until, series_time_zone)"                          \
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)" on_conflict " RETURNING id",           \
        {                                                                                          \
            TEXTOID, TEXTOID, JSONBOID, INT4OID, TSTZRANGEOID, TIMESTAMPTZOID, INTERVALOID,        \
                INTERVALOID, TIMESTAMPTZOID, TEXTOID                                               \
        }                                                                                          \
    }

/* Zero if a concurrent transaction has taken the name, or a site's trigger has skipped the row. */
static int64 try_insert_reservation(const Reservation *reservation) {
    static Statement unnamed = INSERT_RESERVATION("");
    static Statement named = INSERT_RESERVATION(
        " ON CONFLICT (owner, name) WHERE name IS NOT NULL AND holds_name DO NOTHING");
    const RequestTime *series = &reservation->series;
    Interval duration = {.time = series->duration};
    Datum values[] = {
        CStringGetTextDatum(reservation->name ? reservation->name : ""),
        CStringGetTextDatum(reservation->owner),
        JsonbPGetDatum(reservation->request),
        Int32GetDatum(reservation->choice),
        window_to_datum(reservation->during),
        TimestampTzGetDatum(series->origin),
        IntervalPGetDatum(&series->every),
        IntervalPGetDatum(&duration),
        TimestampTzGetDatum(series->until),
        CStringGetTextDatum(series->recurs ? pg_get_timezone_name(series->zone) : "")};
    char nulls[] = "     nnnnn";

    if (series->recurs)
        memset(nulls, ' ', lengthof(values));
    nulls[0] = reservation->name ? ' ' : 'n';
    return run_for_id(reservation->name ? &named : &unnamed, values, nulls);
}

int64 ledger_insert_reservation(const Reservation *reservation, Instant now) {
    int64 id = try_insert_reservation(reservation);

    for (int pass = 0; !id && reservation->name && pass < MAX_PASSES; pass++) {
        ledger_claim_name(reservation->owner, reservation->name, now);
        id = try_insert_reservation(reservation);
    }
    if (!id)
        ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
                errmsg("a trigger on nodegroup.reservations has skipped the new reservation"),
                errhint("To refuse a reservation, have the trigger raise an error."));
    return id;
}

static Reservation read_reservation(int64 id, HeapTuple row, TupleDesc columns) {
    enum {
        OWNER,
        MAINTENANCE,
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
                               .owner = TextDatumGetCString(values[OWNER]),
                               .maintenance = DatumGetBool(values[MAINTENANCE]),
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
    "SELECT owner, kind = 'maintenance', request, choice, during, series_start, series_every,"     \
    " series_duration, series_until, series_time_zone FROM nodegroup.reservations WHERE id = $1"
    /* The owner is checked first too, so that nobody can hold up another's reservation. */
    static Statement statements[] = {{SELECT_RESERVATION, {INT8OID}},
                                     {SELECT_RESERVATION " FOR NO KEY UPDATE", {INT8OID}}};
    Reservation reservation = {0};

    ledger_lock_tables();
    bool hidden = row_security_hides_reservation(id);
    for (size_t i = 0; i < lengthof(statements); i++) {
        Session session = begin();
        if (hidden ||
            !statement_run(&statements[i], (Datum[]){Int64GetDatum(id)}, NULL, InvalidSnapshot))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reservation %lld does not exist", (long long)id));
        reservation = read_reservation(id, SPI_tuptable->vals[0], SPI_tuptable->tupdesc);
        finish(&session);
        ledger_check_owner(reservation.owner);
    }
    return reservation;
}

/* For a statement that returns ALLOCATION_COLUMNS. */
static Allocations run_for_allocations(Statement *statement, Datum *arguments) {
    Session session = begin();
    Allocations allocations = {0};
    uint64 count = statement_run(statement, arguments, NULL, InvalidSnapshot);

    for (uint64 i = 0; i < count; i++) {
        Datum values[ALLOCATIONS_COLUMNS];
        bool nulls[ALLOCATIONS_COLUMNS];
        heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, values, nulls);
        allocations_add(&allocations, allocation_from_columns(values, nulls));
        CHECK_FOR_INTERRUPTS();
    }
    finish(&session);
    return allocations;
}

Allocations ledger_allocations(int64 reservation, Instant now) {
    static Statement statement = {"SELECT " ALLOCATION_COLUMNS " FROM nodegroup.allocations"
                                  " WHERE reservation = $1 AND during && tstzrange($2, NULL)"
                                  " ORDER BY part, lower(during), node_id",
                                  {INT8OID, TIMESTAMPTZOID}};
    return run_for_allocations(&statement,
                               (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(now)});
}

static void insert_through_sql(const Allocations *allocations) {
    static Statement statement = {"INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ")"
                                  " SELECT * FROM placed"};
    Session session = begin();
    TupleDesc columns = CreateTemplateTupleDesc(ALLOCATIONS_COLUMNS);
    Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);

    for (int column = 1; column <= ALLOCATIONS_COLUMNS; column++)
        TupleDescCopyEntry(columns, column, RelationGetDescr(session.allocations), column);
    ALLOCATIONS_FOREACH (row, allocations) {
        Datum values[ALLOCATIONS_COLUMNS];
        bool nulls[ALLOCATIONS_COLUMNS];
        allocation_to_columns(row, values, nulls);
        tuplestore_putvalues(rows, columns, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
    run_with_rows("placed", columns, rows);
    statement_run(&statement, NULL, NULL, InvalidSnapshot);
    tuplestore_end(rows);
    finish(&session);
}

void ledger_insert_allocations(Allocations *allocations, const NodeIds *locked) {
    DirectWrite write;
    Tables tables;

    view_lock_tables(&tables);
    if (!direct_write_begin(&write, &tables, TABLE_ALLOCATIONS, ALLOCATIONS_COLUMNS)) {
        insert_through_sql(allocations);
        return;
    }

    /* Constraints and indexes that the site has added run with the same rights as through SQL. */
    RunAs before = run_as_begin(write.table->rd_rel->relowner, SECURITY_RESTRICTED_OPERATION);
    ALLOCATIONS_FOREACH (row, allocations) {
        allocation_to_columns(row, write.row->tts_values, write.row->tts_isnull);
        direct_write_insert(&write);
        own_changes_add(row->node_id, TABLE_ALLOCATIONS);
        CHECK_FOR_INTERRUPTS();
    }
    run_as_end(before);
    direct_write_end(&write);
    guard_check(allocations, locked);
}

void ledger_move_end(int64 reservation, Instant end, Instant new_end) {
    static Statement statement = {
        "UPDATE nodegroup.allocations SET during = tstzrange(lower(during), nullif($3, 'infinity'))"
        " WHERE reservation = $1 AND upper(during) = $2",
        {INT8OID, TIMESTAMPTZOID, TIMESTAMPTZOID}};
    run_alone(&statement, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(end),
                                    TimestampTzGetDatum(new_end)});
}

/* Unlike = ANY ($3), a subquery that is no join is hashed, whatever the statistics say. */
#define ON_SOME_NODES " AND (a.node_id IN (SELECT unnest($3))) IS TRUE"

/* Rows are shortened in place, so that columns which a site has added keep their values. */
#define TRIM(on_nodes)                                                                             \
    "WITH gone AS (DELETE FROM nodegroup.allocations a"                                            \
    "  WHERE reservation = $1 AND during <@ $2" on_nodes ")"                                       \
    " UPDATE nodegroup.allocations a SET during = during - $2"                                     \
    " WHERE reservation = $1 AND during && $2 AND NOT during <@ $2" on_nodes

static Datum id_array(const NodeIds *ids) {
    Datum *elements = NG_NEW(Datum, ids->count);

    for (size_t i = 0; i < ids->count; i++)
        elements[i] = Int64GetDatum(ids->items[i]);
    return PointerGetDatum(construct_array(elements, (int)ids->count, INT8OID, sizeof(int64),
                                           FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

static int trigger_depth(void) {
    return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

/* What lies after the stretch, of the rows that reach past it on both sides. Seldom two. */
static Spans far_ends(int64 reservation, Span stretch) {
    static Statement statement = {
        "SELECT DISTINCT during - tstzrange(NULL, upper($2)) FROM nodegroup.allocations"
        " WHERE reservation = $1 AND NOT (during &> $2 OR during &< $2)",
        {INT8OID, TSTZRANGEOID}};
    Session session = begin();
    Datum values[] = {Int64GetDatum(reservation), window_to_datum(stretch)};
    uint64 count = statement_run(&statement, values, NULL, InvalidSnapshot);
    Spans ends = {0};
    bool null;

    for (uint64 i = 0; i < count; i++) {
        Datum end = SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &null);
        spans_add(&ends, window_from_datum(end));
    }
    finish(&session);
    return ends;
}

/* The rows with that far end. A join that fetched each row's own could get a quadratic plan. */
static void split(int64 reservation, Span stretch, Span far_end) {
    static Statement statement = {
        "WITH cut AS (UPDATE nodegroup.allocations SET during = tstzrange(lower(during), lower($2))"
        "  WHERE reservation = $1 AND NOT during &> $2 AND during &< $3 AND $3 &< during"
        "  RETURNING reservation, node, share, $3, exclusive, node_id, maintenance,"
        "   exclusive_groups, part, tasks, group_key),"
        " added AS (INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ") TABLE cut"
        "  RETURNING " ALLOCATION_COLUMNS ")"
        " TABLE added EXCEPT TABLE cut",
        {INT8OID, TSTZRANGEOID, TSTZRANGEOID}};
    static Statement all_added = {"SELECT " ALLOCATION_COLUMNS " FROM nodegroup.allocations"
                                  " WHERE reservation = $1 AND during = $2",
                                  {INT8OID, TSTZRANGEOID}};
    Datum values[] = {Int64GetDatum(reservation), window_to_datum(stretch),
                      window_to_datum(far_end)};
    uint64 checks = guard_checks_made;
    int outer = splitting_at;

    splitting_at = trigger_depth();
    PG_TRY();
    {
        /* Far ends pass as held already, unless a trigger changed them or booked in their place. */
        Allocations doubtful = run_for_allocations(&statement, values);
        bool has_booked = guard_checks_made != checks;

        guard_lock_and_check(&doubtful);
        if (has_booked) {
            doubtful = run_for_allocations(&all_added, (Datum[]){values[0], values[2]});
            guard_lock_and_check(&doubtful);
        }
    }
    PG_FINALLY();
    splitting_at = outer;
    PG_END_TRY();
}

void ledger_give_back(int64 reservation, Span stretch) {
    static Statement trim = {TRIM(""), {INT8OID, TSTZRANGEOID}};
    Spans ends = stretch.end == INSTANT_MAX ? (Spans){0} : far_ends(reservation, stretch);

    NG_FOREACH (end, ends.items, ends.count)
        split(reservation, stretch, *end);
    run_alone(&trim, (Datum[]){Int64GetDatum(reservation), window_to_datum(stretch)});
}

void ledger_give_back_nodes(int64 reservation, const NodeIds *nodes, Instant from) {
    static Statement trim = {TRIM(ON_SOME_NODES), {INT8OID, TSTZRANGEOID, INT8ARRAYOID}};

    run_alone(&trim, (Datum[]){Int64GetDatum(reservation),
                               window_to_datum((Span){from, INSTANT_MAX}), id_array(nodes)});
}

bool ledger_is_splitting(void) {
    return splitting_at >= 0 && trigger_depth() == splitting_at + 1;
}

void ledger_update_during(int64 reservation) {
    static Statement statement = {
        "UPDATE nodegroup.reservations SET during = coalesce((SELECT "
        "range_merge(range_agg(a.during))"
        "  FROM nodegroup.allocations a WHERE reservation = $1), 'empty') WHERE id = $1",
        {INT8OID}};
    run_alone(&statement, (Datum[]){Int64GetDatum(reservation)});
}

void ledger_update_until(int64 reservation, Instant until) {
    static Statement statement = {
        "UPDATE nodegroup.reservations SET series_until = $2 WHERE id = $1",
        {INT8OID, TIMESTAMPTZOID}};
    run_alone(&statement, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(until)});
}

void ledger_rename_node(int64 id, Datum old_name, Datum new_name) {
    static Statement statement = {
        "UPDATE nodegroup.allocations SET node = $3 WHERE node_id = $1 AND node = $2",
        {INT8OID, TEXTOID, TEXTOID}};
    static Statement leftover = {
        "SELECT FROM nodegroup.allocations WHERE node_id = $1 AND node = $2 LIMIT 1",
        {INT8OID, TEXTOID}};
    Datum values[] = {Int64GetDatum(id), old_name, new_name};
    Session session = begin();

    /*
     * An older snapshot would miss bookings that committed since. A release that the update waited
     * for has left new rows with the old name.
     */
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        statement_run(&statement, values, NULL, GetLatestSnapshot());
        if (!statement_run(&leftover, values, NULL, GetLatestSnapshot()))
            break;
    }
    finish(&session);
}

int64 ledger_find_node(Datum name) {
    static Statement statement = {"SELECT id FROM nodegroup.nodes WHERE name = $1", {TEXTOID}};
    return run_for_id(&statement, &name, NULL);
}
