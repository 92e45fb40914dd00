/* Any text that parses as a timeline, plain or periodic, survives being written and read back. */
#include "../unit/unit.h"

#include "../unit/timeline_ticks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = ng_copy_text((const char *)data, size);
    Timeline timeline;
    PeriodicTimeline periodic;

    if (timeline_parse(text, &ticks, &timeline, &(NgError){0}) && !timeline_survives(&timeline))
        abort();
    if (periodic_parse(text, &ticks, &periodic, &(NgError){0}) && !periodic_survives(&periodic))
        abort();
    unit_free_all();
    return 0;
}
