/* Which sets of a node's devices the request key `devices` allows. */
#ifndef NODEGROUP_DEVICE_GROUPS_H
#define NODEGROUP_DEVICE_GROUPS_H

#include "core/model/device_list.h"

/* Only properties that are arrays can make more groups than there are devices. */
#define DEVICE_MAX_GROUPS 4096

/* A share must lie within one of these sets. None is empty, and no two are equal. */
typedef struct DeviceGroups {
    int count;
    DeviceSet *items;
} DeviceGroups;

/* What a part and those around it say of one resource, as one rule. It may say nothing. */
DeviceRule device_rule_of(const RequestPart *const *path, int depth, const char *term);

/* A rule names the properties of its matches, and then those of its `same`. */
static inline int device_rule_width(const DeviceRule *rule) {
    return rule->match_count + rule->same.count;
}

static inline const char *device_rule_property(const DeviceRule *rule, int index) {
    return index < rule->match_count ? rule->matches[index].property
                                     : rule->same.names[index - rule->match_count];
}

typedef struct PropertyValues {
    int count;
    const PropertyValue *items;
} PropertyValues;

/*
 * `of_node` has the node's values of each property that the rule names, which a device has unless
 * it has its own. Without a `list`, the node stands for one device. Availability plays no part.
 * Fails past DEVICE_MAX_GROUPS.
 */
bool device_groups(const DeviceList *list, const DeviceRule *rule, const PropertyValues *of_node,
                   DeviceGroups *groups, NgError *error);

/* Whether one of the groups has all these devices. */
bool device_groups_cover(const DeviceGroups *groups, const DeviceSet *devices);

#endif
