#include "placement/shaped_nodes.h"

#include <math.h>

#include "miscadmin.h"

#include "core/partition.h"
#include "placement/plain.h"

/* Below one node in so many, it pays to look at nodes one by one rather than at whole blocks. */
#define SPARSE_SHARE 16

/* Up to here, an amount can be read back from its double. */
#define EXACT_AS_DOUBLE 1.1e12

/* The search keeps a few bytes for each pair of a written part and a node. */
#define MAX_PARTS_TIMES_NODES 100000000

typedef struct ShapedProperty {
    const char *name;
    KeyTable values; /* numbered from 0, where the search's codes count from 1 */
} ShapedProperty;

typedef struct Ranking {
    const RequestFormula *formula;
    double *scores;
} Ranking;

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void add_leaves(ShapedNodes *nodes, const RequestPart *part, const ShapedLeaf *outer) {
    ShapedLeaf *leaf = palloc(sizeof(ShapedLeaf));

    CHECK_FOR_INTERRUPTS();
    *leaf = (ShapedLeaf){outer->depth + 1, NG_NEW(const RequestPart *, outer->depth + 1)};
    for (int i = 0; i < outer->depth; i++)
        leaf->path[i] = outer->path[i];
    leaf->path[outer->depth] = part;
    for (int i = 0; i < part->part_count; i++)
        add_leaves(nodes, &part->parts[i], leaf);
    if (part->part_count)
        return;

    /* Either will do as a first sieve: the search itself goes by the exact free amounts. */
    Resources share = part->tasks ? part->per_task : plain_least_share(&part->per_node);
    leaf->eligibility =
        eligibility_create(nodes->search, &(Rules){leaf->depth, leaf->path, &share});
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
    int64 first = fleet_id(fleet, *(const Slot *)a), second = fleet_id(fleet, *(const Slot *)b);
    return (first > second) - (first < second);
}

static void list_slots(ShapedNodes *nodes, const Mask *masks) {
    const Fleet *fleet = nodes->search->fleet;
    int count = 0;

    if (is_sparse(nodes)) {
        nodes->slots = ng_alloc(sizeof(Slot) * nodes->flat.node_count);
        for (uint32_t block = 0; block < fleet_block_count(fleet); block++)
            MASK_FOREACH (at, masks[block])
                nodes->slots[count++] = block * BLOCK_SLOTS + (Slot)at;
        qsort_arg(nodes->slots, count, sizeof(Slot), by_id, unconstify(Fleet *, fleet));
        return;
    }
    nodes->slots = ng_alloc(sizeof(Slot) * fleet->root->nodes.count);
    slot_list_copy(fleet->arena, &fleet->root->nodes, nodes->slots);
    for (uint32_t i = 0; i < fleet->root->nodes.count; i++) {
        Slot slot = nodes->slots[count] = nodes->slots[i];
        count += mask_has(&masks[slot / BLOCK_SLOTS], slot);
    }
}

static const Quantity *free_amounts(void *state, const char *name) {
    const ShapedNodes *nodes = state;
    const Fleet *fleet = nodes->search->fleet;
    Room room = search_room(nodes->search, NULL);
    Ref term = fleet_find_term(fleet, name);
    Quantity *amounts = ng_alloc(sizeof(Quantity) * nodes->flat.node_count);
    const double **pages =
        is_sparse(nodes) ? NULL : NG_NEW(const double *, fleet_block_count(fleet));
    double *scratch = NULL;

    for (int i = 0; i < nodes->flat.node_count; i++) {
        Slot slot = nodes->slots[i];
        uint32_t block = slot / BLOCK_SLOTS;
        if (pages && !pages[block]) {
            CHECK_FOR_INTERRUPTS();
            scratch = scratch ? scratch : palloc(sizeof(double) * BLOCK_SLOTS);
            pages[block] = room_free_page(&room, block, term, scratch);
            scratch = pages[block] == scratch ? NULL : scratch;
        }
        double amount = pages ? pages[block][slot % BLOCK_SLOTS] : NAN;
        amounts[i] = amount >= 0 && amount < EXACT_AS_DOUBLE ? llrint(amount * (double)QUANTITY_ONE)
                                                             : room_free(&room, slot, term);
    }
    return amounts;
}

static ShapeProperty read_property(void *state, const char *name) {
    ShapedNodes *nodes = state;
    const Fleet *fleet = nodes->search->fleet;
    Ref term = fleet_find_term(fleet, name), last_value = 0;
    int count = nodes->flat.node_count;
    ShapedProperty *property = palloc(sizeof(ShapedProperty));
    uint32_t *first = NULL, last_code = 0;

    CHECK_FOR_INTERRUPTS();
    *property = (ShapedProperty){name, {.width = 1}};
    nodes->properties = lappend(nodes->properties, property);
    if (term && fleet_term(fleet, term)->array_nodes) {
        first = NG_NEW(uint32_t, count + 1);
        for (int i = 0; i < count; i++)
            first[i + 1] = first[i] + fleet_values(fleet, term, nodes->slots[i]).count;
    }

    uint32_t *codes = NG_NEW(uint32_t, first ? first[count] : (uint32_t)count);
    for (int i = 0; i < count; i++) {
        Codes values = fleet_values(fleet, term, nodes->slots[i]);
        for (int v = 0; v < values.count; v++) {
            if (values.items[v] != last_value)
                last_code = key_table_add(&property->values, &values.items[v]) + 1;
            last_value = values.items[v];
            codes[first ? first[i] + v : (uint32_t)i] = last_code;
        }
    }
    return (ShapeProperty){codes, first, property->values.count + 1};
}

Ref shaped_nodes_value(const ShapedNodes *nodes, const ShapeValue *value) {
    for (int i = 0;; i++) {
        const ShapedProperty *property = list_nth(nodes->properties, i);
        if (property->name == value->property)
            return *key_table_key(&property->values, value->code - 1);
    }
}

static int compare_values(void *state, const char *property, uint32_t a, uint32_t b) {
    const ShapedNodes *nodes = state;
    return fleet_compare_values(nodes->search->fleet,
                                shaped_nodes_value(nodes, &(ShapeValue){property, a}),
                                shaped_nodes_value(nodes, &(ShapeValue){property, b}));
}

static const double *scores_by(ShapedNodes *nodes, const RequestFormula *formula) {
    ListCell *cell;

    foreach (cell, nodes->rankings) {
        const Ranking *known = lfirst(cell);
        if (strcmp(known->formula->text, formula->text) == 0)
            return known->scores;
    }

    const ShapedLeaf *first = linitial(nodes->leaves);
    Scores *scores = scores_create(nodes->search, formula,
                                   list_length(nodes->leaves) == 1 ? first->eligibility : NULL);
    Ranking *ranking = palloc(sizeof(Ranking));
    *ranking = (Ranking){formula, ng_alloc(sizeof(double) * nodes->flat.node_count)};
    for (int i = 0; i < nodes->flat.node_count; i++)
        ranking->scores[i] = scores_get(scores, nodes->slots[i]);
    nodes->rankings = lappend(nodes->rankings, ranking);
    return ranking->scores;
}

static ShapeCandidates read_candidates(void *state, const RequestPart *const *path, int length) {
    ShapedNodes *nodes = state;
    ShapeCandidates candidates = {0};

    for (int i = length - 1; i >= 0 && !candidates.scores; i--)
        if (path[i]->rank.compiled && nodes->search->wanted != WANT_VERDICT)
            candidates.scores = scores_by(nodes, &path[i]->rank);
    if (list_length(nodes->leaves) > 1) {
        Eligibility *eligibility = shaped_nodes_leaf(nodes, path[length - 1])->eligibility;
        bool *passes = ng_alloc(nodes->flat.node_count);
        for (int i = 0; i < nodes->flat.node_count; i++)
            passes[i] = eligibility_has(eligibility, nodes->slots[i]);
        candidates.passes = passes;
    }
    return candidates;
}

/* Arrays multiply, so a node is held to the same number of groups as in a plain request. */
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

ShapedNodes *shaped_nodes_gather(const Search *search) {
    ShapedNodes *nodes = palloc(sizeof(ShapedNodes));
    uint32_t blocks = fleet_block_count(search->fleet);
    Mask *masks = NG_NEW(Mask, blocks);

    *nodes = (ShapedNodes){{0, nodes, free_amounts, read_property, read_candidates, compare_values},
                           search};
    add_leaves(nodes, search->shape, &(ShapedLeaf){0});
    for (uint32_t block = 0; block < blocks; block++) {
        ListCell *cell;
        if (search->allowed && !mask_any(search->allowed[block]))
            continue;
        foreach (cell, nodes->leaves)
            masks[block] = mask_or(
                masks[block], *eligibility_block(((ShapedLeaf *)lfirst(cell))->eligibility, block));
        nodes->flat.node_count += (int)mask_count(masks[block]);
    }
    check_size(nodes);
    list_slots(nodes, masks);
    check_group_counts(nodes, search->shape);
    return nodes;
}
