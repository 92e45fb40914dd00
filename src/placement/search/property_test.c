#include "placement/search/property_test.h"

#include "core/fleet/columns/masks.h"

PropertyTest property_test_create(const Fleet *fleet, const char *property, const MatchRule *rule) {
    PropertyTest test = {
        .term = fleet_find_term(fleet, property), .any_value = !rule, .values.width = 1};

    for (int i = 0; rule && i < rule->count; i++) {
        Ref code = fleet_find_value(fleet, &rule->values[i]);
        if (code)
            key_table_add(&test.values, &code);
    }
    return test;
}

bool property_test_node(const Fleet *fleet, const PropertyTest *test, Slot slot) {
    Codes values = fleet_values(fleet, test->term, slot);

    for (int i = 0; i < values.count; i++)
        if (test->any_value || key_table_find(&test->values, &values.items[i]) != NO_KEY)
            return true;
    return false;
}

Mask property_test_block(const Fleet *fleet, const PropertyTest *test, uint32_t block, Mask mask) {
    const FleetTerm *term = test->term ? fleet_term(fleet, test->term) : NULL;
    const Ref *codes = term ? column_page(fleet->arena, &term->codes, block) : NULL;
    Ref last_code = 0;
    bool last_passed = false;

    if (!codes)
        return (Mask){0};
    if (test->any_value) {
        masks_keep_other_than(&mask, codes, 0);
        return mask;
    }
    if (test->values.count == 1 && !term->array_nodes) {
        Mask others = mask;
        masks_keep_other_than(&others, codes, test->values.keys[0]);
        return mask_without(mask, others);
    }
    MASK_FOREACH (at, mask) {
        if (codes[at] != last_code)
            last_passed = property_test_node(fleet, test, block * BLOCK_SLOTS + (Slot)at);
        last_code = codes[at];
        mask_set(&mask, at, last_passed);
    }
    return mask;
}
