/*
 * openings: all the starts at which a request fits, as the union of those of each group. For a
 * plain request, a group's are the starts at which enough of its nodes have room. For any other
 * those are candidates. Its verdict can change only where one end of its window passes a change in
 * a calendar, so one search settles all the starts up to there.
 */
#include "placement/suppose.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/multirangetypes.h"

#include "types/window_datum.h"
#include "placement/earliest/capped_starts.h"
#include "placement/search/fleet_terms.h"
#include "placement/choice/plain.h"
#include "placement/preempt.h"

/* A limit for each period can open and close for ever. */
#define MAX_STRETCHES 10000

typedef struct Openings {
    StartSweep sweep; /* Its range shrinks as the starts at its ends are found. */
    Span asked;
    RequestTime time;
    Instant fixed_end; /* The request's `end` if it is finite, and otherwise zero. */
    Spans found;
    size_t merged_count; /* How many were left when `found` was last merged. */
    MemoryContext scratch;
} Openings;

static bool reads_adjusted_load(const Search *search, const RequestFormula *filter) {
    for (int i = 0; i < formula_term_count(filter->compiled); i++) {
        ResolvedTerm term = fleet_terms_resolve(search->fleet, filter, i);

        if (load_adjustments_find(&search->adjustments, term.name) ||
            (term.load && load_adjustments_find(&search->adjustments, term.load)))
            return true;
    }
    return false;
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void check_filters(const Search *search, const RequestPart *part) {
    NG_FOREACH (filter, part->filters, part->filter_count)
        if (fleet_terms_reads_room(search->fleet, filter) || reads_adjusted_load(search, filter))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("openings cannot follow a filter that depends on what is booked: %s",
                           ng_excerpt(filter->text, strlen(filter->text))),
                    errdetail("It reads what is free or used, or a metric in load_adjustments."),
                    errhint("Ask for amounts with \"per_node\", or test a capacity with total()."));
    NG_FOREACH (inner, part->parts, part->part_count)
        check_filters(search, inner);
}

/* With a fixed end, a node has room from the end of its last obstacle before that. */
static Spans starts_before_end(Openings *openings, GroupMembers members) {
    StartSweep *sweep = &openings->sweep;
    Span reach = {sweep->range.start, openings->fixed_end};
    Spans blocked = {0};

    sweep->clear.count = 0;
    NG_FOREACH (slot, members.slots, members.count) {
        Span starts = sweep->range;

        room_blocked_spans(&sweep->room, &sweep->need, *slot, reach, &blocked);
        NG_FOREACH (block, blocked.items, blocked.count)
            if (block->start < reach.end)
                starts.start = Max(starts.start, block->end);
        if (starts.start < starts.end)
            spans_add(&sweep->clear, starts);
    }
    ng_free(blocked.items);
    return spans_deep_enough(&sweep->clear, (uint32_t)sweep->least.node_count, sweep->range, false);
}

/* From the first of the starts to the end of the last one's window. */
static Span window_over(const Openings *openings, Span starts) {
    if (openings->fixed_end)
        return (Span){starts.start, openings->fixed_end};
    return (Span){starts.start, openings->time.duration == INSTANT_MAX
                                    ? INSTANT_MAX
                                    : starts.end - 1 + openings->time.duration};
}

/* Each search has the whole budget, as it would if each start were tried with pick. */
static Verdict search_window(const Openings *openings, GroupMembers members, Span window) {
    MemoryContext caller = MemoryContextSwitchTo(openings->scratch);

    *openings->sweep.search->memo->steps = 0;
    Verdict verdict = start_sweep_search(&openings->sweep, members, (Windows){1, &window});
    MemoryContextSwitchTo(caller);
    MemoryContextReset(openings->scratch);
    return verdict;
}

/*
 * Returns the first later start at which the verdict may differ. Unless the request gains from
 * bookings, only the window's end can break a fit, and only its start can bring one.
 */
static Instant verdict_lasts_until(const Openings *openings, GroupMembers members, Span window,
                                   bool fits) {
    const StartSweep *sweep = &openings->sweep;
    bool gains = sweep->least.gains_from_bookings;
    Instant until =
        gains || !fits ? start_sweep_next_change(sweep, members, window.start) : INSTANT_MAX;

    if ((gains || fits) && !openings->fixed_end && window.end != INSTANT_MAX) {
        Instant change = start_sweep_next_change_at_end(sweep, members, window.end - 1);
        if (change != INSTANT_MAX)
            until = Min(until, change - (openings->time.duration - 1));
    }
    return until;
}

static Instant lasts_within_caps(const Openings *openings, CappedStart start, Instant until) {
    MemoryContext caller = MemoryContextSwitchTo(openings->scratch);
    Instant first = start.windows.spans->start;
    int64 delay = capped_verdict_lasts(&start, until - first);

    MemoryContextSwitchTo(caller);
    MemoryContextReset(openings->scratch);
    if (!delay)
        place_raise_undecided();
    return first + delay;
}

static void check_size(const Spans *confirmed) {
    if (confirmed->count > MAX_STRETCHES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a limit on hours divides the openings into more than %d stretches",
                       MAX_STRETCHES),
                errhint("Ask about a shorter time."));
}

/*
 * Adds those candidates to `confirmed` at which the request fits. A large group has a change at
 * almost every instant, so after a fit this tries one window that covers many starts. That stride
 * doubles while such windows fit, and halves when one does not.
 */
static void confirm(const Openings *openings, GroupMembers members, Span candidates,
                    Spans *confirmed) {
    bool is_capped = openings->sweep.search->allowance != NULL;
    QuietRun quiet = {0};
    int64 stride = 0;

    for (Instant start = candidates.start, until; start < candidates.end; start = until) {
        const Span *known = spans_ending_after(&openings->found, start);

        ng_check_interrupts();
        if (known && known->start <= start) {
            until = known->end;
            continue;
        }
        Span window = window_over(openings, (Span){start, start + 1});
        Verdict verdict = search_window(openings, members, window);
        if (verdict == VERDICT_UNDECIDED)
            place_raise_undecided();
        until = verdict_lasts_until(openings, members, window, verdict == VERDICT_FITS);
        until = Min(until, candidates.end);
        if (is_capped)
            until = lasts_within_caps(openings,
                                      (CappedStart){&openings->sweep,
                                                    members,
                                                    {1, &window},
                                                    verdict == VERDICT_FITS,
                                                    openings->fixed_end != 0,
                                                    .quiet = &quiet},
                                      until);
        if (verdict == VERDICT_NO_FIT)
            continue;

        stride = Min(Max(stride, until - start), (candidates.end - start) / 2);
        Span many = {start, start + 2 * stride};
        if (!is_capped && !openings->sweep.least.gains_from_bookings && many.end > until) {
            bool fits =
                search_window(openings, members, window_over(openings, many)) == VERDICT_FITS;
            until = fits ? many.end : until;
            stride = fits ? 2 * stride : stride / 2;
        }
        if (confirmed->count && confirmed->items[confirmed->count - 1].end == start)
            confirmed->items[confirmed->count - 1].end = until;
        else
            spans_add(confirmed, (Span){start, until});
        if (quiet.since)
            check_size(confirmed);
    }
}

static void merge_found(Openings *openings) {
    Spans *found = &openings->found;
    Span *range = &openings->sweep.range;

    spans_merge(found);
    openings->merged_count = found->count;
    if (found->items[0].start <= range->start)
        range->start = Max(range->start, found->items[0].end);
    if (found->items[found->count - 1].end >= range->end)
        range->end = Min(range->end, found->items[found->count - 1].start);
}

/* Confirming needs `found` merged. Otherwise that waits until it costs little beside the rest. */
static void add_group(GroupMembers members, void *state) {
    Openings *openings = state;
    bool needs_checking = openings->sweep.needs_checking;
    Spans starts = openings->fixed_end ? starts_before_end(openings, members)
                                       : start_sweep_starts(&openings->sweep, members,
                                                            openings->time.duration, false);
    Spans confirmed = {0};

    for (size_t i = 0; needs_checking && i < starts.count; i++)
        confirm(openings, members, starts.items[i], &confirmed);

    const Spans *fitting = needs_checking ? &confirmed : &starts;
    NG_FOREACH (span, fitting->items, fitting->count)
        spans_add(&openings->found, *span);
    if (fitting->count && (needs_checking || openings->found.count <= members.count ||
                           openings->found.count > 2 * openings->merged_count))
        merge_found(openings);
    ng_free(starts.items);
    ng_free(confirmed.items);
}

/* Where groups overlap, "all" of the nodes that one has of another are not all of that other. */
static bool must_keep_groups_together(const StartSweep *sweep) {
    const Fleet *fleet = sweep->search->fleet;
    const TermList *same = &sweep->search->shape->same;

    for (int i = 0; sweep->least.gains_from_bookings && i < same->count; i++) {
        Ref term = fleet_find_term(fleet, same->names[i]);
        if (term && fleet_term(fleet, term)->array_nodes)
            return true;
    }
    return false;
}

/* Where no rule binds the nodes together, "all" of them fit wherever one does. */
static const RequestPart *simplest_shape(const RequestPart *shape) {
    RequestPart *one = memcpy(ng_alloc(sizeof(RequestPart)), shape, sizeof(RequestPart));

    one->node_count = NODES_AMONG;
    one->nodes = rangeset_of(QUANTITY_ONE);
    return shape->node_count == NODES_ALL && plain_serves(one) ? one : shape;
}

static void find_on_fleet(Search *search, void *state) {
    Openings *openings = state;
    StartSweep *sweep = &openings->sweep;

    check_filters(search, search->shape);
    search->shape = search->allowance ? search->shape : simplest_shape(search->shape);
    openings->found = (Spans){0};
    openings->merged_count = 0;
    *sweep = start_sweep_begin(search, &openings->time);
    sweep->range = span_overlap(sweep->range, openings->asked);

    Instant last = sweep->range.end;
    start_sweep_groups(sweep,
                       must_keep_groups_together(sweep) ? &(TermList){0} : &search->shape->same,
                       add_group, openings);
    spans_merge(&openings->found);

    /* Starts that go on to the end of the timestamps are shown as endless. */
    Span *final = openings->found.count ? &openings->found.items[openings->found.count - 1] : NULL;
    if (final && final->end == last && openings->asked.end == INSTANT_MAX &&
        openings->time.deadline == INSTANT_MAX)
        final->end = INSTANT_MAX;
}

/* Adds a tstzrange to the list for each stretch of starts at which this choice fits. */
static List *add_choice(List *ranges, const Question *question, int choice, Span asked) {
    Openings openings = {.asked = asked,
                         .time = question->choices.choices[choice].time,
                         .scratch = AllocSetContextCreate(CurrentMemoryContext, "nodegroup start",
                                                          ALLOCSET_DEFAULT_SIZES)};
    RequestTime *time = &openings.time;

    if (time->recurs)
        ereport(
            ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("openings cannot be listed for a series"),
            errhint("Leave out \"every\" and \"until\", or pick with \"start\": \"earliest\"."));

    /* Any instant before a fixed end can be a start, as for a look at one instant. */
    if (time->has_end && time->duration != INSTANT_MAX) {
        openings.fixed_end = time->origin + time->duration;
        time->deadline = openings.fixed_end <= time->deadline ? openings.fixed_end : time->start;
        time->duration = 1;
    }
    place_with_search(question, choice, find_on_fleet, &openings);
    MemoryContextDelete(openings.scratch);

    /* The last start before an obstacle is one whole duration before it, and so is included. */
    NG_FOREACH (span, openings.found.items, openings.found.count)
        ranges = lappend(ranges,
                         DatumGetPointer(time->duration == 1 || span->end == INSTANT_MAX
                                             ? window_to_datum(*span)
                                             : window_closed_to_datum(span->start, span->end - 1)));
    return ranges;
}

static Datum multirange_of(List *ranges) {
    RangeType **items = NG_NEW(RangeType *, list_length(ranges));

    for (int i = 0; i < list_length(ranges); i++)
        items[i] = list_nth(ranges, i);
    return MultirangeTypePGetDatum(
        make_multirange(TSTZMULTIRANGEOID, lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO),
                        list_length(ranges), items));
}

static Datum openings(FunctionCallInfo fcinfo, Jsonb *document) {
    Question question = suppose_question(document, WANT_VERDICT, true);
    Datum during = PG_ARGISNULL(1) ? window_to_datum((Span){INSTANT_MIN, INSTANT_MAX})
                                   : PointerGetDatum(PG_GETARG_RANGE_P(1));
    Span asked = window_from_datum(during);
    List *ranges = NIL;

    /*
     * The upper bound is tried too. Cutting the result to `during` then settles whether it counts.
     */
    asked.end += asked.end != INSTANT_MAX;
    for (int choice = 0; choice < question.choices.count; choice++) {
        Question supposing = preempt_suppose_all(&question, choice);

        ranges = add_choice(ranges, &supposing, choice, asked);
    }
    return OidFunctionCall2(F_MULTIRANGE_INTERSECT, multirange_of(ranges),
                            multirange_of(list_make1(DatumGetPointer(during))));
}

PG_FUNCTION_INFO_V1(nodegroup_openings);
Datum nodegroup_openings(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return openings(fcinfo, PG_GETARG_JSONB_P(0));
}

PG_FUNCTION_INFO_V1(nodegroup_openings_text);
Datum nodegroup_openings_text(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return openings(fcinfo, place_text_document(PG_GETARG_DATUM(0)));
}
