/* Whatever reads as resources, in text or binary, must print and pack to the same value. */
#include "unit.h"

#include <stdlib.h>

#include "core/values/resources_packed.h"

static void check_round_trips(const Resources *resources) {
    NgText text = {0}, bytes = {0};
    NgError error = {0};
    Resources read;

    resources_print(&text, resources);
    if (!resources_parse(text.data, text.length, &read, &error) ||
        resources_compare(resources, &read) != 0)
        abort();
    resources_pack(&bytes, resources);
    if (!resources_unpack(bytes.data, bytes.length, &read, &error) ||
        resources_compare(resources, &read) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *input = (const char *)data;
    NgError error = {0};
    Resources resources;

    if (resources_parse(input, size, &resources, &error))
        check_round_trips(&resources);
    if (resources_unpack(input, size, &resources, &error) &&
        resources_normalize(&resources, &error))
        check_round_trips(&resources);
    unit_free_all();
    return 0;
}
