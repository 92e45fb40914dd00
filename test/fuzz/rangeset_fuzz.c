/* Any set that parses is well formed, and prints as text that reads back as the same ranges. */
#include "../unit/unit.h"

#include <stdlib.h>

#include "core/values/rangeset.h"

static bool is_well_formed(const RangeSet *set) {
    for (int i = 0; i < set->count; i++) {
        QuantityRange range = set->ranges[i];
        if (range.low > range.high || range.low % set->step != 0 || range.high % set->step != 0 ||
            (i > 0 && range.low <= set->ranges[i - 1].high + set->step))
            return false;
    }
    return true;
}

static bool reads_back(const RangeSet *set) {
    NgText text = {0};
    NgError error = {0};
    RangeSet again;
    rangeset_print(&text, set, false);
    return rangeset_parse(text.data, text.length, &again, &error) && again.count == set->count &&
           (set->count == 0 ||
            memcmp(again.ranges, set->ranges, sizeof(QuantityRange) * (size_t)set->count) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    RangeSet set;
    NgError error = {0};
    if (rangeset_parse((const char *)data, size, &set, &error)
            ? !is_well_formed(&set) || !reads_back(&set)
            : !error.message)
        abort();
    unit_free_all();
    return 0;
}
