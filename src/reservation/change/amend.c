/* amend: decides which rows a patched request needs, and books them. */
#include "reservation/change/amend_search.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "placement/choice/plain.h"
#include "placement/preempt.h"
#include "explain/explain.h"
#include "caps/caps.h"
#include "events/record.h"
#include "reservation/change/amend_rows.h"
#include "reservation/outrank.h"
#include "reservation/conflicts.h"
#include "reservation/write/row_security.h"

/* What a decision achieves. One that avoids locked nodes must achieve as much as the first. */
typedef struct AmendMerit {
    Instant start;
    int node_count, kept_count;
} AmendMerit;

typedef struct AmendCall {
    Reservation reservation;
    Jsonb *patch;
    AmendMerit merit;

    /* The rest describes the last decision. */
    Amendment amendment;
    Reservation amended;
    Spans windows;
    AmendAnswer answer;
} AmendCall;

static void add_rows(Allocations *rows, Allocation row, Spans windows) {
    NG_FOREACH (window, windows.items, windows.count) {
        row.during = *window;
        allocations_add(rows, row);
    }
}

static int compare_node_ids(const void *id, const void *holding) {
    return NG_COMPARE(*(const int64 *)id, ((const Holding *)holding)->row->node_id);
}

static void add_placed(const AmendCall *call, Allocations *rows) {
    const Placement *placement = &call->answer.placement;

    place_check_size(placement->count, (int)call->windows.count);
    NG_FOREACH (node, placement->nodes, placement->count) {
        const AmendLeaf *leaf = &call->answer.shape.leaves[node->part - 1];
        const Holding *held = bsearch(&node->id, leaf->held.items, leaf->held.count,
                                      sizeof(Holding), compare_node_ids);
        Allocation row = holding_row(node, (Span){0});

        row.part = leaf->number;
        add_rows(rows, row,
                 held ? amendment_windows(&call->amendment, &held->windows) : call->windows);
    }
}

/* Adds the rows of the nodes that are leaving anyway and, unless `only_leaving`, of all others. */
static void add_held(const Amendment *amendment, bool only_leaving, Allocations *rows) {
    NG_FOREACH (holding, amendment->holdings.items, amendment->holdings.count) {
        bool is_leaving = amendment_is_leaving(amendment, holding);

        if (is_leaving ? amendment->moves || amendment->names[KEY_PARTS] : only_leaving)
            continue;

        Spans windows = amendment_windows(amendment, &holding->windows);
        add_rows(rows, *holding->row,
                 is_leaving ? spans_within(&windows, &holding->windows) : windows);
    }
}

static Verdict find_start(Amendment *amendment) {
    Question question = amend_question(amendment);
    question.wanted = WANT_VERDICT;

    Answer answer = preempt_place(&question);
    if (answer.verdict == VERDICT_FITS) {
        amendment->request.time.earliest = false;
        amendment->request.time.start = amendment->request.time.origin = answer.start;
    }
    return answer.verdict;
}

static bool is_as_good(AmendCall *call, const IdList *avoided) {
    AmendMerit merit = {call->amendment.request.time.origin, call->answer.placement.count,
                        call->answer.kept_count};

    if (!avoided->count)
        call->merit = merit;
    return merit.start == call->merit.start && merit.node_count == call->merit.node_count &&
           merit.kept_count == call->merit.kept_count &&
           (!avoided->count || plain_serves(&call->amendment.request.shape));
}

static Verdict test_fit(void *state) {
    const AmendCall *call = state;

    return amend_search(&call->amendment, &call->windows, &(IdList){0}).verdict;
}

/* Searches again, once those have ended that stand in the way of a change from `since` on. */
static void displace(AmendCall *call, Instant since, BookingChange *change) {
    Amendment *amendment = &call->amendment;
    Question question = amend_question(amendment);

    amendment->preemption = preemption_create(&question.scenario);
    preemption_attach(amendment->preemption, &question);
    call->answer.verdict = preempt_find_victims(&question, since, test_fit, call, &change->victims);
    if (call->answer.verdict == VERDICT_FITS) {
        preemption_end(amendment->preemption, &change->victims);
        call->answer = amend_search(amendment, &call->windows, &(IdList){0});
    }
    amendment->preemption = NULL;
}

/* Longer occurrences of a series may be past a limit, even within the time that it has already. */
static bool may_become_too_long(const AmendCall *call) {
    const RequestTime *before = &call->reservation.series;

    return before->recurs && !call->amendment.has_begun && caps_read() &&
           call->windows.items->end - call->windows.items->start > before->duration;
}

/* Where the nodes cannot change, there is nothing to search for, and the guard decides. */
static bool decide_heeding(AmendCall *call, CapsHeeded heeds, const IdList *avoided,
                           BookingChange *change) {
    Amendment *amendment = &call->amendment;
    Allocations wanted = {0};

    change->victims = (Victims){0};
    *amendment = amendment_read(&call->reservation, call->patch);
    amendment->heeds = heeds;
    change->pooled = amendment->names[KEY_POOLED] ? &amendment->request.shape.pooled : NULL;
    change->sets_grace = amendment->names[KEY_PREEMPTIBLE];
    change->grace = amendment->request.shape.grace;
    call->answer.verdict = amendment->request.time.earliest ? find_start(amendment) : VERDICT_FITS;
    call->amended = call->reservation;
    call->amended.request = amendment->document;
    call->amended.choice = 0;
    call->amended.series = amendment->request.time;
    change->amended = &call->amended;
    if (call->answer.verdict != VERDICT_FITS || !(amendment->reshapes || amendment->retimes))
        return call->answer.verdict == VERDICT_FITS;

    Spans held = holdings_windows(amendment->holdings.items, amendment->holdings.count);
    call->windows = amendment_windows(amendment, &held);
    if (!call->windows.count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the patch would leave nothing of reservation %lld",
                       (long long)call->reservation.id),
                errhint("To cancel it, call release."));

    bool preempts = amendment->request.shape.preempts;
    bool changes_all = amendment->reshapes || amendment->moves;
    Spans gained = changes_all ? call->windows : spans_without(&call->windows, &held);
    if (!gained.count && may_become_too_long(call))
        gained = call->windows;
    bool searches = gained.count && (changes_all || !amendment->has_begun || preempts);
    if (searches) {
        call->answer = amend_search(amendment, &call->windows, avoided);
        if (call->answer.verdict == VERDICT_NO_FIT && preempts && !avoided->count)
            displace(call, gained.items->start, change);
        if (call->answer.verdict != VERDICT_FITS || !is_as_good(call, avoided))
            return false;
        add_placed(call, &wanted);
    } else if (avoided->count) {
        return false;
    } else {
        place_check_size(amendment->holdings.count, (int)call->windows.count);
    }
    add_held(amendment, searches, &wanted);
    amend_rows_list_change(amendment, wanted, change);
    return true;
}

/* If only limits are in the way, a second search ignores them, so that the guard says which. */
static bool decide(void *state, const IdList *avoided, BookingChange *change) {
    AmendCall *call = state;

    if (decide_heeding(call, HEED_ALL_CAPS, avoided, change))
        return true;
    return call->answer.verdict == VERDICT_NO_FIT && !avoided->count && caps_read() &&
           decide_heeding(call, HEED_POOLS, avoided, change);
}

static bool is_impossible(Question question) {
    question.scenario.idle = true;
    question.wanted = WANT_VERDICT;
    return place_request(&question).verdict == VERDICT_NO_FIT;
}

static __attribute__((noreturn)) void refuse(AmendCall *call) {
    if (call->answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    PushActiveSnapshot(GetTransactionSnapshot());

    Question question = amend_question(&call->amendment);
    question.amends = true;
    if (!call->amendment.has_begun || is_impossible(question))
        explain_raise_refusal(&question);

    const char *obstacles = explain_obstacles(
        &question, (Windows){(int)call->windows.count, call->windows.items}, call->answer.suspects);
    ereport(ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("reservation %lld has begun, and has no room for that change where it is",
                   (long long)call->reservation.id),
            *obstacles ? errdetail("%s", obstacles) : 0, errhint(AMEND_HINT));
}

/* The search knows only the nodes that stay to the end, but the rules bind the others too. */
static void check_leaving_nodes(const Amendment *amendment, int64 reservation) {
    const char *leaving = NULL;

    NG_FOREACH (holding, amendment->holdings.items, amendment->holdings.count)
        if (amendment_is_leaving(amendment, holding))
            leaving = holding->row->node;
    if (!leaving || !amendment->reshapes || amendment->moves)
        return;

    Allocations rows = ledger_allocations(reservation, clock_now());
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    Conflicts broken = conflicts_with_rules(&rows);
    PopActiveSnapshot();
    if (broken.count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("reservation %lld would break its rule \"%s\" on node \"%s\"",
                       (long long)reservation, broken.items[0].cause, broken.items[0].node),
                errdetail("It holds nodes that go before its end, such as \"%s\".", leaving),
                errhint("Give those back with release_nodes first."));
}

PG_FUNCTION_INFO_V1(nodegroup_amend);
Datum nodegroup_amend(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation and the patch must not be null"));
    PreventCommandIfReadOnly("amend()");

    AmendCall call = {ledger_lock_reservation(PG_GETARG_INT64(0)), PG_GETARG_JSONB_P(1)};
    Reservation *reservation = &call.reservation;
    row_security_check_holdings(reservation->id);

    EventScope scope = events_begin();
    if (!outrank_booking_run(&(Booker){.reservation = reservation,
                                       .decide = decide,
                                       .state = &call,
                                       .chooses_nodes = true},
                             INSTANT_MAX))
        refuse(&call);

    *reservation = call.amended;
    check_leaving_nodes(&call.amendment, reservation->id);
    events_end(scope, "amend", reservation->id);
    holdings_put_rows(fcinfo, reservation, &call.amendment.request.shape);
    return (Datum)0;
}
