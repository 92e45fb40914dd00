/* The groups that come nearest to serving a request, and the nodes that keep them from it. */
#include "explain/explain_report.h"

#include "placement/eligibility/device_need.h"
#include "placement/search/least_demand.h"
#include "placement/choice/plain.h"
#include "placement/search/property_test.h"
#include "tables/nodes/vocabulary.h"

#define MAX_GROUPS_SHOWN 3
#define MAX_SUSPECTS 1000
#define MAX_SUSPECTS_BRIEF 100

typedef struct NearGroup {
    const Ref *key;
    const Slot *members; /* The nodes that would serve if they were idle. */
    uint32_t size, eligible;
} NearGroup;

Partition explain_partition(const Fleet *fleet, const TermList *same, const Mask *nodes) {
    Slot *slots = ng_alloc(sizeof(Slot) * (fleet->root->nodes.count + 1));
    uint32_t count = fleet_list_slots(fleet, nodes, slots);
    Partition groups = {0};
    Subset subset;
    NgError error = {0};

    if (!same->count) {
        groups = (Partition){{.count = count > 0}, NG_NEW(uint32_t, 2), slots};
        groups.starts[1] = count;
        return groups;
    }
    if (count && subset_find(fleet, same, &subset) &&
        !partition_nodes(fleet, &subset, NULL, slots, count, &groups, &error))
        ng_raise(&error);
    ng_free(slots);
    return groups;
}

int64 explain_largest_group(const Fleet *fleet, const TermList *same, const Mask *nodes) {
    Partition groups = explain_partition(fleet, same, nodes);
    uint32_t largest = 0;

    for (uint32_t i = 0; i < groups.keys.count; i++)
        largest = Max(largest, groups.starts[i + 1] - groups.starts[i]);
    return largest;
}

static bool is_in(const Mask *nodes, Slot slot) {
    return mask_has(&nodes[slot / BLOCK_SLOTS], slot);
}

/* A group that is large enough once it is idle comes before any that never will be. */
static bool is_nearer(const Search *search, int64 needed, const NearGroup *a, const NearGroup *b) {
    if ((a->size >= needed) != (b->size >= needed))
        return a->size >= needed;
    if (a->eligible != b->eligible)
        return a->eligible > b->eligible;
    if (a->size != b->size)
        return a->size > b->size;
    return fleet_compare_keys(search->fleet, a->key, b->key, search->shape->same.count) < 0;
}

static const char *group_name(const Search *search, const NearGroup *group) {
    const TermList *same = &search->shape->same;
    NgText text = {0};

    for (int i = 0; i < same->count; i++)
        ng_text_printf(&text, "%s%s %s", i ? ", " : "", same->names[i],
                       explain_excerpt(fleet_entry(search->fleet, group->key[i])->bytes));
    return text.data ? text.data : "the fleet";
}

static Quantity usable(const Room *room, const DeviceNeeds *devices, Slot slot, const char *term) {
    Quantity free = room_free(room, slot, fleet_find_term(room->fleet, term));
    DeviceNeed *need = device_needs_find(devices, term);

    return need ? device_need_most(need, slot, free) : free;
}

/* For `total` and `tasks`, adds to the row what the group's eligible nodes have between them. */
static void add_supply(const Search *search, const NearGroup *group, const Mask *eligible,
                       ExplainRow *row) {
    const RequestPart *shape = search->shape;
    Resources wanted = least_share(&shape->total);
    Resources supply = {wanted.count, NG_NEW(ResourceAmount, wanted.count)};
    Room room = search_room(search, NULL);
    DeviceNeeds devices = device_needs_of(search, &room, &search->shape, 1);
    int64 tasks = 0;

    for (int k = 0; k < wanted.count; k++)
        supply.items[k].term = wanted.items[k].term;
    for (uint32_t i = 0; i < group->size && (wanted.count || shape->tasks); i++) {
        Quantity fitting = is_in(eligible, group->members[i]) ? shape->tasks : 0;
        for (int k = 0; k < wanted.count && is_in(eligible, group->members[i]); k++)
            supply.items[k].amount +=
                usable(&room, &devices, group->members[i], wanted.items[k].term);
        for (int k = 0; k < shape->per_task.count; k++) {
            const ResourceAmount *task = &shape->per_task.items[k];
            Quantity free = usable(&room, &devices, group->members[i], task->term);
            fitting = Min(fitting, free / task->amount);
        }
        tasks += (int64)fitting;
        ng_check_interrupts();
    }
    if (shape->tasks) {
        row->detail = psprintf("%s, with room for %s (%d asked for)", row->detail,
                               explain_count(tasks, "task"), shape->tasks);
        explain_put_number(row, "tasks", tasks);
    }
    if (wanted.count) {
        const char *has = vocabulary_print(&supply);
        row->detail = psprintf("%s, with %s in all (%s asked for)", row->detail, has,
                               vocabulary_print(&wanted));
        explain_put_text(row, "total", has);
    }
}

static ExplainRow *describe(const Explanation *explanation, const Search *search,
                            const NearGroup *group, const Mask *eligible) {
    int64 shortfall = Max(explanation->needed - group->eligible, 0);
    Jsonb *key = search_group_key(search, &search->shape->same, group->key);
    const char *size = explain_count(group->size, "suitable node");
    ExplainRow *row = explain_row(
        "group", group->eligible,
        psprintf("%s has %s%s", group_name(search, group),
                 explanation->impossible ? size : psprintf("%u of %s free", group->eligible, size),
                 shortfall ? psprintf(", %lld too few", (long long)shortfall) : ""));
    Search counted = *search;

    explain_put_json(row, "group_key", JsonbToCString(NULL, &key->root, (int)VARSIZE(key)));
    explain_put_number(row, "size", group->size);
    explain_put_number(row, "eligible", group->eligible);
    explain_put_number(row, "needed", explanation->needed);
    explain_put_number(row, "shortfall", shortfall);
    counted.pretend_idle = explanation->impossible;
    add_supply(&counted, group, eligible, row);
    return row;
}

static void suspect(const Explanation *explanation, IdList *ids, int64 id) {
    if (ids->count < (explanation->brief ? MAX_SUSPECTS_BRIEF : MAX_SUSPECTS))
        id_list_add(ids, id);
}

/* Suspects the nodes that are booked in the windows and share a value with a blocked one. */
static void find_neighbours(Explanation *explanation, const Fleet *fleet, const char *property) {
    const Windows *windows = &explanation->windows;
    Suspects *suspects = &explanation->suspects;
    PropertyTest is_nearby = {.term = fleet_find_term(fleet, property), .values.width = 1};

    NG_FOREACH (id, suspects->blocked.items, suspects->blocked.count) {
        Codes values = fleet_values(fleet, is_nearby.term, fleet_find_id(fleet, *id));
        NG_FOREACH (value, values.items, values.count)
            key_table_add(&is_nearby.values, value);
    }
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        Mask nearby =
            property_test_block(fleet, &is_nearby, block, fleet_block(fleet, block)->booked);

        ng_check_interrupts();
        MASK_FOREACH (at, nearby) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;
            Calendar calendar = fleet_calendar(fleet, slot);
            if (calendar_flags_in(&calendar, windows->spans, windows->count,
                                  suspects->wanted.turnaround))
                suspect(explanation, &suspects->neighbours, fleet_id(fleet, slot));
        }
    }
}

/*
 * A plain request without a filter claims just its share. Any other may depend on how much is free,
 * even on an eligible node, so it counts as wanting the node to itself.
 */
static void find_suspects(Explanation *explanation, const Search *search, const NearGroup *groups,
                          int count, const Mask *eligible) {
    const Fleet *fleet = search->fleet;
    LeastDemand least = least_demand(fleet, search->shape);
    bool is_plain = plain_serves(search->shape);
    bool shares = is_plain && !least.exclusive && !search->shape->filter_count;

    explanation->suspects.wanted = (Claim){.kind = shares ? CLAIM_SHARE : CLAIM_EXCLUSIVE,
                                           .amount = least.share,
                                           .turnaround = search->turnarounds.longest};
    NG_FOREACH (group, groups, count) {
        for (uint32_t i = 0; i < group->size && group->size >= explanation->needed; i++) {
            Slot slot = group->members[i];
            if (!is_in(eligible, slot) ||
                (!is_plain && mask_has(&fleet_block(fleet, slot / BLOCK_SLOTS)->booked, slot)))
                suspect(explanation, &explanation->suspects.blocked, fleet_id(fleet, slot));
        }
    }
    NG_FOREACH (property, least.exclusive_groups.names, least.exclusive_groups.count)
        find_neighbours(explanation, fleet, *property);
}

void explain_nearest_groups(Explanation *explanation, const Search *search, const Mask *suitable,
                            const Mask *eligible) {
    Partition groups = explain_partition(search->fleet, &search->shape->same, suitable);
    NearGroup nearest[MAX_GROUPS_SHOWN + 1];
    int count = 0;

    for (uint32_t i = 0; i < groups.keys.count; i++) {
        NearGroup group = {groups.keys.width ? key_table_key(&groups.keys, i) : NULL,
                           &groups.members[groups.starts[i]],
                           groups.starts[i + 1] - groups.starts[i]};
        int at = count;

        for (uint32_t k = 0; k < group.size; k++)
            group.eligible += is_in(eligible, group.members[k]);
        for (; at > 0 && is_nearer(search, explanation->needed, &group, &nearest[at - 1]); at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = group;
        count = Min(count + 1, explanation->brief ? 1 : MAX_GROUPS_SHOWN);
    }
    for (int i = 0; i < count; i++)
        explanation->groups =
            lappend(explanation->groups, describe(explanation, search, &nearest[i], eligible));
    if (!explanation->impossible)
        find_suspects(explanation, search, nearest, count, eligible);
}
