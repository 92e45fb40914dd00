#include "reservation/holdings.h"

#include <math.h>

#include "access/xact.h"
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
#include "tables/device_json.h"
#include "request/request_stored.h"
#include "placement/eligibility/scores.h"
#include "events/noted_rows.h"

typedef struct ScoredRow {
    Allocation row;
    double score;
} ScoredRow;

typedef struct ScoredRows {
    Spans windows;
    size_t count;
    ScoredRow *items;
} ScoredRows;

/* Adds a span that starts no earlier than the others, and joins it to one that it overlaps. */
static void add_window(Spans *windows, Span span) {
    size_t last = windows->count - 1;

    if (windows->count && span.start < windows->items[last].end)
        windows->items[last].end = Max(windows->items[last].end, span.end);
    else
        spans_add(windows, span);
}

Holdings holdings_of(const Allocations *rows) {
    Holdings holdings = {0, NG_NEW(Holding, rows->count)};

    ALLOCATIONS_FOREACH (row, rows) {
        holdings.count +=
            row == rows->items || row->part != row[-1].part || row->node_id != row[-1].node_id;

        Holding *holding = &holdings.items[holdings.count - 1];
        holding->row = row;
        add_window(&holding->windows, (Span){Max(row->during.start, clock_now()), row->during.end});
    }
    return holdings;
}

static int compare_starts(const void *a, const void *b) {
    return NG_COMPARE(((const Span *)a)->start, ((const Span *)b)->start);
}

Spans holdings_windows(const Holding *holdings, int count) {
    Spans all = {0}, windows = {0};

    NG_FOREACH (holding, holdings, count)
        NG_FOREACH (window, holding->windows.items, holding->windows.count)
            spans_add(&all, *window);
    ng_sort(all.items, all.count, sizeof(Span), compare_starts);
    NG_FOREACH (window, all.items, all.count)
        add_window(&windows, *window);
    return windows;
}

Allocation holding_row(const PlacedNode *node, Span during) {
    return (Allocation){.node_id = node->id,
                        .node = node->name,
                        .share = node->share,
                        .during = during,
                        .exclusive = node->exclusive,
                        .exclusive_groups = node->exclusive_groups,
                        .part = node->part,
                        .tasks = node->tasks,
                        .group_key = node->group_key,
                        .devices = node->devices};
}

void holdings_raise_finished(const Reservation *reservation) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("reservation %lld has finished", (long long)reservation->id),
            errhint("Make a new one."));
}

Allocations holdings_left(const Reservation *reservation) {
    Allocations rows = ledger_allocations(reservation->id, clock_now());

    if (!rows.count)
        holdings_raise_finished(reservation);
    return rows;
}

/* Plain SQL leaves reservations.during stale, so that counts only if its start has passed. */
bool holdings_have_begun(const Reservation *reservation, const Allocations *rows) {
    const Span *during = &reservation->during;

    return allocations_range(rows).start <= clock_now() ||
           (during->start < during->end && during->start <= clock_now());
}

void holdings_check_shape(const Allocations *rows, const RequestPart *shape) {
    if (!shape || rows->items[0].part < 1 ||
        rows->items[rows->count - 1].part > request_leaf_count(shape))
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("reservation %lld has no request that accounts for its allocations",
                   (long long)rows->items[0].reservation),
            errhint(
                "It can still be extended. Book other nodes beside it with nodegroup.reserve."));
}

/* Beside its unfinished rows, the reservation may hold nodes by the turnaround of ended ones. */
static Scenario without_reservation(const Allocations *rows) {
    Scenario scenario = {.released_nodes = allocations_nodes(rows),
                         .released_during = allocations_held_range(rows)};
    Allocations all = allocations_read_latest(rows->items[0].reservation);

    id_list_add(&scenario.released, rows->items[0].reservation);
    ALLOCATIONS_FOREACH (row, &all) {
        if (allocation_held_span(row).end <= clock_now())
            continue;
        id_list_add(&scenario.released_nodes, row->node_id);
        scenario.released_during = span_hull(scenario.released_during, allocation_held_span(row));
    }
    id_list_sort(&scenario.released_nodes);
    return scenario;
}

Question holdings_question(const Allocations *rows, Request request) {
    Question question = {
        .choices = {1, NG_NEW(Request, 1)},
        .snapshot = GetActiveSnapshot(),
        .now = clock_now(),
        .wanted = WANT_PLACEMENT,
        .books = true,
        .applicant = {.changed = rows->items[0].reservation, .keeps_preemptible = true},
        .scenario = without_reservation(rows)};

    question.choices.choices[0] = request;
    return question;
}

void holdings_use_windows(Search *search, const Spans *windows, Span range) {
    search->windows = (Windows){(int)windows->count, windows->items};
    search->memo->range = range;
    search->turnarounds = search_turnarounds(search->fleet);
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

static void score_rows(Search *search, void *state) {
    ScoredRows *rows = state;
    int leaves = request_leaf_count(search->shape);
    Scores **ranks = NG_NEW(Scores *, leaves);

    holdings_use_windows(search, &rows->windows, (Span){search->now, INSTANT_MAX});
    bind_ranks(search, search->shape, NULL, ranks);
    NG_FOREACH (at, rows->items, rows->count) {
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

static ScoredRows read_scored(int64 reservation, const RequestPart *shape) {
    Allocations rows = ledger_allocations(reservation, clock_now());
    ScoredRows scored = {.items = NG_NEW(ScoredRow, rows.count)};

    ALLOCATIONS_FOREACH (row, &rows)
        scored.items[scored.count++] = (ScoredRow){*row, NAN};
    if (rows.count && shape && is_ranked(shape)) {
        Holdings holdings = holdings_of(&rows);
        scored.windows = holdings_windows(holdings.items, holdings.count);

        Instant start = Max(allocations_range(&rows).start, clock_now());
        CommandCounterIncrement();
        PushCopiedSnapshot(GetTransactionSnapshot());
        UpdateActiveSnapshotCommandId();
        Question question = holdings_question(
            &rows, (Request){*shape, {.start = start, .origin = start, .duration = 1}});
        place_with_search(&question, 0, score_rows, &scored);
        PopActiveSnapshot();
    }
    ng_sort(scored.items, scored.count, sizeof(ScoredRow), compare_rows);
    return scored;
}

void holdings_put_rows(FunctionCallInfo fcinfo, const Reservation *reservation,
                       const RequestPart *shape) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    ScoredRows rows = read_scored(reservation->id, shape);

    InitMaterializedSRF(fcinfo, 0);
    NG_FOREACH (at, rows.items, rows.count) {
        const Allocation *row = &at->row;
        Datum values[] = {CStringGetTextDatum(row->node),
                          PointerGetDatum(row->group_key),
                          resources_to_datum(&row->share),
                          Float8GetDatum(at->score),
                          window_to_datum(row->during),
                          Int32GetDatum(row->part),
                          Int32GetDatum(row->tasks),
                          Int32GetDatum(reservation->choice),
                          PointerGetDatum(device_shares_to_json(&row->devices))};
        bool nulls[] = {false, !row->group_key, false, isnan(at->score),   false,
                        false, !row->tasks,     false, !row->devices.count};

        result_row_put(result, values, nulls, lengthof(values));
        CHECK_FOR_INTERRUPTS();
    }
}
