/* Whether a node has a property, or one of the values that `match` allows for it. */
#ifndef NODEGROUP_PROPERTY_TEST_H
#define NODEGROUP_PROPERTY_TEST_H

#include "core/base/key_table.h"
#include "core/fleet/fleet.h"

typedef struct PropertyTest {
    Ref term;
    bool any_value;
    KeyTable values;
} PropertyTest;

/* Without `rule`, any value of the property passes. */
PropertyTest property_test_create(const Fleet *fleet, const char *property, const MatchRule *rule);

bool property_test_node(const Fleet *fleet, const PropertyTest *test, Slot slot);

/* Returns those nodes of `mask` that pass. */
Mask property_test_block(const Fleet *fleet, const PropertyTest *test, uint32_t block, Mask mask);

#endif
