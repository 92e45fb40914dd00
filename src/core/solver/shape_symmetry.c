/*
 * Symmetry breaking and nogoods. Nodes that no rule can tell apart are of one kind, and once a node
 * has failed, the rest of its kind are refuted too.
 */
#include "core/solver/shape_rules.h"

typedef struct Refuted {
    Fingerprint key;
    int depth; /* nodes that the leaf held when this kind of node failed as the next */
} Refuted;

typedef struct Symmetry {
    Fingerprint *kinds;     /* per node */
    FingerprintTable table; /* refuted kinds and nogoods */
    int refuted_count, refuted_capacity;
    Refuted *refuted;
} Symmetry;

static void mix_property(Fingerprint *kinds, NodeList nodes, const Property *property) {
    for (int i = 0; i < nodes.count; i++) {
        Fingerprint *kind = &kinds[nodes.nodes[i]];
        Values values = shape_values(property, nodes.nodes[i]);
        for (int v = 0; v < values.count; v++)
            *kind = shape_mix(*kind, values.codes[v]);
        if (values.count != 1 || property->column.first)
            *kind = shape_mix(*kind, 0);
    }
}

static void mix_leaf(Fingerprint *kinds, NodeList nodes, const Copy *leaf) {
    const Part *part = leaf->part;
    for (int i = 0; i < nodes.count; i++) {
        int node = nodes.nodes[i];
        bool fits = shape_could_use(leaf, node);
        kinds[node] = shape_mix(kinds[node], part->eligible[node] + fits);
        for (int m = 0; m < part->requirement_count && fits; m++)
            if (part->requirements[m].kind != REQUIRE_SURROGATE)
                kinds[node] = shape_mix_amount(
                    kinds[node], shape_capacity(part, leaf->bases, &part->requirements[m], node));
    }
}

/* Gives each node a fingerprint of all that any rule can see of it, which stands for its kind. */
void shape_symmetry_start(Plan *plan, NodeList nodes) {
    if (!plan->symmetry) {
        plan->symmetry = NG_NEW(Symmetry, 1);
        plan->symmetry->kinds = PER_NODE_NEW(plan, Fingerprint);
    }
    Fingerprint *kinds = plan->symmetry->kinds;
    shape_table_clear(&plan->symmetry->table);
    for (int i = 0; i < nodes.count; i++) {
        int node = nodes.nodes[i];
        kinds[node] = (Fingerprint){0};
        if (plan->caps)
            kinds[node] = shape_mix(kinds[node], plan->fleet->caps.meter->nodes[node].kind);
        for (int t = 0; t < plan->term_count && plan->root->overlaps; t++)
            kinds[node] = shape_mix_amount(kinds[node], plan->terms[t]->free[node]);
        for (int t = 0; t < plan->term_count && plan->fleet->devices; t++)
            if (plan->terms[t]->has_devices)
                kinds[node] = shape_mix(kinds[node], plan->terms[t]->has_devices[node]);
        if (plan->fleet->devices && plan->checks_devices)
            kinds[node] =
                shape_mix(kinds[node], plan->fleet->devices->kind(plan->fleet->state, node));
    }
    for (int i = 0; i < plan->property_count; i++)
        mix_property(kinds, nodes, plan->properties[i]);

    for (Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        copy->part->slot = -1;
    for (int i = 0; i < plan->copy_count; i++) {
        const Copy *copy = &plan->copies[i];
        int *latest = &copy->part->slot;
        if (copy->child_count || (*latest >= 0 && shape_alike(copy, &plan->copies[*latest])))
            continue;
        *latest = i;
        mix_leaf(kinds, nodes, copy);
        shape_spend(plan, nodes.count);
    }
}

/* Where leaves share nodes it matters which meet on one, so each node is a kind of its own. */
Groups shape_kinds(Plan *plan, NodeList nodes, uint32_t *kind_of) {
    FingerprintTable seen = {0};
    int count = 0;
    for (int i = 0; i < nodes.count; i++) {
        Fingerprint kind = plan->symmetry->kinds[nodes.nodes[i]];
        if (plan->root->overlaps)
            kind = shape_mix(kind, nodes.nodes[i]);
        if (!shape_table_get(&seen, kind))
            shape_table_set(&seen, kind, ++count);
        int known = shape_table_get(&seen, kind);
        kind_of[nodes.nodes[i]] = known ? known : count; /* The table may be full. */
    }
    shape_table_clear(&seen);
    shape_spend(plan, 4 * (int64_t)nodes.count);
    Property kinds = {.column = {.codes = kind_of, .code_limit = count + 1},
                      .tally = BUMP_ZERO(&plan->memory, int, count + 1)};
    return shape_split(&plan->memory, &kinds, nodes);
}

/* Keeps no more nodes of each kind than a placement can take in all. */
NodeList shape_symmetry_trim(Plan *plan, NodeList list) {
    const Part *root = plan->root;
    int most = plan->copies->most;
    if (plan->copies->pooled)
        most = NG_MIN(most, plan->attempt.ceilings.of[GOAL_NODES]);
    if (most >= list.count || root->has_all || plan->attempt.deferred ||
        (root->overlaps && root->mixed_scores))
        return list;
    FingerprintTable seen = {0};
    int *nodes = BUMP_NEW(&plan->memory, int, list.count), count = 0;
    for (int i = 0; i < list.count; i++) {
        Fingerprint kind = plan->symmetry->kinds[list.nodes[i]];
        int kept = shape_table_get(&seen, kind);
        if (kept < most) {
            shape_table_set(&seen, kind, kept + 1);
            nodes[count++] = list.nodes[i];
        }
    }
    shape_table_clear(&seen);
    return (NodeList){count, nodes};
}

/* Equal sums can lie on devices in different ways, so each share counts, in any order. */
static Fingerprint mix_uses(const Plan *plan, Fingerprint state, int node) {
    for (int i = plan->last_use[node] - 1; i >= 0; i = plan->uses[i].previous) {
        const Part *part = plan->uses[i].leaf->part;
        Fingerprint use = shape_mix((Fingerprint){0}, (uintptr_t)part);
        use = shape_mix(use, plan->uses[i].tasks);
        for (int d = 0; d < part->draw_count; d++)
            use = shape_mix_amount(use, shape_shares_of(plan, i)[d]);
        state = (Fingerprint){state.low + use.low, state.high + use.high};
    }
    return state;
}

/*
 * Fingerprints all that matters about a node from here on: its kind, which of the unfinished copies
 * from `innermost` outwards have used it, and what they have left of it.
 */
static Fingerprint node_state(const Plan *plan, const Copy *innermost, int node) {
    Fingerprint state = plan->symmetry->kinds[node];
    if (!plan->last_use || !plan->last_use[node])
        return state;
    const Copy *around = innermost, *noted = NULL;
    for (int i = plan->last_use[node] - 1; i >= 0; i = plan->uses[i].previous) {
        const Copy *leaf = plan->uses[i].leaf;
        while (i < around->first_use)
            around = around->parent;
        if (around != noted)
            state = shape_mix(state, 4 * (uint64_t)(around - plan->copies) + 1);
        noted = around;
        if (plan->root->overlaps && leaf->part->source->whole)
            state = shape_mix(state, 2);
        if (plan->caps)
            state = shape_mix(state, shape_caps_likeness(plan, leaf));
        if ((plan->attempt.deferred || shape_caps_bind_shares(plan)) && leaf->part->flexible)
            state = shape_mix(state, 4 * (uint64_t)(leaf - plan->copies) + 3);
    }
    for (int t = 0; t < plan->term_count && plan->root->overlaps; t++)
        state = shape_mix_amount(state, plan->terms[t]->taken[node]);
    return plan->checks_devices ? mix_uses(plan, state, node) : state;
}

static Fingerprint refuted_key(const Plan *plan, const Copy *leaf, int node) {
    return shape_mix(node_state(plan, leaf, node), ~(uint64_t)(leaf - plan->copies));
}

void shape_refute(Plan *plan, Copy *leaf, int node) {
    Symmetry *symmetry = plan->symmetry;
    Refuted refuted = {refuted_key(plan, leaf, node), leaf->held};
    NG_PUSH(symmetry->refuted, symmetry->refuted_count, symmetry->refuted_capacity, refuted);
    shape_table_set(&symmetry->table, refuted.key, true);
    leaf->refuted++;
    shape_spend(plan, 8);
}

void shape_forget_refuted(Plan *plan, Copy *leaf, int beyond_depth) {
    Symmetry *symmetry = plan->symmetry;
    for (; leaf->refuted && symmetry->refuted[symmetry->refuted_count - 1].depth > beyond_depth;
         leaf->refuted--)
        shape_table_set(&symmetry->table, symmetry->refuted[--symmetry->refuted_count].key, false);
}

bool shape_is_refuted(const Plan *plan, const Copy *leaf, int node) {
    return shape_table_get(&plan->symmetry->table, refuted_key(plan, leaf, node));
}

/*
 * Fingerprints the state in which `next` is about to be placed. The nodes are summed, so that the
 * order in which they were taken makes no difference.
 */
static Fingerprint search_state(Plan *plan, const Copy *next) {
    Fingerprint state = {0};
    for (int i = 0; i < plan->use_count; i++) {
        if (plan->uses[i].previous >= 0)
            continue;
        Fingerprint one = shape_mix(node_state(plan, next->parent, plan->uses[i].node), 0);
        state = (Fingerprint){state.low + one.low, state.high + one.high};
    }
    for (const Copy *copy = next->parent; copy->parent; copy = copy->parent) {
        for (int i = 0; i < copy->part->same_count; i++)
            state = shape_mix(state, copy->scope->key[i]);
        for (int goal = 0; goal < GOAL_COUNT; goal++)
            state = shape_mix(state, copy->levels[goal]);
    }
    if (plan->attempt.ceilings.of[GOAL_NODES] != NO_LIMIT)
        state = shape_mix(state, plan->pooled_uses);
    shape_spend(plan, 8 + (int64_t)plan->use_count * (plan->root->overlaps ? 2 : 1));
    return shape_mix(state, next - plan->copies);
}

bool shape_is_nogood(Plan *plan, const Copy *next) {
    return shape_table_get(&plan->symmetry->table, search_state(plan, next));
}

void shape_add_nogood(Plan *plan, const Copy *next) {
    shape_table_set(&plan->symmetry->table, search_state(plan, next), true);
}
