/* release, release_nodes and extend: changes to a reservation's time. */
#include "reservation/write/booking.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "types/window_datum.h"
#include "request/request_stored.h"
#include "placement/place.h"
#include "events/record.h"
#include "reservation/holdings.h"
#include "reservation/maintenance.h"
#include "reservation/outrank.h"
#include "reservation/write/row_security.h"

/* The windows that a reservation gains on the nodes that it holds at its end. */
typedef struct Extension {
    const Reservation *reservation;
    Windows windows;
} Extension;

static bool decide_to_give_back(void *cut, const IdList *avoided, BookingChange *change) {
    change->cuts = list_make1(cut);
    return true;
}

/* What has passed stays, as history. */
static void give_back(Reservation *reservation, Cut cut) {
    cut.during.start = Max(cut.during.start, clock_now());
    if (cut.during.start < cut.during.end &&
        !group_maintenance_change(reservation->id, (Span){0}, cut.during))
        booking_run(
            &(Booker){.reservation = reservation, .decide = decide_to_give_back, .state = &cut});
}

static void release(Reservation *reservation, Cut cut) {
    EventScope scope = events_begin();

    give_back(reservation, cut);
    events_end(scope, "release", reservation->id);
}

static Span stretch_at(FunctionCallInfo fcinfo, int argument) {
    return PG_ARGISNULL(argument) ? ALL_TIME : window_from_datum(PG_GETARG_DATUM(argument));
}

PG_FUNCTION_INFO_V1(nodegroup_release);
Datum nodegroup_release(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation must not be null"));
    PreventCommandIfReadOnly("release()");

    Reservation reservation = ledger_lock_reservation(PG_GETARG_INT64(0));
    release(&reservation, (Cut){stretch_at(fcinfo, 1)});
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(nodegroup_release_nodes);
Datum nodegroup_release_nodes(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation and the nodes must not be null"));
    PreventCommandIfReadOnly("release_nodes()");

    Reservation reservation = ledger_lock_reservation(PG_GETARG_INT64(0));
    row_security_check_holdings(reservation.id);
    if (group_maintenance_left(reservation.id, &(Span){0}))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("maintenance %lld closes whichever nodes are in its group",
                       (long long)reservation.id),
                errhint("Release it as a whole, or take the nodes out of the group."));
    release(&reservation,
            (Cut){stretch_at(fcinfo, 2), ledger_nodes_named(reservation.id, PG_GETARG_DATUM(1))});
    PG_RETURN_VOID();
}

/* The rows are read anew for each try, since a node may have been renamed during a wait. */
static bool decide_to_extend(void *state, const IdList *avoided, BookingChange *change) {
    const Extension *extension = state;
    const Reservation *reservation = extension->reservation;
    Allocations last = ledger_allocations(reservation->id, reservation->during.end - 1);

    place_check_size((int)last.count, extension->windows.count);
    ALLOCATIONS_FOREACH (row, &last) {
        NG_FOREACH (window, extension->windows.spans, extension->windows.count) {
            row->during = (Span){Max(window->start, reservation->during.end), window->end};
            if (row->during.start < row->during.end)
                allocations_add(reservation->series.recurs ? &change->added : &change->prolonged,
                                *row);
        }
    }
    return true;
}

static void add_windows(Reservation *reservation, Windows windows) {
    if (group_maintenance_change(reservation->id, windows.spans[0], (Span){0}))
        return;
    outrank_booking_run(&(Booker){.reservation = reservation,
                                  .decide = decide_to_extend,
                                  .state = &(Extension){reservation, windows}},
                        windows.spans[windows.count - 1].end);
}

/* A series keeps the occurrences that start before `until`. */
static void extend_series(Reservation *reservation, Instant until) {
    RequestTime longer = reservation->series;
    Instant earlier_until = Min(until, longer.until);
    int kept = 0;

    if (until == INSTANT_MAX)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a recurring reservation cannot be extended without end"));
    longer.until = Max(until, longer.until);
    longer.days = request_stored_days(reservation->request, reservation->choice);

    Windows windows = request_windows(&longer, longer.origin);
    while (kept < windows.count && windows.spans[kept].start < earlier_until)
        kept++;
    if (kept < windows.count && until > earlier_until)
        add_windows(reservation, (Windows){windows.count - kept, &windows.spans[kept]});
    else if (kept < windows.count)
        give_back(reservation, (Cut){{windows.spans[kept].start, INSTANT_MAX}});
    ledger_update_until(reservation->id, until);
}

PG_FUNCTION_INFO_V1(nodegroup_extend);
Datum nodegroup_extend(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation and its new end must not be null"),
                errhint("For no end, pass 'infinity'."));
    PreventCommandIfReadOnly("extend()");

    Instant until = PG_GETARG_TIMESTAMPTZ(1);
    Reservation reservation = ledger_lock_reservation(PG_GETARG_INT64(0));
    row_security_check_holdings(reservation.id);

    /* Plain SQL may have moved the allocations, so they say what is left. */
    Allocations left = ledger_allocations(reservation.id, clock_now());
    if (!left.count && reservation.runs_job)
        left = ledger_allocations(reservation.id, reservation.during.start);
    reservation.during = allocations_range(&left);
    if (!group_maintenance_left(reservation.id, &reservation.during) && !left.count)
        holdings_raise_finished(&reservation);
    if (until <= Max(reservation.during.start, clock_now()))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("ending reservation %lld at %s would cancel it", (long long)reservation.id,
                       timestamptz_to_str(until)),
                errhint("Give a time after now and after its start. To cancel it, call release."));

    EventScope scope = events_begin();
    if (reservation.series.recurs)
        extend_series(&reservation, until);
    else if (until > reservation.during.end)
        add_windows(&reservation, (Windows){1, &(Span){reservation.during.end, until}});
    else
        give_back(&reservation, (Cut){{until, INSTANT_MAX}});
    events_end(scope, "extend", reservation.id);
    PG_RETURN_VOID();
}
