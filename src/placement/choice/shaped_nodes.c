#include "placement/choice/shaped_nodes.h"

#include <math.h>

#include "utils/memutils.h"

#include "core/fleet/partition.h"
#include "placement/eligibility/device_measures.h"
#include "placement/search/least_demand.h"
#include "placement/eligibility/scores.h"

/* If fewer than one node in so many is eligible, nodes are read one by one and not by block. */
#define SPARSE_SHARE 16

/* The search keeps a few bytes for each pair of a written part and a node. */
#define MAX_PARTS_TIMES_NODES 100000000

/* In an amendment, a kept node outweighs the scores of all other nodes together. */
#define WORST_SCORE 1e200
#define KEPT_SCORE (-1e250)

#define KEPT_BYTES ((size_t)8 << 20)

typedef struct ShapedProperty {
    const char *name;
    KeyTable values; /* A value's number here is one less than the solver's code for it. */
} ShapedProperty;

typedef struct RankScores {
    const RequestFormula *formula;
    double *scores;
} RankScores;

static char *kept_buffer;
static size_t kept_in_use;

/*
 * Allocates memory that lasts until the next search begins. Faulting in fresh pages would cost a
 * search of a large fleet a third of its time, so the session keeps a buffer for them.
 */
static void *alloc_for_search(size_t size) {
    size = MAXALIGN(size);
    if (size > KEPT_BYTES - kept_in_use)
        return ng_alloc(size);
    if (!kept_buffer)
        kept_buffer = MemoryContextAlloc(TopMemoryContext, KEPT_BYTES);
    kept_in_use += size;
    return kept_buffer + kept_in_use - size;
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void add_leaves(ShapedNodes *nodes, const RequestPart *part, const ShapedLeaf *outer) {
    ShapedLeaf *leaf = palloc(sizeof(ShapedLeaf));

    ng_check_interrupts();
    *leaf = (ShapedLeaf){outer->depth + 1, NG_NEW(const RequestPart *, outer->depth + 1)};
    for (int i = 0; i < outer->depth; i++)
        leaf->path[i] = outer->path[i];
    leaf->path[outer->depth] = part;
    for (int i = 0; i < part->part_count; i++)
        add_leaves(nodes, &part->parts[i], leaf);
    if (part->part_count)
        return;

    /* With tasks this only drops nodes that cannot take one. The solver counts how many fit. */
    Resources share = part->tasks ? part->per_task : least_share(&part->per_node);
    for (int i = 0; part->tasks_per_node && i < share.count; i++) {
        /* Tasks can lie on devices on which their sum would not. Their DeviceNeed tests them. */
        ResourceAmount *item = &share.items[i];
        Quantity piece = resources_amount(&part->written->per_task, item->term);
        if (piece && fleet_has_devices(nodes->search->fleet,
                                       fleet_find_term(nodes->search->fleet, item->term)))
            item->amount = piece;
    }
    leaf->eligibility =
        eligibility_create(nodes->search, &(NodeRules){leaf->depth, leaf->path, &share});
    if (!nodes->search->allowed)
        eligibility_expect_sweep(leaf->eligibility);
    nodes->leaves = lappend(nodes->leaves, leaf);
}

const ShapedLeaf *shaped_nodes_leaf(const ShapedNodes *nodes, const RequestPart *part) {
    for (int i = 0;; i++) {
        const ShapedLeaf *leaf = list_nth(nodes->leaves, i);
        if (leaf->path[leaf->depth - 1] == part)
            return leaf;
    }
}

static bool is_sparse(const ShapedNodes *nodes) {
    return (uint32_t)nodes->flat.node_count < nodes->search->fleet->root->slot_count / SPARSE_SHARE;
}

static int by_id(const void *a, const void *b, void *fleet) {
    return NG_COMPARE(fleet_id(fleet, *(const Slot *)a), fleet_id(fleet, *(const Slot *)b));
}

static Slot *list_slots(const ShapedNodes *nodes) {
    const Fleet *fleet = nodes->search->fleet;
    Slot *slots = alloc_for_search(sizeof(Slot) * nodes->flat.node_count);
    uint32_t count = 0;

    if (!is_sparse(nodes)) {
        fleet_list_slots(fleet, nodes->masks, slots);
        return slots;
    }
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++)
        MASK_FOREACH (at, nodes->masks[block])
            slots[count++] = block * BLOCK_SLOTS + (Slot)at;
    qsort_arg(slots, count, sizeof(Slot), by_id, unconstify(Fleet *, fleet));
    return slots;
}

/* Returns a page of the free amounts of a term for each block that has eligible nodes. */
static const double **free_pages(const ShapedNodes *nodes, const Room *room, Ref term) {
    uint32_t blocks = fleet_block_count(room->fleet);
    const double **pages = NG_NEW(const double *, blocks);
    double *scratch = NULL;

    for (uint32_t block = 0; block < blocks; block++) {
        if (!mask_any(nodes->masks[block]))
            continue;
        ng_check_interrupts();
        scratch = scratch ? scratch : palloc(sizeof(double) * BLOCK_SLOTS);
        pages[block] = room_free_page(room, block, term, scratch);
        scratch = pages[block] == scratch ? NULL : scratch;
    }
    return pages;
}

static const Quantity *free_amounts(void *state, const char *name) {
    const ShapedNodes *nodes = state;
    Room room = search_room(nodes->search, NULL);
    Ref term = fleet_find_term(room.fleet, name);
    int count = nodes->flat.node_count;
    const Slot *slots = nodes->slots;
    Quantity *amounts = alloc_for_search(sizeof(Quantity) * count);

    if (is_sparse(nodes)) {
        for (int i = 0; i < count; i++)
            amounts[i] = room_free(&room, slots[i], term);
        return amounts;
    }

    const double **pages = free_pages(nodes, &room, term);
    for (int i = 0; i < count; i++) {
        const double *cell = &pages[slots[i] / BLOCK_SLOTS][slots[i] % BLOCK_SLOTS];
        double amount = *cell;

        /* A column's next page mostly follows this one. */
        prefetch_lines(cell, BLOCK_SLOTS * sizeof(double), sizeof(double));
        /* This rounds amounts that are not negative, at a fraction of the cost of llrint. */
        double halfway = amount * (double)QUANTITY_ONE + 0.5;
        amounts[i] = likely(amount >= 0 && amount < EXACT_AS_DOUBLE)
                         ? (int64)halfway
                         : room_free(&room, slots[i], term);
    }
    return amounts;
}

/* Reads a property that is an array on no node. A run of equal values is looked up only once. */
static ShapeProperty read_scalars(const ShapedNodes *nodes, Ref term, KeyTable *values) {
    static const Ref no_values[BLOCK_SLOTS];
    const Fleet *fleet = nodes->search->fleet;
    const Ref **pages = NG_NEW(const Ref *, fleet_block_count(fleet));
    int count = nodes->flat.node_count;
    const Slot *slots = nodes->slots;
    uint32_t *codes = alloc_for_search(sizeof(uint32_t) * count);
    bool everywhere = true;

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        const Ref *page =
            term ? column_page(fleet->arena, &fleet_term(fleet, term)->codes, block) : NULL;
        pages[block] = page ? page : no_values;
    }
    for (int i = 0; i < count;) {
        const Ref *cell = &pages[slots[i] / BLOCK_SLOTS][slots[i] % BLOCK_SLOTS];
        Ref value = *cell;
        uint32_t code = value ? key_table_add(values, cell) + 1 : 0;
        everywhere &= code != 0;
        do
            codes[i++] = code;
        while (i < count && pages[slots[i] / BLOCK_SLOTS][slots[i] % BLOCK_SLOTS] == value);
    }
    return (ShapeProperty){codes, NULL, values->count + 1, everywhere};
}

static ShapeProperty read_arrays(const ShapedNodes *nodes, Ref term, KeyTable *values) {
    const Fleet *fleet = nodes->search->fleet;
    int count = nodes->flat.node_count;
    uint32_t *first = NG_NEW(uint32_t, count + 1);

    for (int i = 0; i < count; i++)
        first[i + 1] = first[i] + fleet_values(fleet, term, nodes->slots[i]).count;

    uint32_t *codes = NG_NEW(uint32_t, first[count]);
    for (int i = 0; i < count; i++) {
        Codes own = fleet_values(fleet, term, nodes->slots[i]);
        for (int v = 0; v < own.count; v++)
            codes[first[i] + v] = key_table_add(values, &own.items[v]) + 1;
    }
    return (ShapeProperty){codes, first, values->count + 1};
}

static ShapeProperty read_property(void *state, const char *name) {
    ShapedNodes *nodes = state;
    const Fleet *fleet = nodes->search->fleet;
    Ref term = fleet_find_term(fleet, name);
    ShapedProperty *property = palloc(sizeof(ShapedProperty));

    ng_check_interrupts();
    *property = (ShapedProperty){name, {.width = 1}};
    nodes->properties = lappend(nodes->properties, property);
    return term && fleet_term(fleet, term)->array_nodes
               ? read_arrays(nodes, term, &property->values)
               : read_scalars(nodes, term, &property->values);
}

Ref shaped_nodes_value(const ShapedNodes *nodes, const ShapeValue *value) {
    for (int i = 0;; i++) {
        const ShapedProperty *property = list_nth(nodes->properties, i);
        if (property->name == value->property)
            return *key_table_key(&property->values, value->code - 1);
    }
}

static int compare_values(void *state, const char *property, uint32_t a, uint32_t b, bool kinds) {
    const ShapedNodes *nodes = state;
    const Fleet *fleet = nodes->search->fleet;
    Ref first = shaped_nodes_value(nodes, &(ShapeValue){property, a});
    Ref second = shaped_nodes_value(nodes, &(ShapeValue){property, b});

    return kinds ? fleet_compare_values(fleet, first, second)
                 : strcmp(fleet_entry(fleet, first)->bytes, fleet_entry(fleet, second)->bytes);
}

static const double *scores_by(ShapedNodes *nodes, const RequestFormula *formula,
                               const RequestPart *const *path, int length) {
    bool is_own = formula_reads_request(formula);
    ListCell *cell;

    foreach (cell, nodes->rankings) {
        const RankScores *known = lfirst(cell);
        if (!is_own && strcmp(known->formula->text, formula->text) == 0)
            return known->scores;
    }

    const ShapedLeaf *first = linitial(nodes->leaves);
    Scores *scores = scores_create(search_for_part(nodes->search, path, length), formula,
                                   list_length(nodes->leaves) == 1 ? first->eligibility : NULL);
    RankScores *ranking = palloc(sizeof(RankScores));
    *ranking = (RankScores){formula, alloc_for_search(sizeof(double) * nodes->flat.node_count)};
    for (int i = 0; i < nodes->flat.node_count; i++)
        ranking->scores[i] = scores_get(scores, nodes->slots[i]);
    nodes->rankings = lappend(nodes->rankings, ranking);
    return ranking->scores;
}

/* Flags the nodes that are eligible for one leaf. Returns NULL if all of them are. */
static const bool *passing(const ShapedNodes *nodes, Eligibility *eligibility) {
    uint32_t blocks = fleet_block_count(nodes->search->fleet);
    Mask *masks = NG_NEW(Mask, blocks);
    int count = nodes->flat.node_count;
    const Slot *slots = nodes->slots;
    bool *passes = NULL;

    for (uint32_t block = 0; block < blocks; block++)
        if (mask_any(nodes->masks[block]))
            masks[block] = *eligibility_block(eligibility, block);
    if (memcmp(masks, nodes->masks, sizeof(Mask) * blocks) != 0) {
        passes = ng_alloc(count);
        for (int i = 0; i < count; i++)
            passes[i] = masks_have(masks, slots[i]);
    }
    pfree(masks);
    return passes;
}

/* Ranks the nodes that a leaf keeps before all others, and those that other leaves keep after. */
static const double *favouring_kept(const ShapedNodes *nodes, const double *scores,
                                    const RequestPart *leaf) {
    const IdList *all_kept = &nodes->search->shape->kept;
    double *favoured = alloc_for_search(sizeof(double) * nodes->flat.node_count);

    for (int i = 0; i < nodes->flat.node_count; i++) {
        int64 id = fleet_id(nodes->search->fleet, nodes->slots[i]);
        double score = scores ? scores[i] : 0;

        if (id_list_find(all_kept, id) >= 0)
            favoured[i] = id_list_find(&leaf->kept, id) >= 0 ? KEPT_SCORE : 2 * WORST_SCORE;
        else
            favoured[i] = isnan(score) ? WORST_SCORE : Max(-WORST_SCORE, Min(score, WORST_SCORE));
    }
    return favoured;
}

static ShapeCandidates read_candidates(void *state, const RequestPart *const *path, int length) {
    ShapedNodes *nodes = state;
    ShapeCandidates candidates = {0};

    for (int i = length - 1; i >= 0 && !candidates.scores; i--)
        if (path[i]->rank.compiled && nodes->search->wanted != WANT_VERDICT)
            candidates.scores = scores_by(nodes, &path[i]->rank, path, length);
    if (path[0]->kept.count)
        candidates.scores = favouring_kept(nodes, candidates.scores, path[length - 1]);
    if (list_length(nodes->leaves) > 1)
        candidates.passes = passing(nodes, shaped_nodes_leaf(nodes, path[length - 1])->eligibility);
    return candidates;
}

/* Array properties put a node in many groups. This applies the limit that plain requests have. */
static void check_group_counts(const ShapedNodes *nodes, const RequestPart *part) {
    const Fleet *fleet = nodes->search->fleet;
    Subset subset;
    bool arrays = false;

    for (int i = 0; i < part->part_count; i++)
        check_group_counts(nodes, &part->parts[i]);
    if (part->same.count < 2 || !subset_find(fleet, &part->same, &subset))
        return;
    for (int i = 0; i < subset.width; i++)
        arrays |= fleet_term(fleet, subset.terms[i])->array_nodes > 0;
    for (int i = 0; i < nodes->flat.node_count && arrays; i++) {
        NodeKeys keys;
        Partition groups;
        NgError error = {0};
        node_keys_start(&keys, fleet, &subset, NULL, nodes->slots[i]);
        if (keys.count > NODE_MAX_GROUPS &&
            !partition_nodes(fleet, &subset, NULL, &nodes->slots[i], 1, &groups, &error))
            ng_raise(&error);
    }
}

static void check_size(const ShapedNodes *nodes) {
    if ((int64)list_length(nodes->leaves) * nodes->flat.node_count > MAX_PARTS_TIMES_NODES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a request with %d written parts is too large for %d eligible nodes",
                       list_length(nodes->leaves), nodes->flat.node_count),
                errdetail("Their product may be at most %d.", MAX_PARTS_TIMES_NODES),
                errhint("Use \"copies\" for parts that are alike."));
}

void shaped_nodes_keep(ShapedNodes *nodes, const Mask *masks) {
    nodes->flat.node_count = 0;
    NG_FOREACH (mask, masks, fleet_block_count(nodes->search->fleet))
        nodes->flat.node_count += (int)mask_count(*mask);
    nodes->masks = masks;
    nodes->slots = list_slots(nodes);
    nodes->properties = nodes->rankings = NIL;
}

ShapedNodes *shaped_nodes_gather(const Search *search) {
    ShapedNodes *nodes = palloc(sizeof(ShapedNodes));
    uint32_t blocks = fleet_block_count(search->fleet);
    Mask *masks = NG_NEW(Mask, blocks);

    kept_in_use = 0;
    *nodes = (ShapedNodes){.flat = {.state = nodes,
                                    .free_amounts = free_amounts,
                                    .property = read_property,
                                    .candidates = read_candidates,
                                    .compare = compare_values,
                                    .alloc = alloc_for_search},
                           .search = search};
    add_leaves(nodes, search->shape, &(ShapedLeaf){0});
    for (uint32_t block = 0; block < blocks; block++) {
        ListCell *cell;
        if (search->allowed && !mask_any(search->allowed[block]))
            continue;
        foreach (cell, nodes->leaves)
            masks[block] = mask_or(
                masks[block], *eligibility_block(((ShapedLeaf *)lfirst(cell))->eligibility, block));
    }
    shaped_nodes_keep(nodes, masks);
    check_size(nodes);
    check_group_counts(nodes, search->shape);
    return nodes;
}
