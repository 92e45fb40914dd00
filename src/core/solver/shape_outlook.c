/* Counting arguments that show early that the parts still to come cannot all be placed. */
#include "core/solver/shape_rules.h"

/* Parts beyond so many are lumped together, which only weakens the test. */
#define HALL_BITS 6
#define HALL_SETS (1 << HALL_BITS)

/* Copies still to come that are alike. */
typedef struct Run {
    const Copy *copy;
    int count;
} Run;

typedef struct Outlook {
    Plan *plan;
    Copy *parent;
    NodeList pool; /* what the parts placed so far have left */
    int run_count;
    Run *runs;
} Outlook;

/* Every set of claimants must, between them, have access to as many things as they need. */
typedef struct Hall {
    int claimants;
    int64_t needs[HALL_BITS];
    int things[HALL_SETS]; /* by the set of claimants that could use them */
} Hall;

static bool hall_holds(Hall *hall) {
    int bits = NG_MIN(hall->claimants, HALL_BITS), all = (1 << bits) - 1;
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

static bool is_left(const Outlook *outlook, int node) {
    const Part *part = outlook->parent->part;
    return !shape_blocked(outlook->plan, part, node) &&
           shape_within_limits(outlook->plan, part, node);
}

static bool could_use(const Copy *copy, int node) {
    return copy->part->eligible[node] &&
           (!copy->raised || shape_has_room(copy->part, copy->bases, node));
}

static bool is_child(const Outlook *outlook, const Run *run) {
    return run->copy->parent == outlook->parent;
}

static bool children_are_disjoint(const Part *part) {
    return !part->source->share_nodes || part->own_aparts > 0;
}

static bool enough_nodes(const Outlook *outlook) {
    Plan *plan = outlook->plan;
    NodeList pool = outlook->pool;
    uint8_t *claims = BUMP_ZERO(&plan->scratch, uint8_t, pool.count);
    Hall hall = {0};
    for (const Run *run = outlook->runs; run < outlook->runs + outlook->run_count; run++) {
        if (outlook->parent->part->overlaps ? !is_child(outlook, run) : run->copy->child_count > 0)
            continue;
        int bit = hall.claimants++ % HALL_BITS;
        hall.needs[bit] += (int64_t)run->count * run->copy->least;
        for (int i = 0; i < pool.count; i++)
            claims[i] |= could_use(run->copy, pool.nodes[i]) << bit;
        shape_spend(plan, pool.count / 2);
    }
    for (int i = 0; i < pool.count; i++)
        hall.things[claims[i]]++;
    shape_spend(plan, 1 << NG_MIN(hall.claimants, HALL_BITS));
    return hall_holds(&hall);
}

static int most_per_value(const Part *part, const Property *property) {
    for (int i = 0; i < part->own_limits; i++)
        if (part->limits[i]->property == property)
            return part->limits[i]->per_value;
    return NO_LIMIT;
}

static bool keeps_same(const Part *part, const Property *property) {
    for (int i = 0; i < part->same_count; i++)
        if (part->same[i] == property)
            return true;
    return false;
}

static bool enough_values(const Outlook *outlook, Property *property) {
    Plan *plan = outlook->plan;
    Groups values = shape_split(&plan->scratch, property, outlook->pool);
    uint8_t *claims = BUMP_ZERO(&plan->scratch, uint8_t, values.count);
    Hall hall = {0};
    for (const Run *run = outlook->runs; run < outlook->runs + outlook->run_count; run++) {
        if (!is_child(outlook, run))
            continue;
        int bit = hall.claimants++ % HALL_BITS, biggest = 1;
        int useful = keeps_same(run->copy->part, property) ? run->copy->least : 1;
        for (int g = 0; g < values.count; g++) {
            int size = 0;
            for (int i = 0; i < values.groups[g].members.count; i++)
                size += could_use(run->copy, values.groups[g].members.nodes[i]);
            claims[g] |= (size >= useful) << bit;
            biggest = NG_MAX(biggest, size);
        }
        biggest = NG_MIN(biggest, most_per_value(run->copy->part, property));
        hall.needs[bit] += (int64_t)run->count * ((run->copy->least + biggest - 1) / biggest);
        shape_spend(plan, outlook->pool.count);
    }
    for (int g = 0; g < values.count; g++)
        hall.things[claims[g]]++;
    return hall_holds(&hall);
}

/* Whether `apart` allows one such copy per group only. */
static bool is_alone_in_group(const Outlook *outlook, const Run *run) {
    const Part *parent = outlook->parent->part, *part = run->copy->part;
    for (int a = 0; a < parent->own_aparts && is_child(outlook, run); a++)
        if (keeps_same(part, parent->aparts[a]->property))
            return true;
    return false;
}

static int64_t copies_hosted(const Outlook *outlook, const Copy *copy, NodeList group) {
    int measures = copy->part->measure_count;
    int64_t hosted = NO_LIMIT;
    for (int m = -1; m < measures && hosted; m++) {
        Quantity sum = 0, need = m < 0 ? copy->least : copy->needs[m];
        for (int i = 0; i < group.count; i++)
            if (could_use(copy, group.nodes[i]) && is_left(outlook, group.nodes[i]))
                sum += m < 0 ? 1 : shape_weight(copy, m, group.nodes[i]);
        if (need)
            hosted = (int64_t)NG_MIN(hosted, shape_divide(sum, need));
        shape_spend(outlook->plan, group.count);
    }
    return hosted;
}

static bool enough_groups(const Outlook *outlook, const Run *run) {
    const Copy *copy = run->copy;
    int64_t wanted = run->count, hosted = 0;
    for (int i = 0; i < outlook->run_count && !copy->raised && !copy->part->flexible; i++) {
        const Run *other = &outlook->runs[i];
        if (other != run && other->copy->part->kin == copy->part->kin &&
            other->copy->least >= copy->least)
            wanted += other->count;
    }
    shape_spend(outlook->plan, outlook->run_count / 4);
    const Groups *groups = shape_subgroups(outlook->plan, outlook->parent->scope, copy);
    int64_t most = is_alone_in_group(outlook, run) ? 1 : NO_LIMIT;
    for (int g = 0; g < groups->count && hosted < wanted; g++) {
        NodeList members = groups->groups[g].members;
        int64_t here = members.count < copy->least ? 0 : copies_hosted(outlook, copy, members);
        hosted += NG_MIN(here, most);
    }
    return hosted >= wanted;
}

/* What cannot be split between nodes: a task, or else a node's base. */
static Quantity piece_of(const Copy *leaf, int draw) {
    return leaf->part->source->tasks ? leaf->part->draws[draw].per_task : leaf->bases[draw];
}

static int64_t pieces_in(const Run *run) {
    int tasks = run->copy->part->source->tasks;
    return (int64_t)run->count * (tasks ? tasks : run->copy->least);
}

static bool enough_slots(const Outlook *outlook, const Run *run) {
    const Copy *leaf = run->copy;
    Quantity missing = pieces_in(run);
    int seen = 0;
    for (; seen < outlook->pool.count && missing > 0; seen++) {
        int node = outlook->pool.nodes[seen];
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
    shape_spend(outlook->plan, seen);
    return missing <= 0;
}

typedef struct PieceDemand {
    const Run *run;
    Quantity piece; /* 0 if it can be split at will */
} PieceDemand;

static Quantity demand_on(const Copy *leaf, int draw) {
    for (int m = 0; m < leaf->part->measure_count; m++)
        if (leaf->part->measures[m].kind == MEASURE_TERM && leaf->part->measures[m].draw == draw)
            return leaf->needs[m];
    return leaf->bases[draw] * leaf->least +
           leaf->part->draws[draw].per_task * leaf->part->source->tasks;
}

/* Cut to any one size, the pieces still have to fit. */
static bool pieces_fit(const Outlook *outlook, const PieceDemand *claims, int count, Quantity size,
                       const Quantity *rooms) {
    Quantity missing = 0;
    for (int i = 0; i < count; i++)
        if (claims[i].piece >= size)
            missing += shape_divide(claims[i].piece, size) * pieces_in(claims[i].run);
    int seen = 0;
    for (; seen < outlook->pool.count && missing > 0; seen++)
        if (rooms[seen] >= size)
            missing -= shape_divide(rooms[seen], size);
    shape_spend(outlook->plan, count + seen);
    return missing <= 0;
}

static bool enough_of_term(const Outlook *outlook, const Term *term) {
    Plan *plan = outlook->plan;
    NodeList pool = outlook->pool;
    PieceDemand *claims = BUMP_NEW(&plan->scratch, PieceDemand, outlook->run_count);
    Quantity *rooms = BUMP_ZERO(&plan->scratch, Quantity, pool.count), missing = 0;
    int count = 0;
    for (const Run *run = outlook->runs; run < outlook->runs + outlook->run_count; run++) {
        const Copy *leaf = run->copy;
        for (int d = 0; d < leaf->part->draw_count; d++) {
            if (leaf->part->draws[d].term != term)
                continue;
            Quantity piece = piece_of(leaf, d);
            claims[count++] = (PieceDemand){run, piece};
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
        if (claims[i].piece && !pieces_fit(outlook, claims, count, claims[i].piece, rooms))
            return false;
    return missing <= 0;
}

static void gather_runs(Outlook *outlook, int first) {
    const Copy *parent = outlook->parent;
    outlook->runs = BUMP_NEW(&outlook->plan->scratch, Run, parent->end - parent);
    for (int c = first; c < parent->child_count; c++) {
        const Copy *child = parent->children[c];
        for (const Copy *copy = child; copy < child->end; copy++) {
            int *latest = &copy->part->slot;
            if (*latest >= 0 && *latest < outlook->run_count &&
                shape_alike(outlook->runs[*latest].copy, copy)) {
                outlook->runs[*latest].count++;
                continue;
            }
            *latest = outlook->run_count;
            outlook->runs[outlook->run_count++] = (Run){copy, 1};
        }
        shape_spend(outlook->plan, child->end - child);
    }
}

static bool run_is_possible(const Outlook *outlook, const Run *run) {
    const Part *parent = outlook->parent->part, *part = run->copy->part;
    bool disjoint = !parent->overlaps || (is_child(outlook, run) && children_are_disjoint(parent));
    if (disjoint && (part->same_count || part->measure_count) && !enough_groups(outlook, run))
        return false;
    return disjoint || part->child_count || enough_slots(outlook, run);
}

static bool is_possible(const Outlook *outlook) {
    Plan *plan = outlook->plan;
    const Part *part = outlook->parent->part;
    if (children_are_disjoint(part) && !enough_nodes(outlook))
        return false;
    for (int i = 0; i < part->own_aparts; i++)
        if (!enough_values(outlook, part->aparts[i]->property))
            return false;
    for (int i = 0; i < outlook->run_count; i++)
        if (plan->stopped || !run_is_possible(outlook, &outlook->runs[i]))
            return false;
    for (int t = 0; t < plan->term_count && part->overlaps; t++)
        if (!enough_of_term(outlook, plan->terms[t]))
            return false;
    return true;
}

bool shape_outlook(Plan *plan, Copy *parent, int first) {
    BumpMark mark = plan->scratch.top;
    NodeList members = parent->scope->members;
    int *nodes = BUMP_NEW(&plan->scratch, int, members.count);
    Outlook outlook = {.plan = plan, .parent = parent, .pool = {0, nodes}};
    for (int i = 0; i < members.count; i++)
        if (parent->part->eligible[members.nodes[i]] && is_left(&outlook, members.nodes[i]))
            nodes[outlook.pool.count++] = members.nodes[i];
    shape_spend(plan, members.count + 8);
    gather_runs(&outlook, first);
    bool possible = is_possible(&outlook);
    plan->scratch.top = mark;
    return possible;
}
