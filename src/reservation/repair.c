/* repair: other nodes in place of those that a reservation has lost. */
#include "reservation/repair_damage.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/snapmgr.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "pg/result_row.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "tables/vocabulary.h"
#include "request/request_stored.h"
#include "placement/place.h"
#include "placement/scores.h"
#include "placement/search_run.h"
#include "events/record.h"
#include "reservation/booking.h"
#include "reservation/row_security.h"

typedef struct ScoredRow {
    Allocation row;
    double score;
} ScoredRow;

typedef struct Repair {
    Reservation reservation;
    RequestPart request; /* Zeroed if the reservation has none. */

    /* The rest describes the last decision. */
    Damage damage;
    Verdict verdict;
    bool impossible;
    size_t result_count;
    ScoredRow *result; /* The rows that are kept, and those that are added. */
} Repair;

/*
 * A strict search moves each lost share as it is, and not onto a shrunken node, which would serve
 * again where nodes are taken whole. A lenient one allows all that the request does.
 */
typedef struct RepairSearch {
    const Repair *repair;
    bool lenient;
    RepairShape shape;
    Verdict verdict;
    Found found;
} RepairSearch;

/* About the time that is left of the reservation, supposing that it did not stand in its own way.
 */
static Question question_about(const Repair *repair) {
    Request *request = NG_NEW(Request, 1);
    Instant start = repair->damage.windows.spans[0].start;
    Question question = {.choices = {1, request},
                         .snapshot = GetActiveSnapshot(),
                         .now = clock_now(),
                         .wanted = WANT_PLACEMENT,
                         .books = true,
                         .scenario.released_nodes = allocations_nodes(&repair->damage.rows)};

    id_list_add(&question.scenario.released, repair->reservation.id);
    *request = (Request){repair->request, {.start = start, .origin = start, .duration = 1}};
    return question;
}

static void use_windows(Search *search, const Windows *windows) {
    search->windows = *windows;
    search->memo->range.end = windows->spans[windows->count - 1].end;
}

static void search_fleet(Search *search, void *state) {
    RepairSearch *attempt = state;
    const Damage *damage = &attempt->repair->damage;

    /* Kept nodes are pinned by name, and the rows may have been read after a rename. */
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

static RepairSearch search_repair(const Repair *repair, const Question *question, bool lenient) {
    RepairSearch attempt = {.repair = repair, .lenient = lenient};

    place_with_search(question, 0, search_fleet, &attempt);
    return attempt;
}

static void find_replacements(Repair *repair, const IdList *avoided, Allocations *added) {
    const Damage *damage = &repair->damage;
    Question question = question_about(repair);

    id_list_add_all(&question.scenario.closed, avoided);
    id_list_add_all(&question.scenario.closed, &damage->shrunken);
    RepairSearch attempt = search_repair(repair, &question, false);

    /* Rather than settle for a lenient repair, it waits for the nodes that others have locked. */
    question.scenario.closed.count = 0;
    if (attempt.verdict != VERDICT_FITS && !avoided->count &&
        (attempt.shape.can_resplit || damage->shrunken.count))
        attempt = search_repair(repair, &question, true);
    repair->verdict = attempt.verdict;
    if (attempt.verdict == VERDICT_NO_FIT && !avoided->count) {
        question.scenario.idle = true;
        question.wanted = WANT_VERDICT;
        repair->impossible = search_repair(repair, &question, true).verdict == VERDICT_NO_FIT;
    }
    if (attempt.verdict != VERDICT_FITS)
        return;

    const Placement *placement = &attempt.found.placement;
    place_check_size(placement->count, damage->windows.count);
    NG_FOREACH (node, placement->nodes, placement->count) {
        Allocation row;

        if (!repair_shape_row(&attempt.shape, node, &row))
            continue;
        NG_FOREACH (window, damage->windows.spans, damage->windows.count) {
            row.during = *window;
            allocations_add(added, row);
        }
    }
}

static void list_result(Repair *repair, const Allocations *added) {
    const Damage *damage = &repair->damage;

    repair->result = NG_NEW(ScoredRow, damage->rows.count + added->count);
    repair->result_count = 0;
    ALLOCATIONS_FOREACH (row, &damage->rows)
        if (id_list_find(&damage->lost, row->node_id) < 0)
            repair->result[repair->result_count++] = (ScoredRow){*row, NAN};
    ALLOCATIONS_FOREACH (row, added)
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

static bool decide(void *state, const IdList *avoided, BookingChange *change) {
    Repair *repair = state;
    const Damage *damage = &repair->damage;

    repair->damage = damage_of(repair->reservation.id);
    repair->verdict = VERDICT_FITS;
    if (damage->lost.count) {
        check_repairable(repair);
        find_replacements(repair, avoided, &change->added);
    }
    list_result(repair, &change->added);
    if (repair->verdict == VERDICT_FITS && damage->rows.count && is_ranked(&repair->request)) {
        Question question = question_about(repair);
        place_with_search(&question, 0, score_result, repair);
    }
    change->given_back = (Span){clock_now(), INSTANT_MAX};
    change->given_back_on = damage->lost;
    return change->added.count > 0;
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

    Repair repair = {.reservation = ledger_lock_reservation(PG_GETARG_INT64(0))};
    row_security_check_holdings(repair.reservation.id);
    vocabulary_refresh();
    if (repair.reservation.request)
        repair.request =
            request_stored_shape(repair.reservation.request, repair.reservation.choice);

    EventScope scope = events_begin();
    booking_run(&(Booker){.reservation = &repair.reservation,
                          .decide = decide,
                          .state = &repair,
                          .chooses_nodes = true});
    events_end(scope, "repair", repair.reservation.id);
    if (repair.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    if (repair.verdict == VERDICT_NO_FIT)
        refuse(&repair);
    put_rows(fcinfo, &repair);
    return (Datum)0;
}
