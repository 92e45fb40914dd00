/* transfer: another owner for what is left of a reservation. */
#include "reservation/write/booking.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "events/record.h"
#include "reservation/holdings.h"

static bool decide(void *planned, const IdList *avoided, BookingChange *change) {
    *change = *(const BookingChange *)planned;
    return true;
}

PG_FUNCTION_INFO_V1(nodegroup_transfer);
Datum nodegroup_transfer(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation and its new owner must not be null"));
    PreventCommandIfReadOnly("transfer()");

    const char *owner = text_to_cstring(PG_GETARG_TEXT_PP(1));
    ledger_check_length(owner, "owner");
    ledger_check_owner(owner, "reservation");

    Reservation reservation = ledger_lock_reservation(PG_GETARG_INT64(0));
    if (reservation.is_maintenance)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("maintenance %lld cannot be transferred", (long long)reservation.id),
                errhint("Any admin can change it."));
    holdings_left(&reservation);
    if (strcmp(owner, reservation.owner) == 0)
        PG_RETURN_VOID();

    /* This may wait for another user of the name, so it comes before any node is locked. */
    if (reservation.name)
        ledger_take_name(owner, reservation.name);

    EventScope scope = events_begin();
    BookingChange change = {.past_owner = reservation.owner, .new_owner = owner};
    booking_run(&(Booker){.reservation = &reservation, .decide = decide, .state = &change});
    events_end(scope, "transfer", reservation.id);
    PG_RETURN_VOID();
}
