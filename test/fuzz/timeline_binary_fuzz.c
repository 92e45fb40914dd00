/* Any bytes that are accepted as a timeline, plain or periodic, survive a round trip. */
#include "../unit/unit.h"

#include "../unit/timeline_ticks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *bytes = (const char *)data;
    Timeline timeline;
    PeriodicTimeline periodic;

    if (timeline_receive(bytes, size, &ticks, &timeline, &(NgError){0}) &&
        !timeline_survives(&timeline))
        abort();
    if (periodic_receive(bytes, size, &ticks, &periodic, &(NgError){0}) &&
        !periodic_survives(&periodic))
        abort();
    unit_free_all();
    return 0;
}
