/* The bins of starts, against trying each tick of a short time. */
#include "unit.h"

#include "core/fleet/calendars/start_bins.h"
#include "core/fleet/columns/vector_set.h"

#define TICKS 300
#define MOST_STEPS 40

static NodeSteps random_steps(Span range) {
    int count = (int)unit_random(MOST_STEPS), first = 0;
    Instant *at = NG_NEW(Instant, count), tick = (Instant)unit_random(60) - 30;
    uint8_t *flags = NG_NEW(uint8_t, count);

    for (int step = 0; step < count; step++) {
        tick += 1 + (Instant)unit_random(15);
        at[step] = step || unit_random(8) ? tick : INSTANT_MIN;
        flags[step] = (uint8_t)unit_random(4);
        if (at[step] <= range.start && unit_random(2))
            first = step;
    }
    return (NodeSteps){at, flags, first, count, (uint8_t)(2 + unit_random(2))};
}

static bool has_room(const NodeSteps *steps, Instant start, int64_t duration) {
    for (int step = 0; step < steps->count; step++) {
        bool has_ended = step + 1 < steps->count && steps->at[step + 1] <= start;
        bool comes_later = steps->at[step] > start && steps->at[step] - start >= duration;

        if (steps->flags[step] & steps->forbidden && !has_ended && !comes_later)
            return false;
    }
    return true;
}

static uint64_t bins_by_every_set(const StartBins *bins, const NodeSteps *steps, int64_t duration) {
    VectorSet widest = vector_set;
    uint64_t found = start_bins_of(bins, steps, duration);

    vector_set = VECTORS_PORTABLE;
    CHECK(start_bins_of(bins, steps, duration) == found);
    vector_set = widest;
    return found;
}

static void no_common_start_is_ruled_out(void) {
    int ruled_out = 0;

    for (int round = 0; round < 1500; round++) {
        Instant start = (Instant)unit_random(100);
        Span range = {start, unit_random(10) ? start + 1 + (Instant)unit_random(200) : INSTANT_MAX};
        int64_t duration = unit_random(10) ? 1 + (int64_t)unit_random(12) : INSTANT_MAX;
        uint32_t count = 1 + (uint32_t)unit_random(12), spare = (uint32_t)unit_random(count);
        uint32_t lacking[64] = {0};
        StartBins bins;

        start_bins_begin(&bins, range, spare);
        for (uint32_t node = 0; node < count; node++) {
            NodeSteps steps = random_steps(range);
            uint64_t found = bins_by_every_set(&bins, &steps, duration);

            for (Instant tick = start; tick < NG_MIN(range.end, TICKS); tick++)
                CHECK(!has_room(&steps, tick, duration) ||
                      found >> ((tick - start) >> bins.shift) & 1);
            for (int bin = 0; bin < 64; bin++)
                lacking[bin] += !(found >> bin & 1);
            start_bins_add(&bins, found);
        }

        Span hull = start_bins_hull(&bins);
        CHECK(hull.start >= range.start && hull.end <= range.end);
        for (int bin = 0; bin < 64; bin++)
            CHECK((bins.open >> bin & 1) == (lacking[bin] <= spare));
        for (Instant tick = start; tick < NG_MIN(range.end, TICKS); tick++)
            CHECK(lacking[(tick - start) >> bins.shift] > spare ||
                  (tick >= hull.start && tick < hull.end));
        ruled_out += hull.start == hull.end;
    }
    CHECK(ruled_out > 100);
}

static void a_gap_that_is_just_long_enough_has_one_start(void) {
    NodeSteps steps = {(Instant[]){0, 10, 15}, (uint8_t[]){2, 0, 2}, 0, 3, STEP_CLOSED};
    StartBins bins;

    start_bins_begin(&bins, (Span){0, 64}, 0);
    CHECK(bins_by_every_set(&bins, &steps, 5) == 1 << 10);
    CHECK(bins_by_every_set(&bins, &steps, 6) == 0);
}

int main(void) {
    RUN(no_common_start_is_ruled_out);
    RUN(a_gap_that_is_just_long_enough_has_one_start);
    return unit_finish();
}
