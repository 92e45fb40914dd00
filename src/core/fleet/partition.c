#include "core/fleet/partition.h"

#include "core/base/sort.h"

#define PARTITION_MAX_MEMBERSHIPS 100000000U

bool subset_find(const Fleet *fleet, const TermList *names, Subset *subset) {
    subset->width = names->count;
    if (names->count > SUBSET_MAX_PROPERTIES)
        return false;
    for (int i = 0; i < names->count; i++) {
        subset->terms[i] = fleet_find_term(fleet, names->names[i]);
        if (!subset->terms[i] || !fleet_term(fleet, subset->terms[i])->property_nodes)
            return false;
    }
    return true;
}

void node_keys_start(NodeKeys *keys, const Fleet *fleet, const Subset *subset, const Ref *fixed,
                     Slot slot) {
    uint64_t count = 1;

    NG_ASSERT(subset->width <= SUBSET_MAX_PROPERTIES);
    keys->width = subset->width;
    for (int i = 0; i < subset->width && count; i++) {
        Codes values =
            fixed && fixed[i] ? (Codes){1, &fixed[i]} : fleet_values(fleet, subset->terms[i], slot);
        count = NG_MIN(count * (uint64_t)values.count, NODE_MAX_GROUPS + 1);
        keys->values[i] = values;
        keys->places[i] = 0;
        keys->key[i] = values.count ? values.items[0] : 0;
    }
    keys->count = (uint32_t)count;
}

void node_keys_next(NodeKeys *keys) {
    for (int i = 0; i < keys->width; i++) {
        if (++keys->places[i] == keys->values[i].count)
            keys->places[i] = 0;
        keys->key[i] = keys->values[i].items[keys->places[i]];
        if (keys->places[i])
            return;
    }
}

typedef struct Membership {
    uint32_t group;
    Slot slot;
} Membership;

static bool too_many_groups(const Fleet *fleet, Slot slot, NgError *error) {
    ng_fail(error, NG_LIMIT, "the array properties of node \"%s\" put it in too many groups",
            fleet_name(fleet, slot)->bytes);
    return ng_hint(error, "A node may be in %d groups, and all nodes together in %u.",
                   NODE_MAX_GROUPS, PARTITION_MAX_MEMBERSHIPS);
}

bool partition_nodes(const Fleet *fleet, const Subset *subset, const Ref *fixed, const Slot *slots,
                     uint32_t count, Partition *partition, NgError *error) {
    uint32_t membership_count = 0, room = count;
    Membership *memberships = ng_alloc(count * sizeof(Membership));
    NodeKeys keys;

    *partition = (Partition){.keys.width = subset->width};
    for (uint32_t i = 0; i < count; i++) {
        node_keys_start(&keys, fleet, subset, fixed, slots[i]);
        if (keys.count > NODE_MAX_GROUPS || membership_count > PARTITION_MAX_MEMBERSHIPS)
            return too_many_groups(fleet, slots[i], error);
        if (keys.count > 1 || i % 4096 == 0)
            ng_check_interrupts();
        for (uint32_t k = 0; k < keys.count; k++) {
            if (k)
                node_keys_next(&keys);
            NG_PUSH(memberships, membership_count, room,
                    (Membership){key_table_add(&partition->keys, keys.key), slots[i]});
        }
    }

    /* Counted two places up, so that filling leaves each start where it belongs. */
    uint32_t *starts = NG_NEW(uint32_t, partition->keys.count + 2);
    for (uint32_t i = 0; i < membership_count; i++) {
        ng_check_interrupts_at(i);
        starts[memberships[i].group + 2]++;
    }
    for (uint32_t group = 0; group < partition->keys.count; group++)
        starts[group + 2] += starts[group + 1];
    partition->starts = starts;
    partition->members = ng_alloc(membership_count * sizeof(Slot));
    for (uint32_t i = 0; i < membership_count; i++) {
        ng_check_interrupts_at(i);
        partition->members[starts[memberships[i].group + 1]++] = memberships[i].slot;
    }
    ng_free(memberships);
    return true;
}

void partition_free(Partition *partition) {
    key_table_free(&partition->keys);
    ng_free(partition->starts);
    ng_free(partition->members);
}

void sort_by_rank(uint32_t *order, uint32_t count, const uint32_t *ranks, uint32_t bound) {
    uint32_t *starts = NG_NEW(uint32_t, bound + 1);
    uint32_t *unsorted =
        memcpy(ng_alloc(count * sizeof(uint32_t)), order, count * sizeof(uint32_t));

    for (uint32_t i = 0; i < count; i++)
        starts[ranks[i] + 1]++;
    for (uint32_t rank = 0; rank < bound; rank++)
        starts[rank + 1] += starts[rank];
    for (uint32_t i = 0; i < count; i++)
        order[starts[ranks[unsorted[i]]]++] = unsorted[i];
    ng_free(starts);
    ng_free(unsorted);
}

typedef struct ValueText {
    const char *text;
    uint32_t number;
} ValueText;

static int compare_texts(const void *a, const void *b) {
    return strcmp(((const ValueText *)a)->text, ((const ValueText *)b)->text);
}

/* Ranks each group by the text of its value in one column. Each distinct value is sorted once. */
static uint32_t rank_by_text(const Fleet *fleet, const KeyTable *keys, int column,
                             uint32_t *ranks) {
    KeyTable values = {.width = 1};
    for (uint32_t group = 0; group < keys->count; group++) {
        ng_check_interrupts_at(group);
        ranks[group] = key_table_add(&values, &key_table_key(keys, group)[column]);
    }

    ValueText *texts = ng_alloc(values.count * sizeof(ValueText));
    uint32_t *value_ranks = ng_alloc(values.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < values.count; i++)
        texts[i] = (ValueText){fleet_entry(fleet, values.keys[i])->bytes, i};
    ng_sort(texts, values.count, sizeof(ValueText), compare_texts);
    for (uint32_t i = 0, rank = 0; i < values.count; i++) {
        rank += i && compare_texts(&texts[i - 1], &texts[i]) != 0;
        value_ranks[texts[i].number] = rank;
    }
    for (uint32_t group = 0; group < keys->count; group++)
        ranks[group] = value_ranks[ranks[group]];

    ng_free(texts);
    ng_free(value_ranks);
    key_table_free(&values);
    return values.count;
}

uint32_t *partition_key_order(const Fleet *fleet, const Partition *partition) {
    const KeyTable *keys = &partition->keys;
    uint32_t *order = ng_alloc(keys->count * sizeof(uint32_t));
    uint32_t *ranks = ng_alloc(keys->count * sizeof(uint32_t));

    for (uint32_t group = 0; group < keys->count; group++)
        order[group] = group;
    for (int column = keys->width - 1; column >= 0; column--) {
        ng_check_interrupts();
        for (uint32_t group = 0; group < keys->count; group++)
            ranks[group] = fleet_entry(fleet, key_table_key(keys, group)[column])->kind;
        sort_by_rank(order, keys->count, ranks, ENTRY_ARRAY);
    }
    for (int column = keys->width - 1; column >= 0; column--) {
        ng_check_interrupts();
        sort_by_rank(order, keys->count, ranks, rank_by_text(fleet, keys, column, ranks));
    }
    ng_free(ranks);
    return order;
}
