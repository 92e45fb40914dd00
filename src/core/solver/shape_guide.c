/*
 * States a request as an integer program, and turns its solution into a guide: the nodes that each
 * leaf should try. Every placement has a solution of the program, so a program without one proves
 * a "no". The converse may fail, and so the search still checks the guide against all the rules.
 */
#include "core/solver/shape_formulation.h"

/* Whether it only matters how many nodes the leaf gets, so that its like can be counted with it. */
static bool is_countable(const Part *part) {
    return !part->requirement_count && !part->own_limits && !part->parent->overlaps &&
           (!part->apart_count || shape_is_alone_in_group(part));
}

static bool can_join(const Formulation *model, const Copy *a, const Copy *b) {
    if (!is_countable(a->part) || !is_countable(b->part) || a->least != b->least ||
        a->part->same_count != b->part->same_count)
        return false;
    for (int i = 0; i < a->part->same_count; i++)
        if (a->part->same[i] != b->part->same[i])
            return false;
    if (shape_alike(a, b))
        return true;
    shape_spend(model->plan, model->samples.count);
    for (int k = 0; k < model->samples.count; k++)
        if (shape_could_use(a, model->samples.nodes[k]) !=
            shape_could_use(b, model->samples.nodes[k]))
            return false;
    return true;
}

static void gather_parties(Formulation *model) {
    Plan *plan = model->plan;
    Copy *leaves = plan->copies->end - plan->leaf_count;
    int *party_of = BUMP_NEW(&plan->memory, int, plan->leaf_count);
    model->parties = BUMP_ZERO(&plan->memory, Party, plan->leaf_count);
    int *founders = BUMP_NEW(&plan->memory, int, plan->leaf_count);
    for (int i = 0; i < plan->leaf_count; i++) {
        int p = 0;
        while (p < model->party_count && shape_spend(plan, 1) &&
               !can_join(model, &leaves[founders[p]], &leaves[i]))
            p++;
        if (p == model->party_count)
            founders[model->party_count++] = i;
        model->parties[party_of[i] = p].count++;
    }
    for (Party *party = model->parties; party < model->parties + model->party_count; party++) {
        party->copies = BUMP_NEW(&plan->memory, Copy *, party->count);
        party->count = 0;
    }
    for (int i = 0; i < plan->leaf_count; i++) {
        Party *party = &model->parties[party_of[i]];
        party->copies[party->count++] = &leaves[i];
    }
}

/* Adds a site for a group of samples, unless it has too few nodes for the leaf. */
static void add_site(Formulation *model, Party *party, const NodeScope *group) {
    const Copy *leaf = party->copies[0];
    Take *takes = &model->takes[model->take_count];
    int count = 0, nodes = 0;
    for (int i = 0; i < group->members.count; i++) {
        int kind = (int)model->kind_of[group->members.nodes[i]] - 1;
        if (!shape_could_use(leaf, group->members.nodes[i]))
            continue;
        if (model->take_count + count == MAX_TAKES) {
            model->plan->stopped = true;
            return;
        }
        takes[count++] = (Take){.kind = kind, .leaf = leaf};
        nodes += model->kinds.groups[kind].members.count;
    }
    if (nodes < leaf->least)
        return;
    int copies =
        NG_MIN(shape_is_alone_in_group(leaf->part) ? 1 : party->count, nodes / leaf->least);
    int column = add_column(model, copies, BRANCH_SITE - leaf->least, 0.1);
    int64_t most = (int64_t)most_nodes(leaf) * copies;
    for (int i = 0; i < leaf->part->limit_count; i++)
        most = NG_MIN(most, most_per_value(model, leaf->part->limits[i]));
    int priority =
        model->plan->root->overlaps && !leaf->part->source->tasks ? BRANCH_PIECE : BRANCH_TAKE;
    for (Take *take = takes; take < takes + count; take++) {
        int high = (int)NG_MIN(most, model->kinds.groups[take->kind].members.count);
        bool is_whole_site = count == 1 && !leaf->part->requirement_count;
        take->column = is_whole_site ? column : add_column(model, high, priority, 0.01);
        take->size = is_whole_site ? leaf->least : 1;
    }
    model->sites[model->site_count++] =
        (Site){party, group->key, column, {count, model->indexes + model->take_count}};
    model->take_count += count;
}

static void add_sites(Formulation *model, Party *party, const NodeScope *group) {
    const Part *part = party->copies[0]->part;
    Groups groups = {1, &(NodeScope){.members = model->samples, .key = group->key}};
    if (part->parent)
        groups = shape_partition(model->plan, &model->plan->memory, part, model->samples);
    int first = model->site_count;
    for (int g = 0; g < groups.count && shape_spend(model->plan, groups.groups[g].members.count);
         g++)
        add_site(model, party, &groups.groups[g]);
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int s = first; s < model->site_count; s++)
            shape_program_term(&model->program, model->sites[s].column, sign);
        shape_program_at_most(&model->program, (int64_t)sign * party->count);
    }
}

static void formulate(Formulation *model, const NodeScope *group) {
    Plan *plan = model->plan;
    gather_parties(model);
    for (int p = 0; p < model->party_count && !plan->stopped; p++)
        add_sites(model, &model->parties[p], group);
    if (!plan->stopped)
        shape_state_rules(model);
}

/* Deals the nodes that the solution gives a site out to its copies. */
static void guide_site(Formulation *model, const Site *site) {
    Plan *plan = model->plan;
    const ProgramColumn *columns = model->program.columns;
    int copies = columns[site->column].low, count = 0;
    if (!copies)
        return;
    int *nodes = BUMP_NEW(&plan->memory, int, supply_of(model, site->takes));
    for (int i = 0; i < site->takes.count; i++) {
        const Take *take = take_at(model, site->takes, i);
        NodeList *unused = &model->kinds.groups[take->kind].members, shared = *unused;
        NodeList *left = plan->root->overlaps ? &shared : unused;
        for (int n = columns[take->column].low * take->size; n > 0 && left->count;
             n--, left->count--)
            nodes[count++] = *left->nodes++;
    }
    Party *party = site->party;
    for (int each = count / copies; copies > 0 && party->placed < party->count;
         copies--, nodes += each) {
        NodeScope *guide = party->copies[party->placed++]->guide;
        *guide = (NodeScope){.members = {each, nodes}, .key = site->key};
    }
}

/*
 * The program knows one leaf, or one level of leaves. If those share nodes, no rule may span them.
 */
bool shape_can_guide(const Plan *plan) {
    const Part *root = plan->root;
    NG_FOREACH (child, root->children, root->child_count)
        if (child->source->tasks > PROGRAM_MAX_COEFFICIENT)
            return false;
    return !(root->overlaps && (root->own_limits || root->own_aparts)) && !root->has_all &&
           plan->copy_count <= plan->leaf_count + 1 &&
           root->eligible_count <= PROGRAM_MAX_COEFFICIENT;
}

bool shape_guide(Plan *plan, const NodeScope *group) {
    Formulation model = {.plan = plan,
                         .program.plan = plan,
                         .kind_of = BUMP_NEW(&plan->memory, uint32_t, plan->fleet->node_count),
                         .sites = BUMP_NEW(&plan->memory, Site, MAX_TAKES),
                         .takes = BUMP_NEW(&plan->memory, Take, MAX_TAKES),
                         .indexes = BUMP_NEW(&plan->memory, int, MAX_TAKES)};
    NodeList best_first =
        shape_ranked(plan, &(NodeScope){.members = group->members}, plan->root->scores);
    model.kinds = shape_kinds(plan, best_first, model.kind_of);
    int *samples = BUMP_NEW(&plan->memory, int, model.kinds.count);
    for (int k = 0; k < model.kinds.count; k++)
        samples[k] = model.kinds.groups[k].members.nodes[0];
    model.samples = (NodeList){model.kinds.count, samples};
    for (int t = 0; t < MAX_TAKES; t++)
        model.indexes[t] = t;
    formulate(&model, group);
    ShapeVerdict verdict = shape_program_solve(&model.program);
    if (verdict == SHAPE_FITS) {
        for (Copy *leaf = plan->copies->end - plan->leaf_count; leaf < plan->copies->end; leaf++)
            leaf->guide = BUMP_ZERO(&plan->memory, NodeScope, 1);
        for (int s = 0; s < model.site_count; s++)
            guide_site(&model, &model.sites[s]);
    }
    shape_program_free(&model.program);
    plan->inexact |= verdict != SHAPE_NO_FIT;
    return verdict == SHAPE_FITS;
}
