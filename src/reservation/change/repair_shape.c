#include "reservation/change/repair_shape.h"

#include "miscadmin.h"

#include "core/model/request_rules.h"
#include "request/request_stored.h"

/* Holdings in a row. */
typedef struct HoldingRun {
    const Holding *first, *end;
} HoldingRun;

typedef struct ShapeBuilder {
    RepairShape result;
    bool resplit;
    const RequestPart *path[REQUEST_MAX_DEPTH + 1];
} ShapeBuilder;

static const RequestPart bare_part = {.node_count = NODES_OPEN, .copies = 1};

/* Capacity doubles at each power of two. */
static RequestPart *add_part(RequestPart *outer, RequestPart inner) {
    if (!(outer->part_count & (outer->part_count - 1)))
        outer->parts =
            ng_realloc(outer->parts, sizeof(RequestPart) * Max(1, 2 * outer->part_count));
    outer->parts[outer->part_count] = inner;
    return &outer->parts[outer->part_count++];
}

static RequestPart leaf_of(int nodes, const Resources *share) {
    RequestPart leaf = {.node_count = NODES_AMONG,
                        .nodes = rangeset_of(nodes * QUANTITY_ONE),
                        .per_node = {true, share->count, NG_NEW(Demand, share->count)},
                        .copies = 1};

    for (int i = 0; i < share->count; i++)
        leaf.per_node.items[i] =
            (Demand){share->items[i].term, rangeset_of(share->items[i].amount)};
    return leaf;
}

static void take_whole(RequestPart *leaf) {
    leaf->per_node = (Demands){0};
    leaf->whole = leaf->exclusive = true;
}

/* Adds a leaf that can take only these kept nodes. */
static RequestPart *add_pinned(ShapeBuilder *builder, RequestPart *outer, const Holding *kept,
                               int count, const Resources *share) {
    static const Spans never;
    RequestPart leaf = leaf_of(count, share);

    /* A kept node has its room already. That matters only where a lost share may join it. */
    leaf.windows = builder->result.shares_nodes ? NULL : &never;
    leaf.is_booked = true;
    leaf.hosts = NG_NEW(Hostlist, 1);
    *leaf.hosts = (Hostlist){count, NG_NEW(char *, count)};
    for (int i = 0; i < count; i++)
        leaf.hosts->names[i] = unconstify(char *, kept[i].row->node);
    builder->result.leaves = lappend(builder->result.leaves, NULL);
    return add_part(outer, leaf);
}

/*
 * A vacancy is a leaf that asks for nodes in place of lost ones. Rules about single nodes bind the
 * new ones only, so they are wrapped round it.
 */
static void add_vacancy(ShapeBuilder *builder, RequestPart *outer, int depth, RequestPart leaf,
                        HoldingRun lost) {
    Holding *joint = NG_NEW(Holding, 1);

    *joint = (Holding){lost.first->row, holdings_windows(lost.first, (int)(lost.end - lost.first))};
    leaf.windows = &joint->windows;
    for (int i = 0; i <= depth; i++) {
        const RequestPart *part = builder->path[i];
        leaf.exclusive |= part->exclusive;
        leaf.rank = part->rank.compiled ? part->rank : leaf.rank;
        if (!rules_select_nodes(part))
            continue;
        outer = add_part(outer, bare_part);
        RULES_FOREACH (rule)
            if (rule->effect == EFFECT_SELECTS)
                rule_copy(rule, outer, part);
    }
    leaf.written = builder->path[depth];
    add_part(outer, leaf);
    builder->result.leaves = lappend(builder->result.leaves, joint);
}

/* What the lost shares add up to, under the part's own rules for dividing it. */
static RequestPart resplit_leaf(const RequestPart *part, const Holding *lost, int count) {
    RequestPart leaf = leaf_of(count, &(Resources){0});

    leaf.per_task = part->per_task;
    for (int i = 0; i < count; i++)
        leaf.tasks += lost[i].row->tasks;
    leaf.total.items = NG_NEW(Demand, part->total.count);
    for (int k = 0; k < part->total.count; k++) {
        const char *term = part->total.items[k].term;
        Quantity sum = 0;
        for (int i = 0; i < count; i++)
            sum += resources_amount(&lost[i].row->share, term);
        if (sum)
            leaf.total.items[leaf.total.count++] = (Demand){term, rangeset_of(sum)};
    }
    leaf.total.given = leaf.total.count > 0;

    leaf.per_node.items = NG_NEW(Demand, part->per_node.count);
    for (int k = 0; k < part->per_node.count; k++) {
        Demand demand = part->per_node.items[k];
        Quantity taken = resources_amount(&lost->row->share, demand.term);
        if (!demands_find(&leaf.total, demand.term) &&
            !resources_amount(&part->per_task, demand.term))
            demand.amounts = rangeset_of(taken);
        if (taken || demands_find(&leaf.total, demand.term))
            leaf.per_node.items[leaf.per_node.count++] = demand;
    }
    if (part->node_count == NODES_OPEN && (leaf.tasks || leaf.total.given))
        leaf.node_count = NODES_OPEN;
    return leaf;
}

/* What tells two holdings of one part apart. */
typedef struct HoldingOrder {
    bool by_share[2]; /* For the kept, and for the lost. */
    bool joins_times; /* The lost are replaced together, even if their windows differ. */
} HoldingOrder;

static int compare_windows(const Spans *a, const Spans *b) {
    return a->count != b->count ? NG_COMPARE(a->count, b->count)
                                : memcmp(a->items, b->items, a->count * sizeof(Span));
}

/* What a kept node must have room for. Its devices stay where they are, and are set aside. */
static Resources share_to_place(const Holding *holding) {
    const Allocation *row = holding->row;

    if (holding->lost || !row->devices.count)
        return row->share;

    Resources counted = {0, NG_NEW(ResourceAmount, row->share.count)};
    NG_FOREACH (item, row->share.items, row->share.count)
        if (!device_shares_of(&row->devices, item->term).count)
            counted.items[counted.count++] = *item;
    return counted;
}

/* The kept come first. Equal ones can be one inner part. */
static int compare_holdings(const void *left, const void *right, void *state) {
    const Holding *a = left, *b = right;
    const HoldingOrder *comparison = state;

    if (a->lost != b->lost)
        return a->lost - b->lost;
    if (a->lost && !comparison->joins_times && compare_windows(&a->windows, &b->windows))
        return compare_windows(&a->windows, &b->windows);
    if (!comparison->by_share[a->lost])
        return 0;

    Resources of_a = share_to_place(a), of_b = share_to_place(b);
    int order = resources_compare(&of_b, &of_a);
    return order ? order : b->row->tasks - a->row->tasks;
}

static void fill_leaf(ShapeBuilder *builder, RequestPart *copy, int depth, HoldingRun run) {
    const RequestPart *part = builder->path[depth];
    bool divisible = part->tasks || part->total.given, resplit = divisible && builder->resplit;
    HoldingOrder order = {{builder->result.shares_nodes && !part->whole, !resplit && !part->whole},
                          resplit};
    size_t count = (size_t)(run.end - run.first);
    Holding *sorted = memcpy(ng_alloc(count * sizeof(Holding)), run.first, count * sizeof(Holding));

    qsort_arg(sorted, count, sizeof(Holding), compare_holdings, &order);
    for (const Holding *first = sorted, *end = sorted; first < sorted + count; first = end) {
        while (end < sorted + count && compare_holdings(first, end, &order) == 0)
            end++;
        int alike = (int)(end - first);
        Resources share = order.by_share[first->lost] ? share_to_place(first) : (Resources){0};

        if (!first->lost) {
            RequestPart *pinned = add_pinned(builder, copy, first, alike, &share);
            if (part->whole && builder->result.shares_nodes)
                take_whole(pinned);
            continue;
        }
        RequestPart leaf = resplit ? resplit_leaf(part, first, alike) : leaf_of(alike, &share);
        leaf.tasks_per_node = resplit || !part->tasks ? 0 : first->row->tasks;
        if (part->whole)
            take_whole(&leaf);
        builder->result.can_resplit |= divisible;
        add_vacancy(builder, copy, depth, leaf, (HoldingRun){first, end});
    }
}

static bool has_lost(HoldingRun run) {
    for (const Holding *holding = run.first; holding < run.end; holding++)
        if (holding->lost)
            return true;
    return false;
}

static void fill_copy(ShapeBuilder *builder, RequestPart *copy, int depth, int first_leaf,
                      HoldingRun run);

/* Intact copies need only take up their nodes, so one part can stand for all of them. */
static void fill_parts(ShapeBuilder *builder, RequestPart *copy, int depth, int leaf,
                       HoldingRun run) {
    const RequestPart *part = builder->path[depth];
    Holding *intact = NG_NEW(Holding, run.end - run.first);
    HoldingRun own = {run.first, run.first};
    int intact_count = 0;

    NG_FOREACH (inner, part->parts, part->part_count) {
        int leaves = request_leaf_count(inner);
        for (int i = 0; i < inner->copies; i++, leaf += leaves) {
            for (own.first = own.end; own.end < run.end && own.end->row->part < leaf + leaves;)
                own.end++;
            builder->path[depth + 1] = inner;
            if (has_lost(own) || (builder->result.shares_nodes && own.first < own.end))
                fill_copy(builder, add_part(copy, bare_part), depth + 1, leaf, own);
            else
                while (own.first < own.end)
                    intact[intact_count++] = *own.first++;
        }
    }
    if (intact_count)
        add_pinned(builder, copy, intact, intact_count, &(Resources){0});
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void fill_copy(ShapeBuilder *builder, RequestPart *copy, int depth, int first_leaf,
                      HoldingRun run) {
    const RequestPart *part = builder->path[depth];

    CHECK_FOR_INTERRUPTS();
    copy->share_nodes = part->share_nodes;

    /* These bind the kept nodes too. So `same` settles on the value that they have today. */
    if (has_lost(run))
        RULES_FOREACH (rule)
            if (rule->effect != EFFECT_NONE && rule->effect != EFFECT_SELECTS)
                rule_copy(rule, copy, part);
    if (part->part_count)
        fill_parts(builder, copy, depth, first_leaf, run);
    else
        fill_leaf(builder, copy, depth, run);
}

static bool shares_nodes(const RequestPart *part) {
    bool shares = part->share_nodes;

    for (int i = 0; i < part->part_count && !shares; i++)
        shares = shares_nodes(&part->parts[i]);
    return shares;
}

RepairShape repair_shape(const RequestPart *request, const Holdings *holdings, bool resplit) {
    ShapeBuilder builder = {{bare_part, .shares_nodes = shares_nodes(request)}, resplit, {request}};

    builder.result.shape.is_repair = true;
    fill_copy(&builder, &builder.result.shape, 0, 1,
              (HoldingRun){holdings->items, holdings->items + holdings->count});

    RequestPart *shape = &builder.result.shape;
    shape->held = NG_NEW(HeldDevices, holdings->count);
    NG_FOREACH (holding, holdings->items, holdings->count)
        if (builder.result.shares_nodes && !holding->lost && holding->row->devices.count)
            shape->held[shape->held_count++] =
                (HeldDevices){holding->row->node_id, holding->row->devices};
    return builder.result;
}

void repair_shape_add_rows(const RepairShape *repair, const PlacedNode *node, Allocations *rows) {
    const Holding *lost = list_nth(repair->leaves, node->part - 1);

    for (size_t i = 0; lost && i < lost->windows.count; i++) {
        Allocation row = holding_row(node, lost->windows.items[i]);

        row.reservation = lost->row->reservation;
        row.part = lost->row->part;
        row.tasks = node->tasks ? node->tasks : lost->row->tasks;
        allocations_add(rows, row);
    }
}
