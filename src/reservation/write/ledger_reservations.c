/* The statements on the table reservations. */
#include "reservation/write/ledger.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"
#include "request/request_stored.h"
#include "caps/caps.h"
#include "reservation/write/row_security.h"

/* Loops that repeat a write end here, since a site's own trigger could undo every one. */
#define MAX_PASSES 100

static QueryResult run(SqlQuery *query, Datum *values) {
    return query_run_as_owner(query, (QueryRun){.values = values});
}

/* The bigint that was returned, or zero if no row was. */
static int64 id_in(QueryResult result) {
    return result.count ? DatumGetInt64(query_value(&result, 0, 1, NULL)) : 0;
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

/* The parameters $1 to $7 of a statement that writes a request. Its own follow. */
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

static QueryResult write_request(SqlQuery *query, const Reservation *reservation,
                                 const NullableDatum *own, int own_count) {
    Datum values[QUERY_MAX_PARAMETERS] = {0};
    char nulls[QUERY_MAX_PARAMETERS];

    memset(nulls, 'n', sizeof(nulls));
    memset(nulls, ' ', request_values(reservation, values));
    for (int i = 0; i < own_count; i++) {
        values[REQUEST_COLUMN_COUNT + i] = own[i].value;
        nulls[REQUEST_COLUMN_COUNT + i] = own[i].isnull ? 'n' : ' ';
    }
    return query_run_as_owner(query, (QueryRun){values, nulls});
}

#define INSERT_RESERVATION(on_conflict)                                                            \
    {                                                                                              \
        "INSERT INTO nodegroup.reservations (" REQUEST_COLUMNS ", during, owner, name,"            \
        " preemptible) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)" on_conflict          \
        " RETURNING id",                                                                           \
        {                                                                                          \
            REQUEST_TYPES, TSTZRANGEOID, TEXTOID, TEXTOID, INTERVALOID                             \
        }                                                                                          \
    }

/* Zero if a concurrent transaction has taken the name, or a site's trigger has skipped the row. */
static int64 try_insert_reservation(const Reservation *reservation) {
    static SqlQuery unnamed = INSERT_RESERVATION("");
    static SqlQuery named = INSERT_RESERVATION(
        " ON CONFLICT (owner, name) WHERE name IS NOT NULL AND holds_name DO NOTHING");
    const char *name = reservation->name;
    const int64 *grace = request_stored_grace(reservation->request, reservation->choice);
    NullableDatum own[] = {{window_to_datum(reservation->during)},
                           {CStringGetTextDatum(reservation->owner)},
                           {name ? CStringGetTextDatum(name) : 0, !name},
                           {grace ? turnaround_to_datum(*grace) : 0, !grace}};

    return id_in(write_request(name ? &named : &unnamed, reservation, own, lengthof(own)));
}

void ledger_update_request(const Reservation *reservation) {
    static SqlQuery query = {"UPDATE nodegroup.reservations SET (" REQUEST_COLUMNS ")"
                             " = ($1, $2, $3, $4, $5, $6, $7) WHERE id = $8",
                             {REQUEST_TYPES, INT8OID}};

    write_request(&query, reservation, &(NullableDatum){Int64GetDatum(reservation->id)}, 1);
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

    query_run_as_owner(&query, (QueryRun){values, grace ? NULL : " n"});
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
        ledger_check_may_change(&reservation);
    }
    return reservation;
}

const RequestPart *ledger_stored_shape(int64 reservation) {
    static SqlQuery query = {"SELECT request, choice FROM nodegroup.reservations"
                             " WHERE id = $1 AND request IS NOT NULL AND kind = 'booking'",
                             {INT8OID}};
    QueryResult found =
        query_run_as_owner(&query, (QueryRun){.values = (Datum[]){Int64GetDatum(reservation)},
                                              .snapshot = GetLatestSnapshot()});

    return found.count ? request_stored_try_shape(DatumGetJsonbP(query_value(&found, 0, 1, NULL)),
                                                  DatumGetInt32(query_value(&found, 0, 2, NULL)))
                       : NULL;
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
