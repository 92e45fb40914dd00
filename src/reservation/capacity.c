/* capacity: what the fleet has, uses or has free over time. */
#include "placement/scores.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/base/key_table.h"
#include "index/view.h"
#include "placement/fleet_terms.h"
#include "placement/place.h"
#include "types/timeline_datum.h"

#define NODES_TERM "nodes"

/* The index keeps about this much of the past, so that now() in a transaction needs no scan. */
#define RECENT_PAST USECS_PER_MINUTE

typedef struct Measure {
    const char *name;
    bool has_total;
    int used_sign;
} Measure;

static const Measure measures[] = {{"free", true, -1}, {"used", false, 1}, {"total", true, 0}};

/* The nodes of one capacity. */
typedef struct Model {
    Resources total; /* with NODES_TERM */
    Ref *terms;      /* of the total's items; zero for NODES_TERM */
    int64 nodes;
} Model;

typedef struct Census {
    Question question;
    const Measure *measure;
    Span during;
    KeyTable capacities;
    Model *models; /* for each of the capacities */
    uint32_t model_count, model_capacity;
    ResourceAmount *scratch;
    Spans fenced;
    TimelineBuilder sum;
} Census;

static Model describe_model(const Fleet *fleet, Slot slot) {
    Resources own = fleet_capacity_resources(fleet, slot, NULL);
    Model model = {{0, NG_NEW(ResourceAmount, own.count + 1)}, NG_NEW(Ref, own.count + 1)};
    int next = 0;

    for (; next < own.count && strcmp(own.items[next].term, NODES_TERM) < 0; next++)
        model.total.items[model.total.count++] = own.items[next];
    model.total.items[model.total.count++] = (ResourceAmount){NODES_TERM, QUANTITY_ONE};
    for (; next < own.count; next++)
        if (strcmp(own.items[next].term, NODES_TERM) != 0)
            model.total.items[model.total.count++] = own.items[next];
    for (int i = 0; i < model.total.count; i++)
        if (strcmp(model.total.items[i].term, NODES_TERM) != 0)
            model.terms[i] = fleet_find_term(fleet, model.total.items[i].term);
    return model;
}

static Model *find_model(Census *census, const Fleet *fleet, Slot slot) {
    Ref capacity = column_word(fleet->arena, &fleet->root->capacities, slot);
    uint32_t number = key_table_add(&census->capacities, &capacity);

    if (number == census->model_count)
        NG_PUSH(census->models, census->model_count, census->model_capacity,
                describe_model(fleet, slot));
    return &census->models[number];
}

static void add_amounts(Census *census, Span span, int count) {
    span = (Span){Max(span.start, census->during.start), Min(span.end, census->during.end)};
    timeline_accumulate(&census->sum, span, &(Resources){count, census->scratch});
}

static void add_whole(Census *census, const Model *model, Span span, int64 times) {
    for (int i = 0; i < model->total.count; i++) {
        census->scratch[i] = model->total.items[i];
        census->scratch[i].amount *= times;
    }
    add_amounts(census, span, model->total.count);
}

/* A node that has shrunk may hold more than it has, but never counts for more. */
static void add_step(Census *census, const Model *model, const Calendar *calendar, int step,
                     Span span) {
    int count = 0;

    for (int i = 0; i < model->total.count; i++) {
        ResourceAmount used = model->total.items[i];
        if (model->terms[i] && !(calendar->flags[step] & STEP_CLOSED)) {
            Quantity held = calendar_used(calendar, step, calendar_term(calendar, model->terms[i]));
            used.amount = Min(used.amount, held);
        }
        used.amount *= census->measure->used_sign;
        if (used.amount)
            census->scratch[count++] = used;
    }
    add_amounts(census, span, count);
}

static void add_bookings(Census *census, const Model *model, const Calendar *calendar, Span span) {
    int first = calendar->step_count ? calendar_step_at(calendar, span.start) : 0;

    for (int step = Max(first, 0); step < calendar->step_count && calendar->at[step] < span.end;
         step++)
        if (calendar->flags[step])
            add_step(census, model, calendar, step,
                     (Span){Max(span.start, calendar->at[step]),
                            Min(span.end, calendar_step_end(calendar, step))});
}

static void add_use(Census *census, const Model *model, const Calendar *calendar) {
    Span rest = census->during;

    for (size_t i = 0; i < census->fenced.count; i++) {
        Span fence = census->fenced.items[i];
        add_bookings(census, model, calendar, (Span){rest.start, fence.start});
        add_whole(census, model, fence, census->measure->used_sign);
        rest.start = fence.end;
    }
    add_bookings(census, model, calendar, rest);
}

static void count_node(Census *census, const Fleet *fleet, const GroupHolds *fences, Slot slot) {
    Model *model = find_model(census, fleet, slot);
    Calendar calendar = fleet_calendar(fleet, slot);

    model->nodes++;
    if (!census->measure->used_sign)
        return;
    census->fenced.count = 0;
    if (fences && group_holds_add_spans(fences, slot, &census->fenced))
        spans_merge(&census->fenced);
    add_use(census, model, &calendar);
}

static void count_fleet(const Fleet *fleet, void *state) {
    Census *census = state;
    const RequestPart *shape = &census->question.choices.choices[0].shape;
    Search idle = {.fleet = fleet, .shape = shape, .now = census->question.now};

    idle.pretend_idle = true;
    fleet_terms_check(fleet, shape);
    Scores *passes = shape->filter_count ? scores_create(&idle, shape->filters, NULL) : NULL;
    const GroupHolds *fences = group_holds_create(fleet, census->during, NULL);

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        MASK_FOREACH (at, fleet_block(fleet, block)->available) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;
            CHECK_FOR_INTERRUPTS();
            if (!passes || fabs(scores_get(passes, slot)) > 0)
                count_node(census, fleet, fences, slot);
        }
    }
}

static const Measure *find_measure(const char *name) {
    for (size_t i = 0; i < lengthof(measures); i++)
        if (pg_strcasecmp(name, measures[i].name) == 0)
            return &measures[i];
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown measure \"%s\"", ng_excerpt(name, strlen(name))),
            errhint("The measures are free, used and total."));
}

/* Older history is read by a scan of its own, which keeps it out of the index. */
static void take_census(Census *census) {
    const Question *question = &census->question;
    View view = {question->snapshot, question->now,
                 fleet_terms_need_metrics(&question->choices.choices[0].shape)};

    if (census->measure->used_sign && census->during.start < census->during.end)
        view.now = Max(Min(view.now, census->during.start), TIMELINE_FIRST_INSTANT);
    if (view.now < question->now - RECENT_PAST)
        view_scan(&view, count_fleet, census);
    else
        view_read(&view, count_fleet, census);
}

PG_FUNCTION_INFO_V1(nodegroup_capacity);
Datum nodegroup_capacity(PG_FUNCTION_ARGS) {
    Census census = {
        .question = place_question(place_text_document(CStringGetTextDatum("{}")), WANT_VERDICT),
        .measure =
            PG_ARGISNULL(2) ? measures : find_measure(TextDatumGetCString(PG_GETARG_DATUM(2))),
        .capacities.width = 1,
        .scratch = NG_NEW(ResourceAmount, RESOURCES_MAX_TERMS + 1)};
    RequestPart *shape = &census.question.choices.choices[0].shape;
    RequestFormula filter;

    census.during =
        PG_ARGISNULL(1) ? (Span){census.question.now, INSTANT_MAX} : PG_GETARG_TIMELINE_SPAN(1);
    shape->rank = (RequestFormula){0}; /* the site's default has no part in this */
    if (!PG_ARGISNULL(0)) {
        filter = place_formula(PG_GETARG_DATUM(0), "filter");
        shape->filters = &filter;
        shape->filter_count = 1;
    }
    take_census(&census);
    for (uint32_t i = 0; i < census.model_count && census.measure->has_total; i++)
        add_whole(&census, &census.models[i], census.during, census.models[i].nodes);
    return timeline_builder_datum(&census.sum);
}
