/* Timelines against a model that keeps every tick. The outermost stand for all time beyond. */
#include "core/values/resources_packed.h"
#include "core/timeline/timeline_builder.h"
#include "core/timeline/timeline_stored.h"
#include "timeline_ticks.h"
#include "unit.h"

#define TERMS 3
#define MAX_TICKS 3000
#define ROUNDS 150

static const char *const names[TERMS] = {"cpus", "cpus2", "memory"};

typedef struct Model {
    Quantity at[MAX_TICKS][TERMS];
} Model;

/* Each round draws these anew. */
static int tick_count;
static int64_t tick_length;
static Instant first_tick;
static Quantity units[TERMS];
static NgError error;

static int below(int bound) {
    return (int)unit_random(bound);
}

static void begin_round(int round) {
    const int64_t lengths[] = {1, 3, 1000000, 3600000000, 100000000000000};
    const Quantity choices[] = {1, 8, 1000, QUANTITY_ONE << 30, (QUANTITY_ONE << 52) + 1};

    unit_free_all();
    tick_count = round % 25 == 0 ? MAX_TICKS : 4 + below(40);
    tick_length = lengths[below(NG_LENGTH(lengths))];
    first_tick = -below(2000) * tick_length + below(2);
    for (int term = 0; term < TERMS; term++)
        units[term] = choices[below(NG_LENGTH(choices))];
}

static Instant instant_of(int tick) {
    return first_tick + tick * tick_length;
}

static Span span_of(int from, int to) {
    return (Span){from == 0 ? INSTANT_MIN : instant_of(from),
                  to == tick_count ? INSTANT_MAX : instant_of(to)};
}

static Resources resources_of(const Quantity *amounts) {
    Resources resources = {0, NG_NEW(ResourceAmount, TERMS)};
    for (int term = 0; term < TERMS; term++)
        if (amounts[term])
            resources.items[resources.count++] = (ResourceAmount){names[term], amounts[term]};
    return resources;
}

static bool holds(Resources actual, const Quantity *amounts) {
    Resources expected = resources_of(amounts);
    return resources_compare(&actual, &expected) == 0;
}

static void random_amounts(Quantity *amounts) {
    for (int term = 0; term < TERMS; term++)
        amounts[term] = below(3) ? 0 : (below(7) - 2) * units[term];
}

static void add_somehow(TimelineBuilder *builder, Span span, const Quantity *amounts) {
    Resources amount = resources_of(amounts);
    NgText packed = {0};
    Timeline interval;

    resources_pack(&packed, &amount);
    if (below(2))
        CHECK(timeline_builder_add_packed(builder, span, packed.data, packed.length, &error));
    else if (below(4))
        CHECK(timeline_builder_add(builder, span, &amount, &error));
    else
        CHECK(timeline_of_interval(span, &amount, &interval, &error) &&
              timeline_builder_add_timeline(builder, &interval, &error));
}

static void fetch_from_memory(void *bytes, size_t offset, size_t length, uint8_t *into) {
    memcpy(into, (const uint8_t *)bytes + offset, length);
}

static Timeline random_timeline(Model **made, bool bounded) {
    Model *model = *made = NG_NEW(Model, 1);
    TimelineBuilder builder = {.word_limit = below(3) ? 0 : 1 + tick_count / 4};
    Timeline timeline;

    for (int count = below(2 * tick_count); count > 0; count--) {
        int from = bounded + below(tick_count - bounded);
        int to = from + below(below(20) ? 12 : tick_count);
        Quantity amounts[TERMS];

        to = NG_MIN(to, tick_count - bounded);
        random_amounts(amounts);
        if (from < to)
            add_somehow(&builder, span_of(from, to), amounts);
        for (int tick = from; tick < to; tick++)
            for (int term = 0; term < TERMS; term++)
                model->at[tick][term] += amounts[term];
    }
    CHECK(timeline_builder_sum(&builder, false, &timeline, &error));
    if (below(2)) {
        TimelineSource remote = {.fetch = fetch_from_memory,
                                 .state = (void *)timeline.source.bytes,
                                 .size = timeline.source.size};
        CHECK(timeline_open(remote, &timeline, &error));
    }
    return timeline;
}

static bool is_zero(const Quantity *amounts) {
    return memcmp(amounts, (Quantity[TERMS]){0}, sizeof(Quantity) * TERMS) == 0;
}

/* The runs must be maximal, and the bytes those that any other way to this function gives. */
static void check_matches(const Timeline *timeline, const Model *model) {
    TimelineCursor cursor = timeline_cursor(timeline, INSTANT_MIN);

    for (int from = 0, to = 1; from < tick_count; from = to) {
        while (to < tick_count && !memcmp(model->at[to], model->at[from], sizeof(model->at[0])))
            to++;
        Span span = span_of(from, to);
        CHECK(cursor.span.start == span.start && cursor.span.end == span.end);
        CHECK(holds(timeline_resources(timeline, cursor.amounts), model->at[from]));
        CHECK(timeline_next(&cursor) == (to < tick_count));
    }
    Timeline copy = timeline_copy(timeline);
    CHECK(timeline_survives(&copy));
}

static void keep(Quantity *extremes, const Quantity *amounts, bool greatest) {
    for (int term = 0; term < TERMS; term++)
        extremes[term] = greatest ? NG_MAX(extremes[term], amounts[term])
                                  : NG_MIN(extremes[term], amounts[term]);
}

static void sums_and_lookups(void) {
    for (int round = 0; round < ROUNDS; round++) {
        Model *model;
        begin_round(round);
        Timeline timeline = random_timeline(&model, false);
        int first = tick_count, last = 0;

        check_matches(&timeline, model);
        for (int tick = 0; tick < tick_count; tick++) {
            CHECK(holds(timeline_at(&timeline, instant_of(tick)), model->at[tick]));
            CHECK(holds(timeline_at(&timeline, instant_of(tick + 1) - 1), model->at[tick]));
            if (!is_zero(model->at[tick])) {
                first = NG_MIN(first, tick);
                last = tick + 1;
            }
        }
        Span extent = timeline_extent(&timeline), expected = last ? span_of(first, last) : ALL_TIME;
        CHECK(extent.start == expected.start && extent.end == expected.end);

        Timeline shifted;
        int64_t delta = below(1000) - 500;
        CHECK(timeline_shift(&timeline, delta, &shifted, &error));
        first_tick += delta;
        check_matches(&shifted, model);
    }
}

static void merges(void) {
    for (int round = 0; round < ROUNDS; round++) {
        Model *a, *b;
        begin_round(round);
        Timeline inputs[] = {random_timeline(&a, false), random_timeline(&b, false)}, result;

        for (TimelineOperator op = TIMELINE_ADD; op <= TIMELINE_SUBTRACT_NONNEGATIVE; op++) {
            int from = below(tick_count), to = from + 1 + below(tick_count - from);
            Model *expected = NG_NEW(Model, 1);
            bool negative = false;

            for (int tick = from; tick < to; tick++) {
                for (int term = 0; term < TERMS; term++) {
                    Quantity x = a->at[tick][term], y = b->at[tick][term];
                    expected->at[tick][term] = op == TIMELINE_ADD   ? x + y
                                               : op == TIMELINE_MIN ? NG_MIN(x, y)
                                               : op == TIMELINE_MAX ? NG_MAX(x, y)
                                                                    : x - y;
                    negative |= expected->at[tick][term] < 0;
                }
            }
            TimelineMerge merge = {.op = op, .window = span_of(from, to)};
            bool merged = timeline_merge(inputs, 2, &merge, &result, &error);
            CHECK(merged == (op != TIMELINE_SUBTRACT_NONNEGATIVE || !negative));
            if (merged)
                check_matches(&result, expected);
        }
    }
}

static void sums_of_timelines(void) {
    for (int round = 0; round < 2; round++) {
        begin_round(round);
        Model *total = NG_NEW(Model, 1), *model;
        TimelineBuilder builder = {0};
        Timeline sum;

        for (int i = 0; i < 20; i++) {
            Timeline addend = random_timeline(&model, false);
            CHECK(timeline_builder_add_timeline(&builder, &addend, &error));
            for (int tick = 0; tick < tick_count; tick++)
                for (int term = 0; term < TERMS; term++)
                    total->at[tick][term] += model->at[tick][term];
        }
        CHECK(timeline_builder_sum(&builder, false, &sum, &error));
        check_matches(&sum, total);
    }
}

static const Quantity *model_at(const Model *model, int tick) {
    return model->at[NG_MIN(tick, tick_count - 1)];
}

static Instant model_first_fit(const Model *model, const Quantity *need, int duration, int from) {
    for (int start = from; start < tick_count; start++) {
        bool fits = true;
        for (int tick = start; fits && tick < start + duration; tick++)
            for (int term = 0; term < TERMS; term++)
                fits &= need[term] <= model_at(model, tick)[term];
        if (fits)
            return instant_of(start);
    }
    return INSTANT_MAX;
}

static void check_extremes(const Timeline *timeline, const Model *model, int from, int to) {
    Quantity least[TERMS], most[TERMS];

    for (int term = 0; term < TERMS; term++)
        least[term] = most[term] = model->at[from][term];
    for (int tick = from; tick < to; tick++) {
        keep(least, model->at[tick], false);
        keep(most, model->at[tick], true);
    }
    CHECK(holds(timeline_extreme(timeline, span_of(from, to), TIMELINE_MIN), least));
    CHECK(holds(timeline_extreme(timeline, span_of(from, to), TIMELINE_MAX), most));
}

static void check_searches(const Timeline *timeline, const Model *model) {
    int from = below(tick_count), to = from + 1 + below(tick_count - from), step = 1 + below(9);
    Quantity sampled[TERMS], need[TERMS];

    check_extremes(timeline, model, from, to);

    memcpy(sampled, model->at[from], sizeof(sampled));
    for (int tick = from; tick < tick_count + step; tick += step)
        keep(sampled, model_at(model, tick), true);
    Span onwards = {instant_of(from), INSTANT_MAX};
    CHECK(holds(timeline_sampled_max(timeline, onwards, step * tick_length), sampled));

    random_amounts(need);
    Resources wanted = resources_of(need);
    CHECK(timeline_first_fit(timeline, &wanted, step * tick_length, onwards.start) ==
          model_first_fit(model, need, step, from));
    CHECK(timeline_first_fit(timeline, &wanted, 0, onwards.start) ==
          model_first_fit(model, need, 1, from));
    CHECK(tick_count == MAX_TICKS ||
          timeline_first_fit(timeline, &wanted, INSTANT_MAX, onwards.start) ==
              model_first_fit(model, need, tick_count, from));
}

static void searches(void) {
    for (int round = 0; round < ROUNDS; round++) {
        Model *model;
        begin_round(round);
        Timeline timeline = random_timeline(&model, false);
        for (int i = 0; i < 10; i++)
            check_searches(&timeline, model);
    }
}

static int near_page_edge(void) {
    int tick = below(tick_count / TIMELINE_PAGE_STEPS + 1) * TIMELINE_PAGE_STEPS + below(5) - 2;
    return NG_MAX(0, NG_MIN(tick, tick_count - 1));
}

/* A step at every tick. Each term keeps to one sign, is absent from some pages and has one peak. */
static Timeline paged_timeline(Model *model) {
    TimelineBuilder builder = {0};
    Timeline timeline;
    int always_present = below(TERMS);

    for (int term = 0; term < TERMS; term++) {
        Quantity unit = below(2) ? units[term] : -units[term];
        bool is_present = true;

        for (int tick = 0; tick < tick_count; tick++) {
            if (tick % TIMELINE_PAGE_STEPS == 0)
                is_present = term == always_present || below(3);
            model->at[tick][term] = is_present * (2 + tick % 2) * unit;
        }
        model->at[near_page_edge()][term] = (below(2) ? 1 : 9) * unit;
    }
    for (int tick = 0; tick < tick_count; tick++) {
        Resources amount = resources_of(model->at[tick]);
        CHECK(timeline_builder_add(&builder, span_of(tick, tick + 1), &amount, &error));
    }
    CHECK(timeline_builder_sum(&builder, false, &timeline, &error));
    return timeline;
}

static void extremes_across_pages(void) {
    for (int round = 0; round < ROUNDS; round++) {
        begin_round(round);
        tick_count = 4 * TIMELINE_PAGE_STEPS + below(3) - 1;
        Model *model = NG_NEW(Model, 1);
        Timeline timeline = paged_timeline(model);

        for (int i = 0; i < 20; i++) {
            int one = near_page_edge(), other = near_page_edge();
            check_extremes(&timeline, model, NG_MIN(one, other), NG_MAX(one, other) + 1);
        }
    }
}

static void check_periodic(const PeriodicTimeline *periodic, const Model *cycle, int period) {
    int from = 1 + below(tick_count - 2), to = from + 1 + below(tick_count - 1 - from);
    int step = 1 + below(2 * period);
    Model *window = NG_NEW(Model, 1);
    Quantity least[TERMS], sampled[TERMS];
    Timeline slice;
    Resources found;

    memcpy(least, cycle->at[from % period], sizeof(least));
    memcpy(sampled, least, sizeof(least));
    for (int tick = from; tick < to; tick++) {
        memcpy(window->at[tick], cycle->at[tick % period], sizeof(least));
        keep(least, window->at[tick], false);
    }
    for (int k = 0; k < period; k++)
        keep(sampled, cycle->at[(from + k * step) % period], true);

    CHECK(holds(periodic_at(periodic, instant_of(from)), cycle->at[from % period]));
    CHECK(periodic_slice(periodic, span_of(from, to), &slice, &error));
    check_matches(&slice, window);
    CHECK(periodic_extreme(periodic, span_of(from, to), TIMELINE_MIN, &found, &error) &&
          holds(found, least));
    CHECK(holds(periodic_sampled_max(periodic, instant_of(from), step * tick_length), sampled));
    CHECK(periodic_survives(periodic));
}

static Model *wrapped(const Model *model, int period) {
    Model *cycle = NG_NEW(Model, 1);
    for (int tick = 0; tick < tick_count; tick++)
        for (int term = 0; term < TERMS; term++)
            cycle->at[tick % period][term] += model->at[tick][term];
    return cycle;
}

static void periodic_timelines(void) {
    for (int round = 0; round < ROUNDS; round++) {
        Model *model, *more;
        begin_round(round);
        Timeline timeline = random_timeline(&model, true), addend = random_timeline(&more, true);
        int period = 1 + below(tick_count);
        Model *cycle = wrapped(model, period), *sum = wrapped(more, period);
        PeriodicTimeline periodic, changed;
        bool refused = false;

        CHECK(periodic_fold(&timeline, instant_of(below(9)), period * tick_length, &periodic,
                            &error));
        check_periodic(&periodic, cycle, period);

        for (int tick = 0; tick < period; tick++) {
            for (int term = 0; term < TERMS; term++) {
                sum->at[tick][term] += cycle->at[tick][term];
                refused |= sum->at[tick][term] < NG_MIN(cycle->at[tick][term], 0);
            }
        }
        CHECK(periodic_add(&periodic, &addend, &(Instant){0}, &changed, &error) == !refused);
        if (!refused)
            check_periodic(&changed, sum, period);

        int64_t delta = below(1000) - 500;
        CHECK(periodic_shift(&periodic, delta, &changed, &error));
        first_tick += delta;
        check_periodic(&changed, cycle, period);
    }
}

int main(void) {
    RUN(sums_and_lookups);
    RUN(merges);
    RUN(sums_of_timelines);
    RUN(searches);
    RUN(periodic_timelines);
    RUN(extremes_across_pages);
    return unit_finish();
}
