/* Any text that parses as a timeline, plain or periodic, survives being written and read back. */
#include "../unit/unit.h"

#include "../unit/timeline_ticks.h"

static bool is_sum_of_its_halves(const Timeline *timeline) {
    TimelineMerge before = {.window = {INSTANT_MIN, 5}}, after = {.window = {5, INSTANT_MAX}};
    Timeline halves[2], sum;
    NgError error = {0};

    return timeline_merge(timeline, 1, &before, &halves[0], &error) &&
           timeline_merge(timeline, 1, &after, &halves[1], &error) &&
           timeline_merge(halves, 2, &(TimelineMerge){TIMELINE_ADD, ALL_TIME, 0}, &sum, &error) &&
           same_bytes(sum.source, timeline->source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = ng_copy_text((const char *)data, size);
    Timeline timeline;
    PeriodicTimeline periodic;

    if (timeline_parse(text, &ticks, &timeline, &(NgError){0}) &&
        !(timeline_survives(&timeline) && is_sum_of_its_halves(&timeline)))
        abort();
    if (periodic_parse(text, &ticks, &periodic, &(NgError){0}) && !periodic_survives(&periodic))
        abort();
    unit_free_all();
    return 0;
}
