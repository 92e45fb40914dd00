/* Nodes' slots in the order of their ids, kept in short runs so that a change moves little. */
#ifndef NODEGROUP_SLOT_LIST_H
#define NODEGROUP_SLOT_LIST_H

#include "core/fleet/columns/column.h"

/* A node's place in the fleet's columns. It says nothing about order. */
typedef uint32_t Slot;
#define NO_SLOT UINT32_MAX

typedef struct SlotRun {
    Ref slots;
    uint16_t count, capacity;
} SlotRun;

/* Zeroed, it is empty. No run is empty. */
typedef struct SlotList {
    uint32_t count, run_count;
    union {
        SlotRun only; /* up to one run */
        struct {
            Ref runs;
            uint32_t run_capacity;
        };
    };
} SlotList;

static inline const SlotRun *slot_list_runs(const Arena *arena, const SlotList *list) {
    return list->run_count > 1 ? arena_at(arena, list->runs) : &list->only;
}

/* `ids` is the column of int64 that gives each slot's id. */
Slot slot_list_find(const Arena *arena, const SlotList *list, const Column *ids, int64_t id);
void slot_list_insert(Arena *arena, SlotList *list, const Column *ids, Slot slot);
void slot_list_remove(Arena *arena, SlotList *list, const Column *ids, Slot slot);

/* Makes a list of slots that are in order already. It takes slot_list_size bytes. */
SlotList slot_list_of(Arena *arena, const Slot *slots, uint32_t count);
size_t slot_list_size(uint32_t count);

void slot_list_copy(const Arena *arena, const SlotList *list, Slot *slots);
void slot_list_free(Arena *arena, SlotList *list);

#endif
