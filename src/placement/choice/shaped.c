#include "placement/choice/shaped.h"

#include <math.h>

#include "utils/guc.h"
#include "utils/memutils.h"

#include "placement/eligibility/device_choice.h"
#include "placement/choice/metering.h"
#include "placement/choice/shaped_devices.h"
#include "placement/choice/shaped_presolve.h"

static int search_budget = SHAPE_DEFAULT_STEPS;

void shaped_define_settings(void) {
    DefineCustomIntVariable(
        "nodegroup.search_budget", "Steps that the search for one request may take.",
        "A request that is still undecided after so many raises NG003.", &search_budget,
        SHAPE_DEFAULT_STEPS, 0, PG_INT32_MAX, PGC_USERSET, 0, NULL, NULL, NULL);
}

bool shaped_spend(const Search *search, int64 steps) {
    return (*search->memo->steps += steps) <= search_budget;
}

static Jsonb *key_of(const ShapedNodes *nodes, ShapeKey key) {
    TermList names = {key.count, NG_NEW(const char *, key.count)};
    Ref *values = NG_NEW(Ref, key.count);

    for (int i = 0; i < key.count; i++) {
        names.names[i] = key.values[i].property;
        values[i] = shaped_nodes_value(nodes, &key.values[i]);
    }
    return search_group_key(nodes->search, &names, values);
}

/* Returns a row with the fields that all the nodes of a piece have in common. */
static PlacedNode common_fields(const ShapedNodes *nodes, const ShapePiece *piece) {
    const ShapedLeaf *leaf = shaped_nodes_leaf(nodes, piece->part);
    PlacedNode common = {.group_key = key_of(nodes, piece->key),
                         .exclusive_groups = request_held_groups(leaf->path, leaf->depth)};

    for (int i = 0; i < leaf->depth; i++)
        common.exclusive |= leaf->path[i]->exclusive;
    return common;
}

/* A copy of the row's share, or the very same as `before` if they are equal. */
static Resources share_of(const ShapeRow *row, Resources before) {
    size_t size = sizeof(ResourceAmount) * row->share.count;

    if (before.items && row->share.count == before.count &&
        memcmp(row->share.items, before.items, size) == 0)
        return before;
    return (Resources){row->share.count, memcpy(palloc(size), row->share.items, size)};
}

static int count_rows(const ShapePlacement *chosen) {
    int count = 0;
    for (int i = 0; i < chosen->piece_count; i++)
        count += chosen->pieces[i].row_count;
    return count;
}

static Placement place(const ShapedNodes *nodes, const ShapePlacement *chosen) {
    Placement placement = {0, ng_alloc(sizeof(PlacedNode) * count_rows(chosen))};
    const Fleet *fleet = nodes->search->fleet;
    CapacityCopy latest = {0};

    for (int i = 0; i < chosen->piece_count; i++) {
        const ShapePiece *piece = &chosen->pieces[i];
        PlacedNode node = common_fields(nodes, piece);
        node.part = i + 1;
        NG_FOREACH (row, piece->rows, piece->row_count) {
            Slot slot = nodes->slots[row->node];

            ng_check_interrupts();
            node.share = piece->part->whole ? fleet_capacity_resources(fleet, slot, &latest)
                                            : share_of(row, node.share);
            node.id = fleet_id(fleet, slot);
            node.name = search_node_name(nodes->search, slot);
            node.tasks = row->tasks;
            node.score = row->score;
            placement.nodes[placement.count++] = node;
        }
    }
    return placement;
}

static bool place_devices(const ShapedNodes *nodes, const ShapePlacement *chosen,
                          Placement *placement) {
    PlacedDevices *rows = NG_NEW(PlacedDevices, placement->count);
    int count = 0;

    NG_FOREACH (piece, chosen->pieces, chosen->piece_count) {
        const DeviceNeeds *needs = &shaped_nodes_leaf(nodes, piece->part)->eligibility->devices;

        for (int i = 0; i < piece->row_count; i++, count++)
            rows[count] =
                (PlacedDevices){&placement->nodes[count], nodes->slots[piece->rows[i].node], needs};
    }
    return devices_place(rows, count) == VERDICT_FITS;
}

static PlacedGroup describe(const ShapedNodes *nodes, const ShapePlacement *chosen) {
    int rows = count_rows(chosen);
    PlacedGroup group = {key_of(nodes, chosen->key), chosen->eligible,
                         chosen->score.nulls == rows ? NAN : chosen->score.sum, 0,
                         NG_NEW(const char *, rows)};

    ng_check_interrupts();
    for (const ShapePiece *piece = chosen->pieces; group.node_count < rows; piece++)
        for (int i = 0; i < piece->row_count; i++)
            group.nodes[group.node_count++] =
                search_node_name(nodes->search, nodes->slots[piece->rows[i].node]);
    return group;
}

static const MeterPart *metered_part(const void *metering, const RequestPart *part) {
    ListCell *cell;

    foreach (cell, ((const Metering *)metering)->leaves)
        if (((const MeteredLeaf *)lfirst(cell))->part == part)
            return &((const MeteredLeaf *)lfirst(cell))->metered;
    elog(ERROR, "a part of the request has no meter");
}

static ShapeAnswer ask(const ShapedNodes *nodes) {
    static const ShapeQuestion questions[] = {
        [WANT_PLACEMENT] = SHAPE_BEST, [WANT_GROUPS] = SHAPE_EVERY, [WANT_VERDICT] = SHAPE_ANY};
    const Search *search = nodes->search;
    ShapeBudget budget = shape_budget(search_budget);
    ShapeFleet flat = nodes->flat;

    if (search->metering)
        flat.caps = (ShapeCaps){metering_meter(search->metering, nodes->slots, flat.node_count),
                                metered_part, search->metering};
    budget.deciding -= *search->memo->steps;
    ShapeAnswer answer = shape_search(search->shape, &flat, questions[search->wanted], &budget);
    *search->memo->steps = search_budget - budget.deciding;
    return answer;
}

Verdict shaped_search(const Search *search, Found *found) {
    MemoryContext work =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup shape", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);

    ShapedNodes *nodes = shaped_nodes_gather(search);
    nodes->flat.devices = shaped_devices(nodes);
    shaped_presolve(nodes);

    ShapeAnswer answer = ask(nodes);

    MemoryContextSwitchTo(caller);
    if (answer.count && search->wanted == WANT_PLACEMENT) {
        found->placement = place(nodes, answer.placements);
        if (nodes->flat.devices && !place_devices(nodes, answer.placements, &found->placement))
            answer.verdict = SHAPE_UNDECIDED;
    } else if (answer.count) {
        found->group_count = answer.count;
        found->groups = NG_NEW(PlacedGroup, answer.count);
        for (int i = 0; i < answer.count; i++)
            found->groups[i] = describe(nodes, &answer.placements[i]);
    }
    MemoryContextDelete(work);
    return answer.verdict == SHAPE_FITS     ? VERDICT_FITS
           : answer.verdict == SHAPE_NO_FIT ? VERDICT_NO_FIT
                                            : VERDICT_UNDECIDED;
}
