#include "core/base/sort.h"

#include "unit.h"

typedef struct Item {
    int key, number, padding;
} Item;

static int compare_keys(const void *left, const void *right) {
    return ((const Item *)left)->key - ((const Item *)right)->key;
}

/* Keys climb by `slope`, give or take `noise`. */
static void check_sort(int count, int slope, int noise) {
    Item *items = NG_NEW(Item, count);
    int *keys = NG_NEW(int, count), faults = 0;
    bool *seen = NG_NEW(bool, count);

    for (int i = 0; i < count; i++) {
        keys[i] = i * slope + (int)unit_random((uint64_t)noise);
        items[i] = (Item){.key = keys[i], .number = i};
    }
    ng_sort(count ? items : NULL, (size_t)count, sizeof(Item), compare_keys);
    for (int i = 0; i < count; i++) {
        faults += i > 0 && items[i - 1].key > items[i].key;
        faults += seen[items[i].number] || keys[items[i].number] != items[i].key;
        seen[items[i].number] = true;
    }
    CHECK(faults == 0);
}

static void sorts_round_the_ends_of_runs(void) {
    static const int counts[] = {0, 1, 2, 4095, 4096, 4097, 8192, 8193, 12289, 20001};

    for (size_t i = 0; i < NG_LENGTH(counts); i++)
        for (int slope = -1; slope <= 1; slope++) {
            check_sort(counts[i], slope, 1);
            check_sort(counts[i], slope, 1000);
        }
}

int main(void) {
    RUN(sorts_round_the_ends_of_runs);
    return unit_finish();
}
