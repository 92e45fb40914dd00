#include "core/devices/assignment.h"

#include "core/base/sort.h"

/* The steps that may be taken once the first descent has failed. */
#define BACKTRACKING_STEPS 4000000

/* A device or a group that a decision may take. */
typedef struct Candidate {
    int index;
    int held, room, group_room, position; /* These decide the order. */
    int twin;  /* The nearest earlier candidate that is interchangeable with it, or -1. */
    int slots; /* How many pieces fit on it and on the later candidates. */
    int pieces;
} Candidate;

/* The choice of an ask's group, or of the devices for one of its runs of pieces. */
typedef struct Decision {
    DeviceAsk *ask;
    PieceRun run;                  /* It is empty for the choice of the group. */
    const struct Decision *choice; /* The ask's choice of its group. */
    int count, at;
    Candidate *candidates;
} Decision;

typedef struct Assignment {
    DeviceRooms *rooms;
    DeviceAsk **asks;
    int ask_count;
    /* Equal fingerprints mean the same room at all times, and the same groups. */
    uint64_t fingerprints[DEVICES_MAX];
    int64_t steps, limit;
} Assignment;

static uint64_t scramble(uint64_t number) {
    number = (number + 1) * 0x9e3779b97f4a7c15U;
    number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9U;
    return (number ^ number >> 27) * 0x94d049bb133111ebU;
}

static StepRange range_of(const DeviceRooms *rooms, const DeviceAsk *ask, int index) {
    return ask->range_count ? ask->ranges[index] : (StepRange){0, rooms->step_count};
}

#define FOREACH_STEP(step, rooms, ask)                                                             \
    for (int step##_range = 0; step##_range < NG_MAX((ask)->range_count, 1); step##_range++)       \
        for (int(step) = range_of(rooms, ask, step##_range).first;                                 \
             (step) < range_of(rooms, ask, step##_range).end; (step)++)

static DeviceAmount *step_room(const DeviceRooms *rooms, int step) {
    return rooms->free + (size_t)step * (size_t)rooms->device_count;
}

/* Writes what each device has free throughout the ask's steps. */
static void room_for(Assignment *search, const DeviceAsk *ask, DeviceAmount *room) {
    const DeviceRooms *rooms = search->rooms;

    for (int device = 0; device < rooms->device_count; device++)
        room[device] = DEVICE_WHOLE;
    FOREACH_STEP(step, rooms, ask) {
        for (int device = 0; device < rooms->device_count; device++)
            room[device] = NG_MIN(room[device], step_room(rooms, step)[device]);
        search->steps += rooms->device_count;
    }
}

/* A negative amount gives back. */
static void take(Assignment *search, DeviceAsk *ask, int device, int amount) {
    ask->taken[device] = (DeviceAmount)(ask->taken[device] + amount);
    FOREACH_STEP(step, search->rooms, ask) {
        DeviceAmount *room = &step_room(search->rooms, step)[device];

        *room = (DeviceAmount)(*room - amount);
        NG_ASSERT(*room >= 0 && *room <= DEVICE_WHOLE);
        search->fingerprints[device] -= scramble((uint64_t)step) * (uint64_t)amount;
        search->steps++;
    }
}

static void take_fingerprints(Assignment *search) {
    const DeviceRooms *rooms = search->rooms;
    uint64_t serial = (uint64_t)rooms->step_count;

    memset(search->fingerprints, 0, (size_t)rooms->device_count * sizeof(uint64_t));
    for (int step = 0; step < rooms->step_count; step++)
        for (int device = 0; device < rooms->device_count; device++)
            search->fingerprints[device] +=
                scramble((uint64_t)step) * (uint64_t)step_room(rooms, step)[device];

    /* The first ask has chosen its group before it chooses devices. */
    for (int i = 1; i < search->ask_count; i++) {
        NG_FOREACH (group, search->asks[i]->groups.items, search->asks[i]->groups.count) {
            uint64_t mark = scramble(serial++);

            DEVICE_SET_FOREACH (device, *group)
                search->fingerprints[device] += mark;
        }
    }
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;

    if (a->held != b->held)
        return b->held - a->held;
    if (a->room != b->room)
        return a->room - b->room;
    if (a->group_room != b->group_room)
        return a->group_room - b->group_room;
    return a->position != b->position ? a->position - b->position : a->index - b->index;
}

static int held_of(const DeviceAsk *ask, int device) {
    return ask->held ? ask->held[device] : 0;
}

/* Lists the groups in which the ask would fit if it were the last. */
static void list_groups(Assignment *search, Decision *decision) {
    const DeviceAsk *ask = decision->ask;
    DeviceAmount room[DEVICES_MAX];
    PieceRun runs[PIECE_RUNS];
    int smallest = DEVICE_WHOLE;

    room_for(search, ask, room);
    device_pieces(&ask->demand, runs);
    NG_FOREACH (run, runs, PIECE_RUNS)
        smallest = run->count ? NG_MIN(smallest, run->size) : smallest;
    for (int i = 0; i < ask->groups.count; i++) {
        DeviceSet *group = &ask->groups.items[i];
        Candidate candidate = {.index = i, .room = DEVICE_WHOLE, .position = DEVICES_MAX};

        if (!device_demand_fits(room, &(DeviceGroups){1, group}, &ask->demand))
            continue;
        DEVICE_SET_FOREACH (device, *group) {
            candidate.group_room += room[device];
            if (room[device] < smallest)
                continue;
            candidate.held += held_of(ask, device);
            candidate.room = NG_MIN(candidate.room, room[device]);
            candidate.position = NG_MIN(candidate.position, device);
        }
        decision->candidates[decision->count++] = candidate;
    }
    search->steps += ask->groups.count;
    ng_sort(decision->candidates, (size_t)decision->count, sizeof(Candidate), compare_candidates);
}

static void list_devices(Assignment *search, Decision *decision) {
    const Decision *choice = decision->choice;
    const DeviceAsk *ask = decision->ask;
    Candidate *candidates = decision->candidates;
    DeviceAmount room[DEVICES_MAX];

    room_for(search, ask, room);
    DEVICE_SET_FOREACH (device, ask->groups.items[choice->candidates[choice->at].index])
        if (room[device] >= decision->run.size)
            candidates[decision->count++] = (Candidate){.index = device,
                                                        .held = held_of(ask, device),
                                                        .room = room[device],
                                                        .position = device};
    ng_sort(candidates, (size_t)decision->count, sizeof(Candidate), compare_candidates);
    for (int i = decision->count - 1, slots = 0; i >= 0; i--) {
        int twin = i - 1;

        while (twin >= 0 && search->fingerprints[candidates[twin].index] !=
                                search->fingerprints[candidates[i].index])
            twin--;
        candidates[i].twin = twin;
        candidates[i].slots = slots += candidates[i].room / decision->run.size;
    }
}

static void put_pieces(Assignment *search, const Decision *decision, Candidate *on, int pieces) {
    if (pieces)
        take(search, decision->ask, on->index, pieces * decision->run.size);
    on->pieces += pieces;
}

/*
 * Puts as many of the `left` pieces as fit on each candidate in turn, from decision->at on, and
 * returns how many remain. No device gets more than its twin, since the two could be swapped.
 */
static int spread(Assignment *search, Decision *decision, int left) {
    while (left && decision->at < decision->count &&
           decision->candidates[decision->at].slots >= left) {
        Candidate *candidate = &decision->candidates[decision->at++];
        int pieces = NG_MIN(left, candidate->room / decision->run.size);

        if (candidate->twin >= 0)
            pieces = NG_MIN(pieces, decision->candidates[candidate->twin].pieces);
        put_pieces(search, decision, candidate, pieces);
        left -= pieces;
        search->steps++;
    }
    return left;
}

/* Goes on to the next way to spread the run. If there is none, all its pieces are given back. */
static bool spread_otherwise(Assignment *search, Decision *decision, int left) {
    while (decision->at > 0) {
        Candidate *last = &decision->candidates[decision->at - 1];
        int later = decision->at < decision->count ? last[1].slots : 0;

        if (last->pieces && later > left && search->steps <= search->limit) {
            put_pieces(search, decision, last, -1);
            left = spread(search, decision, left + 1);
            if (!left)
                return true;
        } else {
            left += last->pieces;
            put_pieces(search, decision, last, -last->pieces);
            decision->at--;
        }
    }
    return false;
}

static bool decide_first(Assignment *search, Decision *decision) {
    decision->count = decision->at = 0;
    if (!decision->run.count) {
        list_groups(search, decision);
        return decision->count > 0;
    }
    list_devices(search, decision);

    int left = spread(search, decision, decision->run.count);
    return !left || spread_otherwise(search, decision, left);
}

static bool decide_next(Assignment *search, Decision *decision) {
    if (decision->run.count)
        return spread_otherwise(search, decision, 0);
    return ++decision->at < decision->count && search->steps <= search->limit;
}

/* How many pieces of `size` the ask's own pieces displace, at the least. */
static int64_t weight_of(const DeviceAsk *ask, int size) {
    PieceRun runs[PIECE_RUNS];
    int64_t weight = 0;

    device_pieces(&ask->demand, runs);
    NG_FOREACH (run, runs, PIECE_RUNS)
        weight += (int64_t)run->count * (run->size / size);
    return weight;
}

static int64_t slots_in(const DeviceAmount *room, const DeviceSet *devices, int size) {
    int64_t slots = 0;

    DEVICE_SET_FOREACH (device, *devices)
        slots += room[device] / size;
    return slots;
}

static DeviceSet reach_of(const DeviceAsk *ask) {
    DeviceSet reach = {0};

    NG_FOREACH (group, ask->groups.items, ask->groups.count)
        reach = device_set_or(reach, *group);
    return reach;
}

static bool have_same_groups(const DeviceAsk *a, const DeviceAsk *b) {
    return a->groups.count == b->groups.count &&
           (a->groups.items == b->groups.items || !a->groups.count ||
            memcmp(a->groups.items, b->groups.items, a->groups.count * sizeof(DeviceSet)) == 0);
}

/*
 * Two bounds that count rooms and pieces in whole multiples of `size`. The devices that the ask can
 * reach must hold all asks that reach no others, and its groups all that are as large as it is.
 */
static bool counts_allow(Assignment *search, const DeviceAmount *room, const DeviceAsk *ask,
                         int size) {
    DeviceSet reach = reach_of(ask);
    int64_t own = weight_of(ask, size), confined = 0, rivals = 0;

    for (int i = 0; i < search->ask_count; i++) {
        const DeviceAsk *other = search->asks[i];
        DeviceSet others = reach_of(other);
        int64_t weight = weight_of(other, size);

        confined += device_set_within(&others, &reach) ? weight : 0;
        rivals += weight >= own && have_same_groups(ask, other);
        search->steps += other->groups.count;
    }
    NG_FOREACH (group, ask->groups.items, ask->groups.count)
        rivals -= slots_in(room, group, size) / own;
    return rivals <= 0 && confined <= slots_in(room, &reach, size);
}

/* For asks that all overlap, and before any has taken a device. */
static bool bounds_allow(Assignment *search, const DeviceAmount *room) {
    for (int i = 0; i < search->ask_count && search->steps <= search->limit; i++) {
        const DeviceAsk *ask = search->asks[i], *before = i ? search->asks[i - 1] : NULL;
        PieceRun runs[PIECE_RUNS];

        if (before && before->demand.amount == ask->demand.amount && have_same_groups(ask, before))
            continue;
        device_pieces(&ask->demand, runs);
        if (!counts_allow(search, room, ask, 1))
            return false;
        NG_FOREACH (run, runs, PIECE_RUNS)
            if (run->count && !counts_allow(search, room, ask, run->size))
                return false;
    }
    return true;
}

static int lay_decisions(const Assignment *search, Decision *decisions) {
    size_t devices = (size_t)search->rooms->device_count;
    Decision *next = decisions;

    for (int i = 0; i < search->ask_count; i++) {
        DeviceAsk *ask = search->asks[i];
        Decision *choice = next++;
        PieceRun runs[PIECE_RUNS];

        *choice = (Decision){.ask = ask,
                             .candidates = ng_alloc((size_t)ask->groups.count * sizeof(Candidate))};
        device_pieces(&ask->demand, runs);
        NG_FOREACH (run, runs, PIECE_RUNS)
            if (run->count)
                *next++ = (Decision){.ask = ask,
                                     .run = *run,
                                     .choice = choice,
                                     .candidates = ng_alloc(devices * sizeof(Candidate))};
    }
    return (int)(next - decisions);
}

static AssignmentVerdict search_all(Assignment *search) {
    const DeviceRooms *rooms = search->rooms;
    Decision *decisions = ng_alloc((size_t)search->ask_count * (PIECE_RUNS + 1) * sizeof(Decision));
    int count = lay_decisions(search, decisions), at = 0;
    DeviceAmount at_first[DEVICES_MAX];
    bool is_refuted = false;

    memcpy(at_first, rooms->free, (size_t)rooms->device_count * sizeof(DeviceAmount));
    take_fingerprints(search);
    search->limit = INT64_MAX;
    for (bool forward = true; at >= 0 && at < count; at += forward ? 1 : -1) {
        ng_check_interrupts();
        forward =
            forward ? decide_first(search, &decisions[at]) : decide_next(search, &decisions[at]);
        if (forward || search->limit != INT64_MAX || search->ask_count == 1)
            continue;
        search->limit = search->steps + BACKTRACKING_STEPS;
        is_refuted = rooms->step_count == 1 && !bounds_allow(search, at_first);
        search->limit = is_refuted ? -1 : search->limit;
    }
    NG_FOREACH (decision, decisions, count)
        ng_free(decision->candidates);
    ng_free(decisions);
    if (at == count)
        return ASSIGNMENT_FITS;
    return is_refuted || search->steps <= search->limit ? ASSIGNMENT_NO_FIT : ASSIGNMENT_UNDECIDED;
}

/* Serves the ask from what it held alone, if that is still free and enough. */
static bool keep_held(Assignment *search, DeviceAsk *ask) {
    int count = search->rooms->device_count;
    DeviceAmount room[DEVICES_MAX], taken[DEVICES_MAX] = {0};
    DeviceAsk alone = {.demand = ask->demand, .groups = ask->groups, .taken = taken};
    Assignment within = {
        .rooms = &(DeviceRooms){count, 1, room}, .asks = &(DeviceAsk *){&alone}, .ask_count = 1};

    room_for(search, ask, room);
    for (int device = 0; device < count; device++)
        room[device] = NG_MIN(room[device], ask->held[device]);
    if (search_all(&within) != ASSIGNMENT_FITS)
        return false;
    for (int device = 0; device < count; device++)
        take(search, ask, device, taken[device]);
    return true;
}

AssignmentVerdict devices_assign(DeviceRooms *rooms, DeviceAsk *asks, int count, int64_t *steps) {
    Assignment search = {.rooms = rooms, .asks = NG_NEW(DeviceAsk *, count)};
    bool has_kept = false;

    NG_ASSERT(rooms->device_count <= DEVICES_MAX && rooms->step_count > 0);
    NG_FOREACH (ask, asks, count) {
        memset(ask->taken, 0, (size_t)rooms->device_count * sizeof(DeviceAmount));
        if (ask->demand.amount > 0 && ask->held && keep_held(&search, ask))
            has_kept = true;
        else if (ask->demand.amount > 0)
            search.asks[search.ask_count++] = ask;
    }

    AssignmentVerdict verdict = search_all(&search);
    if (verdict != ASSIGNMENT_FITS && has_kept) {
        search.ask_count = 0;
        NG_FOREACH (ask, asks, count) {
            for (int device = 0; device < rooms->device_count; device++)
                take(&search, ask, device, -ask->taken[device]);
            if (ask->demand.amount > 0)
                search.asks[search.ask_count++] = ask;
        }
        verdict = search_all(&search);
    }
    ng_free((void *)search.asks);
    *steps += search.steps;
    return verdict;
}
