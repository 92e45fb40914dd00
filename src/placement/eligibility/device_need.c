#include "placement/eligibility/device_need.h"

#include "utils/memutils.h"

#include "core/fleet/columns/masks.h"

#define CACHED_GROUPINGS 16

/* From so many alike nodes on, it is quicker to compare their whole block. */
#define NODES_WORTH_A_PAGE 8

/* The groups depend on the devices' properties, and on the node's values of those in the rule. */
typedef struct Grouping {
    const DeviceList *list;
    Ref *node_codes;
    DeviceGroups groups;
} Grouping;

typedef struct GroupCache {
    MemoryContext context;
    Ref *properties, *node_codes; /* One for each property of the rule. */
    DeviceSet all;                /* Without a rule, this is the one group. */
    int count;                    /* All that were ever made. The oldest is replaced. */
    Grouping groupings[CACHED_GROUPINGS];
} GroupCache;

static bool takes(const RequestPart *leaf, const char *name) {
    return leaf->whole || demands_find(&leaf->per_node, name) || demands_find(&leaf->total, name) ||
           resources_amount(&leaf->per_task, name);
}

static DeviceDemand least_of(const RequestPart *leaf, const char *name, Quantity per_task) {
    const Demand *per_node = demands_find(&leaf->per_node, name);
    Quantity base = per_node ? per_node->amounts.ranges[0].low : 0;

    return leaf->tasks ? (DeviceDemand){base + per_task, 1, per_task}
                       : (DeviceDemand){base, leaf->tasks_per_node, per_task};
}

static GroupCache *cache_for(const Fleet *fleet, const DeviceRule *rule) {
    GroupCache *cache = palloc0(sizeof(GroupCache));
    int width = device_rule_width(rule);

    cache->context = CurrentMemoryContext;
    cache->properties = NG_NEW(Ref, width);
    cache->node_codes = NG_NEW(Ref, width);
    for (int i = 0; i < width; i++)
        cache->properties[i] = fleet_find_term(fleet, device_rule_property(rule, i));
    return cache;
}

static void add_need(DeviceNeeds *needs, int *capacity, DeviceNeed need,
                     const RequestPart *const *path, int depth) {
    const RequestPart *leaf = need.leaf;

    if (!takes(leaf, need.name) || device_needs_find(needs, need.name))
        return;
    need.term = fleet_find_term(need.search->fleet, need.name);
    need.rule = device_rule_of(path, depth, need.name);
    need.per_task = resources_amount(
        leaf->tasks_per_node ? &leaf->written->per_task : &leaf->per_task, need.name);
    need.least = least_of(leaf, need.name, need.per_task);
    need.cache = cache_for(need.search->fleet, &need.rule);
    need.pages = palloc(sizeof(DevicePages));
    need.pages->block = UINT32_MAX;
    NG_PUSH(needs->items, needs->count, *capacity, need);
}

DeviceNeeds device_needs_of(const Search *search, const Room *room, const RequestPart *const *path,
                            int depth) {
    const Fleet *fleet = search->fleet;
    DeviceNeeds needs = {0};
    int capacity = 0;

    if (!depth || path[depth - 1]->part_count)
        return needs;

    DeviceNeed need = {.search = search, .leaf = path[depth - 1], .room = *room};
    for (int i = 0; i < depth; i++) {
        NG_FOREACH (rule, path[i]->device_rules, path[i]->device_rule_count) {
            need.name = rule->term;
            add_need(&needs, &capacity, need, path, depth);
        }
    }
    for (Ref term = fleet->root->terms; term && fleet->root->device_list_count;
         term = fleet_term(fleet, term)->next) {
        if (!fleet_has_devices(fleet, term))
            continue;
        need.name = pstrdup(fleet_term_name(fleet, term));
        add_need(&needs, &capacity, need, path, depth);
    }
    return needs;
}

DeviceNeed *device_needs_find(const DeviceNeeds *needs, const char *name) {
    NG_FOREACH (need, needs->items, needs->count)
        if (strcmp(need->name, name) == 0)
            return need;
    return NULL;
}

static PropertyValues values_of(const Fleet *fleet, Ref property, Slot slot) {
    Codes codes = fleet_values(fleet, property, slot);
    PropertyValue *values = NG_NEW(PropertyValue, codes.count);

    for (int i = 0; i < codes.count; i++) {
        const DictionaryEntry *entry = fleet_entry(fleet, codes.items[i]);
        values[i] = (PropertyValue){(PropertyKind)entry->kind, (int)entry->length, entry->bytes};
    }
    return (PropertyValues){codes.count, values};
}

static void fill_grouping(const DeviceNeed *need, Slot slot, Grouping *grouping) {
    const GroupCache *cache = need->cache;
    MemoryContext work =
        AllocSetContextCreate(cache->context, "nodegroup devices", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);
    int width = device_rule_width(&need->rule);
    PropertyValues *of_node = NG_NEW(PropertyValues, width);
    DeviceGroups groups;
    NgError error = {0};

    for (int i = 0; i < width; i++)
        of_node[i] = values_of(need->search->fleet, cache->properties[i], slot);
    if (!device_groups(grouping->list, &need->rule, of_node, &groups, &error))
        ng_raise(&error);

    size_t size = groups.count * sizeof(DeviceSet);
    MemoryContextSwitchTo(cache->context);
    grouping->node_codes = ng_realloc(grouping->node_codes, width * sizeof(Ref));
    memcpy(grouping->node_codes, cache->node_codes, width * sizeof(Ref));
    grouping->groups = (DeviceGroups){groups.count, ng_realloc(grouping->groups.items, size)};
    if (size)
        memcpy(grouping->groups.items, groups.items, size);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(work);
}

/* Lists often differ only in their names. */
static bool have_same_properties(const DeviceList *a, const DeviceList *b) {
    return a == b || (a && b && a->count == b->count && a->properties_size == b->properties_size &&
                      memcmp(a->bytes, b->bytes, a->properties_size) == 0);
}

static Ref code_of(const Fleet *fleet, Ref property, Slot slot) {
    return property ? column_word(fleet->arena, &fleet_term(fleet, property)->codes, slot) : 0;
}

DeviceGroups device_need_groups(DeviceNeed *need, Slot slot) {
    const DeviceList *list = device_need_list(need, slot);
    GroupCache *cache = need->cache;
    int width = device_rule_width(&need->rule);

    if (!width) {
        cache->all = device_set_first(list ? list->count : 1);
        return (DeviceGroups){1, &cache->all};
    }
    for (int i = 0; i < width; i++)
        cache->node_codes[i] = code_of(need->search->fleet, cache->properties[i], slot);
    NG_FOREACH (known, cache->groupings, Min(cache->count, CACHED_GROUPINGS))
        if (memcmp(known->node_codes, cache->node_codes, width * sizeof(Ref)) == 0 &&
            have_same_properties(known->list, list))
            return known->groups;

    Grouping *grouping = &cache->groupings[cache->count++ % CACHED_GROUPINGS];
    grouping->list = list;
    fill_grouping(need, slot, grouping);
    return grouping->groups;
}

static int compare_held(const void *node, const void *held) {
    return NG_COMPARE(*(const int64 *)node, ((const HeldDevices *)held)->node);
}

const DeviceShares *devices_held_on(const RequestPart *part, int64 node) {
    const HeldDevices *held = part->held_count ? bsearch(&node, part->held, part->held_count,
                                                         sizeof(HeldDevices), compare_held)
                                               : NULL;

    return held ? &held->devices : NULL;
}

/* In a repair, the reservation is out of the way, but some of its devices stay where they are. */
static bool has_staying_devices(const Search *search) {
    return search->shape && search->shape->part_count && search->shape->held_count;
}

static void subtract_staying(const DeviceNeed *need, Slot slot, const DeviceList *list,
                             DeviceAmount *room) {
    const RequestPart *shape = need->search->shape;
    int64 node = fleet_id(need->search->fleet, slot);

    NG_FOREACH (held, shape->held, shape->held_count) {
        DeviceAmount amounts[DEVICES_MAX];

        if (held->node != node)
            continue;

        DeviceShares of_term = device_shares_of(&held->devices, need->name);
        device_list_amounts(list, &of_term, amounts);
        for (int device = 0; device < list->count; device++)
            room[device] = (DeviceAmount)Max(room[device] - amounts[device], 0);
    }
}

void device_need_open_block(DeviceNeed *need, uint32_t block) {
    if (need->pages->block != block)
        device_pages_open(need->pages, &need->room, need->term, block);
}

/* Opening a block for one node would cost more than that node's calendar. */
void device_need_room(DeviceNeed *need, Slot slot, const DeviceList *list, DeviceAmount *room) {
    if (need->pages->block == slot / BLOCK_SLOTS)
        device_pages_read(need->pages, slot, list, room);
    else
        room_devices(&need->room, slot, need->term, list, room);
    if (has_staying_devices(need->search))
        subtract_staying(need, slot, list, room);
}

/* A node that is taken whole gives all the devices that are available. */
static bool allows_whole_node(const DeviceNeed *need, const DeviceList *list,
                              const DeviceGroups *groups) {
    DeviceSet given = {0};

    for (int device = 0; device < list->count; device++)
        if (!need->room.window_count || !device_set_has(&list->unavailable, device))
            device_set_add(&given, device);
    return !device_rule_width(&need->rule) ||
           (!device_set_is_empty(&given) && device_groups_cover(groups, &given));
}

bool device_need_is_met(DeviceNeed *need, Slot slot) {
    const DeviceList *list = device_need_list(need, slot);
    DeviceGroups groups = device_need_groups(need, slot);
    DeviceAmount room[DEVICES_MAX];

    if (!need->leaf->whole && !need->least.amount)
        return true;
    if (need->leaf->tasks_per_node && room_free(&need->room, slot, need->term) < need->least.amount)
        return false;
    if (!list)
        return groups.count > 0;
    if (need->leaf->whole)
        return allows_whole_node(need, list, &groups);
    device_need_room(need, slot, list, room);
    return device_demand_fits(room, &groups, &need->least);
}

/* A total that no per_node share divides takes whole devices, and one piece for its fraction. */
static Quantity in_whole_devices(const RangeSet *totals, int largest) {
    int fraction = largest % DEVICE_WHOLE, wanted = (int)(totals->ranges[0].low % QUANTITY_ONE);

    if (!rangeset_is_single(totals) && totals->step < QUANTITY_ONE)
        return largest;
    return largest - fraction + (fraction >= wanted ? wanted : 0);
}

static Quantity most_on(DeviceNeed *need, Slot slot, const DeviceList *list,
                        const DeviceGroups *groups) {
    const RequestPart *leaf = need->leaf;
    const Demand *per_node = demands_find(&leaf->per_node, need->name);
    const Demand *total = demands_find(&leaf->total, need->name);
    DeviceAmount room[DEVICES_MAX];

    device_need_room(need, slot, list, room);
    if (!need->per_task) {
        int largest = device_largest_share(room, groups);
        return total && !per_node ? in_whole_devices(&total->amounts, largest) : largest;
    }
    if (!leaf->tasks || (per_node && !rangeset_is_single(&per_node->amounts)))
        return device_room_sum(list, room);

    Quantity base = need->least.amount - need->per_task;
    int tasks = device_most_tasks(room, groups, base, need->per_task, leaf->tasks);
    return tasks < 0 ? 0 : base + need->per_task * tasks;
}

Quantity device_need_most(DeviceNeed *need, Slot slot, Quantity free) {
    const DeviceList *list = device_need_list(need, slot);
    DeviceGroups groups = device_need_groups(need, slot);
    Quantity most = !groups.count ? 0 : list ? most_on(need, slot, list, &groups) : free;

    return Min(free, most);
}

static Mask with_code(const Ref *page, Slot like, Mask nodes) {
    Mask others = nodes;

    if (!page)
        return nodes;
    masks_keep_other_than(&others, page, page[like % BLOCK_SLOTS]);
    return mask_without(nodes, others);
}

/* Those of the nodes that have the same list and the same groups as this one. */
static Mask alike_to(const DeviceNeed *need, Slot slot, Mask nodes) {
    const Fleet *fleet = need->search->fleet;

    nodes = with_code(need->pages->lists, slot, nodes);
    NG_FOREACH (property, need->cache->properties, device_rule_width(&need->rule))
        if (*property)
            nodes = with_code(
                column_page(fleet->arena, &fleet_term(fleet, *property)->codes, slot / BLOCK_SLOTS),
                slot, nodes);
    return nodes;
}

/* For settled nodes that are alike, and a share without tasks. */
static Mask keep_by_pages(const DeviceNeed *need, const DeviceGroups *groups, Mask nodes) {
    int16_t wholes[BLOCK_SLOTS], fractions[BLOCK_SLOTS];
    PieceRun runs[PIECE_RUNS];
    Mask met = {0};

    device_pieces(&need->least, runs);
    NG_FOREACH (group, groups->items, groups->count) {
        Mask more[] = {nodes, nodes, nodes};
        int16_t count = (int16_t)Min(runs[0].count, DEVICES_MAX + 1);

        device_pages_count(need->pages, group, wholes, fractions);
        masks_keep_above(&more[0], wholes, count);
        masks_keep_above(&more[1], wholes, (int16_t)(count - 1));
        masks_keep_above(&more[2], fractions, (int16_t)(runs[1].size - 1));
        met = mask_or(met, mask_or(more[0], mask_and(more[1], more[2])));
    }
    return met;
}

static Mask keep_alike_met(DeviceNeed *need, Slot first, Mask nodes) {
    Mask met = {0};

    if (!need->leaf->tasks_per_node && (need->leaf->whole || !device_need_list(need, first)))
        return device_need_is_met(need, first) ? nodes : met;
    if (!need->per_task && !need->leaf->tasks_per_node && !has_staying_devices(need->search) &&
        mask_count(nodes) >= NODES_WORTH_A_PAGE) {
        DeviceGroups groups = device_need_groups(need, first);

        met = keep_by_pages(need, &groups, mask_without(nodes, need->pages->unsettled));
        nodes = mask_and(nodes, need->pages->unsettled);
    }
    MASK_FOREACH (at, nodes)
        mask_set(&met, at, device_need_is_met(need, first - first % BLOCK_SLOTS + (Slot)at));
    return met;
}

/* Whether room_keep_fitting has left anything to test. */
static bool needs_test(const DeviceNeed *need) {
    if (!need->leaf->whole && !need->least.amount)
        return false;
    return device_rule_width(&need->rule) || has_staying_devices(need->search) ||
           (need->per_task && need->per_task != need->least.amount);
}

Mask device_needs_keep_met(const DeviceNeeds *needs, uint32_t block, Mask nodes) {
    NG_FOREACH (need, needs->items, needs->count) {
        Mask untested = nodes;

        if (!mask_any(nodes) || !needs_test(need))
            continue;
        device_need_open_block(need, block);
        nodes = (Mask){0};
        for (uint32_t word = 0; word < BLOCK_WORDS; word++) {
            while (untested.words[word]) {
                Slot first =
                    block * BLOCK_SLOTS + word * 64 + __builtin_ctzll(untested.words[word]);
                Mask alike = alike_to(need, first, untested);

                nodes = mask_or(nodes, keep_alike_met(need, first, alike));
                untested = mask_without(untested, alike);
            }
        }
    }
    return nodes;
}
