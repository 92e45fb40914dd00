/* repair: other nodes in place of those that a reservation has lost. */
#include "reservation/repair_damage.h"

#include <math.h>

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/snapmgr.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "tables/vocabulary.h"
#include "types/window_datum.h"
#include "placement/scores.h"
#include "placement/place.h"
#include "placement/search_run.h"
#include "request/request_stored.h"
#include "reservation/booking.h"
#include "reservation/ledger.h"
#include "reservation/row_security.h"
#include "types/resources_datum.h"
#include "pg/result_row.h"

typedef struct ScoredRow {
    Allocation row;
    double score;
} ScoredRow;

typedef struct Repair {
    Reservation reservation;
    Instant now;
    RequestPart request; /* zeroed if the reservation has none */
    const NodeIds *avoided;

    /* Of the last decision. */
    Damage damage;
    Verdict verdict;
    bool impossible;
    Allocations added;
    size_t result_count;
    ScoredRow *result; /* the kept rows and the added */
} Repair;

typedef struct Attempt {
    const Repair *repair;
    bool lenient;
    RepairShape shape;
    Verdict verdict;
    Found found;
} Attempt;

/* For the time that is left of the reservation, under the active snapshot. */
static Question question_about(const Repair *repair) {
    Request *request = NG_NEW(Request, 1);
    Instant start = repair->damage.windows.spans[0].start;

    *request = (Request){repair->request, {.start = start, .origin = start, .duration = 1}};
    return (Question){
        {1, request}, GetActiveSnapshot(), repair->now, WANT_PLACEMENT, .books = true};
}

static void use_windows(Search *search, const Windows *windows) {
    search->windows = *windows;
    search->memo->range.end = windows->spans[windows->count - 1].end;
}

static void run_attempt(Search *search, void *state) {
    Attempt *attempt = state;
    const Damage *damage = &attempt->repair->damage;

    /* Kept nodes are pinned by name, and a rename may have been waited for since the survey. */
    ALLOCATIONS_FOREACH (row, &damage->rows) {
        Slot slot = fleet_find_id(search->fleet, row->node_id);
        if (slot != NO_SLOT && strcmp(fleet_name(search->fleet, slot)->bytes, row->node) != 0)
            row->node = search_node_name(search, slot);
    }
    attempt->shape =
        repair_shape(search->shape, damage->holdings, damage->holding_count, attempt->lenient);
    search->shape = &attempt->shape.shape;
    use_windows(search, &damage->windows);
    attempt->verdict = search_run(search, &attempt->found);
}

/*
 * The strict attempt moves each lost share as it is, and not onto a shrunken node, which would
 * serve again where nodes are taken whole. The lenient one allows all that the request does.
 */
static Attempt attempt_repair(const Repair *repair, bool lenient, bool pretend_idle) {
    const Damage *damage = &repair->damage;
    Attempt attempt = {repair, lenient};
    Question question = question_about(repair);
    const NodeIds *lists[] = {repair->avoided, &damage->shrunken};
    int64 *avoided = NG_NEW(int64, lists[0]->count + lists[1]->count);

    for (size_t list = 0; list < (lenient ? 1 : 2); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            avoided[question.avoided_count++] = lists[list]->items[i];
    question.avoided = avoided;
    question.pretend_idle = pretend_idle;
    question.wanted = pretend_idle ? WANT_VERDICT : WANT_PLACEMENT;
    place_with_search(&question, 0, run_attempt, &attempt);
    return attempt;
}

static void find_replacements(Repair *repair) {
    const Damage *damage = &repair->damage;
    Attempt attempt = attempt_repair(repair, false, false);
    bool is_detour = repair->avoided->count > 0; /* then a lenient repair is worth a wait */

    if (attempt.verdict != VERDICT_FITS && !is_detour &&
        (attempt.shape.can_resplit || damage->shrunken.count))
        attempt = attempt_repair(repair, true, false);
    repair->verdict = attempt.verdict;
    if (attempt.verdict == VERDICT_NO_FIT && !is_detour)
        repair->impossible = attempt_repair(repair, true, true).verdict == VERDICT_NO_FIT;
    if (attempt.verdict != VERDICT_FITS)
        return;

    const Placement *placement = &attempt.found.placement;
    place_check_size(placement->count, damage->windows.count);
    for (int i = 0; i < placement->count; i++) {
        Allocation row;
        if (!repair_shape_row(&attempt.shape, &placement->nodes[i], &row))
            continue;
        for (int k = 0; k < damage->windows.count; k++) {
            row.during = damage->windows.spans[k];
            allocations_add(&repair->added, row);
        }
    }
}

static void list_result(Repair *repair) {
    const Damage *damage = &repair->damage;
    const Holding *holding = damage->holdings, *last = holding + damage->holding_count - 1;

    repair->result = NG_NEW(ScoredRow, damage->rows.count + repair->added.count);
    repair->result_count = 0;
    ALLOCATIONS_FOREACH (row, &damage->rows) {
        holding += holding < last && row == holding[1].row;
        if (!holding->lost)
            repair->result[repair->result_count++] = (ScoredRow){*row, NAN};
    }
    ALLOCATIONS_FOREACH (row, &repair->added)
        repair->result[repair->result_count++] = (ScoredRow){*row, NAN};
}

/* Sets the scores of each of its leaves from `next` on, and returns where it stopped. */
static Scores **bind_ranks(const Search *search, const RequestPart *part, Scores *outer,
                           Scores **next) {
    Scores *scores = part->rank.compiled ? scores_create(search, &part->rank, NULL) : outer;
    Scores **first = next;

    if (!part->part_count)
        *next++ = scores;
    for (int i = 0; i < part->part_count; i++)
        next = bind_ranks(search, &part->parts[i], scores, next);
    for (Scores **end = first + (next - first) * part->copies; next < end;)
        *next++ = *first++;
    return next;
}

static void score_result(Search *search, void *state) {
    Repair *repair = state;
    int leaves = request_leaf_count(search->shape);
    Scores **ranks = NG_NEW(Scores *, leaves);

    use_windows(search, &repair->damage.windows);
    bind_ranks(search, search->shape, NULL, ranks);
    NG_FOREACH (at, repair->result, repair->result_count) {
        Slot slot = fleet_find_id(search->fleet, at->row.node_id);
        if (slot != NO_SLOT && at->row.part >= 1 && at->row.part <= leaves &&
            ranks[at->row.part - 1])
            at->score = scores_get(ranks[at->row.part - 1], slot);
    }
}

static bool is_ranked(const RequestPart *part) {
    bool ranked = part->rank.compiled != NULL;

    for (int i = 0; i < part->part_count && !ranked; i++)
        ranked = is_ranked(&part->parts[i]);
    return ranked;
}

/* The index shows this transaction's writes, so the reservation does not stand in its own way. */
static void search_without_own_rows(void *state) {
    Repair *repair = state;

    ledger_give_back(repair->reservation.id, (Span){repair->now, INSTANT_MAX});
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    if (repair->damage.lost.count)
        find_replacements(repair);
    list_result(repair);
    if (repair->verdict == VERDICT_FITS && is_ranked(&repair->request)) {
        Question question = question_about(repair);
        place_with_search(&question, 0, score_result, repair);
    }
    PopActiveSnapshot();
}

static void check_repairable(const Repair *repair) {
    const Damage *damage = &repair->damage;

    if (!repair->reservation.request || damage->holdings[0].row->part < 1 ||
        damage->holdings[damage->holding_count - 1].row->part >
            request_leaf_count(&repair->request))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("reservation %lld has no request that accounts for its allocations",
                       (long long)repair->reservation.id),
                errhint("Release it and make a new one."));
}

static bool decide(void *state, Snapshot snapshot, const NodeIds *avoided, Allocations *rows) {
    Repair *repair = state;
    const Damage *damage = &repair->damage;

    repair->damage = damage_survey(repair->reservation.id, repair->now);
    repair->avoided = avoided;
    repair->added = (Allocations){0};
    repair->verdict = VERDICT_FITS;
    if (damage->lost.count)
        check_repairable(repair);
    if (damage->lost.count || (damage->rows.count && is_ranked(&repair->request)))
        booking_undone(search_without_own_rows, repair);
    else
        list_result(repair);
    *rows = repair->added;
    return rows->count > 0;
}

static void give_back_lost(void *state, Allocations *rows) {
    const Repair *repair = state;

    ledger_give_back_nodes(repair->reservation.id, &repair->damage.lost, repair->now);
}

static __attribute__((noreturn)) void refuse(const Repair *repair) {
    ereport(ERROR, errcode(repair->impossible ? ERRCODE_NG_IMPOSSIBLE : ERRCODE_NG_BUSY),
            errmsg("reservation %lld cannot be repaired: %s can replace %s",
                   (long long)repair->reservation.id,
                   repair->impossible ? "no node, even if all were free," : "no free node",
                   repair->damage.lost_hosts),
            errdetail("The request's rules must hold for the new nodes together with those that "
                      "are kept. Nothing was changed."),
            errhint("Release the broken stretch that nodegroup.conflicts shows, or release the "
                    "reservation and make a new one."));
}

static int compare_rows(const void *left, const void *right) {
    const ScoredRow *a = left, *b = right;

    if (a->row.part != b->row.part)
        return a->row.part > b->row.part ? 1 : -1;
    /* By the end, which a kept row that has begun shares with its new neighbours. */
    if (a->row.during.end != b->row.during.end)
        return a->row.during.end > b->row.during.end ? 1 : -1;
    int order = float8_cmp_internal(a->score, b->score);
    return order ? order : (a->row.node_id > b->row.node_id) - (a->row.node_id < b->row.node_id);
}

static void put_rows(FunctionCallInfo fcinfo, const Repair *repair) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;

    InitMaterializedSRF(fcinfo, 0);
    ng_sort(repair->result, repair->result_count, sizeof(ScoredRow), compare_rows);
    NG_FOREACH (at, repair->result, repair->result_count) {
        const Allocation *row = &at->row;
        Datum values[] = {
            CStringGetTextDatum(row->node),  PointerGetDatum(row->group_key),
            resources_to_datum(&row->share), Float8GetDatum(at->score),
            window_to_datum(row->during),    Int32GetDatum(row->part),
            Int32GetDatum(row->tasks),       Int32GetDatum(repair->reservation.choice)};
        bool nulls[] = {false, !row->group_key, false,       isnan(at->score),
                        false, false,           !row->tasks, false};

        result_row_put(result, values, nulls, lengthof(values));
        CHECK_FOR_INTERRUPTS();
    }
}

PG_FUNCTION_INFO_V1(nodegroup_repair);
Datum nodegroup_repair(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the reservation must not be null"));
    PreventCommandIfReadOnly("repair()");

    Repair repair = {ledger_lock_reservation(PG_GETARG_INT64(0)), clock_now()};
    row_security_check_holdings(repair.reservation.id);
    vocabulary_refresh();
    if (repair.reservation.request)
        repair.request =
            request_stored_shape(repair.reservation.request, repair.reservation.choice);

    /* The update is what a concurrent release above READ COMMITTED fails to serialize on. */
    if (booking_run(&(Booker){&repair, decide, give_back_lost}))
        ledger_update_during(repair.reservation.id);
    else if (repair.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    else if (repair.verdict == VERDICT_NO_FIT)
        refuse(&repair);
    put_rows(fcinfo, &repair);
    return (Datum)0;
}
