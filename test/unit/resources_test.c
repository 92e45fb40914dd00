#include "unit.h"

#include "core/values/resources_packed.h"

/* In byte order. */
static const char *const terms[] = {" ",        "\"",     "a,b=\"c\"", "cpus",
                                    "gpu:a100", "memory", "{x",        "é"};
#define TERMS NG_LENGTH(terms)

static Resources random_resources(Quantity amounts[TERMS]) {
    Resources resources = {TERMS, NG_NEW(ResourceAmount, TERMS)};
    NgError error = {0};
    for (size_t i = 0; i < TERMS; i++) {
        amounts[i] = unit_random(2) ? 0 : (Quantity)unit_random(5) - 1;
        amounts[i] *= QUANTITY_ONE << unit_random(66);
        resources.items[TERMS - 1 - i] = (ResourceAmount){terms[i], amounts[i]};
    }
    CHECK(resources_normalize(&resources, &error));
    return resources;
}

static bool holds(const Resources *resources, const Quantity amounts[TERMS]) {
    int present = 0;
    for (size_t i = 0; i < TERMS; i++) {
        if (resources_amount(resources, terms[i]) != amounts[i])
            return false;
        present += amounts[i] != 0;
    }
    return resources->count == present;
}

static void text_and_bytes_round_trip(void) {
    for (int round = 0; round < 3000; round++) {
        Quantity amounts[TERMS];
        Resources written = random_resources(amounts), read;
        NgText text = {0}, bytes = {0};
        NgError error = {0};

        resources_print(&text, &written);
        CHECK(resources_parse(text.data, text.length, &read, &error) && holds(&read, amounts));
        resources_pack(&bytes, &written);
        CHECK(resources_unpack(bytes.data, bytes.length, &read, &error) && holds(&read, amounts));
        size_t cut = unit_random(bytes.length);
        CHECK(!resources_unpack(ng_copy_text(bytes.data, cut), cut, &read, &error));
        CHECK(!resources_unpack(bytes.data, bytes.length + 1, &read, &error));
    }
}

static void operations_agree_with_arrays(void) {
    for (int round = 0; round < 3000; round++) {
        Quantity x[TERMS], y[TERMS], sum[TERMS], difference[TERMS];
        Resources a = random_resources(x), b = random_resources(y), result;
        NgError error = {0};
        bool fits = true;
        int order = 0;

        for (size_t i = 0; i < TERMS; i++) {
            sum[i] = x[i] + y[i];
            difference[i] = x[i] - y[i];
            fits &= x[i] <= y[i];
            order = order ? order : (x[i] > y[i]) - (x[i] < y[i]);
        }
        CHECK(resources_add(&a, &b, &result, &error) && holds(&result, sum));
        CHECK(resources_subtract(&a, &b, &result, &error) && holds(&result, difference));
        CHECK(resources_fit(&a, &b) == fits);
        CHECK(resources_compare(&a, &b) == order);
    }
}

static bool is_accepted(const char *bytes, size_t length) {
    Resources read;
    NgError error = {0};
    return resources_unpack(bytes, length, &read, &error) && resources_normalize(&read, &error);
}
#define ACCEPTED(bytes) is_accepted(bytes, sizeof(bytes) - 1)

static void foreign_bytes_are_checked(void) {
    CHECK(ACCEPTED("\1\0\1x\0\1\1"));
    CHECK(!ACCEPTED("\2\0\1x\0\1\1"));                /* a later version */
    CHECK(!ACCEPTED("\1\0\1\0\1\1"));                 /* no name */
    CHECK(!ACCEPTED("\1\0\2x\0\1\1X\0\1\1"));         /* a repeated term */
    CHECK(!ACCEPTED("\1\0\1x\0\x72\x03\xe9"));        /* out of range */
    CHECK(!ACCEPTED("\1\0\1x\0\x7fzzzzzzzzzzzzzzz")); /* past 128 bits */
}

static void units_are_for_sizes(void) {
    const char *written = "cpus=1M,disks=1k,ephemeral-storage=1M,hugepages-2mi=4M,vmem=3k,x=2G";
    Resources resources;
    NgError error = {0};
    NgText out = {0};
    CHECK(resources_parse(written, strlen(written), &resources, &error));
    resources_print(&out, &resources);
    CHECK_TEXT(
        out.data,
        "cpus=1048576,disks=1024,ephemeral-storage=1MiB,hugepages-2mi=4MiB,vmem=3KiB,x=2GiB");
}

int main(void) {
    RUN(text_and_bytes_round_trip);
    RUN(operations_agree_with_arrays);
    RUN(foreign_bytes_are_checked);
    RUN(units_are_for_sizes);
    return unit_finish();
}
