/* The assignment of one node's devices, against an oracle that tries each device for each piece. */
#include "core/devices/assignment.h"

#include "unit.h"

#define FEW_DEVICES 5
#define FEW_ASKS 4
#define FEW_STEPS 3

static DeviceGroups one_group(int devices) {
    DeviceGroups groups = {1, NG_NEW(DeviceSet, 1)};

    groups.items[0] = device_set_first(devices);
    return groups;
}

static DeviceGroups blocks_of(int devices, int size) {
    DeviceGroups groups = {devices / size, NG_NEW(DeviceSet, devices / size)};

    for (int device = 0; device < devices; device++)
        device_set_add(&groups.items[device / size], device);
    return groups;
}

static DeviceAsk ask_for(int amount, DeviceGroups groups) {
    return (DeviceAsk){
        .demand = {.amount = amount}, .groups = groups, .taken = NG_NEW(DeviceAmount, DEVICES_MAX)};
}

/* What one ask takes of these rooms, as text. */
static const char *taken_from(DeviceAmount *room, int devices, DeviceAsk ask) {
    NgText text = {0};

    if (devices_assign(&(DeviceRooms){devices, 1, room}, &ask, 1, &(int64_t){0}) != ASSIGNMENT_FITS)
        return "none";
    for (int device = 0; device < devices; device++)
        if (ask.taken[device])
            ng_text_printf(&text, "%s%d:%d", text.length ? " " : "", device, ask.taken[device]);
    return text.data;
}

#define ROOM(...) (DeviceAmount[]){__VA_ARGS__}, NG_LENGTH(((DeviceAmount[]){__VA_ARGS__}))

static void ties_go_to_the_fullest_then_the_tightest_then_the_first(void) {
    CHECK_TEXT(taken_from(ROOM(1000, 700, 400, 500), ask_for(1500, one_group(4))), "0:1000 3:500");
    CHECK_TEXT(taken_from(ROOM(400, 400), ask_for(600, one_group(2))), "none");
    CHECK_TEXT(taken_from(ROOM(1000, 1000, 0, 1000), ask_for(1000, blocks_of(4, 2))), "3:1000");
    CHECK_TEXT(taken_from(ROOM(1000, 600, 0, 900), ask_for(500, blocks_of(4, 2))), "1:500");
    CHECK_TEXT(taken_from(ROOM(1000, 0, 0, 1000), ask_for(2000, blocks_of(4, 2))), "none");
}

static void what_was_held_is_kept(void) {
    DeviceAsk ask = ask_for(1000, one_group(3));

    ask.held = (DeviceAmount[]){0, 500, 500};
    ask.demand = (DeviceDemand){1000, 2, 500};
    CHECK_TEXT(taken_from(ROOM(500, 1000, 1000), ask), "1:500 2:500");
    ask.held = (DeviceAmount[]){0, 0, 1000};
    ask.demand = (DeviceDemand){.amount = 2000};
    CHECK_TEXT(taken_from(ROOM(1000, 1000, 1000), ask), "0:1000 2:1000");
}

static bool is_refused_at_once(int copies, int amount, DeviceGroups groups) {
    DeviceAmount room[DEVICES_MAX];
    DeviceAsk *asks = NG_NEW(DeviceAsk, copies);
    int64_t steps = 0;

    for (int device = 0; device < DEVICES_MAX; device++)
        room[device] = DEVICE_WHOLE;
    for (int i = 0; i < copies; i++)
        asks[i] = ask_for(amount, groups);
    return devices_assign(&(DeviceRooms){DEVICES_MAX, 1, room}, asks, copies, &steps) ==
               ASSIGNMENT_NO_FIT &&
           steps < 2000 * (copies + 1);
}

static void one_too_many_needs_no_search(void) {
    CHECK(is_refused_at_once(1, 256000, one_group(255)));
    CHECK(is_refused_at_once(256, 1000, one_group(255)));
    CHECK(is_refused_at_once(513, 400, one_group(256)));
    CHECK(is_refused_at_once(33, 5000, blocks_of(256, 8)));
}

typedef struct OraclePiece {
    int ask, size;
} OraclePiece;

typedef struct Oracle {
    int devices, ask_count, piece_count;
    int free[FEW_STEPS][FEW_DEVICES];
    const DeviceAsk *asks;
    OraclePiece pieces[64];
    int taken[FEW_ASKS][FEW_DEVICES];
    bool must_equal_taken; /* It looks only for the very amounts that the asks were given. */
} Oracle;

static void add_pieces(Oracle *oracle, int ask, int amount) {
    for (; amount > 0; amount -= 1000)
        oracle->pieces[oracle->piece_count++] = (OraclePiece){ask, NG_MIN(amount, 1000)};
}

static bool lies_in_a_group(const Oracle *oracle, int ask) {
    NG_FOREACH (group, oracle->asks[ask].groups.items, oracle->asks[ask].groups.count) {
        bool lies = true;
        for (int device = 0; device < oracle->devices; device++)
            lies &= !oracle->taken[ask][device] || group->words[0] >> device & 1;
        if (lies)
            return true;
    }
    return false;
}

static bool change(Oracle *oracle, int ask, int device, int amount) {
    bool has_room = true;

    oracle->taken[ask][device] += amount;
    for (int step = oracle->asks[ask].ranges->first; step < oracle->asks[ask].ranges->end; step++)
        has_room &= (oracle->free[step][device] -= amount) >= 0;
    return has_room && (!oracle->must_equal_taken ||
                        oracle->taken[ask][device] <= oracle->asks[ask].taken[device]);
}

static bool oracle_fits(Oracle *oracle, int at) {
    bool fits = at == oracle->piece_count;

    for (int device = 0; device < oracle->devices && !fits; device++) {
        OraclePiece piece = oracle->pieces[at];

        fits = change(oracle, piece.ask, device, piece.size) &&
               lies_in_a_group(oracle, piece.ask) && oracle_fits(oracle, at + 1);
        change(oracle, piece.ask, device, -piece.size);
    }
    return fits;
}

static int random_amount(void) {
    static const int amounts[] = {0, 200, 300, 400, 500, 600, 700, 1000, 1300, 2000};
    return amounts[unit_random(NG_LENGTH(amounts))];
}

static DeviceAsk random_ask(Oracle *oracle, int number, int steps) {
    DeviceAsk ask = ask_for(random_amount(), one_group(oracle->devices));
    StepRange *range = NG_NEW(StepRange, 1);

    add_pieces(oracle, number, (int)ask.demand.amount);
    if (unit_random(3) == 0) {
        ask.demand.tasks = 1 + (int)unit_random(3);
        ask.demand.per_task = random_amount();
        ask.demand.amount += ask.demand.tasks * ask.demand.per_task;
        for (int task = 0; task < ask.demand.tasks; task++)
            add_pieces(oracle, number, (int)ask.demand.per_task);
    }
    if (unit_random(2)) {
        ask.groups = (DeviceGroups){(int)unit_random(4), NG_NEW(DeviceSet, 3)};
        NG_FOREACH (group, ask.groups.items, ask.groups.count)
            group->words[0] = 1 + unit_random((1U << oracle->devices) - 1);
    }
    if (unit_random(4) == 0) {
        DeviceAmount *held = NG_NEW(DeviceAmount, oracle->devices);
        for (int device = 0; device < oracle->devices; device++)
            held[device] = (DeviceAmount)(500 * unit_random(3));
        ask.held = held;
    }
    range->first = (int)unit_random(steps);
    range->end = range->first + 1 + (int)unit_random(steps - range->first);
    ask.ranges = range;
    ask.range_count = 1;
    return ask;
}

static void random_nodes_agree_with_the_oracle(void) {
    int fitting = 0, rounds = 40000;

    for (int round = 0; round < rounds; round++) {
        DeviceAsk asks[FEW_ASKS];
        DeviceAmount free[FEW_STEPS * FEW_DEVICES];
        Oracle oracle = {.devices = 1 + (int)unit_random(FEW_DEVICES),
                         .ask_count = 1 + (int)unit_random(FEW_ASKS),
                         .asks = asks};
        DeviceRooms rooms = {oracle.devices, unit_random(2) ? 1 : FEW_STEPS, free};

        for (int i = 0; i < rooms.step_count * oracle.devices; i++)
            oracle.free[i / oracle.devices][i % oracle.devices] = free[i] =
                (DeviceAmount)(unit_random(3) ? 1000 : 100 * unit_random(11));
        for (int i = 0; i < oracle.ask_count; i++)
            asks[i] = random_ask(&oracle, i, rooms.step_count);

        bool fits = oracle_fits(&oracle, 0);
        if (oracle.ask_count == 1 && rooms.step_count == 1) {
            const DeviceDemand *demand = &asks->demand;

            CHECK(device_demand_fits(free, &asks->groups, demand) == fits);
            if (demand->per_task)
                CHECK((device_most_tasks(free, &asks->groups,
                                         demand->amount - demand->tasks * demand->per_task,
                                         demand->per_task, 9) >= demand->tasks) == fits);
            else
                CHECK((device_largest_share(free, &asks->groups) >= demand->amount) == fits);
        }
        if (!CHECK(devices_assign(&rooms, asks, oracle.ask_count, &(int64_t){0}) ==
                   (fits ? ASSIGNMENT_FITS : ASSIGNMENT_NO_FIT)))
            return;
        oracle.must_equal_taken = true;
        CHECK(!fits || oracle_fits(&oracle, 0));
        for (int i = 0; i < oracle.ask_count; i++)
            for (int device = 0; device < oracle.devices; device++)
                change(&oracle, i, device, asks[i].taken[device]);
        for (int i = 0; i < rooms.step_count * oracle.devices; i++)
            CHECK(free[i] == oracle.free[i / oracle.devices][i % oracle.devices]);
        fitting += fits;
        unit_free_all();
    }
    CHECK(fitting > rounds / 5 && fitting < rounds * 4 / 5);
}

static PropertyValue word(const char *text) {
    return (PropertyValue){PROPERTY_STRING, (int)strlen(text), text};
}

static const char *groups_of(const DeviceList *list, DeviceRule rule, PropertyValues *of_node) {
    DeviceGroups groups;
    NgText text = {0};

    CHECK(device_groups(list, &rule, of_node, &groups, &(NgError){0}));
    NG_FOREACH (group, groups.items, groups.count) {
        ng_text_printf(&text, "|");
        DEVICE_SET_FOREACH (device, *group)
            ng_text_printf(&text, "%s", list ? device_list_name(list, device) : "node");
    }
    return text.data ? text.data : "";
}

static void a_device_has_its_own_values_or_else_its_nodes(void) {
    PropertyValue a100 = word("a100"), mig = word("mig"), x = word("x"), y = word("y");
    DeviceListDraft draft = {0};

    device_list_add(&draft, "a", 1, true);
    device_list_add_value(&draft, "link", 4, &x);
    device_list_add(&draft, "b", 1, false);
    device_list_add_value(&draft, "link", 4, &x);
    device_list_add_value(&draft, "link", 4, &y);
    device_list_add(&draft, "c", 1, true);
    device_list_add_value(&draft, "link", 4, &y);
    device_list_add_value(&draft, "type", 4, &mig);
    device_list_add(&draft, "d", 1, true);

    const DeviceList *list = device_list_finish(&draft, &(size_t){0});
    PropertyValues of_node[] = {{1, &a100}, {0, NULL}};
    DeviceRule rule = {.match_count = 1, .matches = &(MatchRule){"type", 1, &a100}};

    CHECK(device_list_find(list, "c") == 2 && device_list_find(list, "e") == -1);
    CHECK_TEXT(groups_of(list, rule, of_node), "|abd");
    CHECK_TEXT(groups_of(NULL, rule, of_node), "|node");
    rule.same = (TermList){1, (const char *[]){"link"}};
    CHECK_TEXT(groups_of(list, rule, of_node), "|ab|b");
    CHECK_TEXT(groups_of(NULL, rule, of_node), "");
    rule.match_count = 0;
    CHECK_TEXT(groups_of(list, rule, of_node + 1), "|ab|bc");
}

int main(void) {
    RUN(ties_go_to_the_fullest_then_the_tightest_then_the_first);
    RUN(what_was_held_is_kept);
    RUN(one_too_many_needs_no_search);
    RUN(random_nodes_agree_with_the_oracle);
    RUN(a_device_has_its_own_values_or_else_its_nodes);
    return unit_finish();
}
