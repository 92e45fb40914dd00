/* Known answers, large fleets and the budget. shape_random_test.c covers the combinations. */
#include "shape_fixture.h"

#define LARGE 20000
#define GIB (QUANTITY_ONE << 30)

/* One digit per node; 0 for none. */
static TestFleet fleet_by_a(const char *digits) {
    TestFleet fleet = new_fleet((int)strlen(digits));
    for (int node = 0; node < fleet.count; node++)
        fleet.codes[0][node] = digits[node] - '0';
    return fleet;
}

static void set_cpus(TestFleet *fleet, const int *cpus) {
    for (int node = 0; node < fleet->count; node++)
        fleet->free[0][node] = cpus[node] * QUANTITY_ONE;
}

/* Nodes from 1, with their cpus; "|" between parts. */
static const char *shown(ShapeAnswer answer) {
    NgText text = {0};
    if (answer.verdict != SHAPE_FITS)
        return answer.verdict == SHAPE_NO_FIT ? "no" : "undecided";
    for (int i = 0; i < answer.placements->piece_count; i++) {
        const ShapePiece *piece = &answer.placements->pieces[i];
        for (const ShapeRow *row = piece->rows; row < piece->rows + piece->row_count; row++) {
            ng_text_printf(&text, "%s%d", row > piece->rows ? " " : i ? "|" : "", row->node + 1);
            if (row->share.count)
                ng_text_printf(&text, ":%g", (double)resources_amount(&row->share, "cpus") / 1000);
        }
    }
    return text.data;
}

static const char *best(TestFleet *fleet, RequestPart request) {
    return shown(search(fleet, &request, SHAPE_BEST));
}

static RequestPart in_one(const char *properties, RequestPart part) {
    part.same = names_of(properties);
    return part;
}

static RequestPart copies_of(int copies, RequestPart part, const char *apart) {
    part.copies = copies;
    RequestPart request = parts_of(1, &part);
    request.apart = names_of(apart);
    return request;
}

static RequestPart each(const char *nodes, const char *cpus) {
    RequestPart part = whole(nodes);
    add_demand(&part, &part.per_node, 0, cpus);
    return part;
}

static RequestPart total_of(const char *cpus) {
    RequestPart part = open_part();
    add_demand(&part, &part.total, 0, cpus);
    return part;
}

static RequestPart tasks_of(int tasks, const char *per_task) {
    RequestPart part = open_part();
    set_tasks(&part, tasks, per_task);
    return part;
}

static RequestPart sharing(RequestPart first, RequestPart second) {
    RequestPart request = parts_of(2, (RequestPart[]){first, second});
    request.share_nodes = true;
    return request;
}

static void groups_cross_and_skip(void) {
    TestFleet fleet = fleet_by_a("11111122");
    memcpy(fleet.codes[1], (uint32_t[]){1, 1, 0, 0, 2, 2, 2, 2}, 8 * sizeof(uint32_t));
    RequestPart request = in_one("ab", whole("2"));
    CHECK(search(&fleet, &request, SHAPE_EVERY).count == 3);
    CHECK_TEXT(best(&fleet, in_one("ab", whole("3"))), "no");

    fleet = fleet_by_a("122333");
    request = in_one("a", whole("2"));
    CHECK_TEXT(best(&fleet, request), "2 3");
    request.fit = FIT_LARGEST;
    CHECK_TEXT(best(&fleet, request), "4 5");

    fleet = fleet_by_a("00011");
    CHECK_TEXT(best(&fleet, in_one("a", whole("3"))), "no");
    CHECK_TEXT(best(&fleet, in_one("a", whole("2"))), "4 5");
}

static void greed_would_miss(void) {
    TestFleet fleet = fleet_by_a("111");
    set_cpus(&fleet, (int[]){6, 4, 3});
    CHECK_TEXT(best(&fleet, sharing(each("1", "1"), tasks_of(4, "cpus=3"))), "2:1|1:6 2:3 3:3");
    CHECK_TEXT(best(&fleet, sharing(tasks_of(4, "cpus=3"), each("1", "1"))), "1:6 2:3 3:3|2:1");
}

static void spreads_and_gathers(void) {
    TestFleet fleet = fleet_by_a("1111122222");
    RequestPart request = whole("6");
    request.compact = "a";
    CHECK_TEXT(best(&fleet, request), "1 2 3 4 5 6");
    request.balance = true;
    CHECK_TEXT(best(&fleet, request), "1 2 3 6 7 8");

    fleet = fleet_by_a("123344");
    request = whole("4");
    request.compact = "a";
    CHECK_TEXT(best(&fleet, request), "3 4 5 6");

    fleet = fleet_by_a("112");
    fleet.scores = (double[]){0.1, 0.5, 0.6};
    request = whole("2");
    add_limit(&request.max_per, 0, 1);
    CHECK_TEXT(best(&fleet, request), "1 3");

    fleet = fleet_by_a("111222333");
    CHECK_TEXT(best(&fleet, copies_of(3, in_one("a", whole("2")), "a")), "1 2|4 5|7 8");
}

static void shares_are_whole_where_they_can_be(void) {
    TestFleet fleet = fleet_by_a("1111");
    set_cpus(&fleet, (int[]){2, 8, 8, 8});
    RequestPart request = total_of("11");
    CHECK_TEXT(best(&fleet, request), "2:6 3:5");
    request = whole("4");
    add_demand(&request, &request.total, 0, "2");
    CHECK_TEXT(best(&fleet, request), "1:0.5 2:0.5 3:0.5 4:0.5");
    for (int node = 0; node < 4; node++)
        fleet.free[0][node] = 2500;
    CHECK_TEXT(best(&fleet, total_of("7.5")), "1:2.5 2:2.5 3:2.5");
    request = each("1", "[1,)");
    request.prefer_most = true;
    CHECK_TEXT(best(&fleet, request), "1:2");
    request.per_node.items[0].amounts = set_of("[0.5,)");
    CHECK_TEXT(best(&fleet, request), "1:2.5");
}

/* Switches of 32 (a) cross racks of 40 (b), in halls of 1000 (c). Half the nodes are taken. */
static TestFleet large_fleet(int count) {
    TestFleet fleet = new_fleet(count);
    fleet.scores = NG_NEW(double, count);
    for (int node = 0, place = 0; node < count; node++, place += 1 + (int)unit_random(3)) {
        int cpus = unit_random(3) ? 1 + (int)unit_random(64) : 64;
        fleet.codes[0][node] = place / 32 + 1;
        fleet.codes[1][node] = place / 40 + 1;
        fleet.codes[2][node] = place / 1000 + 1;
        fleet.free[0][node] = cpus * QUANTITY_ONE;
        fleet.free[1][node] = (1 + unit_random(256)) * GIB + unit_random(1 << 20) * QUANTITY_ONE;
        fleet.scores[node] = (double)unit_random(1000);
    }
    return fleet;
}

static int rows_within(TestFleet *fleet, RequestPart request, int64_t steps) {
    ShapeBudget budget = shape_budget(steps);
    ShapeAnswer answer = search_within(fleet, &request, SHAPE_BEST, &budget);
    int rows = answer.verdict == SHAPE_UNDECIDED ? -1 : 0;
    for (int i = 0; answer.count && i < answer.placements->piece_count; i++)
        rows += answer.placements->pieces[i].row_count;
    return rows;
}

static void single_rules_need_no_budget(void) {
    TestFleet fleet = large_fleet(LARGE);
    int racks = (int)fleet.codes[1][LARGE - 1];
    RequestPart request = whole(ng_format("%d", racks + 1));
    add_limit(&request.max_per, 1, 1);
    CHECK(rows_within(&fleet, request, 0) == 0);
    request.nodes = set_of("[1,)");
    request.prefer_most = true;
    CHECK(rows_within(&fleet, request, 0) == racks);

    request = whole("90");
    add_limit(&request.max_groups, 0, 5);
    CHECK(rows_within(&fleet, request, 0) == 90);
    request.nodes = set_of("161");
    CHECK(rows_within(&fleet, request, 0) == 0);

    request = whole("15000");
    request.compact = "a";
    request.balance = true;
    CHECK(rows_within(&fleet, request, 0) == 15000);
    CHECK(rows_within(&fleet, total_of("6400"), 0) == 100);
    CHECK(rows_within(&fleet, total_of("600000"), 0) > 600000 / 64);
    CHECK(rows_within(&fleet, total_of("1280000"), 0) == 0);
    CHECK(rows_within(&fleet, tasks_of(1601, "cpus=4"), 0) == 101);
    CHECK(rows_within(&fleet, in_one("a", tasks_of(513, "cpus=4")), 0) == 0);
    CHECK(rows_within(&fleet, copies_of(100, in_one("b", whole("4")), "b"), 0) == 400);
    CHECK(rows_within(&fleet, sharing(each("1", "1"), tasks_of(64, "cpus=4")), 0) >= 5);
}

static void takes_a_hundred_thousand_nodes(void) {
    TestFleet fleet = new_fleet(100000);
    CHECK(rows_within(&fleet, whole("all"), 0) == 100000);
    CHECK(rows_within(&fleet, copies_of(10000, whole("10"), ""), 0) == 100000);
}

static void bytes_are_bisected(void) {
    TestFleet fleet = large_fleet(LARGE);
    RequestPart request = whole("3");
    add_demand(&request, &request.per_node, 1, "[1GiB,)");
    request.prefer_most = true;
    ShapeAnswer answer = search(&fleet, &request, SHAPE_BEST);
    Quantity share = answer.placements->pieces->rows->share.items->amount;
    int enough = 0, more = 0;
    for (int node = 0; node < LARGE; node++) {
        enough += fleet.free[1][node] >= share;
        more += fleet.free[1][node] > share;
    }
    CHECK(enough >= 3 && more < 3 && answer.placements->eligible == enough);
}

static void ordinary_requests_are_decided(void) {
    const int64_t steps = SHAPE_DEFAULT_STEPS / 4;
    TestFleet fleet = large_fleet(4000);
    int racks = (int)fleet.codes[1][3999];
    CHECK(rows_within(&fleet, copies_of(racks + 1, whole("1"), "b"), steps) == 0);
    CHECK(rows_within(&fleet, copies_of(racks - 1, whole("4"), "b"), steps) == 4 * (racks - 1));
    CHECK(rows_within(&fleet, copies_of(100, in_one("a", whole("24")), ""), steps) == 0);
    CHECK(rows_within(&fleet, copies_of(100, total_of("128"), ""), steps) == 200);

    /* Parts that are written out one by one compete for groups as copies do. */
    RequestPart written[100];
    for (size_t i = 0; i < NG_LENGTH(written); i++)
        written[i] = in_one("a", whole(i % 2 ? "19" : "20"));
    CHECK(rows_within(&fleet, parts_of(NG_LENGTH(written), written), steps) == 0);

    /* The first part's favourite nodes are the only ones that the second can use. */
    fleet.passes[1] = NG_NEW(bool, fleet.count);
    for (int node = 0; node < fleet.count; node++)
        fleet.passes[1][node] = fleet.scores[node] < 50;
    RequestPart picky = whole("150");
    picky.filter_count = 1;
    CHECK(rows_within(&fleet, parts_of(2, (RequestPart[]){whole("300"), picky}), steps) == 450);

    RequestPart request = whole("16");
    add_limit(&request.max_groups, 0, 2);
    add_limit(&request.max_per, 1, 4);
    CHECK(rows_within(&fleet, request, steps) == 16);
    request.nodes = set_of("17");
    CHECK(rows_within(&fleet, request, steps) == 0);

    /* Nodes rich in one term are poor in the other. */
    for (int node = 0; node < fleet.count; node++) {
        fleet.free[0][node] = (node % 2 ? 64 : 8) * QUANTITY_ONE;
        fleet.free[1][node] = (node % 2 ? 64 : 512) * GIB;
    }
    request = total_of("1000");
    add_demand(&request, &request.total, 1, "3000GiB");
    CHECK(rows_within(&fleet, request, steps) == 20);
    request.node_count = NODES_AMONG;
    request.nodes = set_of("19");
    CHECK(rows_within(&fleet, request, steps) == 0);

    request = total_of("1000");
    add_demand(&request, &request.per_node, 0, "{[1,1],[64,64]}");
    CHECK(rows_within(&fleet, request, steps) == 55);
}

/* Three items fill each node exactly, so a packing exists. */
static RequestPart packing(TestFleet *fleet) {
    int count = 3 * fleet->count;
    RequestPart *items = NG_NEW(RequestPart, count);
    for (int i = 0; i < count; i++) {
        int size = 25000 + (int)unit_random(20000);
        items[i] = each("1", ng_format("%d", size));
        fleet->free[0][i % fleet->count] += size * QUANTITY_ONE;
    }
    RequestPart request = parts_of(count, items);
    request.share_nodes = true;
    return request;
}

static void hard_instances_end_undecided(void) {
    TestFleet fleet = new_fleet(30);
    RequestPart request = packing(&fleet);
    ShapeBudget budget = shape_budget(1000000);
    CHECK(search_within(&fleet, &request, SHAPE_BEST, &budget).verdict == SHAPE_UNDECIDED);
    CHECK(budget.deciding <= 0 && budget.deciding > -100000);

    fleet = new_fleet(5);
    CHECK(rows_within(&fleet, packing(&fleet), SHAPE_DEFAULT_STEPS) == 15);
}

/* Twelve parts that all differ, each barred from a few nodes, under crossing limits. */
static void a_dozen_nodes_are_decided(void) {
    int fits = 0;
    for (int round = 0; round < 30; round++) {
        TestFleet fleet = new_fleet(12);
        RequestPart parts[12];
        int count = 6 + (int)unit_random(7);
        for (int i = 0; i < 12; i++) {
            for (int p = 0; p < PROPERTIES; p++)
                fleet.codes[p][i] = 1 + unit_random(4);
            fleet.passes[i + 1] = NG_NEW(bool, 12);
            for (int node = 0; node < 12; node++)
                fleet.passes[i + 1][node] = unit_random(4) > 0;
            parts[i] = i < 12 - count ? in_one(property_names[i % 3], whole("2")) : whole("1");
            parts[i].filter_count = i + 1;
        }
        RequestPart request = parts_of(count, parts);
        add_limit(&request.max_per, 0, 4);
        int rows = rows_within(&fleet, request, SHAPE_DEFAULT_STEPS / 100);
        CHECK(rows == 0 || rows == 12);
        fits += rows == 12;
    }
    CHECK(fits > 0 && fits < 30);

    TestFleet fleet = new_fleet(12);
    set_cpus(&fleet, (int[]){64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64, 64});
    RequestPart request = sharing(tasks_of(94, "cpus=7"), tasks_of(12, "cpus=9"));
    CHECK(rows_within(&fleet, request, SHAPE_DEFAULT_STEPS / 10) == 0);
    request = sharing(tasks_of(72, "cpus=7"), tasks_of(28, "cpus=9"));
    CHECK(rows_within(&fleet, request, SHAPE_DEFAULT_STEPS / 10) >= 12);
}

int main(void) {
    RUN(groups_cross_and_skip);
    RUN(greed_would_miss);
    RUN(spreads_and_gathers);
    RUN(shares_are_whole_where_they_can_be);
    RUN(single_rules_need_no_budget);
    RUN(takes_a_hundred_thousand_nodes);
    RUN(bytes_are_bisected);
    RUN(ordinary_requests_are_decided);
    RUN(hard_instances_end_undecided);
    RUN(a_dozen_nodes_are_decided);
    return unit_finish();
}
