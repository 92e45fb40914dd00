#include "core/fleet/columns/slot_list.h"

#define RUN_SLOTS 512U

typedef struct Place {
    uint32_t run, at;
} Place;

static int64_t id_of(const Arena *arena, const Column *ids, Slot slot) {
    return (
        (const int64_t *)column_written_page(arena, ids, slot / BLOCK_SLOTS))[slot % BLOCK_SLOTS];
}

static Slot *slots_of(const Arena *arena, const SlotRun *run) {
    return arena_at(arena, run->slots);
}

static SlotRun *runs_of(const Arena *arena, SlotList *list) {
    return (SlotRun *)slot_list_runs(arena, list);
}

static int64_t last_id(const Arena *arena, const Column *ids, const SlotRun *run) {
    return id_of(arena, ids, slots_of(arena, run)[run->count - 1]);
}

/* The first place whose id is not below `id`, or the end of the last run. */
static Place locate(const Arena *arena, const SlotList *list, const Column *ids, int64_t id) {
    const SlotRun *runs = slot_list_runs(arena, list);
    Place place = {0, 0};
    uint32_t last = list->run_count - 1;

    if (last_id(arena, ids, &runs[last]) < id)
        return (Place){last, runs[last].count};
    while (place.run < last) {
        uint32_t middle = (place.run + last) / 2;
        if (last_id(arena, ids, &runs[middle]) < id)
            place.run = middle + 1;
        else
            last = middle;
    }

    const Slot *slots = slots_of(arena, &runs[place.run]);
    for (last = runs[place.run].count - 1U; place.at < last;) {
        uint32_t middle = (place.at + last) / 2;
        if (id_of(arena, ids, slots[middle]) < id)
            place.at = middle + 1;
        else
            last = middle;
    }
    return place;
}

Slot slot_list_find(const Arena *arena, const SlotList *list, const Column *ids, int64_t id) {
    if (!list->count)
        return NO_SLOT;
    Place place = locate(arena, list, ids, id);
    const SlotRun *run = &slot_list_runs(arena, list)[place.run];
    if (place.at == run->count)
        return NO_SLOT;
    Slot slot = slots_of(arena, run)[place.at];
    return id_of(arena, ids, slot) == id ? slot : NO_SLOT;
}

static SlotRun run_of(Arena *arena, const Slot *slots, uint32_t count) {
    size_t size = arena_block_size(count * sizeof(Slot));
    SlotRun run = {arena_alloc(arena, size), (uint16_t)count, (uint16_t)(size / sizeof(Slot))};
    memcpy(slots_of(arena, &run), slots, count * sizeof(Slot));
    return run;
}

static void insert_run(Arena *arena, SlotList *list, uint32_t at, SlotRun run) {
    if (list->run_count == 1) {
        SlotRun only = list->only;
        list->runs = arena_alloc(arena, 2 * sizeof(SlotRun));
        list->run_capacity = 2;
        *(SlotRun *)arena_at(arena, list->runs) = only;
    } else if (list->run_count == list->run_capacity) {
        size_t size = list->run_capacity * sizeof(SlotRun);
        list->runs = arena_grow(arena, list->runs, size, 2 * size);
        list->run_capacity *= 2;
    }
    SlotRun *runs = arena_at(arena, list->runs);
    memmove(&runs[at + 1], &runs[at], (list->run_count++ - at) * sizeof(SlotRun));
    runs[at] = run;
}

static void remove_run(Arena *arena, SlotList *list, uint32_t at) {
    SlotRun *runs = runs_of(arena, list);

    arena_free(arena, runs[at].slots, runs[at].capacity * sizeof(Slot));
    memmove(&runs[at], &runs[at + 1], (--list->run_count - at) * sizeof(SlotRun));
    if (list->run_count == 1) {
        SlotRun only = runs[0];
        arena_free(arena, list->runs, list->run_capacity * sizeof(SlotRun));
        list->only = only;
    }
}

void slot_list_insert(Arena *arena, SlotList *list, const Column *ids, Slot slot) {
    if (!list->count) {
        *list = slot_list_of(arena, &slot, 1);
        return;
    }

    Place place = locate(arena, list, ids, id_of(arena, ids, slot));
    SlotRun *run = &runs_of(arena, list)[place.run];
    list->count++;
    if (place.at == RUN_SLOTS) { /* ids mostly arrive in order: leave full runs behind */
        insert_run(arena, list, place.run + 1, run_of(arena, &slot, 1));
        return;
    }
    if (run->count == RUN_SLOTS) {
        uint32_t half = RUN_SLOTS / 2;
        run->count = (uint16_t)half;
        insert_run(arena, list, place.run + 1, run_of(arena, slots_of(arena, run) + half, half));
        if (place.at > half)
            place = (Place){place.run + 1, place.at - half};
        run = &runs_of(arena, list)[place.run];
    }
    if (run->count == run->capacity) {
        uint32_t capacity = NG_MIN(run->capacity * 2U, RUN_SLOTS);
        run->slots =
            arena_grow(arena, run->slots, run->capacity * sizeof(Slot), capacity * sizeof(Slot));
        run->capacity = (uint16_t)capacity;
    }

    Slot *slots = slots_of(arena, run);
    memmove(&slots[place.at + 1], &slots[place.at], (run->count++ - place.at) * sizeof(Slot));
    slots[place.at] = slot;
}

void slot_list_remove(Arena *arena, SlotList *list, const Column *ids, Slot slot) {
    Place place = locate(arena, list, ids, id_of(arena, ids, slot));
    SlotRun *run = &runs_of(arena, list)[place.run];
    Slot *slots = slots_of(arena, run);

    NG_ASSERT(place.at < run->count && slots[place.at] == slot);
    memmove(&slots[place.at], &slots[place.at + 1], (--run->count - place.at) * sizeof(Slot));
    list->count--;
    if (!run->count)
        remove_run(arena, list, place.run);
}

SlotList slot_list_of(Arena *arena, const Slot *slots, uint32_t count) {
    SlotList list = {.count = count, .run_count = (count + RUN_SLOTS - 1) / RUN_SLOTS};

    if (list.run_count > 1) {
        list.runs = arena_alloc(arena, list.run_count * sizeof(SlotRun));
        list.run_capacity = list.run_count;
    }
    SlotRun *run = runs_of(arena, &list);
    for (uint32_t done = 0; done < count; done += RUN_SLOTS)
        *run++ = run_of(arena, slots + done, NG_MIN(count - done, RUN_SLOTS));
    return list;
}

size_t slot_list_size(uint32_t count) {
    size_t full_runs = count / RUN_SLOTS, rest = count % RUN_SLOTS;
    return full_runs * RUN_SLOTS * sizeof(Slot) +
           (rest ? arena_block_size(rest * sizeof(Slot)) : 0) +
           (count > RUN_SLOTS ? arena_block_size((full_runs + (rest > 0)) * sizeof(SlotRun)) : 0);
}

void slot_list_copy(const Arena *arena, const SlotList *list, Slot *slots) {
    const SlotRun *runs = slot_list_runs(arena, list);
    for (uint32_t i = 0; i < list->run_count; i++) {
        memcpy(slots, slots_of(arena, &runs[i]), runs[i].count * sizeof(Slot));
        slots += runs[i].count;
    }
}

void slot_list_free(Arena *arena, SlotList *list) {
    while (list->run_count)
        remove_run(arena, list, list->run_count - 1);
    list->count = 0;
}
