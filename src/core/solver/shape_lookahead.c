/*
 * Look-ahead: counting arguments that show early that the parts still to come cannot all be placed.
 */
#include "core/solver/shape_rules.h"

/* Parties beyond so many share a bit, which only weakens the test. */
#define HALL_BITS 6
#define HALL_SETS (1 << HALL_BITS)

/* Copies still to come that are alike. */
typedef struct CopyRun {
    const Copy *copy;
    int count;
} CopyRun;

typedef struct Lookahead {
    Plan *plan;
    Copy *parent;
    NodeList pool; /* what the parts placed so far have left */
    int run_count;
    CopyRun *runs;
} Lookahead;

/*
 * Hall's condition: every set of parties must have access to as many things as they need together.
 */
typedef struct Hall {
    int parties;
    int64_t needs[HALL_BITS];
    int things[HALL_SETS]; /* by the set of parties that could use them */
} Hall;

static bool hall_holds(Hall *hall) {
    int bits = NG_MIN(hall->parties, HALL_BITS), all = (1 << bits) - 1;
    for (int bit = 0; bit < bits; bit++)
        for (int set = 0; set <= all; set++)
            if (set & (1 << bit))
                hall->things[set] += hall->things[set ^ (1 << bit)];
    for (int set = 1; set <= all; set++) {
        int64_t need = 0;
        for (int bit = 0; bit < bits; bit++)
            need += set & (1 << bit) ? hall->needs[bit] : 0;
        if (need > hall->things[all] - hall->things[all ^ set])
            return false;
    }
    return true;
}

static bool is_left(const Lookahead *lookahead, int node) {
    const Part *part = lookahead->parent->part;
    return !shape_blocked(lookahead->plan, part, node) &&
           shape_within_limits(lookahead->plan, part, node);
}

static bool is_child(const Lookahead *lookahead, const CopyRun *run) {
    return run->copy->parent == lookahead->parent;
}

static bool children_are_disjoint(const Part *part) {
    return !part->source->share_nodes || part->own_aparts > 0;
}

/* Checks Hall's condition for children that need distinct nodes. */
static bool enough_nodes(const Lookahead *lookahead) {
    Plan *plan = lookahead->plan;
    NodeList pool = lookahead->pool;
    uint8_t *usable_by = BUMP_ZERO(&plan->scratch, uint8_t, pool.count);
    Hall hall = {0};
    for (const CopyRun *run = lookahead->runs; run < lookahead->runs + lookahead->run_count;
         run++) {
        if (lookahead->parent->part->overlaps ? !is_child(lookahead, run)
                                              : run->copy->child_count > 0)
            continue;
        int bit = hall.parties++ % HALL_BITS;
        hall.needs[bit] += (int64_t)run->count * run->copy->least;
        for (int i = 0; i < pool.count; i++)
            usable_by[i] |= shape_could_use(run->copy, pool.nodes[i]) << bit;
        shape_spend(plan, pool.count / 2);
    }
    for (int i = 0; i < pool.count; i++)
        hall.things[usable_by[i]]++;
    shape_spend(plan, 1 << NG_MIN(hall.parties, HALL_BITS));
    return hall_holds(&hall);
}

static int most_per_value(const Part *part, const Property *property) {
    for (int i = 0; i < part->own_limits; i++)
        if (part->limits[i]->property == property)
            return part->limits[i]->per_value;
    return NO_LIMIT;
}

/* Checks Hall's condition for children that `apart` gives distinct values of the property. */
static bool enough_values(const Lookahead *lookahead, Property *property) {
    Plan *plan = lookahead->plan;
    Groups values = shape_split(&plan->scratch, property, lookahead->pool);
    uint8_t *usable_by = BUMP_ZERO(&plan->scratch, uint8_t, values.count);
    Hall hall = {0};
    for (const CopyRun *run = lookahead->runs; run < lookahead->runs + lookahead->run_count;
         run++) {
        if (!is_child(lookahead, run))
            continue;
        int bit = hall.parties++ % HALL_BITS, biggest = 1;
        int useful = shape_keeps_same(run->copy->part, property) ? run->copy->least : 1;
        for (int g = 0; g < values.count; g++) {
            int size = 0;
            for (int i = 0; i < values.groups[g].members.count; i++)
                size += shape_could_use(run->copy, values.groups[g].members.nodes[i]);
            usable_by[g] |= (size >= useful) << bit;
            biggest = NG_MAX(biggest, size);
        }
        biggest = NG_MIN(biggest, most_per_value(run->copy->part, property));
        hall.needs[bit] += (int64_t)run->count * ((run->copy->least + biggest - 1) / biggest);
        shape_spend(plan, lookahead->pool.count);
    }
    for (int g = 0; g < values.count; g++)
        hall.things[usable_by[g]]++;
    return hall_holds(&hall);
}

/* An upper bound on how many such copies fit into one group, on distinct nodes. */
static int64_t copies_hosted(const Lookahead *lookahead, const Copy *copy, NodeList group) {
    int requirements = copy->part->requirement_count;
    int64_t hosted = NO_LIMIT;
    for (int m = -1; m < requirements && hosted; m++) {
        Quantity sum = 0, need = m < 0 ? copy->least : copy->needs[m];
        for (int i = 0; i < group.count; i++)
            if (shape_could_use(copy, group.nodes[i]) && is_left(lookahead, group.nodes[i]))
                sum += m < 0 ? 1 : shape_weight(copy, m, group.nodes[i]);
        if (need)
            hosted = (int64_t)NG_MIN(hosted, shape_divide(sum, need));
        shape_spend(lookahead->plan, group.count);
    }
    return hosted;
}

/* Whether the groups have room for the run, and for the runs that compete for the same groups. */
static bool enough_groups(const Lookahead *lookahead, const CopyRun *run) {
    const Copy *copy = run->copy;
    int64_t wanted = run->count, hosted = 0;
    for (int i = 0; i < lookahead->run_count && !copy->raised && !copy->part->flexible; i++) {
        const CopyRun *other = &lookahead->runs[i];
        if (other != run && other->copy->part->groups_like == copy->part->groups_like &&
            other->copy->least >= copy->least)
            wanted += other->count;
    }
    shape_spend(lookahead->plan, lookahead->run_count / 4);
    const Groups *groups = shape_subgroups(lookahead->plan, lookahead->parent->scope, copy);
    int64_t most = is_child(lookahead, run) && shape_is_alone_in_group(copy->part) ? 1 : NO_LIMIT;
    for (int g = 0; g < groups->count && hosted < wanted; g++) {
        NodeList members = groups->groups[g].members;
        int64_t here = members.count < copy->least ? 0 : copies_hosted(lookahead, copy, members);
        hosted += NG_MIN(here, most);
    }
    return hosted >= wanted;
}

/* What cannot be split between nodes: a task, or else a node's base. */
static Quantity piece_of(const Copy *leaf, int draw) {
    return leaf->part->source->tasks ? leaf->part->draws[draw].per_task : leaf->bases[draw];
}

static int64_t pieces_in(const CopyRun *run) {
    int tasks = run->copy->part->source->tasks;
    return (int64_t)run->count * (tasks ? tasks : run->copy->least);
}

/* Whether the nodes have room for all the pieces of a run whose copies may share nodes. */
static bool enough_slots(const Lookahead *lookahead, const CopyRun *run) {
    const Copy *leaf = run->copy;
    Quantity missing = pieces_in(run);
    int seen = 0;
    for (; seen < lookahead->pool.count && missing > 0; seen++) {
        int node = lookahead->pool.nodes[seen];
        Quantity slots = leaf->part->eligible[node] ? missing : 0;
        if (!leaf->part->source->tasks)
            slots = NG_MIN(slots, run->count);
        for (int d = 0; d < leaf->part->draw_count && slots; d++) {
            Quantity piece = piece_of(leaf, d), room = shape_room(leaf->part->draws[d].term, node);
            if (piece)
                slots = NG_MIN(slots, shape_divide(room, piece));
        }
        missing -= slots;
    }
    shape_spend(lookahead->plan, seen);
    return missing <= 0;
}

typedef struct PieceDemand {
    const CopyRun *run;
    Quantity piece; /* 0 if it can be split at will */
} PieceDemand;

static Quantity demand_on(const Copy *leaf, int draw) {
    for (int m = 0; m < leaf->part->requirement_count; m++)
        if (leaf->part->requirements[m].kind == REQUIRE_TERM &&
            leaf->part->requirements[m].draw == draw)
            return leaf->needs[m];
    return leaf->bases[draw] * leaf->least +
           leaf->part->draws[draw].per_task * leaf->part->source->tasks;
}

/* A bin-packing bound: count the pieces and the rooms in whole multiples of `size`. */
static bool pieces_fit(const Lookahead *lookahead, const PieceDemand *demands, int count,
                       Quantity size, const Quantity *rooms) {
    Quantity missing = 0;
    for (int i = 0; i < count; i++)
        if (demands[i].piece >= size)
            missing += shape_divide(demands[i].piece, size) * pieces_in(demands[i].run);
    int seen = 0;
    for (; seen < lookahead->pool.count && missing > 0; seen++)
        if (rooms[seen] >= size)
            missing -= shape_divide(rooms[seen], size);
    shape_spend(lookahead->plan, count + seen);
    return missing <= 0;
}

/*
 * Whether the nodes have enough of a term for all the leaves to come, in sum and in whole pieces.
 */
static bool enough_of_term(const Lookahead *lookahead, const Term *term) {
    Plan *plan = lookahead->plan;
    NodeList pool = lookahead->pool;
    PieceDemand *demands = BUMP_NEW(&plan->scratch, PieceDemand, lookahead->run_count);
    Quantity *rooms = BUMP_ZERO(&plan->scratch, Quantity, pool.count), missing = 0;
    int count = 0;
    for (const CopyRun *run = lookahead->runs; run < lookahead->runs + lookahead->run_count;
         run++) {
        const Copy *leaf = run->copy;
        for (int d = 0; d < leaf->part->draw_count; d++) {
            if (leaf->part->draws[d].term != term)
                continue;
            Quantity piece = piece_of(leaf, d);
            demands[count++] = (PieceDemand){run, piece};
            missing += demand_on(leaf, d) * run->count;
            for (int i = 0; i < pool.count; i++)
                if (!rooms[i] && leaf->part->eligible[pool.nodes[i]] &&
                    shape_room(term, pool.nodes[i]) >= piece)
                    rooms[i] = shape_room(term, pool.nodes[i]);
            shape_spend(plan, pool.count / 2);
        }
    }
    for (int i = 0; i < pool.count; i++)
        missing -= rooms[i];
    for (int i = 0; i < count && missing <= 0 && !plan->stopped; i++)
        if (demands[i].piece && !pieces_fit(lookahead, demands, count, demands[i].piece, rooms))
            return false;
    return missing <= 0;
}

static void gather_runs(Lookahead *lookahead, int first) {
    const Copy *parent = lookahead->parent;
    lookahead->runs = BUMP_NEW(&lookahead->plan->scratch, CopyRun, parent->end - parent);
    for (int c = first; c < parent->child_count; c++) {
        const Copy *child = parent->children[c];
        for (const Copy *copy = child; copy < child->end; copy++) {
            int *latest = &copy->part->slot;
            if (*latest >= 0 && *latest < lookahead->run_count &&
                shape_alike(lookahead->runs[*latest].copy, copy)) {
                lookahead->runs[*latest].count++;
                continue;
            }
            *latest = lookahead->run_count;
            lookahead->runs[lookahead->run_count++] = (CopyRun){copy, 1};
        }
        shape_spend(lookahead->plan, child->end - child);
    }
}

static bool run_is_possible(const Lookahead *lookahead, const CopyRun *run) {
    const Part *parent = lookahead->parent->part, *part = run->copy->part;
    bool disjoint =
        !parent->overlaps || (is_child(lookahead, run) && children_are_disjoint(parent));
    if (disjoint && (part->same_count || part->requirement_count) && !enough_groups(lookahead, run))
        return false;
    return disjoint || part->child_count || enough_slots(lookahead, run);
}

static bool is_possible(const Lookahead *lookahead) {
    Plan *plan = lookahead->plan;
    const Part *part = lookahead->parent->part;
    if (children_are_disjoint(part) && !enough_nodes(lookahead))
        return false;
    for (int i = 0; i < part->own_aparts; i++)
        if (!enough_values(lookahead, part->aparts[i]->property))
            return false;
    for (int i = 0; i < lookahead->run_count; i++)
        if (plan->stopped || !run_is_possible(lookahead, &lookahead->runs[i]))
            return false;
    for (int t = 0; t < plan->term_count && part->overlaps; t++)
        if (!enough_of_term(lookahead, plan->terms[t]))
            return false;
    return true;
}

bool shape_lookahead(Plan *plan, Copy *parent, int first) {
    BumpMark mark = plan->scratch.top;
    NodeList members = parent->scope->members;
    int *nodes = BUMP_NEW(&plan->scratch, int, members.count);
    Lookahead lookahead = {.plan = plan, .parent = parent, .pool = {0, nodes}};
    for (int i = 0; i < members.count; i++)
        if (parent->part->eligible[members.nodes[i]] && is_left(&lookahead, members.nodes[i]))
            nodes[lookahead.pool.count++] = members.nodes[i];
    shape_spend(plan, members.count + 8);
    gather_runs(&lookahead, first);
    bool possible = is_possible(&lookahead);
    plan->scratch.top = mark;
    return possible;
}
