#include "placement/eligibility/device_measures.h"

#include <math.h>

#include "core/fleet/columns/masks.h"
#include "placement/eligibility/device_choice.h"

typedef struct DeviceMeasure {
    Room room;
    Ref term;
    FormulaMeasure measure;
    double unit;
    DeviceNeed *need; /* NULL if the part takes none of the resource, or no node has devices. */

    /* What the part would take of each node, if it were divided evenly over its fewest nodes. */
    bool takes_all;
    Quantity base, per_task, total;
    int tasks;
    double constant[BLOCK_SLOTS]; /* That amount, if it is the same on all nodes. */
} DeviceMeasure;

static bool is_constant(const DeviceMeasure *measure) {
    return !measure->takes_all && !measure->total && !(measure->per_task && measure->tasks > 1);
}

/* Tasks and a total stop at what the node has free. */
static DeviceDemand demand_on(const DeviceMeasure *measure, Slot slot) {
    if (measure->takes_all)
        return (DeviceDemand){fleet_total(measure->room.fleet, slot, measure->term)};
    if (is_constant(measure))
        return (DeviceDemand){measure->base + measure->per_task, measure->tasks, measure->per_task};

    Quantity free = room_free(&measure->room, slot, measure->term);
    if (!measure->per_task)
        return (DeviceDemand){Max(measure->base, Min(measure->total, free))};

    int tasks = (int)Max(1, Min(measure->tasks, (free - measure->base) / measure->per_task));
    return (DeviceDemand){measure->base + measure->per_task * tasks, tasks, measure->per_task};
}

static double in_units(int thousandths) {
    return thousandths / (double)DEVICE_WHOLE;
}

/* On a node that only counts the resource, what is free lies on as few units as possible. */
static double left_over_counted(const DeviceMeasure *measure, Slot slot, Quantity asked) {
    Quantity left = room_free(&measure->room, slot, measure->term) - asked;

    if (asked % QUANTITY_ONE == 0)
        return 0;
    return left < 0 ? NAN : in_units((int)(left % QUANTITY_ONE));
}

/* Where tasks put fractions on several devices, it is the least that is left on one of those. */
static double left_over_on(const DeviceMeasure *measure, Slot slot) {
    DeviceUse use = {.need = measure->need, .demand = demand_on(measure, slot)};
    const DeviceList *list = use.need ? device_need_list(use.need, slot) : NULL;
    DeviceAmount room[DEVICES_MAX];
    PieceRun runs[PIECE_RUNS];
    int least = DEVICE_WHOLE;

    if (!list)
        return left_over_counted(measure, slot, use.demand.amount);
    device_pieces(&use.demand, runs);
    if (!runs[1].count && !runs[2].count)
        return 0;
    if (device_uses_assign(&use, 1, slot, &(int64){0}) != ASSIGNMENT_FITS)
        return NAN;
    device_need_room(use.need, slot, list, room);
    for (int device = 0; device < list->count; device++)
        if (use.taken[device] % DEVICE_WHOLE)
            least = Min(least, room[device] - use.taken[device]);
    return in_units(least % DEVICE_WHOLE);
}

static double whole_on(const DeviceMeasure *measure, Slot slot) {
    const DeviceList *list = fleet_devices(measure->room.fleet, slot, measure->term);
    DeviceAmount room[DEVICES_MAX];
    int whole = 0;

    if (!list)
        return floor(quantity_to_double(room_free(&measure->room, slot, measure->term)));
    room_devices(&measure->room, slot, measure->term, list, room);
    for (int device = 0; device < list->count; device++)
        whole += room[device] == DEVICE_WHOLE;
    return whole;
}

/* The nodes for which the pages of devices give no answer. */
static Mask beyond_pages(const DevicePages *pages) {
    Mask counted = fleet_block(pages->room->fleet, pages->block)->live, listed = counted;

    if (!pages->lists)
        return counted;
    masks_keep_other_than(&listed, pages->lists, 0);
    return mask_or(mask_without(counted, listed), pages->unsettled);
}

/* Nodes that have none of the resource are many, and all alike. */
static Mask having_any(const DeviceMeasure *measure, uint32_t block, Mask nodes) {
    const Fleet *fleet = measure->room.fleet;
    const double *totals =
        measure->term ? column_page(fleet->arena, &fleet_term(fleet, measure->term)->total, block)
                      : NULL;

    if (!totals)
        return (Mask){0};
    if (mask_any(nodes))
        masks_keep_true(&nodes, totals);
    return nodes;
}

static NG_VECTORIZED void write_counts(const int16_t *restrict counts, double *restrict values) {
    for (int at = 0; at < BLOCK_SLOTS; at++)
        values[at] = counts[at];
}

static void read_whole(const DeviceMeasure *measure, uint32_t block, double *values) {
    int16_t wholes[BLOCK_SLOTS], fractions[BLOCK_SLOTS];
    DevicePages pages;

    device_pages_open(&pages, &measure->room, measure->term, block);

    DeviceSet all = device_set_first(pages.count);
    Mask others = having_any(measure, block, beyond_pages(&pages));
    device_pages_count(&pages, &all, wholes, fractions);
    write_counts(wholes, values);
    MASK_FOREACH (at, others)
        values[at] = whole_on(measure, block * BLOCK_SLOTS + (Slot)at);
}

static NG_VECTORIZED void write_left_over(const DeviceAmount *restrict rooms, int size,
                                          double *restrict values) {
    for (int at = 0; at < BLOCK_SLOTS; at++) {
        double left = in_units(rooms[at] - size);

        values[at] = left < 1 ? left : NAN;
    }
}

static void read_left_over(const DeviceMeasure *measure, uint32_t block, double *values) {
    Mask others = fleet_block(measure->room.fleet, block)->live;
    Quantity asked = measure->base + measure->per_task;
    DeviceAmount rooms[BLOCK_SLOTS];
    DevicePages pages;

    memset(values, 0, BLOCK_SLOTS * sizeof(double));
    if (is_constant(measure) && !(measure->base % QUANTITY_ONE + measure->per_task % QUANTITY_ONE))
        return;
    if (is_constant(measure) && asked < QUANTITY_ONE && !(measure->base && measure->per_task) &&
        !(measure->need && device_rule_width(&measure->need->rule))) {
        device_pages_open(&pages, &measure->room, measure->term, block);
        device_pages_best_fit(&pages, (DeviceAmount)asked, rooms);
        write_left_over(rooms, (int)asked, values);
        others = having_any(measure, block, beyond_pages(&pages));
    } else if (measure->need) {
        device_need_open_block(measure->need, block);
    }
    MASK_FOREACH (at, others)
        values[at] = left_over_on(measure, block * BLOCK_SLOTS + (Slot)at);
}

static const double *read_measure(void *state, uint32_t block, double *scratch) {
    const DeviceMeasure *measure = state;

    if (measure->measure == MEASURE_ASKED && is_constant(measure))
        return measure->constant;
    if (measure->measure == MEASURE_WHOLE) {
        read_whole(measure, block, scratch);
    } else if (measure->measure == MEASURE_LEFT_OVER) {
        read_left_over(measure, block, scratch);
    } else {
        memset(scratch, 0, BLOCK_SLOTS * sizeof(double));
        MASK_FOREACH (at, fleet_block(measure->room.fleet, block)->live)
            scratch[at] =
                quantity_to_double(demand_on(measure, block * BLOCK_SLOTS + (Slot)at).amount);
    }
    for (int at = 0; measure->unit != 1 && at < BLOCK_SLOTS; at++)
        scratch[at] /= measure->unit;
    return scratch;
}

static void read_demands(DeviceMeasure *measure, const RequestPart *leaf, const char *name) {
    const Demand *per_node = demands_find(&leaf->per_node, name);
    const Demand *total = demands_find(&leaf->total, name);
    Quantity nodes = leaf->node_count == NODES_AMONG ? leaf->nodes.ranges[0].low / QUANTITY_ONE : 1;

    measure->takes_all = leaf->whole;
    measure->base = per_node ? per_node->amounts.ranges[0].low : 0;
    measure->per_task = resources_amount(&leaf->per_task, name);
    measure->tasks = (int)((leaf->tasks + nodes - 1) / nodes);
    if (total && !measure->per_task)
        measure->total = total->amounts.ranges[0].low / nodes;
}

FormulaColumn device_measure_column(const Search *search, const ResolvedTerm *term) {
    const RequestPart *const *path = search->depth ? search->path : &search->shape;
    int depth = search->depth ? search->depth : search->shape != NULL;
    const char *name = term->meaning == MEANS_SLOTS && !term->term ? "cpus" : term->name;
    DeviceMeasure *measure = palloc0(sizeof(DeviceMeasure));

    measure->room = search_room(search, NULL);
    measure->term = fleet_find_term(search->fleet, name);
    measure->measure = term->measure;
    measure->unit = term->unit;
    if (depth && !path[depth - 1]->part_count)
        read_demands(measure, path[depth - 1], name);
    if (term->measure == MEASURE_LEFT_OVER) {
        DeviceNeeds needs = device_needs_of(search, &measure->room, path, depth);
        measure->need = device_needs_find(&needs, name);
    }

    double asked = quantity_to_double(measure->base + measure->per_task) / term->unit;
    for (int at = 0; term->measure == MEASURE_ASKED && at < BLOCK_SLOTS; at++)
        measure->constant[at] = asked;
    return (FormulaColumn){measure, .numbers = read_measure};
}

bool formula_reads_request(const RequestFormula *formula) {
    for (int i = 0; i < formula_term_count(formula->compiled); i++) {
        FormulaMeasure measure = formula_term(formula->compiled, i)->measure;

        if (measure == MEASURE_ASKED || measure == MEASURE_LEFT_OVER)
            return true;
    }
    return false;
}
