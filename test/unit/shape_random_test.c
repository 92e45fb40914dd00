/* Random small fleets and requests, against a brute force. SHAPE_ROUNDS multiplies the cases. */
#include "shape_scarcity.h"

#include "core/solver/shape_model.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_COMBINATIONS 20000

static int fitting, refused, guided_verdicts[SHAPE_UNDECIDED + 1];

static bool one_in(int odds) {
    return unit_random(odds) == 0;
}

static int between(int low, int high) {
    return low + (int)unit_random(high - low + 1);
}

#define ONE_OF(...)                                                                                \
    ((const char *[]){__VA_ARGS__})[unit_random(NG_LENGTH(((const char *[]){__VA_ARGS__})))]

static void random_property(Oracle *oracle, int p) {
    TestFleet *fleet = &oracle->fleet;
    uint32_t *first = one_in(5) ? NG_NEW(uint32_t, fleet->count + 1) : NULL;
    int values = between(1, MAX_VALUES), count = 0;
    fleet->properties[p].first = first;
    for (int node = 0; node < fleet->count; node++) {
        unsigned set = one_in(20) ? 0 : 1U << between(1, values);
        set |= first && one_in(3) ? 1U << between(1, values) : 0;
        oracle->values[p][node] = set;
        for (int value = 1; value <= values; value++)
            if (set >> value & 1)
                fleet->codes[p][first ? count++ : node] = value;
        if (first)
            first[node + 1] = count;
    }
}

static void random_fleet(Oracle *oracle, int count) {
    TestFleet *fleet = &oracle->fleet;
    *fleet = new_fleet(count);
    bool alike = one_in(3);
    for (int p = 0; p < PROPERTIES; p++)
        random_property(oracle, p);
    fleet->scores = one_in(2) ? NG_NEW(double, count) : NULL;
    for (int filter = 1; filter <= 2; filter++)
        fleet->passes[filter] = NG_NEW(bool, count);
    for (int node = 0; node < count; node++) {
        for (int t = 0; t < TERMS; t++)
            fleet->free[t][node] = (alike ? between(3, 4) : between(0, 4)) * QUANTITY_ONE;
        if (fleet->scores)
            fleet->scores[node] = one_in(8) ? NAN : (double)between(alike ? 0 : -1, 4);
        for (int filter = 1; filter <= 2; filter++)
            fleet->passes[filter][node] = !one_in(3);
    }
}

static void random_rules(RequestPart *part, int odds) {
    if (one_in(odds))
        part->same = names_of(ONE_OF("a", "b", "c", "a", "ab"));
    for (int p = 0; p < PROPERTIES; p++) {
        if (one_in(2 * odds))
            add_limit(&part->max_per, p, between(1, 3));
        if (one_in(3 * odds))
            add_limit(&part->max_groups, p, between(1, 3));
    }
    if (one_in(odds)) {
        part->compact = property_names[unit_random(PROPERTIES)];
        part->balance = one_in(2);
    }
    part->fit = (Fit)unit_random(3);
}

static RequestPart random_leaf(bool small, bool may_take_all) {
    RequestPart part = whole(small ? ONE_OF("1", "1", "1", "2", "2", "[1,2]", "{[1,1],[3,)}")
                                   : ONE_OF("1", "2", "3", "4", "5", "[2,5]", "{[1,1],[3,)}"));
    if (may_take_all && one_in(10))
        part = whole("all");
    for (int t = 0; t < TERMS; t++)
        if (one_in(3))
            add_demand(&part, &part.per_node, t,
                       ONE_OF("1", "1", "2", "[1,3]", "[0,)", "{[1,1],[3,4]}", "{[2,2],[4,4]}"));
    if (one_in(4))
        set_tasks(&part, between(1, small ? 4 : 7), ONE_OF("cpus=1", "cpus=2", "cpus=1,memory=2"));
    for (int t = 0; t < TERMS; t++) {
        const RangeSet *per_node = demand(&part.per_node, t);
        if (one_in(part.tasks ? 12 : 4) &&
            !(per_task(&part, t) && per_node && !rangeset_is_single(per_node)))
            add_demand(&part, &part.total, t,
                       small ? ONE_OF("2", "3", "4", "5", "[2,5]", "{[1,1],[6,7]}")
                             : ONE_OF("3", "6", "7", "10", "[5,9]", "[4,)", "{[1,1],[8,11]}"));
    }
    if ((part.tasks || part.total.count) && !one_in(3))
        part.node_count = NODES_OPEN;
    part.filter_count = one_in(3) ? between(1, 2) : 0;
    part.prefer_most = one_in(2);
    random_rules(&part, small ? 6 : 3);
    if (part.node_count == NODES_ALL)
        part.same.count = NG_MIN(part.same.count, 1);
    return part;
}

/* With at most `room` leaves. */
static RequestPart random_parts(Oracle *oracle, int room, bool may_share, bool outermost) {
    RequestPart parts[MAX_LEAVES];
    int count = 0;
    for (bool has_all = !outermost; room > 0; count++) {
        bool nested = outermost && room >= 2 && one_in(3);
        RequestPart *part = &parts[count];
        *part = nested ? random_parts(oracle, 2, may_share, false) : random_leaf(true, !has_all);
        has_all |= part->node_count == NODES_ALL;
        if (part->node_count != NODES_ALL)
            part->copies = between(1, room / (nested ? 2 : 1));
        room -= part->copies * (nested ? 2 : 1);
    }
    RequestPart part = parts_of(count, parts);
    random_rules(&part, 5);
    part.share_nodes = may_share && !one_in(4);
    oracle->shares |= part.share_nodes;
    if (one_in(may_share ? 8 : 3))
        part.apart = names_of(ONE_OF("a", "b", "c", "bc"));
    return part;
}

/* Whether nothing but the order of the nodes is left to choose by, part after part. */
static bool is_plain(const Oracle *oracle, const RequestPart *part) {
    bool plain = !part->same.count && !part->compact;
    for (int i = 0; i < part->part_count; i++)
        plain &= is_plain(oracle, &part->parts[i]);
    return plain && (part->part_count || (part->node_count == NODES_AMONG &&
                                          !(oracle->shares && (part->tasks || part->total.count))));
}

/* Checks one part's rows against its own keys. */
static Option option_of(const Oracle *oracle, const Leaf *leaf, const ShapePiece *piece) {
    const RequestPart *part = leaf->part;
    Option option = {0};
    int tasks = 0;
    for (const ShapeRow *row = piece->rows; row < piece->rows + piece->row_count; row++) {
        CHECK(row == piece->rows || place_of(oracle, row[-1].node) < place_of(oracle, row->node));
        CHECK((row->tasks > 0) == (part->tasks > 0));
        for (int i = 0; i < piece->key.count; i++) {
            const ShapeValue *value = &piece->key.values[i];
            CHECK(values_of(oracle, value->property)[row->node] >> value->code & 1);
        }
        option.nodes |= 1U << row->node;
        tasks += row->tasks;
    }
    for (int t = 0; t < TERMS; t++) {
        const RangeSet *per_node = demand(&part->per_node, t), *total = demand(&part->total, t);
        Quantity sum = 0, own = 0;
        for (const ShapeRow *row = piece->rows; row < piece->rows + piece->row_count; row++) {
            Quantity share = resources_amount(&row->share, term_names[t]), before = own;
            sum += option.shares[t][row->node] = share;
            own = share - per_task(part, t) * row->tasks;
            CHECK(per_node ? is_member(per_node, own) : total ? own >= 0 : own == 0);
            CHECK(total || row == piece->rows || own == before);
        }
        CHECK(!total || is_member(total, sum));
        option.settled[t] = (int)((total ? sum : own) / QUANTITY_ONE);
    }
    CHECK(piece->part == part && tasks == part->tasks);
    CHECK(option.nodes && !(option.nodes & ~(leaf->eligible & oracle->group)));
    CHECK(part->node_count != NODES_AMONG ||
          is_member(&part->nodes, piece->row_count * QUANTITY_ONE));
    return option;
}

typedef struct Checked {
    Goals goals;
    int key;
    double fit;
} Checked;

/* The oracle leaves out rows whose share is less than a whole unit of anything. */
static bool has_thin_rows(const Oracle *oracle) {
    for (int i = 0; i < oracle->leaf_count && oracle->shares; i++) {
        const Option *option = oracle->chosen[i];
        EACH_NODE(node, oracle->leaves[i].part->total.count ? option->nodes : 0) {
            if (option->shares[0][node] < QUANTITY_ONE && option->shares[1][node] < QUANTITY_ONE)
                return true;
        }
    }
    return false;
}

static bool check_placement(Oracle *oracle, const ShapePlacement *placement, Checked *checked) {
    Option options[MAX_LEAVES];
    unsigned eligible = 0;
    ShapeScore score = {0};
    if (!CHECK(placement->piece_count == oracle->leaf_count))
        return false;
    for (int i = 0; i < oracle->leaf_count; i++) {
        const Leaf *leaf = &oracle->leaves[i];
        options[i] = option_of(oracle, leaf, &placement->pieces[i]);
        oracle->chosen[i] = &options[i];
        CHECK(is_sound(oracle, i + 1));
        EACH_NODE(node, leaf->eligible & oracle->group)
        eligible |= has_room(oracle, leaf->part, node, options[i].settled) << node;
        EACH_NODE(node, options[i].nodes) {
            bool null = !oracle->fleet.scores || isnan(oracle->fleet.scores[node]);
            score.nulls += null;
            score.sum += null ? 0 : oracle->fleet.scores[node];
        }
    }
    checked->goals = goals_of(oracle);
    checked->fit = oracle->request.fit == FIT_RANK       ? score.nulls * 1000 + score.sum
                   : oracle->request.fit == FIT_TIGHTEST ? size_of(eligible)
                                                         : -size_of(eligible);
    int order = compare_goals(&checked->goals, &oracle->best, checked->goals.count);
    return CHECK(all_is_all(oracle)) && CHECK(placement->eligible == size_of(eligible)) &&
           CHECK(placement->score.nulls == score.nulls && placement->score.sum == score.sum) &&
           CHECK(has_thin_rows(oracle) ? !oracle->best.count || order <= 0
                                       : oracle->best.count && order == 0);
}

static int key_of(const ShapePlacement *placement) {
    int key = 0;
    for (int i = 0; i < placement->key.count; i++)
        key = key * MAX_VALUES + (int)placement->key.values[i].code - 1;
    return key;
}

static bool comes_before(const Checked *a, const Checked *b) {
    int order = compare_goals(&a->goals, &b->goals, a->goals.preferences);
    return order ? order < 0 : a->fit != b->fit ? a->fit < b->fit : a->key < b->key;
}

static bool check_groups(Oracle *oracle, ShapeAnswer every) {
    const TermList *same = &oracle->request.same;
    Checked checked[MAX_VALUES * MAX_VALUES] = {0};
    bool right = CHECK(every.verdict != SHAPE_UNDECIDED);
    for (int key = 0; key < (same->count == 2 ? MAX_VALUES * MAX_VALUES
                             : same->count    ? MAX_VALUES
                                              : 1);
         key++) {
        oracle->group = ~0U;
        for (int i = same->count - 1, rest = key; i >= 0; i--, rest /= MAX_VALUES)
            oracle->group &= nodes_with(oracle, same->names[i], 2U << (rest % MAX_VALUES));
        oracle->best.count = 0;
        try_everything(oracle, 0);
        int at = 0;
        while (at < every.count && key_of(&every.placements[at]) != key)
            at++;
        if (at == every.count) {
            right &= CHECK(!oracle->best.count);
        } else {
            right &= check_placement(oracle, &every.placements[at], &checked[at]);
            checked[at].key = key;
        }
    }
    for (int i = 1; i < every.count; i++)
        right &= CHECK(comes_before(&checked[i - 1], &checked[i]));
    return right;
}

static bool are_equal(const ShapePlacement *a, const ShapePlacement *b) {
    bool equal = key_of(a) == key_of(b) && a->eligible == b->eligible;
    for (int i = 0; i < a->piece_count && equal; i++) {
        equal = a->pieces[i].row_count == b->pieces[i].row_count;
        for (int r = 0; r < a->pieces[i].row_count && equal; r++)
            equal = a->pieces[i].rows[r].node == b->pieces[i].rows[r].node;
    }
    return equal;
}

static ShapeVerdict try_guided_for(Plan *plan, const NodeScope *group, Levels ceilings,
                                   Solution *solution) {
    ShapeAttempt attempt = {
        .guided = true, .greedy = true, .ranked = true, .ceilings = ceilings, .allowance = 1000000};
    ShapeVerdict verdict = shape_attempt(plan, group, attempt, solution);
    guided_verdicts[verdict]++;
    return verdict;
}

static ShapeVerdict try_guided(Plan *plan, const NodeScope *group, Levels ceilings) {
    return try_guided_for(plan, group, ceilings, &(Solution){0});
}

/*
 * A tiny case is decided before the integer program has its turn, so this asks it directly. It
 * must agree with the groups that the brute force has confirmed, also under the tightest ceilings.
 */
static bool check_guided(Oracle *oracle, ShapeAnswer every) {
    static int nodes[MAX_NODES] = {0, 1, 2, 3, 4, 5, 6, 7};
    ShapeFleet source = source_of(&oracle->fleet);
    ShapeBudget budget = shape_budget(SHAPE_DEFAULT_STEPS);
    Plan *plan = shape_plan(&oracle->request, &source, &budget);
    if (!shape_can_guide(plan))
        return true;
    Groups groups =
        shape_partition(plan, &(Bump){0}, plan->root, (NodeList){oracle->fleet.count, nodes});
    bool right = true;
    for (const NodeScope *group = groups.groups; group < groups.groups + groups.count; group++) {
        int key = 0;
        bool fits = false;
        for (int i = 0; i < plan->root->same_count; i++)
            key = key * MAX_VALUES + (int)group->key[i] - 1;
        for (int i = 0; i < every.count; i++)
            fits |= key_of(&every.placements[i]) == key;
        Levels ceilings = {{NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT}};
        right &= CHECK(try_guided(plan, group, ceilings) != (fits ? SHAPE_NO_FIT : SHAPE_FITS));
        Solution best = {.wants_placement = true};
        if (!fits || !CHECK(shape_solve(plan, group, &best) == SHAPE_FITS))
            continue;
        bool has_goal[GOAL_COUNT] = {oracle->request.compact, oracle->request.balance,
                                     oracle->request.balance, plan->pooled_least > 0};
        for (int goal = 0; goal < GOAL_COUNT; goal++) {
            if (!has_goal[goal])
                continue;
            ceilings.of[goal] = best.levels.of[goal] - 1;
            right &= CHECK(!ceilings.of[goal] || try_guided(plan, group, ceilings) != SHAPE_FITS);
            ceilings.of[goal]++;
            right &= CHECK(try_guided(plan, group, ceilings) != SHAPE_NO_FIT);
        }
    }
    return right;
}

static bool can_enumerate(Oracle *oracle) {
    list_leaves(oracle, &oracle->request, ~0U, true);
    double combinations = 1;
    for (int i = 0; i < oracle->leaf_count; i++)
        combinations *= NG_MAX(oracle->leaves[i].count, 1);
    return combinations <= MAX_COMBINATIONS * (oracle->shares ? 1 : 20);
}

static bool check_case(Oracle *oracle) {
    if (!can_enumerate(oracle))
        return true;
    oracle->orders_nodes = true;
    for (int i = 0; i < oracle->request.part_count; i++)
        oracle->orders_nodes &= is_plain(oracle, &oracle->request.parts[i]);

    ShapeAnswer every = search(&oracle->fleet, &oracle->request, SHAPE_EVERY);
    ShapeAnswer best = search(&oracle->fleet, &oracle->request, SHAPE_BEST);
    ShapeAnswer any = search(&oracle->fleet, &oracle->request, SHAPE_ANY);
    fitting += best.verdict == SHAPE_FITS;
    refused += best.verdict == SHAPE_NO_FIT;
    return check_groups(oracle, every) && check_guided(oracle, every) &&
           CHECK(best.verdict == every.verdict && any.verdict == every.verdict) &&
           CHECK(!best.count || are_equal(best.placements, every.placements));
}

static int rounds(void) {
    const char *text = getenv("SHAPE_ROUNDS");
    return text ? (int)strtol(text, NULL, 10) : 1;
}

static void run_cases(int cases, int most_nodes, int most_leaves, bool may_share) {
    cases *= rounds();
    fitting = refused = 0;
    for (int i = 0, failures = 0; i < cases && failures < 5; i++) {
        Oracle oracle = {0};
        random_fleet(&oracle, between(most_nodes - 2, most_nodes));
        oracle.request = most_leaves > 1
                             ? random_parts(&oracle, between(2, most_leaves), may_share, true)
                             : random_leaf(false, true);
        if (!check_case(&oracle)) {
            printf("# in case %d\n", i);
            failures++;
        }
        unit_free_all();
    }
    printf("# %d fit, %d do not\n", fitting, refused);
    CHECK(fitting > cases / 10 && refused > cases / 10);
}

static void single_parts_agree(void) {
    run_cases(2400, MAX_NODES, 1, false);
}

static void disjoint_parts_agree(void) {
    run_cases(1200, MAX_NODES, 4, false);
}

static void sharing_parts_agree(void) {
    run_cases(1500, 5, 4, true);
}

static void compact_tasks_agree(void) {
    int fitted = fitting;
    for (int i = 0; i < 600; i++) {
        Oracle oracle = {0};
        const RequestPart *request = &oracle.request;
        random_fleet(&oracle, MAX_NODES);
        do
            oracle.request = random_leaf(false, true);
        while (!request->tasks || !request->compact || request->node_count != NODES_OPEN);
        if (!check_case(&oracle))
            printf("# in case %d\n", i);
        unit_free_all();
    }
    printf("# %d fit\n", fitting - fitted);
    CHECK(fitting - fitted > 60);
}

/* Where the first nodes cover a total of both terms, later ones are dropped as dominated. */
static void plain_totals_agree(void) {
    int fitted = fitting;
    for (int i = 0; i < 600 * rounds(); i++) {
        Oracle oracle = {.request = open_part()};
        random_fleet(&oracle, MAX_NODES);
        for (int t = 0; t < TERMS; t++)
            add_demand(&oracle.request, &oracle.request.total, t,
                       ONE_OF("3", "5", "7", "9", "[4,8]"));
        oracle.request.prefer_most = one_in(2);
        if (!check_case(&oracle))
            printf("# in case %d\n", i);
        unit_free_all();
    }
    CHECK(fitting - fitted > 300);
}

/* Parts of several sizes that each keep to one group, as in bin packing and set packing. */
static RequestPart grouped_parts(void) {
    RequestPart parts[3];
    int count = between(1, 3);
    for (int i = 0; i < count; i++) {
        parts[i] = whole(ONE_OF("1", "2", "2", "3"));
        parts[i].same = names_of(one_in(6) ? "" : "a");
        parts[i].copies = count < 3 ? between(1, 2) : 1;
        parts[i].filter_count = one_in(5);
    }
    RequestPart request = parts_of(count, parts);
    request.apart = names_of(ONE_OF("", "", "a", "b", "ab"));
    return request;
}

/* Limits on several properties at once are what the integer program is for. */
static void crossing_rules_agree(void) {
    memset(guided_verdicts, 0, sizeof(guided_verdicts));
    for (int i = 0; i < 1500 * rounds(); i++) {
        Oracle oracle = {0};
        RequestPart *request = &oracle.request;
        random_fleet(&oracle, MAX_NODES);
        *request = one_in(2) ? grouped_parts() : random_leaf(false, false);
        request->same.count = request->max_per.count = request->max_groups.count = 0;
        for (int p = 0; p < PROPERTIES; p++) {
            if (one_in(request->part_count ? 6 : 2))
                add_limit(&request->max_per, p, between(1, 4));
            if (one_in(request->part_count ? 4 : 2))
                add_limit(&request->max_groups, p, between(1, 3));
        }
        if (!check_case(&oracle))
            printf("# in case %d\n", i);
        unit_free_all();
    }
    const int *counts = guided_verdicts;
    printf("# guided: %d fit, %d do not, %d undecided\n", counts[SHAPE_FITS], counts[SHAPE_NO_FIT],
           counts[SHAPE_UNDECIDED]);
    CHECK(counts[SHAPE_UNDECIDED] * 10 < NG_MIN(counts[SHAPE_FITS], counts[SHAPE_NO_FIT]));
}

static void random_scarcity(void) {
    bool has_devices = one_in(2), by_cpus = one_in(2);
    scarcity.is_capped = !has_devices || one_in(2);
    scarcity.room = between(2, 12);
    for (int kind = 0; kind < CAP_KINDS; kind++) {
        scarcity.per_node[kind] = between(0, by_cpus ? 1 : 3);
        scarcity.per_cpu[kind] = by_cpus ? between(0, 2) : 0;
    }
    for (int node = 0; node < MAX_NODES; node++) {
        scarcity.kinds[node] = between(0, CAP_KINDS - 1);
        scarcity.has_devices[node] = has_devices && !one_in(4);
        scarcity.devices[node] = between(1, 2);
        scarcity.device_size[node] = between(2, 4);
    }
}

/* The levels of the best placement that the brute force has found. */
static Levels levels_of_best(const Oracle *oracle) {
    const int *goal = &oracle->best.of[oracle->best.preferences];
    Levels levels = {{NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT}};
    if (oracle->request.compact) {
        levels.of[GOAL_VALUES] = goal[0];
        levels.of[GOAL_PEAK] = goal[1] ? goal[1] / MAX_NODES : NO_LIMIT;
        goal += 2;
    }
    levels.of[GOAL_NODES] = *goal ? *goal : NO_LIMIT;
    return levels;
}

/* The program knows neither caps nor devices. Yet its "no" must be true, and its "yes" sound. */
static bool check_scarce_case(Oracle *oracle) {
    static int nodes[MAX_NODES] = {0, 1, 2, 3, 4, 5, 6, 7};
    ShapeFleet source = scarce_source(&oracle->fleet);
    ShapeBudget budget = shape_budget(SHAPE_DEFAULT_STEPS);
    Plan *plan = shape_plan(&oracle->request, &source, &budget);
    if (!shape_can_guide(plan) || !can_enumerate(oracle))
        return true;
    Groups groups =
        shape_partition(plan, &(Bump){0}, plan->root, (NodeList){oracle->fleet.count, nodes});
    try_everything(oracle, 0);
    if (!groups.count)
        return CHECK(!oracle->best.count);

    Solution found = {.wants_placement = true};
    Levels ceilings = {{NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT}};
    ShapeVerdict verdict = try_guided_for(plan, groups.groups, ceilings, &found);
    Option options[MAX_LEAVES];
    bool right = true;
    for (int i = 0; i < oracle->leaf_count && verdict == SHAPE_FITS; i++) {
        options[i] = option_of(oracle, &oracle->leaves[i], &found.placement.pieces[i]);
        oracle->chosen[i] = &options[i];
        right &= CHECK(is_sound(oracle, i + 1));
    }
    if (!oracle->best.count)
        return right;
    return right && CHECK(verdict != SHAPE_NO_FIT) &&
           CHECK(try_guided(plan, groups.groups, levels_of_best(oracle)) != SHAPE_NO_FIT);
}

static void caps_and_devices_agree(void) {
    memset(guided_verdicts, 0, sizeof(guided_verdicts));
    for (int i = 0; i < 2000 * rounds(); i++) {
        Oracle oracle = {.group = ~0U, .further_rule = is_within_scarcity};
        bool may_share = one_in(3);
        random_fleet(&oracle, may_share ? 4 : 5);
        random_scarcity();
        oracle.request = may_share || one_in(3)
                             ? random_parts(&oracle, between(2, 3), may_share, false)
                         : one_in(3) ? grouped_parts()
                                     : random_leaf(false, false);
        oracle.request.same.count = 0;

        /* The cap needs every split of a total listed, and those of two totals are too many. */
        oracle.shares = true;
        oracle.request.total.count = NG_MIN(oracle.request.total.count, 1);
        if (!check_scarce_case(&oracle))
            printf("# in case %d\n", i);
        unit_free_all();
    }
    const int *counts = guided_verdicts;
    printf("# guided: %d fit, %d do not, %d undecided\n", counts[SHAPE_FITS], counts[SHAPE_NO_FIT],
           counts[SHAPE_UNDECIDED]);
    CHECK(NG_MIN(counts[SHAPE_FITS], counts[SHAPE_NO_FIT]) > 200 && counts[SHAPE_UNDECIDED] > 20);
}

int main(void) {
    RUN(single_parts_agree);
    RUN(disjoint_parts_agree);
    RUN(sharing_parts_agree);
    RUN(compact_tasks_agree);
    RUN(plain_totals_agree);
    RUN(crossing_rules_agree);
    RUN(caps_and_devices_agree);
    return unit_finish();
}
