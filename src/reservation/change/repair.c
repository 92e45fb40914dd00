/* repair, try_repair and replace_nodes: other nodes in place of those that a reservation loses. */
#include "reservation/change/repair_damage.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "tables/nodes/vocabulary.h"
#include "request/request_stored.h"
#include "placement/choice/search_run.h"
#include "events/record.h"
#include "reservation/outrank.h"
#include "reservation/conflicts.h"
#include "reservation/change/repair_shape.h"
#include "reservation/write/row_security.h"

/* A repair tries both ways with each of so many limits whose bar on time it is past. */
#define MAX_FORGONE_BARS 4

typedef struct Repair {
    Reservation reservation;
    const RequestPart *shape; /* NULL if the reservation has no request. */
    Unwanted unwanted;
    CapsHeeded heeds;
    uint32 forgone_bars; /* This and the next are as in Applicant. */
    bool joins_windows;
    Booker booker;
    bool must_succeed;

    /* The rest describes the last decision. */
    Damage damage;
    Verdict verdict;
    bool impossible;
    bool is_unproven; /* If a limit refuses it, another choice of nodes might still pass. */
} Repair;

typedef struct RepairTactic {
    /* Each node stays until it is lost. Otherwise all that are lost go when the first does. */
    bool staggers;
    /* The search leaves out the nodes that end early anyway. keeps_rules then checks with them. */
    bool ignores_leaving;
    /*
     * A strict search moves each lost share as it is, and not onto a shrunken node, which would
     * serve again where nodes are taken whole. A lenient one allows all that the request does.
     */
    bool lenient;
    bool idle; /* It only asks whether there would be a repair if all nodes were free. */
} RepairTactic;

typedef struct RepairSearch {
    const Repair *repair;
    RepairTactic tactic;
    Holdings holdings;  /* The lost ones, and those that are pinned. */
    Spans any, all;     /* When any of the lost ones must be replaced, and when all must. */
    bool has_leaving;   /* A node that is not lost ends before the last lost one. */
    bool has_time_bars; /* A limit with a bar on time binds it. */
    int barred_count;   /* As in Allowance. */
    IdList closed;
    RepairShape shape;
    Verdict verdict;
    Found found;
    BookingChange change;
} RepairSearch;

/* When the node is given up, or INSTANT_MAX. */
static Instant loss_of(const RepairSearch *attempt, int64 node) {
    const Damage *damage = &attempt->repair->damage;
    ptrdiff_t place = id_list_find(&damage->lost, node);

    if (place < 0)
        return INSTANT_MAX;
    return attempt->tactic.staggers ? damage->since[place] : damage->losses.start;
}

static void mark_lost(RepairSearch *attempt) {
    Holding *lost = NG_NEW(Holding, attempt->holdings.count);
    int count = 0;

    NG_FOREACH (holding, attempt->holdings.items, attempt->holdings.count) {
        Span gone = {loss_of(attempt, holding->row->node_id), INSTANT_MAX};

        holding->lost = gone.start < holding_last_end(holding);
        if (!holding->lost)
            continue;
        holding->windows = spans_cut_to(&holding->windows, gone);
        attempt->all = count ? spans_within(&attempt->all, &holding->windows) : holding->windows;
        lost[count++] = *holding;
    }
    attempt->any = holdings_windows(lost, count);
}

/* Leaves out the holdings that are over before they matter. Their nodes cannot be chosen anew. */
static void drop_leaving(RepairSearch *attempt) {
    Span range = {attempt->any.items[0].start, attempt->any.items[attempt->any.count - 1].end};
    Holdings all = attempt->holdings;

    attempt->holdings.count = 0;
    NG_FOREACH (holding, all.items, all.count) {
        bool is_leaving = !holding->lost && holding_last_end(holding) < range.end;

        if (!holding->lost && holding_last_end(holding) <= range.start)
            continue;
        attempt->has_leaving |= is_leaving;
        if (is_leaving && attempt->tactic.ignores_leaving)
            id_list_add(&attempt->closed, holding->row->node_id);
        else
            all.items[attempt->holdings.count++] = *holding;
    }
}

static void search_fleet(Search *search, void *state) {
    RepairSearch *attempt = state;

    /* Kept nodes are pinned by name, and the rows may have been read after a rename. */
    ALLOCATIONS_FOREACH (row, &attempt->repair->damage.rows) {
        Slot slot = fleet_find_id(search->fleet, row->node_id);
        if (slot != NO_SLOT && strcmp(fleet_name(search->fleet, slot)->bytes, row->node) != 0)
            row->node = search_node_name(search, slot);
    }
    attempt->shape = repair_shape(search->shape, &attempt->holdings, attempt->tactic.lenient);
    search->shape = &attempt->shape.shape;
    attempt->has_time_bars = search->allowance && search->allowance->kept_times;
    attempt->barred_count = search->allowance ? search->allowance->barred_count : 0;

    /* Each part tests its own share in its own windows. Shares that the solver sizes cannot. */
    bool has_fixed_shares = !attempt->tactic.lenient && !attempt->shape.shares_nodes;
    holdings_use_windows(
        search, has_fixed_shares && attempt->all.count ? &attempt->all : &attempt->any,
        (Span){attempt->any.items[0].start, attempt->any.items[attempt->any.count - 1].end});
    attempt->verdict = search_run(search, &attempt->found);
}

static void list_change(RepairSearch *attempt) {
    const Placement *placement = &attempt->found.placement;
    const IdList *lost = &attempt->repair->damage.lost;

    place_check_size(placement->count, (int)attempt->any.count);
    NG_FOREACH (node, placement->nodes, placement->count)
        repair_shape_add_rows(&attempt->shape, node, &attempt->change.added);
    NG_FOREACH (node, lost->items, lost->count)
        booking_give_up_node(&attempt->change, *node, loss_of(attempt, *node));
}

/* What is left of the reservation once the lost nodes have gone. */
static Allocations staying_rows(const RepairSearch *attempt) {
    Allocations rows = {0};

    ALLOCATIONS_FOREACH (row, &attempt->repair->damage.rows) {
        Allocation kept = *row;

        kept.during.end = Min(kept.during.end, loss_of(attempt, kept.node_id));
        if (kept.during.end > Max(kept.during.start, clock_now()))
            allocations_add(&rows, kept);
    }
    return rows;
}

/* Whether the rules hold at all times, also while new nodes serve beside some that go later. */
static bool keeps_rules(const RepairSearch *attempt) {
    Allocations rows = staying_rows(attempt);

    ALLOCATIONS_FOREACH (row, &attempt->change.added)
        allocations_add(&rows, *row);
    return !conflicts_with_rules(&rows).count;
}

static RepairSearch search_repair(const Repair *repair, RepairTactic tactic,
                                  const IdList *avoided) {
    const Damage *damage = &repair->damage;
    RepairSearch attempt = {
        .repair = repair, .tactic = tactic, .holdings = holdings_of(&damage->rows)};

    mark_lost(&attempt);
    drop_leaving(&attempt);
    id_list_add_all(&attempt.closed, avoided);
    NG_FOREACH (node, damage->lost.items, damage->lost.count)
        if (tactic.staggers || id_list_find(&repair->unwanted.nodes, *node) >= 0 ||
            (!tactic.lenient && id_list_find(&damage->shrunken, *node) >= 0))
            id_list_add(&attempt.closed, *node);

    Instant start = attempt.any.items[0].start;
    Question question = holdings_question(
        &damage->rows, (Request){*repair->shape, {.start = start, .origin = start, .duration = 1}});
    question.scenario.closed = attempt.closed;
    question.scenario.idle = tactic.idle;
    question.applicant.heeds = repair->heeds;
    question.applicant.recurs = repair->reservation.series.recurs;
    question.applicant.forgone_bars = repair->forgone_bars;
    question.applicant.joins_windows = repair->joins_windows;
    question.applicant.staying = staying_rows(&attempt);
    question.wanted = tactic.idle ? WANT_VERDICT : WANT_PLACEMENT;
    place_with_search(&question, 0, search_fleet, &attempt);
    if (attempt.verdict != VERDICT_FITS || tactic.idle)
        return attempt;
    list_change(&attempt);
    if ((tactic.staggers || (tactic.ignores_leaving && attempt.has_leaving)) &&
        !keeps_rules(&attempt))
        attempt.verdict = VERDICT_NO_FIT;
    return attempt;
}

/* Tries the tactics from the one that disturbs the least. */
static RepairSearch find_replacements(const Repair *repair, const IdList *avoided) {
    const Damage *damage = &repair->damage;
    RepairTactic tactic = {.staggers = damage->losses.end - damage->losses.start > 1};
    RepairSearch attempt = search_repair(repair, tactic, avoided);

    /* Rather than settle for less, it waits for the nodes that others have locked. */
    if (attempt.verdict == VERDICT_FITS || avoided->count)
        return attempt;
    tactic.ignores_leaving = true;
    if (attempt.has_leaving)
        attempt = search_repair(repair, tactic, avoided);
    if (attempt.verdict != VERDICT_FITS && tactic.staggers)
        attempt = search_repair(repair, (RepairTactic){.ignores_leaving = true}, avoided);
    if (attempt.verdict != VERDICT_FITS && (attempt.shape.can_resplit || damage->shrunken.count))
        attempt = search_repair(repair, (RepairTactic){.ignores_leaving = true, .lenient = true},
                                avoided);
    return attempt;
}

/* Whether each vacancy lasts from its start to the end of them all, so the long contain the short.
 */
static bool has_nested_vacancies(const RepairSearch *attempt) {
    NG_FOREACH (holding, attempt->holdings.items, attempt->holdings.count)
        if (holding->lost &&
            (holding->windows.count > 1 ||
             holding_last_end(holding) < attempt->any.items[attempt->any.count - 1].end))
            return false;
    return true;
}

/*
 * Under each limit whose bar on time it is past, a reservation either keeps no more of the limit's
 * nodes than it has, or takes them only for vacancies that are short enough. If limits are in the
 * way of every combination, the last search ignores them, so that the guard says which.
 *
 * The search judges each vacancy by itself, while the guard joins those that continue one another.
 * So where they differ, the guard may refuse what was found. And unless they are nested, one limit
 * may need both ways at once.
 */
static RepairSearch find_within_caps(Repair *repair, const IdList *avoided) {
    repair->heeds = HEED_ALL_CAPS;
    repair->forgone_bars = 0;

    RepairSearch attempt = find_replacements(repair, avoided);
    const Damage *damage = &repair->damage;
    int barred = attempt.barred_count;
    bool differ = attempt.has_time_bars && (damage->losses.end - damage->losses.start > 1 ||
                                            spans_without(&attempt.any, &attempt.all).count);

    repair->is_unproven = differ;
    if (attempt.verdict != VERDICT_NO_FIT || avoided->count || !caps_read())
        return attempt;
    while (++repair->forgone_bars < 1U << Min(barred, MAX_FORGONE_BARS)) {
        attempt = find_replacements(repair, avoided);
        if (attempt.verdict != VERDICT_NO_FIT)
            return attempt;
    }
    repair->is_unproven =
        differ && barred && (barred > MAX_FORGONE_BARS || !has_nested_vacancies(&attempt));
    repair->heeds = HEED_POOLS;
    return find_replacements(repair, avoided);
}

/* Adds the nodes that only change devices. False if it must wait for one that is avoided. */
static bool list_mended(const Damage *damage, const IdList *avoided, BookingChange *change) {
    NG_FOREACH (node, avoided->items, avoided->count)
        if (id_list_find(&damage->mended, *node) >= 0)
            return false;
    NG_FOREACH (node, damage->mended.items, damage->mended.count)
        booking_give_up_node(change, *node, clock_now());
    ALLOCATIONS_FOREACH (row, &damage->rows) {
        Allocation rest = *row;

        rest.during.start = Max(rest.during.start, clock_now());
        if (id_list_find(&damage->mended, row->node_id) >= 0)
            allocations_add(&change->added, rest);
    }
    return true;
}

static bool decide(void *state, const IdList *avoided, BookingChange *change) {
    static const RepairTactic if_idle = {.ignores_leaving = true, .lenient = true, .idle = true};
    Repair *repair = state;

    repair->damage = damage_of(&repair->reservation, &repair->unwanted);
    repair->verdict = VERDICT_FITS;
    repair->is_unproven = false;
    if (!repair->damage.lost.count)
        return repair->damage.mended.count && list_mended(&repair->damage, avoided, change);
    holdings_check_shape(&repair->damage.rows, repair->shape);

    RepairSearch attempt = find_within_caps(repair, avoided);
    repair->verdict = attempt.verdict;
    repair->booker.only_tries =
        !repair->must_succeed || repair->is_unproven || repair->joins_windows;
    if (attempt.verdict == VERDICT_NO_FIT && !avoided->count)
        repair->impossible = search_repair(repair, if_idle, avoided).verdict == VERDICT_NO_FIT;
    *change = attempt.change;
    return attempt.verdict == VERDICT_FITS && list_mended(&repair->damage, avoided, change);
}

static __attribute__((noreturn)) void refuse(const Repair *repair) {
    ereport(ERROR, errcode(repair->impossible ? ERRCODE_NG_IMPOSSIBLE : ERRCODE_NG_BUSY),
            errmsg("reservation %lld cannot be repaired: %s can replace %s",
                   (long long)repair->reservation.id,
                   repair->impossible ? "no node, even if all were free," : "no free node",
                   repair->damage.lost_hosts),
            errdetail("The request's rules must hold for the new nodes together with those that "
                      "are kept. Nothing was changed."),
            errhint("%sBook a stand-in under other rules, with nodegroup.reserve.",
                    repair->impossible
                        ? ""
                        : "It can be repaired once nodes are freed or back in service. "));
}

static __attribute__((noreturn)) void raise_unproven(const Repair *repair) {
    ereport(ERROR, errcode(ERRCODE_NG_UNDECIDED),
            errmsg("the search cannot tell whether limits allow reservation %lld to be repaired",
                   (long long)repair->reservation.id),
            errdetail("Its nodes must be replaced at different times, and max_duration or "
                      "max_ahead binds it."),
            errhint("An admin can lift that limit, repair it and restore the limit in one "
                    "transaction. nodegroup.conflicts then shows whether it is past the limit."));
}

static Repair begin_repair(FunctionCallInfo fcinfo, const char *function) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation must not be null"));
    PreventCommandIfReadOnly(function);

    Repair repair = {.reservation = ledger_lock_reservation(PG_GETARG_INT64(0))};
    row_security_check_holdings(repair.reservation.id);
    vocabulary_refresh();
    if (repair.reservation.request && !repair.reservation.is_maintenance) {
        RequestPart *shape = NG_NEW(RequestPart, 1);

        *shape = request_stored_shape(repair.reservation.request, repair.reservation.choice);
        repair.shape = shape;
    }
    return repair;
}

static Datum run_repair(FunctionCallInfo fcinfo, Repair *repair, bool must_succeed) {
    EventScope scope = events_begin();

    repair->must_succeed = must_succeed;
    repair->booker = (Booker){.reservation = &repair->reservation,
                              .decide = decide,
                              .state = repair,
                              .chooses_nodes = true,
                              .only_tries = !must_succeed};
    bool is_written = booking_run(&repair->booker);
    if (!is_written && repair->reservation.runs_job && repair->verdict == VERDICT_NO_FIT &&
        !repair->impossible)
        is_written = outrank_booking_run(&repair->booker, repair->reservation.during.end);
    if (!is_written && repair->verdict == VERDICT_FITS && repair->is_unproven) {
        repair->joins_windows = true;
        is_written = booking_run(&repair->booker);
        if (!is_written)
            raise_unproven(repair);
    }
    if (!is_written && repair->verdict == VERDICT_FITS && repair->damage.lost.count)
        repair->verdict = VERDICT_NO_FIT; /* A limit has refused it. */
    events_end(scope, "repair", repair->reservation.id);
    if (repair->verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    if (repair->verdict == VERDICT_FITS)
        holdings_put_rows(fcinfo, &repair->reservation, repair->shape);
    else if (must_succeed)
        refuse(repair);
    else
        InitMaterializedSRF(fcinfo, 0);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(nodegroup_repair);
Datum nodegroup_repair(PG_FUNCTION_ARGS) {
    Repair repair = begin_repair(fcinfo, "repair()");
    return run_repair(fcinfo, &repair, true);
}

PG_FUNCTION_INFO_V1(nodegroup_try_repair);
Datum nodegroup_try_repair(PG_FUNCTION_ARGS) {
    Repair repair = begin_repair(fcinfo, "try_repair()");
    return run_repair(fcinfo, &repair, false);
}

PG_FUNCTION_INFO_V1(nodegroup_replace_nodes);
Datum nodegroup_replace_nodes(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the nodes must not be null"));

    Repair repair = begin_repair(fcinfo, "replace_nodes()");
    repair.unwanted = (Unwanted){ledger_nodes_named(repair.reservation.id, PG_GETARG_DATUM(1)),
                                 PG_ARGISNULL(2) ? INSTANT_MIN : PG_GETARG_TIMESTAMPTZ(2)};
    return run_repair(fcinfo, &repair, true);
}
