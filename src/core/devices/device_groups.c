#include "core/devices/device_groups.h"

#include "core/base/name_table.h"

DeviceRule device_rule_of(const RequestPart *const *path, int depth, const char *term) {
    DeviceRule all = {.term = term};
    int match_capacity = 0, same_capacity = 0;

    for (int i = 0; i < depth; i++) {
        NG_FOREACH (rule, path[i]->device_rules, path[i]->device_rule_count) {
            if (strcmp(rule->term, term) != 0)
                continue;
            NG_FOREACH (match, rule->matches, rule->match_count)
                NG_PUSH(all.matches, all.match_count, match_capacity, *match);
            NG_FOREACH (name, rule->same.names, rule->same.count)
                NG_PUSH(all.same.names, all.same.count, same_capacity, *name);
        }
    }
    return all;
}

/* For each distinct value of one property, the devices that have it. */
typedef struct DevicesByValue {
    NameTable values; /* Each is its kind, as one byte, and its text. */
    int count, capacity;
    DeviceSet *sets;
    NgText key;
} DevicesByValue;

static const NgText *key_of(DevicesByValue *table, const PropertyValue *value) {
    table->key.length = 0;
    ng_text_append(&table->key, &(char){(char)value->kind}, 1);
    ng_text_append(&table->key, value->text, (size_t)value->length);
    return &table->key;
}

static DeviceSet *devices_with(DevicesByValue *table, const PropertyValue *value) {
    const NgText *key = key_of(table, value);
    int number = name_table_intern(&table->values, key->data, key->length);

    if (number == table->count)
        NG_PUSH(table->sets, table->count, table->capacity, (DeviceSet){0});
    return &table->sets[number];
}

/* A device with no value of its own inherits its node's. */
static DevicesByValue sort_by_value(const DeviceList *list, const char *property,
                                    const PropertyValues *of_node) {
    DevicesByValue table = {0};
    DeviceSet inheriting = device_set_first(list ? list->count : 1);

    for (DeviceValue own = {0}; list && device_list_next_value(list, &own);) {
        if (strcmp(own.property, property) != 0)
            continue;
        device_set_add(devices_with(&table, &own.value), own.device);
        inheriting.words[own.device / 64] &= ~((uint64_t)1 << (own.device % 64));
    }
    NG_FOREACH (value, of_node->items, of_node->count) {
        DeviceSet *set = devices_with(&table, value);
        *set = device_set_or(*set, inheriting);
    }
    return table;
}

static DeviceSet matching(DevicesByValue *table, const MatchRule *match) {
    DeviceSet found = {0};

    NG_FOREACH (value, match->values, match->count) {
        const NgText *key = key_of(table, value);
        int number = name_table_find(&table->values, key->data, key->length);

        if (number >= 0 && table->sets)
            found = device_set_or(found, table->sets[number]);
    }
    return found;
}

/* Replaces each group by what it has in common with each of the sets. */
static bool refine(DeviceGroups *groups, const DeviceSet *sets, int count, NgError *error) {
    KeyTable seen = {.width = sizeof(DeviceSet) / sizeof(Ref)};
    DeviceGroups finer = {0};
    int capacity = 0;

    NG_FOREACH (group, groups->items, groups->count) {
        ng_check_interrupts();
        NG_FOREACH (set, sets, count) {
            DeviceSet common = device_set_and(*group, *set);
            Ref key[sizeof(DeviceSet) / sizeof(Ref)];

            memcpy(key, &common, sizeof(key));
            if (device_set_is_empty(&common) || (int)key_table_add(&seen, key) < finer.count)
                continue;
            if (finer.count == DEVICE_MAX_GROUPS)
                return ng_fail(error, NG_LIMIT, "a node's devices fall into more than %d groups",
                               DEVICE_MAX_GROUPS);
            NG_PUSH(finer.items, finer.count, capacity, common);
        }
    }
    key_table_free(&seen);
    *groups = finer;
    return true;
}

bool device_groups(const DeviceList *list, const DeviceRule *rule, const PropertyValues *of_node,
                   DeviceGroups *groups, NgError *error) {
    *groups = (DeviceGroups){1, NG_NEW(DeviceSet, 1)};
    groups->items[0] = device_set_first(list ? list->count : 1);
    for (int i = 0; i < device_rule_width(rule); i++) {
        DevicesByValue table = sort_by_value(list, device_rule_property(rule, i), &of_node[i]);
        bool refines =
            i < rule->match_count
                ? refine(groups, (DeviceSet[]){matching(&table, &rule->matches[i])}, 1, error)
                : refine(groups, table.sets, table.count, error);

        if (!refines)
            return false;
    }
    return true;
}

bool device_groups_cover(const DeviceGroups *groups, const DeviceSet *devices) {
    NG_FOREACH (group, groups->items, groups->count)
        if (device_set_within(devices, group))
            return true;
    return false;
}
