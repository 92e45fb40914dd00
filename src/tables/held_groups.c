#include "tables/held_groups.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "pg/json_value.h"

static List *add_value(List *values, const JsonbValue *json) {
    PropertyValue *value = palloc(sizeof(PropertyValue));

    return json_property_value(json, value) ? lappend(values, value) : values;
}

List *node_groups_of(Jsonb *properties, const char *property) {
    const JsonbValue *value = properties ? json_find(&properties->root, property) : NULL;
    List *values = NIL;

    CHECK_FOR_INTERRUPTS();
    if (!value || value->type != jbvBinary)
        return value ? add_value(values, value) : values;

    JsonbContainer *array = value->val.binary.data;
    for (uint32 i = 0; JsonContainerIsArray(array) && i < JsonContainerSize(array); i++)
        values = add_value(values, getIthJsonbValueFromContainer(array, i));
    return values;
}

char *node_group_key(const char *property, const PropertyValue *value) {
    return psprintf("%d %zu %s%.*s", value->kind, strlen(property), property, value->length,
                    value->text);
}

PropertyValue node_group_value(const char *key) {
    char *rest;
    PropertyKind kind = (PropertyKind)strtol(key, &rest, 10);
    long property_length = strtol(rest, &rest, 10);

    rest += 1 + property_length;
    return (PropertyValue){kind, (int)strlen(rest), rest};
}

static List *keys_of(Jsonb *properties, const char *property) {
    List *keys = node_groups_of(properties, property);
    ListCell *cell;

    foreach (cell, keys)
        lfirst(cell) = node_group_key(property, lfirst(cell));
    return keys;
}

/* A booking has a row for each of its nodes, and they all make the same claim on their group. */
static void add_claim(Claims *claims, const Allocation *holder) {
    const Claim *last = claims->count ? &claims->items[claims->count - 1] : NULL;

    if (!last || last->reservation != holder->reservation ||
        last->during.start != holder->during.start || last->during.end != holder->during.end ||
        last->turnaround != holder->turnaround)
        claims_add(claims, (Claim){.reservation = holder->reservation,
                                   .kind = CLAIM_GROUP,
                                   .during = holder->during,
                                   .source = holder,
                                   .turnaround = holder->turnaround});
}

void held_groups_add(HeldGroups *groups, const Allocation *holder, Jsonb *properties) {
    NG_FOREACH (property, holder->exclusive_groups.names, holder->exclusive_groups.count) {
        List *keys = keys_of(properties, *property);
        ListCell *cell;

        groups->properties = list_append_unique(groups->properties, makeString(pstrdup(*property)));
        foreach (cell, keys) {
            int group = name_table_intern(&groups->keys, lfirst(cell), strlen(lfirst(cell)));
            if (group == list_length(groups->claims))
                groups->claims = lappend(groups->claims, NG_NEW(Claims, 1));
            add_claim(list_nth(groups->claims, group), holder);
        }
    }
    /* The table grows during a search, and later searches may run in a short-lived context. */
    name_table_find(&groups->keys, "", 0);
}

/* The Claims of each group that the node is in. */
static List *groups_around(HeldGroups *groups, Jsonb *properties) {
    List *found = NIL;
    ListCell *property, *key;

    foreach (property, groups->properties) {
        List *keys = keys_of(properties, strVal(lfirst(property)));
        foreach (key, keys) {
            int group = name_table_find(&groups->keys, lfirst(key), strlen(lfirst(key)));
            if (group >= 0)
                found = lappend(found, list_nth(groups->claims, group));
        }
    }
    return found;
}

bool held_groups_contain(HeldGroups *groups, Jsonb *properties) {
    return groups_around(groups, properties) != NIL;
}

void held_groups_add_claims(HeldGroups *groups, Jsonb *properties, Claims *claims) {
    List *around = groups_around(groups, properties);
    ListCell *cell;

    foreach (cell, around) {
        const Claims *of_group = lfirst(cell);
        NG_FOREACH (claim, of_group->items, of_group->count)
            claims_add(claims, *claim);
    }
}
