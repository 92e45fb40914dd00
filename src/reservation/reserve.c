/* reserve and try_reserve: picking and booking at once. */
#include "reservation/reserve.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "explain/explain.h"
#include "placement/choice/plain.h"
#include "placement/preempt.h"
#include "events/record.h"
#include "reservation/holdings.h"
#include "reservation/write/row_security.h"

typedef struct NewBooking {
    MemoryContext context;
    Reservation reservation;
    Question question;
    Answer answer;
} NewBooking;

static Resources total_share(const Placement *placement) {
    Resources total = {0};
    NgError error = {0};

    for (int i = 0; i < placement->count; i++) {
        Resources sum;
        if (!resources_add(&total, &placement->nodes[i].share, &sum, &error))
            ng_raise(&error);
        total = sum;
    }
    return total;
}

bool reserve_is_as_good(const Question *question, const Answer *answer, const Answer *known) {
    const Request *request = &question->choices.choices[answer->choice];
    bool has_fixed_size = plain_serves(&request->shape);

    if (has_fixed_size && answer->choice == 0 && answer->start == request->time.origin)
        return true;

    Answer ideal = known ? *known : place_request(question);
    if (answer->choice != ideal.choice || answer->start != ideal.start ||
        answer->found.placement.count != ideal.found.placement.count)
        return false;
    if (has_fixed_size || request->shape.whole)
        return true;

    Resources total = total_share(&answer->found.placement);
    Resources ideal_total = total_share(&ideal.found.placement);
    return resources_compare(&total, &ideal_total) == 0;
}

void reserve_take_answer(const Question *question, const Answer *answer, Reservation *reservation,
                         Allocations *rows) {
    const Placement *placement = &answer->found.placement;

    NG_FOREACH (node, placement->nodes, placement->count)
        for (int i = 0; i < answer->windows.count; i++)
            allocations_add(rows, holding_row(node, answer->windows.spans[i]));
    reservation->choice = answer->choice;
    reservation->during = allocations_range(rows);
    reservation->series = question->choices.choices[answer->choice].time;
    reservation->series.origin = answer->start;
}

static Question question_to_book(Jsonb *document) {
    Question question = place_question(document, WANT_PLACEMENT);

    question.books = true;
    return question;
}

static bool decide(void *state, const IdList *avoided, BookingChange *change) {
    NewBooking *booking = state;
    Reservation *reservation = &booking->reservation;
    Answer *answer = &booking->answer;
    Question *question = &booking->question;

    if (question->now != clock_now()) {
        MemoryContext caller = MemoryContextSwitchTo(booking->context);
        *question = question_to_book(reservation->request);
        MemoryContextSwitchTo(caller);
    }
    question->snapshot = GetActiveSnapshot();
    question->applicant.owner = reservation->owner;

    Question avoiding = *question;
    avoiding.scenario.closed = *avoided;
    *answer = place_request(&avoiding);
    /* Whoever has the avoided nodes may yet let go, and nobody is to be displaced for nothing. */
    if (avoided->count && preempt_could_help(question, answer))
        return false;
    *answer = preempt_improve(question, *answer);
    change->victims = answer->victims;
    if (answer->verdict != VERDICT_FITS ||
        (avoided->count && !reserve_is_as_good(question, answer, NULL)))
        return false;

    reserve_take_answer(question, answer, reservation, &change->added);
    return true;
}

static void check_booking(const NewBooking *booking) {
    const RequestChoices *choices = &booking->question.choices;

    PreventCommandIfReadOnly("reserve()");
    ledger_check_length(booking->reservation.name, "name");
    ledger_check_length(booking->reservation.owner, "owner");
    ledger_check_owner(booking->reservation.owner, "reservation");
    for (int i = 0; i < choices->count; i++)
        ledger_check_duration(&choices->choices[i].time);
}

static void check_name(const Reservation *reservation) {
    if (reservation->name)
        ledger_take_name(reservation->owner, reservation->name);
}

static const char *optional_text(FunctionCallInfo fcinfo, int argument) {
    return PG_ARGISNULL(argument) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

void reserve_check_owner_key(const Question *question, const char *owner) {
    if (question->choices.owner && strcmp(question->choices.owner, owner) != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("request key \"owner\" is \"%s\", but the reservation is for \"%s\"",
                       ng_excerpt(question->choices.owner, strlen(question->choices.owner)),
                       ng_excerpt(owner, strlen(owner))),
                errhint("Leave the key out."));
}

static const char *owner_for(const Question *question, const char *argument) {
    if (!argument)
        return question->choices.owner ? question->choices.owner
                                       : GetUserNameFromId(GetUserId(), false);
    reserve_check_owner_key(question, argument);
    return argument;
}

static Datum reserve(FunctionCallInfo fcinfo, bool is_text, bool must_succeed) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the request must not be null"));

    Jsonb *document = is_text ? place_text_document(PG_GETARG_DATUM(0)) : PG_GETARG_JSONB_P(0);
    Question question = question_to_book(document);
    NewBooking booking = {.context = CurrentMemoryContext,
                          .reservation = {.name = optional_text(fcinfo, 1),
                                          .owner = owner_for(&question, optional_text(fcinfo, 2)),
                                          .request = document},
                          .question = question};

    check_booking(&booking);
    ledger_lock_tables();
    check_name(&booking.reservation);

    EventScope scope = events_begin();
    bool booked = booking_run(&(Booker){.reservation = &booking.reservation,
                                        .decide = decide,
                                        .state = &booking,
                                        .chooses_nodes = true,
                                        .takes_turns = true,
                                        .only_tries = !must_succeed});
    events_end(scope, "reserve", booking.reservation.id);
    if (!booked) /* The nodes may have gone to a first try of this very call. */
        check_name(&booking.reservation);
    if (booked && row_security_hides_reservation(booking.reservation.id))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security would hide the new reservation of \"%s\" from you",
                       booking.reservation.owner));
    if (booking.answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    if (!booked && must_succeed) {
        PushActiveSnapshot(GetTransactionSnapshot());
        booking.question.snapshot = GetActiveSnapshot();
        explain_raise_refusal(&booking.question);
    }
    if (!booked)
        booking.answer.found = (Found){0};
    place_put_rows(fcinfo, &booking.answer, booking.reservation.id);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(nodegroup_reserve);
Datum nodegroup_reserve(PG_FUNCTION_ARGS) {
    return reserve(fcinfo, false, true);
}

PG_FUNCTION_INFO_V1(nodegroup_reserve_text);
Datum nodegroup_reserve_text(PG_FUNCTION_ARGS) {
    return reserve(fcinfo, true, true);
}

PG_FUNCTION_INFO_V1(nodegroup_try_reserve);
Datum nodegroup_try_reserve(PG_FUNCTION_ARGS) {
    return reserve(fcinfo, false, false);
}

PG_FUNCTION_INFO_V1(nodegroup_try_reserve_text);
Datum nodegroup_try_reserve_text(PG_FUNCTION_ARGS) {
    return reserve(fcinfo, true, false);
}
