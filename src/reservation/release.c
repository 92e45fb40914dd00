/* release and extend: changes to a reservation's time. */
#include "reservation/ledger.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "types/window_datum.h"
#include "placement/place.h"
#include "reservation/guard.h"
#include "reservation/row_security.h"

/* What has passed stays, as history. */
static void give_back(const Reservation *reservation, Span stretch) {
    stretch.start = Max(stretch.start, clock_now());
    if (stretch.start >= stretch.end)
        return;
    ledger_give_back(reservation->id, stretch);
    ledger_update_during(reservation->id);
}

PG_FUNCTION_INFO_V1(nodegroup_release);
Datum nodegroup_release(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation must not be null"));
    PreventCommandIfReadOnly("release()");

    Reservation reservation = ledger_lock_reservation(PG_GETARG_INT64(0));
    give_back(&reservation, PG_ARGISNULL(1) ? (Span){INSTANT_MIN, INSTANT_MAX}
                                            : window_from_datum(PG_GETARG_DATUM(1)));
    PG_RETURN_VOID();
}

/* The rows that last to the reservation's end, which stand for its nodes and shares. */
static Allocations final_rows(const Reservation *reservation) {
    return ledger_allocations(reservation->id, reservation->during.end - 1);
}

static void extend_window(const Reservation *reservation, Instant until) {
    if (until <= reservation->during.end) {
        give_back(reservation, (Span){until, INSTANT_MAX});
        return;
    }

    /* The nodes are locked before the rows, as by a rename. */
    Allocations rows = final_rows(reservation);
    guard_lock(&rows);
    ledger_move_end(reservation->id, reservation->during.end, until);
    ledger_update_during(reservation->id);
}

static void add_occurrences(const Reservation *reservation, const Span *spans, int count) {
    Allocations nodes = final_rows(reservation), rows = {0};

    place_check_size((int)nodes.count, count);
    NodeIds locked = guard_lock(&nodes);
    nodes = final_rows(reservation); /* a node may have been renamed while we waited */
    ALLOCATIONS_FOREACH (row, &nodes) {
        for (int i = 0; i < count; i++) {
            row->during = (Span){Max(spans[i].start, reservation->during.end), spans[i].end};
            if (row->during.start < row->during.end)
                allocations_add(&rows, *row);
        }
    }
    ledger_insert_allocations(&rows, &locked);
    ledger_update_during(reservation->id);
}

static void extend_series(const Reservation *reservation, Instant until) {
    RequestTime longer = reservation->series;
    Instant earlier_until = Min(until, longer.until);
    int kept = 0;

    if (until == INSTANT_MAX)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a recurring reservation cannot be extended without end"));
    longer.until = Max(until, longer.until);
    Windows windows = request_windows(&longer, longer.origin);
    while (kept < windows.count && windows.spans[kept].start < earlier_until)
        kept++;

    if (kept < windows.count && until > earlier_until)
        add_occurrences(reservation, &windows.spans[kept], windows.count - kept);
    else if (kept < windows.count)
        give_back(reservation, (Span){windows.spans[kept].start, INSTANT_MAX});
    ledger_update_until(reservation->id, Max(until, clock_now()));
}

PG_FUNCTION_INFO_V1(nodegroup_extend);
Datum nodegroup_extend(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation and its new end must not be null"),
                errhint("For no end, pass 'infinity'."));
    PreventCommandIfReadOnly("extend()");

    Reservation reservation = ledger_lock_reservation(PG_GETARG_INT64(0));
    row_security_check_holdings(reservation.id);
    Allocations left = ledger_allocations(reservation.id, clock_now());
    if (!left.count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("reservation %lld has finished", (long long)reservation.id),
                errhint("Make a new one."));
    reservation.during.end = allocations_range(&left).end; /* plain SQL may have moved it */
    if (reservation.series.recurs)
        extend_series(&reservation, PG_GETARG_TIMESTAMPTZ(1));
    else
        extend_window(&reservation, PG_GETARG_TIMESTAMPTZ(1));
    PG_RETURN_VOID();
}
