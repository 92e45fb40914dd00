/* The busy bins and their count, against trying each tick of a short time. */
#include "unit.h"

#include "core/fleet/calendars/busy_bins.h"

#define TICKS 1200
#define MOST_NODES 14
#define MOST_STEPS 30

static Calendar random_calendar(bool is_ever_shared) {
    int count = (int)unit_random(MOST_STEPS);
    Instant *at = NG_NEW(Instant, count), tick = (Instant)unit_random(60) - 30;
    uint8_t *flags = NG_NEW(uint8_t, count);

    for (int step = 0; step < count; step++) {
        at[step] = step || unit_random(8) ? tick : INSTANT_MIN;
        tick += 1 + (Instant)unit_random(70);
        flags[step] = (uint8_t)unit_random(4);
        flags[step] |= flags[step] && !is_ever_shared ? STEP_CLOSED : 0;
    }
    return (Calendar){.step_count = count, .at = at, .flags = flags};
}

static bool has_room(const Calendar *calendar, int forbidden, Instant start, int64_t duration) {
    for (int step = 0; step < calendar->step_count; step++) {
        bool has_ended = step + 1 < calendar->step_count && calendar->at[step + 1] <= start;
        bool comes_later = calendar->at[step] > start && calendar->at[step] - start >= duration;

        if (calendar->flags[step] & forbidden && !has_ended && !comes_later)
            return false;
    }
    return true;
}

static void a_bin_is_busy_if_no_tick_of_it_is_idle(void) {
    for (int round = 0; round < 200; round++) {
        BinGrid grid = {(Instant)unit_random(100) - 50, (int)unit_random(3)};
        Calendar calendar = random_calendar(true);
        BusyBins bins = busy_bins_of(grid, &calendar);

        for (int bin = 0; bin < BUSY_BIN_COUNT; bin++) {
            bool is_busy = true;

            for (int tick = bin << grid.shift; tick < (bin + 1) << grid.shift; tick++)
                is_busy &= !has_room(&calendar, STEP_CLOSED | STEP_RESERVED, grid.start + tick, 1);
            CHECK((bins.words[bin / 64] >> bin % 64 & 1) == is_busy);
        }
    }
}

static void no_common_start_is_ruled_out(void) {
    int ruled_out = 0, tight = 0;

    for (int round = 0; round < 600; round++) {
        BinGrid grid = {(Instant)unit_random(100) - 50, (int)unit_random(3)};
        Instant start = grid.start + (Instant)unit_random(BUSY_BIN_COUNT << grid.shift);
        Span range = {start, unit_random(6) ? start + 1 + (Instant)unit_random(150) : INSTANT_MAX};
        int64_t duration =
            unit_random(10) ? 1 + (int64_t)unit_random(round % 2 ? 80 : 8) : INSTANT_MAX;
        uint32_t count = 1 + (uint32_t)unit_random(MOST_NODES),
                 spare = (uint32_t)unit_random(count);
        uint32_t at_first = (uint32_t)unit_random(count);
        bool exclusive = unit_random(2), are_shared = unit_random(2);
        Calendar calendars[MOST_NODES];
        BusyBins bins[MOST_NODES];
        const BusyBins *nodes[MOST_NODES];
        BusyCount busy;

        for (uint32_t i = 0; i < count; i++) {
            calendars[i] = random_calendar(are_shared && unit_random(2));
            bins[i] = busy_bins_of(grid, &calendars[i]);
            nodes[i] = &bins[i];
        }
        CHECK(busy_count_begin(&busy, grid, range, duration, exclusive, spare));
        busy_count_add(&busy, nodes, at_first);
        busy_count_add(&busy, nodes + at_first, count - at_first);

        /* A share always fits beside the other shares in this test. */
        int forbidden = exclusive ? STEP_CLOSED | STEP_RESERVED : STEP_CLOSED;
        Span hull = busy_count_hull(&busy), common = {INSTANT_MAX, INSTANT_MIN};
        for (Instant tick = start; tick < NG_MIN(range.end, TICKS); tick++) {
            uint32_t lacking = 0;

            for (uint32_t i = 0; i < count; i++)
                lacking += !has_room(&calendars[i], forbidden, tick, duration);
            if (lacking <= spare)
                common = (Span){NG_MIN(common.start, tick), tick + 1};
        }
        CHECK(hull.start >= range.start && hull.start <= hull.end && hull.end <= range.end);
        CHECK(hull.start <= common.start && common.end <= hull.end);
        ruled_out += hull.start == hull.end;

        /* With bins of one tick and a short window, nothing is lost. */
        if (!grid.shift && (exclusive || !are_shared) && duration <= 8 &&
            range.end <= grid.start + BUSY_BIN_COUNT - duration) {
            CHECK(hull.start == hull.end || (hull.start == common.start && hull.end == common.end));
            tight++;
        }
    }
    CHECK(ruled_out > 50 && tight > 10);
}

static void a_range_must_begin_on_the_grid(void) {
    BusyCount busy;

    CHECK(!busy_count_begin(&busy, (BinGrid){10, 1}, (Span){9, 100}, 1, true, 0));
    CHECK(!busy_count_begin(&busy, (BinGrid){10, 1}, (Span){520, 600}, 1, true, 0));
}

static void the_grid_follows_most_steps(void) {
    Calendar calendar = {.step_count = 6, .at = (Instant[]){-5, 1000, 2000, 3000, 4000, 900000000}};
    GridVotes votes = {0};

    grid_votes_add(&votes, &calendar, 0);
    BinGrid grid = grid_votes_choose(&votes, (BinGrid){0}, 0);
    CHECK(grid.start == -32 && grid.shift == 5);
    CHECK(grid_votes_choose(&votes, grid, 500).start == -32);
    CHECK(grid_votes_choose(&votes, grid, 2000).start == 1968);
    CHECK(grid_votes_choose(&votes, grid, INSTANT_MAX - 1).start == INSTANT_MAX - 256 * 32);
    CHECK(grid_votes_choose(&(GridVotes){0}, grid, 2000).start == -32);
}

int main(void) {
    RUN(a_bin_is_busy_if_no_tick_of_it_is_idle);
    RUN(no_common_start_is_ruled_out);
    RUN(a_range_must_begin_on_the_grid);
    RUN(the_grid_follows_most_steps);
    return unit_finish();
}
