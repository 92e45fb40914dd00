#include "placement/search/least_demand.h"

#include "placement/search/fleet_terms.h"

#define TOO_MANY_NODES ((Quantity)UINT32_MAX)

Resources least_share(const Demands *demands) {
    Resources share = {0, demands->count ? NG_NEW(ResourceAmount, demands->count) : NULL};

    NG_FOREACH (demand, demands->items, demands->count)
        if (demand->amounts.count && demand->amounts.ranges[0].low > 0)
            share.items[share.count++] =
                (ResourceAmount){demand->term, demand->amounts.ranges[0].low};
    return share;
}

static Quantity largest_capacity(const Fleet *fleet, const char *name) {
    Ref term = fleet_find_term(fleet, name);
    const TermAmount *last = NULL;
    Quantity largest = 0;

    for (Slot slot = 0; term && slot < fleet->root->slot_count; slot++) {
        const TermAmount *capacity = fleet_capacity(fleet, slot).items;
        if (capacity != last)
            largest = Max(largest, fleet_total(fleet, slot, term));
        last = capacity;
    }
    return largest;
}

static Quantity nodes_to_hold(Quantity amount, Quantity per_node) {
    return per_node ? Min((amount + per_node - 1) / per_node, TOO_MANY_NODES) : TOO_MANY_NODES;
}

/* Returns the greater of the two amounts of each term. */
static Resources covering(const Resources *a, const Resources *b) {
    Resources both = {0, NG_NEW(ResourceAmount, a->count + b->count)};
    for (int i = 0; i < a->count; i++)
        both.items[both.count++] = (ResourceAmount){
            a->items[i].term, Max(a->items[i].amount, resources_amount(b, a->items[i].term))};
    for (int i = 0; i < b->count; i++)
        if (!resources_amount(a, b->items[i].term))
            both.items[both.count++] = b->items[i];
    NgError error = {0};
    return resources_normalize(&both, &error) ? both : *a;
}

/* Returns the lesser of the two amounts of each term. */
static Resources common(const Resources *a, const Resources *b) {
    Resources both = {0, NG_NEW(ResourceAmount, a->count)};
    for (int i = 0; i < a->count; i++) {
        Quantity amount = Min(a->items[i].amount, resources_amount(b, a->items[i].term));
        if (amount > 0)
            both.items[both.count++] = (ResourceAmount){a->items[i].term, amount};
    }
    return both;
}

static LeastDemand of_leaf(const Fleet *fleet, const RequestPart *part) {
    Resources per_node = least_share(&part->per_node), total = least_share(&part->total);
    Quantity count = part->node_count == NODES_AMONG ? part->nodes.ranges[0].low / QUANTITY_ONE : 1;

    for (int i = 0; i < total.count; i++) {
        Quantity needed =
            nodes_to_hold(total.items[i].amount, largest_capacity(fleet, total.items[i].term));
        count = Max(count, needed);
    }
    for (int i = 0; i < part->per_task.count; i++) {
        const ResourceAmount *task = &part->per_task.items[i];
        Quantity needed =
            nodes_to_hold(part->tasks, largest_capacity(fleet, task->term) / task->amount);
        count = Max(count, needed);
    }
    return (LeastDemand){Min(count, TOO_MANY_NODES), covering(&per_node, &part->per_task)};
}

static LeastDemand of_part(const Fleet *fleet, const RequestPart *part) {
    LeastDemand least = part->part_count ? (LeastDemand){.exclusive = true} : of_leaf(fleet, part);

    for (int i = 0; i < part->part_count; i++) {
        LeastDemand inner = of_part(fleet, &part->parts[i]);
        Quantity together = least.node_count + inner.node_count * part->parts[i].copies;

        least.node_count = part->share_nodes ? Max(least.node_count, inner.node_count)
                                             : Min(together, TOO_MANY_NODES);
        least.share = i ? common(&least.share, &inner.share) : inner.share;
        least.exclusive &= inner.exclusive;
    }
    least.exclusive |= part->exclusive;
    return least;
}

/* Collects, from the part and all within it, what a count and a share do not describe. */
static void collect_other_rules(const Fleet *fleet, const RequestPart *part, LeastDemand *least,
                                int *exclusive_capacity) {
    least->gains_from_bookings |= part->node_count == NODES_ALL;
    for (int i = 0; i < part->filter_count; i++)
        least->gains_from_bookings |= fleet_terms_reads_room(fleet, &part->filters[i]);
    for (int i = 0; i < part->exclusive_groups.count; i++)
        NG_PUSH(least->exclusive_groups.names, least->exclusive_groups.count, *exclusive_capacity,
                part->exclusive_groups.names[i]);
    for (int i = 0; i < part->part_count; i++)
        collect_other_rules(fleet, &part->parts[i], least, exclusive_capacity);
}

LeastDemand least_demand(const Fleet *fleet, const RequestPart *shape) {
    LeastDemand least = of_part(fleet, shape);
    int exclusive_capacity = 0;

    collect_other_rules(fleet, shape, &least, &exclusive_capacity);
    return least;
}
