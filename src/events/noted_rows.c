#include "events/noted_rows.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/json_value.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "tables/device_json.h"
#include "tables/nodes/latest_rows.h"
#include "index/view.h"
#include "request/request_stored.h"
#include "events/event.h"

#define AT(column) (RESERVATIONS_COLUMN_##column - 1)

/* What an event keeps of a reservation. A column without a key is left out. */
static const struct {
    const char *key;
    Oid type;
} kept_columns[RESERVATIONS_COLUMNS] = {{NULL},
                                        {"name", TEXTOID},
                                        {"kind", TEXTOID},
                                        {"owner", TEXTOID},
                                        {"request", JSONBOID},
                                        {"during", TSTZRANGEOID},
                                        {"reason", TEXTOID},
                                        {"choice", INT4OID},
                                        {NULL},
                                        {"series_start", TIMESTAMPTZOID},
                                        {"series_every", INTERVALOID},
                                        {"series_duration", INTERVALOID},
                                        {"series_until", TIMESTAMPTZOID},
                                        {"series_time_zone", TEXTOID}};

/* The net effect of some changes. A row is NULL if the reservation did not exist then. */
typedef struct ReservationChange {
    int64 id;
    const ReservationRow *before, *after;
    Allocations removed, added;
} ReservationChange;

ReservationRow *reservation_row_copy(const TupleTableSlot *row) {
    ReservationRow *copy = NG_NEW(ReservationRow, 1);

    for (int i = 0; i < RESERVATIONS_COLUMNS; i++) {
        Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

        if (kept_columns[i].key && column->atttypid != kept_columns[i].type)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column \"%s\" of table \"reservations\" has been altered",
                           kept_columns[i].key));
        copy->nulls[i] = row->tts_isnull[i];
        if (!copy->nulls[i])
            copy->values[i] = column->attlen == -1
                                  ? PointerGetDatum(PG_DETOAST_DATUM_COPY(row->tts_values[i]))
                                  : datumCopy(row->tts_values[i], column->attbyval, column->attlen);
    }
    return copy;
}

/* It is in ISO 8601 and UTC, whatever the session's settings. */
static const char *instant_text(Instant instant) {
    return JsonEncodeDateTime(NULL, TimestampTzGetDatum(instant), TIMESTAMPTZOID, &(int){0});
}

static JsonbValue window_to_json(Span window) {
    if (window.start >= window.end)
        return json_string("empty");
    return json_string(psprintf("[%s,%s)", instant_text(window.start),
                                window.end == INSTANT_MAX ? "" : instant_text(window.end)));
}

static JsonbValue column_to_json(Datum value, Oid type) {
    switch (type) {
    case JSONBOID:
        return json_root(DatumGetJsonbP(value));
    case TSTZRANGEOID:
        return window_to_json(window_from_datum(value));
    case TIMESTAMPTZOID:
        return json_string(instant_text(DatumGetTimestampTz(value)));
    case INTERVALOID:
        return json_string(DatumGetCString(DirectFunctionCall1(interval_out, value)));
    case INT4OID:
        return (JsonbValue){.type = jbvNumeric,
                            .val.numeric = int64_to_numeric(DatumGetInt32(value))};
    default:
        return json_string(TextDatumGetCString(value));
    }
}

static void add_column(Event *event, const ReservationRow *row, int at) {
    if (kept_columns[at].key && !row->nulls[at])
        event_add_detail(event, kept_columns[at].key,
                         column_to_json(row->values[at], kept_columns[at].type));
}

/* Zero if two allocations differ only in their nodes. */
static int compare_holdings(const Allocation *a, const Allocation *b) {
    if (a->during.start != b->during.start)
        return NG_COMPARE(a->during.start, b->during.start);
    if (a->during.end != b->during.end)
        return NG_COMPARE(a->during.end, b->during.end);
    if (a->exclusive != b->exclusive)
        return NG_COMPARE(a->exclusive, b->exclusive);

    int order = resources_compare(&a->share, &b->share);
    return order ? order : device_shares_compare(&a->devices, &b->devices);
}

static int compare_allocations(const void *left, const void *right) {
    const Allocation *a = left, *b = right;
    int order = compare_holdings(a, b);

    return order ? order : NG_COMPARE(a->node_id, b->node_id);
}

/* Adds the member "allocations", in which the nodes that hold the same share one item. */
static void add_allocations(Event *event, Allocations *rows) {
    if (!rows->count)
        return;
    ng_sort(rows->items, rows->count, sizeof(Allocation), compare_allocations);
    json_push_string(&event->detail, WJB_KEY, "allocations");
    pushJsonbValue(&event->detail, WJB_BEGIN_ARRAY, NULL);
    for (size_t i = 0; i < rows->count;) {
        const Allocation *first = &rows->items[i];

        pushJsonbValue(&event->detail, WJB_BEGIN_OBJECT, NULL);
        event_add_detail(event, "during", window_to_json(first->during));
        event_add_detail(event, "share", json_root(resources_to_jsonb(&first->share)));
        event_add_detail(event, "exclusive",
                         (JsonbValue){.type = jbvBool, .val.boolean = first->exclusive});
        if (first->devices.count)
            event_add_detail(event, "devices", json_root(device_shares_to_json(&first->devices)));
        json_push_string(&event->detail, WJB_KEY, "nodes");
        pushJsonbValue(&event->detail, WJB_BEGIN_ARRAY, NULL);
        for (; i < rows->count && compare_holdings(first, &rows->items[i]) == 0; i++)
            json_push_string(&event->detail, WJB_ELEM, rows->items[i].node);
        pushJsonbValue(&event->detail, WJB_END_ARRAY, NULL);
        pushJsonbValue(&event->detail, WJB_END_OBJECT, NULL);
    }
    pushJsonbValue(&event->detail, WJB_END_ARRAY, NULL);
}

/* A new reservation needs no such detail, since the next change will keep what it replaces. */
static void add_difference(Event *event, ReservationChange *change) {
    add_allocations(event, &change->added);
    json_push_string(&event->detail, WJB_KEY, "before");
    pushJsonbValue(&event->detail, WJB_BEGIN_OBJECT, NULL);
    for (int at = 0; change->before && at < RESERVATIONS_COLUMNS; at++)
        add_column(event, change->before, at);
    add_allocations(event, &change->removed);
    pushJsonbValue(&event->detail, WJB_END_OBJECT, NULL);
}

static const ReservationRow *read_reservation(int64 id) {
    LatestRows rows = latest_open("reservations", "reservations_pkey", 1);
    const ReservationRow *found = NULL;

    latest_search(&rows, (Datum[]){Int64GetDatum(id)});
    if (latest_next(&rows)) {
        slot_getallattrs(rows.row);
        found = reservation_row_copy(rows.row);
    }
    latest_close(&rows);
    return found;
}

static ReservationChange sum_changes(const NotedRow *changes, size_t count) {
    ReservationChange sum = {.id = changes->reservation};
    bool has_row = false;

    NG_FOREACH (change, changes, count) {
        if (!change->row) {
            allocations_add(change->is_new ? &sum.added : &sum.removed, change->allocation);
            continue;
        }
        if (!has_row && !change->is_new)
            sum.before = change->row;
        sum.after = change->is_new ? change->row : NULL;
        has_row = true;
    }
    if (!has_row)
        sum.before = sum.after = read_reservation(sum.id);
    return sum;
}

static void add_nodes(Event *event, const Allocations *rows) {
    ALLOCATIONS_FOREACH (row, rows)
        event_add_node(event, row->node_id, row->node);
}

static Span window_of(const ReservationRow *row) {
    return row ? window_from_datum(row->values[AT(DURING)]) : (Span){0};
}

static void describe_reservation(Event *event, const ReservationRow *row) {
    event->owner = TextDatumGetCString(row->values[AT(OWNER)]);
    if (!row->nulls[AT(REQUEST)])
        event->labels = request_stored_labels(DatumGetJsonbP(row->values[AT(REQUEST)]),
                                              DatumGetInt32(row->values[AT(CHOICE)]));
    add_column(event, row, AT(NAME));
    add_column(event, row, AT(REASON));
}

void noted_rows_write_event(const NotedRow *changes, size_t count) {
    ReservationChange change = sum_changes(changes, count);
    Event event = event_new(changes->action);

    event.reservation = &change.id;
    event.during = window_of(change.after);
    if (event.during.start >= event.during.end)
        event.during = window_of(change.before);
    if (change.after || change.before)
        describe_reservation(&event, change.after ? change.after : change.before);
    if (change.before || !change.after)
        add_difference(&event, &change);

    add_nodes(&event, &change.removed);
    add_nodes(&event, &change.added);
    if (!event.node_count) {
        Allocations held = allocations_read_latest(change.id);
        add_nodes(&event, &held);
    }
    event_write(&event);
}

Allocations allocations_read_latest(int64 reservation) {
    view_lock_tables(&(Tables){0});

    LatestRows rows = latest_open("allocations", "allocations_pkey", 1);
    Allocations found = {0};

    latest_search(&rows, (Datum[]){Int64GetDatum(reservation)});
    while (latest_next(&rows)) {
        slot_getallattrs(rows.row);
        allocations_add(&found, allocation_in(rows.row));
    }
    latest_close(&rows);
    return found;
}
