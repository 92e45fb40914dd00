#include "placement/place.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "core/fleet/partition.h"
#include "pg/clock.h"
#include "index/view.h"
#include "tables/nodes/vocabulary.h"
#include "placement/earliest/earliest.h"
#include "placement/search/fleet_terms.h"
#include "placement/search/forced_terms.h"
#include "placement/choice/search_run.h"

StaticAssertDecl(REQUEST_MAX_PROPERTIES <= SUBSET_MAX_PROPERTIES, "any `same` is a subset");

Jsonb *place_text_document(Datum argument) {
    return DatumGetJsonbP(
        DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(argument))));
}

RequestFormula place_formula(Datum argument, const char *name) {
    const char *formula = TextDatumGetCString(argument);
    RequestFormula parsed = request_formula(formula, strlen(formula), name);

    vocabulary_refresh();
    request_formula_check_sizes(&parsed);
    return parsed;
}

Question place_question(Jsonb *document, Wanted wanted) {
    Instant now = clock_now();

    return (Question){request_parse(document, now), GetActiveSnapshot(), now, wanted};
}

typedef struct PlaceAttempt {
    const Question *question;
    int choice;
    bool checks_terms;
    LoadAdjustments adjustments;
    TermList forced;
    const Allowance *allowance;
    bool is_preemptible; /* That of the choice for which the allowance was read. */
    int64 steps;         /* Those that earlier choices have spent. */
    SearchUser use;
    void *state;
} PlaceAttempt;

static const Mask *open_nodes(const Fleet *fleet, const Scenario *scenario) {
    size_t size = fleet_block_count(fleet) * sizeof(Mask);
    Mask *allowed = memset(ng_alloc(size), scenario->only.count ? 0 : 0xFF, size);

    fleet_mark_ids(fleet, allowed, &scenario->only, true);
    fleet_mark_ids(fleet, allowed, &scenario->closed, false);
    return allowed;
}

static void on_fleet(const Fleet *fleet, void *state) {
    PlaceAttempt *attempt = state;
    const Question *question = attempt->question;
    const Request *request = &question->choices.choices[attempt->choice];
    const RequestTime *time = &request->time;
    Windows windows = request_windows(time, time->earliest ? time->start : time->origin);
    Instant end =
        time->earliest || !windows.count ? INSTANT_MAX : windows.spans[windows.count - 1].end;
    int64 steps = attempt->steps;
    SearchMemo memo = {CurrentMemoryContext, {time->start, end}, NIL, &steps};
    Search search = {.fleet = fleet,
                     .shape = &request->shape,
                     .wanted = question->wanted,
                     .windows = windows,
                     .now = question->now,
                     .adjustments = attempt->adjustments,
                     .forced = attempt->forced,
                     .load_time = time->start,
                     .pretend_idle = question->scenario.idle,
                     .allowance = attempt->allowance,
                     .memo = &memo};

    for (int i = 0; i < question->choices.count && attempt->checks_terms; i++)
        fleet_terms_check(fleet, &question->choices.choices[i].shape);
    if (time->has_duration)
        search.turnarounds = search_turnarounds(fleet);
    if ((question->scenario.closed.count || question->scenario.only.count) &&
        !question->scenario.idle)
        search.allowed = open_nodes(fleet, &question->scenario);
    attempt->use(&search, attempt->state);
    attempt->steps = steps;
}

/* A reservation that is being changed may keep what no pool offers any more. */
static void check_pooled(const Question *question) {
    NG_FOREACH (request, question->choices.choices, question->choices.count)
        NG_FOREACH (item, request->shape.pooled.items, request->shape.pooled.count)
            if (!question->applicant.changed)
                caps_check_offer(item->term);
}

static void run(PlaceAttempt *attempt) {
    const Question *question = attempt->question;
    View view = {.snapshot = question->snapshot,
                 .now = question->now,
                 .same = &question->choices.choices[attempt->choice].shape.same,
                 .books = question->books,
                 .scenario = &question->scenario};

    for (int i = 0; i < question->choices.count; i++)
        view.metrics |= fleet_terms_need_metrics(&question->choices.choices[i].shape);
    if (view.metrics && attempt->checks_terms)
        attempt->adjustments = load_adjustments_read(question->snapshot);
    if (attempt->checks_terms) {
        check_pooled(question);
        attempt->forced = forced_terms_read(question->snapshot, question->now);
    }

    Applicant applicant = question->applicant;
    applicant.is_preemptible = question->choices.choices[attempt->choice].shape.grace != NULL;
    if (attempt->checks_terms || applicant.is_preemptible != attempt->is_preemptible)
        attempt->allowance =
            allowance_read(&applicant, &question->scenario, question->snapshot, question->now);
    attempt->is_preemptible = applicant.is_preemptible;
    view_read(&view, on_fleet, attempt);
    attempt->checks_terms = false;
}

void place_with_search(const Question *question, int choice, SearchUser use, void *state) {
    run(&(PlaceAttempt){question, choice, .checks_terms = true, .use = use, .state = state});
}

typedef struct Placing {
    const Question *question;
    Answer answer;
} Placing;

static void search_choice(Search *search, void *state) {
    Answer *answer = &((Placing *)state)->answer;
    const RequestTime *time = &((Placing *)state)->question->choices.choices[answer->choice].time;

    *answer = (Answer){VERDICT_NO_FIT, answer->choice, time->origin};
    if (time->earliest)
        answer->verdict = earliest_search(search, time, &answer->start, &answer->found);
    else if (search->windows.count)
        answer->verdict = search_run(search, &answer->found);
    answer->windows = search->windows;
}

void place_check_size(int nodes, int occurrences) {
    if ((int64)nodes * occurrences > PLACEMENT_MAX_ROWS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("%d occurrences on %d nodes are past the limit of %d rows for a placement",
                       occurrences, nodes, PLACEMENT_MAX_ROWS));
}

Answer place_request(const Question *question) {
    Placing placing = {question};
    PlaceAttempt attempt = {question, .checks_terms = true, .use = search_choice,
                            .state = &placing};

    for (; attempt.choice < question->choices.count; attempt.choice++) {
        placing.answer.choice = attempt.choice;
        run(&attempt);
        if (placing.answer.verdict != VERDICT_NO_FIT)
            break;
    }
    placing.answer.looks_at_instant =
        !question->choices.choices[placing.answer.choice].time.has_duration;
    if (placing.answer.verdict == VERDICT_FITS)
        place_check_size(placing.answer.found.placement.count, placing.answer.windows.count);
    return placing.answer;
}

void place_raise_undecided(void) {
    ereport(ERROR, errcode(ERRCODE_NG_UNDECIDED),
            errmsg("the search ran out of steps before it could tell whether the request fits"),
            errhint("Raise nodegroup.search_budget, or simplify the request."));
}
