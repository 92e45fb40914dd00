/* reserve and try_reserve: picking and booking at once. */
#include "placement/place.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/run_as.h"
#include "pg/subtransaction.h"
#include "explain/explain.h"
#include "placement/plain.h"
#include "reservation/booking.h"
#include "reservation/ledger.h"
#include "reservation/row_security.h"

#define NAME_MAX_BYTES 1000

typedef struct Reserved {
    int64 id; /* zero if the answer's verdict is not that it fits */
    Question question;
    Answer answer;
} Reserved;

typedef struct Reserving {
    Reserved result;
    Reservation reservation;
    Answer ideal; /* if no node were locked */
} Reserving;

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

/* Other nodes will do, but a later start, a fallback or another size is worth a wait. */
static bool is_as_good(const Question *question, const Answer *answer, const Answer *ideal) {
    if (answer->choice != ideal->choice || answer->start != ideal->start ||
        answer->found.placement.count != ideal->found.placement.count)
        return false;

    const RequestPart *shape = &question->choices.choices[answer->choice].shape;
    if (shape->whole || plain_serves(shape))
        return true;
    Resources total = total_share(&answer->found.placement);
    Resources ideal_total = total_share(&ideal->found.placement);
    return resources_compare(&total, &ideal_total) == 0;
}

static void add_rows(const Answer *answer, Allocations *rows) {
    const Placement *placement = &answer->found.placement;

    NG_FOREACH (node, placement->nodes, placement->count)
        for (int i = 0; i < answer->windows.count; i++)
            allocations_add(rows, (Allocation){.node_id = node->id,
                                               .node = node->name,
                                               .share = node->share,
                                               .during = answer->windows.spans[i],
                                               .exclusive = node->exclusive,
                                               .exclusive_groups = node->exclusive_groups,
                                               .part = node->part,
                                               .tasks = node->tasks,
                                               .group_key = node->group_key});
}

static bool decide(void *state, Snapshot snapshot, const NodeIds *avoided, Allocations *rows) {
    Reserving *reserving = state;
    const Reservation *reservation = &reserving->reservation;
    Answer *answer = &reserving->result.answer;
    Question question = reserving->result.question;

    if (reservation->name && !avoided->count)
        ledger_claim_name(reservation->owner, reservation->name, question.now);
    question.snapshot = snapshot;
    question.avoided = avoided->items;
    question.avoided_count = (int)avoided->count;
    *answer = place_request(&question);
    if (!avoided->count)
        reserving->ideal = *answer;
    if (answer->verdict != VERDICT_FITS ||
        (avoided->count && !is_as_good(&question, answer, &reserving->ideal)))
        return false;
    add_rows(answer, rows);
    return true;
}

static void insert_reservation(void *state, Allocations *rows) {
    Reserving *reserving = state;
    Reservation *reservation = &reserving->reservation;
    const Answer *answer = &reserving->result.answer;

    reservation->choice = answer->choice;
    reservation->during = allocations_range(rows);
    reservation->series = reserving->result.question.choices.choices[answer->choice].time;
    reservation->series.origin = answer->start;
    reservation->id = ledger_insert_reservation(reservation, reserving->result.question.now);
    ALLOCATIONS_FOREACH (row, rows)
        row->reservation = reservation->id;
}

static void check_label(const char *label, const char *argument) {
    if (label && strlen(label) > NAME_MAX_BYTES)
        ereport(
            ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("a reservation's %s may be %d bytes long at most", argument, NAME_MAX_BYTES));
}

static void book(void *state) {
    Reserving *reserving = state;

    if (booking_run(&(Booker){reserving, decide, insert_reservation}))
        reserving->result.id = reserving->reservation.id;
}

/* A hidden node may hold a group that a visible one is in, which only the guard finds out. */
static void book_unless_busy(Reserving *reserving) {
    ErrorData *error = subtransaction_catch(book, reserving);

    if (error && error->sqlerrcode != ERRCODE_NG_BUSY)
        ReThrowError(error);
}

/* `name` may be NULL, and so may `owner` for the current user. */
static Reserved reserve_request(Jsonb *document, const char *name, const char *owner,
                                bool must_succeed) {
    Reserving reserving = {
        .result.question = place_question(document, WANT_PLACEMENT),
        .reservation = {.name = name,
                        .owner = owner ? owner : GetUserNameFromId(GetUserId(), false),
                        .request = document}};
    const RequestChoices *choices = &reserving.result.question.choices;

    PreventCommandIfReadOnly("reserve()");
    check_label(name, "name");
    check_label(owner, "owner");
    ledger_check_owner(reserving.reservation.owner);
    for (int i = 0; i < choices->count; i++)
        if (!choices->choices[i].time.has_duration)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("a reservation needs the request key \"duration\""),
                    errhint("Give an interval such as \"2 hours\", or \"infinity\"."));

    ledger_lock_tables();
    reserving.result.question.books = true;
    if (!must_succeed && row_security_applies("nodes"))
        book_unless_busy(&reserving);
    else
        book(&reserving);
    if (reserving.result.id && row_security_hides_reservation(reserving.result.id))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security would hide the new reservation of \"%s\" from you",
                       reserving.reservation.owner));
    return reserving.result;
}

static const char *optional_text(FunctionCallInfo fcinfo, int argument) {
    return PG_ARGISNULL(argument) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

static Datum reserve(FunctionCallInfo fcinfo, bool is_text, bool must_succeed) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the request must not be null"));

    Reserved reserved =
        reserve_request(is_text ? place_text_document(PG_GETARG_DATUM(0)) : PG_GETARG_JSONB_P(0),
                        optional_text(fcinfo, 1), optional_text(fcinfo, 2), must_succeed);
    if (reserved.answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    if (!reserved.id && must_succeed) {
        PushActiveSnapshot(GetTransactionSnapshot());
        reserved.question.snapshot = GetActiveSnapshot();
        explain_raise_refusal(&reserved.question);
    }
    if (!reserved.id)
        reserved.answer.found = (Found){0};
    place_put_rows(fcinfo, &reserved.answer, reserved.id);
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
