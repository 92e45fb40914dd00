#include "placement/victim_guide.h"

#include "core/fleet/partition.h"
#include "core/model/request_rules.h"
#include "placement/search/least_demand.h"
#include "placement/choice/plain.h"
#include "placement/choice/shaped_nodes.h"

/* The nodes that share the request's `same` properties, and would serve if they were idle. */
typedef struct VictimGroup {
    int64 free_nodes;
    int64 held_nodes; /* One counts again for each candidate on it. */
    IdList candidates;
} VictimGroup;

static int compare_promise(const ListCell *left, const ListCell *right) {
    const VictimGroup *a = lfirst(left), *b = lfirst(right);

    return a->free_nodes != b->free_nodes
               ? NG_COMPARE(b->free_nodes, a->free_nodes)
               : NG_COMPARE(a->candidates.items[0], b->candidates.items[0]);
}

/* Returns the group of each slot, or NULL for none. A node that is in several counts in one. */
static VictimGroup **find_groups(const Search *search, const Mask *suitable, const Mask *eligible) {
    const Fleet *fleet = search->fleet;
    VictimGroup **group_of = NG_NEW(VictimGroup *, fleet->root->slot_count);
    Slot *slots = NG_NEW(Slot, fleet->root->nodes.count);
    uint32 count = fleet_list_slots(fleet, suitable, slots);
    Partition partition = {0};
    NgError error = {0};
    Subset subset;

    if (count && subset_find(fleet, &search->shape->same, &subset) &&
        !partition_nodes(fleet, &subset, NULL, slots, count, &partition, &error))
        ng_raise(&error);

    VictimGroup *groups = NG_NEW(VictimGroup, partition.keys.count);
    for (uint32 group = 0; group < partition.keys.count; group++) {
        for (uint32 i = partition.starts[group]; i < partition.starts[group + 1]; i++) {
            Slot slot = partition.members[i];

            group_of[slot] = &groups[group];
            groups[group].free_nodes += masks_have(eligible, slot);
        }
    }
    return group_of;
}

static void add_once(IdList *ascending, int64 candidate) {
    if (!ascending->count || ascending->items[ascending->count - 1] != candidate)
        id_list_add(ascending, candidate);
}

static void guide_on_fleet(Search *search, void *state) {
    VictimProblem *problem = state;
    Search idle = *search;
    List *groups = NIL;
    ListCell *cell;

    idle.pretend_idle = true;
    const Mask *suitable = shaped_nodes_gather(&idle)->masks;
    VictimGroup **group_of = search->shape->same.count
                                 ? find_groups(search, suitable, shaped_nodes_gather(search)->masks)
                                 : NULL;
    LeastDemand least = least_demand(search->fleet, search->shape);

    problem->is_monotone = !least.gains_from_bookings;
    problem->near = (IdList){0};
    problem->groups = NIL;
    for (int64 i = 0; i < (int64)problem->candidates.count; i++) {
        const IdList *nodes = &problem->candidates.items[i].preemptible->nodes;

        ng_check_interrupts_at((size_t)i);
        NG_FOREACH (id, nodes->items, nodes->count) {
            Slot slot = fleet_find_id(search->fleet, *id);

            if (slot == NO_SLOT || !masks_have(suitable, slot))
                continue;
            add_once(&problem->near, i);
            if (!group_of || !group_of[slot])
                continue;
            if (!group_of[slot]->held_nodes++)
                groups = lappend(groups, group_of[slot]);
            add_once(&group_of[slot]->candidates, i);
        }
    }
    list_sort(groups, compare_promise);
    foreach (cell, groups) {
        VictimGroup *group = lfirst(cell);

        if (group->free_nodes + group->held_nodes >= least.node_count)
            problem->groups = lappend(problem->groups, &group->candidates);
    }
}

void victim_guide(const Question *question, VictimProblem *problem) {
    const RequestPart *shape = &question->choices.choices->shape;

    /* Any node will do for such a request, so there is no need to look at them. */
    problem->is_monotone =
        plain_serves(shape) && shape->whole && !shape->same.count && !rules_select_nodes(shape);
    for (size_t i = 0; problem->is_monotone && i < problem->candidates.count; i++)
        id_list_add(&problem->near, (int64)i);
    if (!problem->is_monotone)
        place_with_search(question, 0, guide_on_fleet, problem);
}
