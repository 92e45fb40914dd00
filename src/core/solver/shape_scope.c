/* Groups of nodes, the order in which they are tried, and the order of the nodes within. */
#include "core/solver/shape_model.h"

#include <math.h>

#define SHORT_SELECTION 64

typedef struct Derived {
    struct Derived *next;
    const void *from; /* a part, or an array of scores */
    bool is_partition;
    NodeList list;
    Groups partition;
} Derived;

NodeList shape_all_nodes(Bump *memory, const ShapeFleet *fleet) {
    int count = fleet->node_count, *nodes = BUMP_NEW(memory, int, count);
    for (int node = 0; node < count; node++)
        nodes[node] = node;
    return (NodeList){count, nodes};
}

/* Neighbours mostly share a value, and counting a whole run at once is faster than one by one. */
static inline int end_of_run(const uint32_t *column, NodeList list, int start) {
    uint32_t code = column[list.nodes[start]];
    int end = start + 1;
    while (end < list.count && column[list.nodes[end]] == code)
        end++;
    return end;
}

/* Counts the nodes of each value, and lists the values as they appear. Returns how many. */
static int tally_values(Property *property, NodeList list, uint32_t *codes) {
    const uint32_t *column = property->column.codes;
    int *tally = property->tally, count = 0;
    if (!property->column.first) {
        for (int i = 0, end; i < list.count; i = end) {
            uint32_t code = column[list.nodes[i]];
            end = end_of_run(column, list, i);
            if (!tally[code] && code)
                codes[count++] = code;
            tally[code] += end - i;
        }
        tally[0] = 0;
        return count;
    }
    for (int i = 0; i < list.count; i++) {
        Values values = shape_values(property, list.nodes[i]);
        for (int v = 0; v < values.count; v++)
            if (!tally[values.codes[v]]++)
                codes[count++] = values.codes[v];
    }
    return count;
}

/* The scatter pass of a counting sort: the tally says where each value's next node goes. */
static void deal_out(Property *property, NodeList list, int *members) {
    const uint32_t *column = property->column.codes;
    int *tally = property->tally;
    if (!property->column.first) {
        for (int i = 0; i < list.count;) {
            uint32_t code = column[list.nodes[i]];
            if (!code) {
                i++;
                continue;
            }
            int next = tally[code];
            do
                members[next++] = list.nodes[i++];
            while (i < list.count && column[list.nodes[i]] == code);
            tally[code] = next;
        }
        return;
    }
    for (int i = 0; i < list.count; i++) {
        Values values = shape_values(property, list.nodes[i]);
        for (int v = 0; v < values.count; v++)
            members[tally[values.codes[v]]++] = list.nodes[i];
    }
}

/*
 * Groups nodes by their values of a property, in order of first appearance. A group's key is its
 * one code.
 */
Groups shape_split(Bump *memory, Property *property, NodeList list) {
    int *tally = property->tally, total = 0;
    size_t most = property->column.code_limit;
    if (!property->column.first)
        most = NG_MIN(most, (size_t)list.count);
    uint32_t *codes = BUMP_NEW(memory, uint32_t, most);
    Groups result = {.count = tally_values(property, list, codes)};
    for (int g = 0; g < result.count; g++)
        total += tally[codes[g]];
    int *members = BUMP_NEW(memory, int, total);
    result.groups = BUMP_NEW(memory, NodeScope, result.count);
    for (int g = 0, start = 0; g < result.count; g++) {
        int size = tally[codes[g]];
        result.groups[g] = (NodeScope){.members = {size, members + start}, .key = &codes[g]};
        tally[codes[g]] = start;
        start += size;
    }
    deal_out(property, list, members);
    for (int g = 0; g < result.count; g++)
        tally[codes[g]] = 0;
    return result;
}

static NodeList eligible_among(const Plan *plan, Bump *memory, const Part *part, NodeList list) {
    if (part->eligible_count == plan->fleet->node_count)
        return list;
    int *nodes = BUMP_NEW(memory, int, list.count), count = 0;
    for (int i = 0; i < list.count; i++) {
        nodes[count] = list.nodes[i];
        count += part->eligible[list.nodes[i]];
    }
    return (NodeList){count, nodes};
}

static Groups refine(Bump *memory, Groups coarse, Property *property, int depth) {
    Groups *pieces = BUMP_NEW(memory, Groups, coarse.count), fine = {0};
    for (int g = 0; g < coarse.count; g++) {
        ng_check_interrupts();
        pieces[g] = shape_split(memory, property, coarse.groups[g].members);
        fine.count += pieces[g].count;
    }
    NodeScope *next = fine.groups = BUMP_NEW(memory, NodeScope, fine.count);
    for (int g = 0; g < coarse.count; g++) {
        for (int p = 0; p < pieces[g].count; p++) {
            uint32_t *key = BUMP_NEW(memory, uint32_t, depth + 1);
            memcpy(key, coarse.groups[g].key, sizeof(uint32_t) * depth);
            key[depth] = *pieces[g].groups[p].key;
            *next++ = (NodeScope){.members = pieces[g].groups[p].members, .key = key};
        }
    }
    return fine;
}

/* Groups the part's eligible nodes by its `same`. */
Groups shape_partition(const Plan *plan, Bump *memory, const Part *part, NodeList list) {
    list = eligible_among(plan, memory, part, list);
    if (!part->same_count) {
        NodeScope *all = BUMP_NEW(memory, NodeScope, 1);
        *all = (NodeScope){.members = list};
        return (Groups){1, all};
    }
    Groups groups = shape_split(memory, part->same[0], list);
    for (int i = 1; i < part->same_count; i++)
        groups = refine(memory, groups, part->same[i], i);
    return groups;
}

/* Selects the lowest `count` scores by insertion, ascending. Returns how many are not NULL. */
static int select_lowest(const double *scores, NodeList list, double *lowest, int count) {
    int kept = 0;
    for (int i = 0; i < list.count; i++) {
        double score = scores[list.nodes[i]];
        if (kept == count ? !(score < lowest[count - 1]) : isnan(score))
            continue;
        int at = kept < count ? kept++ : count - 1;
        for (; at > 0 && lowest[at - 1] > score; at--)
            lowest[at] = lowest[at - 1];
        lowest[at] = score;
    }
    return kept;
}

ShapeScore shape_lowest_score(Plan *plan, const double *scores, NodeList list, int count) {
    ShapeScore result = {.nulls = count};
    if (!scores || count < 1)
        return result;
    if (count <= SHORT_SELECTION) {
        double lowest[SHORT_SELECTION];
        int kept = select_lowest(scores, list, lowest, count);
        for (int i = 0; i < kept; i++)
            result.sum += lowest[i];
        result.nulls -= kept;
        return result;
    }
    BumpMark mark = plan->scratch.top;
    int *nodes = BUMP_NEW(&plan->scratch, int, list.count);
    memcpy(nodes, list.nodes, sizeof(int) * list.count);
    shape_sort_by(&plan->scratch, nodes, list.count, scores);
    for (int i = 0; i < NG_MIN(count, list.count) && !isnan(scores[nodes[i]]); i++) {
        result.sum += scores[nodes[i]];
        result.nulls--;
    }
    plan->scratch.top = mark;
    return result;
}

static int compare_scores(ShapeScore a, ShapeScore b) {
    if (a.nulls != b.nulls)
        return NG_COMPARE(a.nulls, b.nulls);
    if (isnan(a.sum) || isnan(b.sum))
        return !!isnan(a.sum) - !!isnan(b.sum);
    return NG_COMPARE(a.sum, b.sum);
}

int shape_compare_fit(const Plan *plan, const Part *part, const GroupMerit *a,
                      const GroupMerit *b) {
    Fit fit = part->source->fit;
    int order = fit == FIT_RANK       ? compare_scores(a->score, b->score)
                : fit == FIT_TIGHTEST ? NG_COMPARE(a->eligible, b->eligible)
                                      : NG_COMPARE(b->eligible, a->eligible);
    /* The kinds of values, as in "1" and 1, decide only between keys whose texts are all equal. */
    for (int kinds = 0; kinds < 2 && !order; kinds++)
        for (int i = 0; i < part->same_count && !order; i++)
            if (a->key[i] != b->key[i])
                order = plan->fleet->compare(plan->fleet->state, part->same[i]->name, a->key[i],
                                             b->key[i], kinds);
    return order;
}

typedef struct Contest {
    const Plan *plan;
    const Part *part;
    const GroupMerit *merits;
} Contest;

static int by_fit(const void *context, int a, int b) {
    const Contest *contest = context;
    return shape_compare_fit(contest->plan, contest->part, &contest->merits[a],
                             &contest->merits[b]);
}

int *shape_fit_order(Plan *plan, Bump *memory, const Part *part, const GroupMerit *merits,
                     int count) {
    return shape_sorted_indexes(memory, count, by_fit, &(Contest){plan, part, merits});
}

/*
 * Looks up what was derived from the scope before. If there is nothing, adds an empty entry and
 * returns false.
 */
static bool recall(Plan *plan, NodeScope *scope, const void *from, bool is_partition,
                   Derived **entry) {
    for (*entry = scope->derived; *entry; *entry = (*entry)->next)
        if ((*entry)->from == from && (*entry)->is_partition == is_partition)
            return true;
    *entry = BUMP_NEW(&plan->memory, Derived, 1);
    **entry = (Derived){.next = scope->derived, .from = from, .is_partition = is_partition};
    scope->derived = *entry;
    shape_spend(plan, scope->members.count);
    return false;
}

/*
 * Returns the groups for a copy's `same`, in the order of its `fit`. All copies of a part share
 * them.
 */
const Groups *shape_subgroups(Plan *plan, NodeScope *scope, const Copy *copy) {
    const Part *part = copy->part;
    Derived *entry;
    if (recall(plan, scope, part, true, &entry))
        return &entry->partition;
    Groups groups = shape_partition(plan, &plan->memory, part, scope->members);
    BumpMark mark = plan->scratch.top;
    GroupMerit *merits = BUMP_NEW(&plan->scratch, GroupMerit, groups.count);
    for (int g = 0; g < groups.count; g++) {
        const NodeScope *group = &groups.groups[g];
        merits[g] = (GroupMerit){.key = group->key, .eligible = group->members.count};
        if (part->source->fit == FIT_RANK && groups.count > 1)
            merits[g].score =
                shape_lowest_score(plan, part->scores, group->members,
                                   part->has_all ? group->members.count : copy->least);
    }
    int *order = shape_fit_order(plan, &plan->scratch, part, merits, groups.count);
    entry->partition = (Groups){groups.count, BUMP_NEW(&plan->memory, NodeScope, groups.count)};
    for (int g = 0; g < groups.count; g++)
        entry->partition.groups[g] = groups.groups[order[g]];
    plan->scratch.top = mark;
    return &entry->partition;
}

NodeList shape_ranked(Plan *plan, NodeScope *scope, const double *scores) {
    Derived *entry;
    if (!scores)
        return scope->members;
    if (!recall(plan, scope, scores, false, &entry)) {
        int count = scope->members.count, *nodes = BUMP_NEW(&plan->memory, int, count);
        memcpy(nodes, scope->members.nodes, sizeof(int) * count);
        shape_sort_by(&plan->scratch, nodes, count, scores);
        entry->list = (NodeList){count, nodes};
    }
    return entry->list;
}

/* The property whose values the leaf should use few of, if any. */
static Property *scarce_property(const Part *part) {
    for (int i = 0; i < part->limit_count; i++)
        if (part->limits[i]->compact || part->limits[i]->values != NO_LIMIT)
            return part->limits[i]->property;
    return part->apart_count ? part->aparts[0]->property : NULL;
}

/* Puts first the nodes that other parts want least (the least-constraining-value heuristic). */
static void sort_by_rivals(Plan *plan, const Part *part, int *nodes, int count) {
    for (int i = 0; i < count; i++)
        plan->sort_keys[nodes[i]] = 0;
    for (; part->parent; part = part->parent) {
        for (int c = 0; c < part->parent->child_count; c++) {
            const Part *rival = &part->parent->children[c];
            double demand = (double)rival->source->copies / NG_MAX(rival->eligible_count, 1);
            for (int i = 0; i < count && rival != part; i++)
                plan->sort_keys[nodes[i]] += rival->eligible[nodes[i]] ? demand : 0;
            shape_spend(plan, count / 4);
        }
    }
    shape_sort_by(&plan->scratch, nodes, count, plan->sort_keys);
}

static double worth(const Copy *leaf, int node) {
    int requirements = leaf->part->requirement_count;
    return requirements ? (double)shape_weight(leaf, requirements - 1, node) : 1;
}

static void sort_by_richest_value(Plan *plan, const Copy *leaf, Property *property, int *nodes,
                                  int count) {
    BumpMark mark = plan->scratch.top;
    Groups values = shape_split(&plan->scratch, property, (NodeList){count, nodes});
    double *poverty = BUMP_ZERO(&plan->scratch, double, values.count);
    int *order = BUMP_NEW(&plan->scratch, int, values.count);
    for (int g = 0; g < values.count; g++) {
        order[g] = g;
        for (int i = 0; i < values.groups[g].members.count; i++)
            poverty[g] -= worth(leaf, values.groups[g].members.nodes[i]);
    }
    shape_sort_by(&plan->scratch, order, values.count, poverty);
    for (int place = 0; place < values.count; place++) {
        NodeList members = values.groups[order[place]].members;
        for (int i = 0; i < members.count; i++)
            plan->sort_keys[members.nodes[i]] = place;
    }
    shape_sort_by(&plan->scratch, nodes, count, plan->sort_keys);
    plan->scratch.top = mark;
}

/*
 * Orders nodes for finding any placement soon: by the supply of their value, then by their own
 * weight, then by how little other parts want them.
 */
static NodeList most_promising_first(Plan *plan, const Copy *leaf, NodeList list) {
    if (!plan->sort_keys)
        plan->sort_keys = PER_NODE_NEW(plan, double);
    int *nodes = BUMP_NEW(&plan->memory, int, list.count);
    memcpy(nodes, list.nodes, sizeof(int) * list.count);
    sort_by_rivals(plan, leaf->part, nodes, list.count);
    for (int i = 0; i < list.count; i++)
        plan->sort_keys[nodes[i]] =
            -worth(leaf, nodes[i]) /
            (plan->caps ? shape_caps_burden(plan, leaf, nodes[i]) + 1e-9 : 1);
    shape_sort_by(&plan->scratch, nodes, list.count, plan->sort_keys);
    Property *scarce = scarce_property(leaf->part);
    if (scarce)
        sort_by_richest_value(plan, leaf, scarce, nodes, list.count);
    return (NodeList){list.count, nodes};
}

NodeList shape_candidates(Plan *plan, NodeScope *scope, Copy *leaf) {
    const Part *part = leaf->part;
    const ShapeAttempt *attempt = &plan->attempt;
    Derived *entry;
    if (recall(plan, scope, part, false, &entry))
        return entry->list;
    NodeList list = scope->members;
    if (attempt->ranked || !attempt->greedy)
        list = shape_ranked(plan, scope, part->scores);
    if (part->parent && !part->same_count)
        list = eligible_among(plan, &plan->memory, part, list);
    if (!attempt->greedy) {
        list = shape_symmetry_trim(plan, list);
        shape_tune_surrogate(plan, leaf, list);
        if (!attempt->ranked)
            list = most_promising_first(plan, leaf, list);
    }
    return entry->list = list;
}
