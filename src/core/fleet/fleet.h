/* The nodes' state in columns: how it is laid out and read. core/fleet/fleet_write.h changes it. */
#ifndef NODEGROUP_FLEET_H
#define NODEGROUP_FLEET_H

#include "core/fleet/calendars/busy_bins.h"
#include "core/fleet/columns/dictionary.h"
#include "core/fleet/columns/sketches.h"
#include "core/base/prefetch.h"
#include "core/model/request_part.h"
#include "core/fleet/columns/slot_list.h"

/* What a dictionary entry holds. The first three are those of PropertyKind. */
typedef enum EntryKind {
    ENTRY_STRING,
    ENTRY_NUMBER,
    ENTRY_BOOLEAN,
    ENTRY_ARRAY,     /* the codes of its distinct elements */
    ENTRY_NODE_NAME, /* links to the slot */
    ENTRY_TERM_NAME, /* links to the FleetTerm */
    ENTRY_CAPACITY,  /* TermAmounts in name order */
    ENTRY_CALENDAR,
    ENTRY_DEVICES, /* a DeviceList */
} EntryKind;

/* Some nodes of a block that have the very same total of a resource. */
typedef struct Alike {
    double total;
    Mask nodes;
} Alike;

/* One name, in all its uses. It outlives the last node that carried it, unless it is transient. */
typedef struct FleetTerm {
    Ref name, next;
    bool is_transient; /* It has only ever named a metric, so nothing else refers to it. */

    /* The nodes that have it as a property, a string or array, an array, a resource, a metric. */
    uint32_t property_nodes, coded_nodes, array_nodes, resource_nodes, metric_nodes;

    Column codes;  /* Ref: the property's value */
    Column total;  /* double */
    Column alike;  /* one Alike a page: where it covers a block, `total` need not be read */
    Column free;   /* double, at the clock; where a page is absent it equals `total` */
    Column metric; /* double, NaN for none */
    Column scale;  /* double, NaN for none */

    Sketches sketches; /* of the largest share that fits */

    /* See fleet_devices.h. */
    uint32_t device_nodes;
    Column device_lists; /* Ref */
    Ref device_columns;  /* DEVICES_MAX Columns, once any node has had devices */
} FleetTerm;

/*
 * For how long the columns stay true, for one block or for all. These are safe bounds, not exact
 * times.
 */
typedef struct Stability {
    Instant last_change; /* Nothing changed between this and the clock. */
    Instant next_change; /* Nothing will change before this. */
    Instant next_drop;   /* No node will lose room before this. */
} Stability;

typedef struct FleetBlock {
    Mask available; /* A sweep reads this and the next, so they share a cache line. */
    Mask booked;    /* has a calendar */
    Mask live;
    Mask dropping; /* will have less to offer at some time after the clock */
    Mask occupied; /* by anything, at the clock */
    Mask closed;   /* at the clock */
    Mask holding;  /* has a booking that holds a whole group */
    Stability stability;
} FleetBlock;

#define HEAP_DEMAND_CELLS 256

typedef struct FleetRoot {
    Dictionary dictionary;
    Ref terms, heaps; /* the heads of two lists */
    SlotList nodes;
    uint32_t slot_count, holding_nodes;
    uint32_t device_list_count; /* Over all nodes and resources. */
    uint32_t turnaround_nodes;  /* The nodes that have a turnaround of their own. */
    int64_t longest_turnaround; /* None of those is longer. */
    bool has_lost_metrics;      /* Some metric may have lost its last node. */
    int64_t highest_id;         /* that any node ever had */
    Slot free_slots;            /* chained through `ids` */

    /* The instant that the columns describe. Only readers move it, and only forwards. */
    Instant clock;
    Stability stability;

    Column blocks;                       /* one FleetBlock a page */
    Column ids;                          /* int64_t */
    Column names, capacities, calendars; /* Ref */
    Column changes_at, drops_at;         /* Instant, for booked nodes */
    Column reported_at;                  /* double, in microseconds; NaN for never */
    Column turnarounds; /* double, in microseconds; NaN where the setting decides */
    uint32_t heap_demand[HEAP_DEMAND_CELLS]; /* see heap_cache.c */

    /* See fleet_busy_bins.h. */
    Column busy_bins; /* BusyBins, in the blocks that have had a calendar */
    BinGrid grid;
    uint32_t changes_to_review; /* The grid is reviewed after so many calendar changes. */
} FleetRoot;

typedef struct Fleet {
    Arena *arena;
    FleetRoot *root;
} Fleet;

static inline uint32_t fleet_block_count(const Fleet *fleet) {
    return (fleet->root->slot_count + BLOCK_SLOTS - 1) / BLOCK_SLOTS;
}

static inline FleetBlock *fleet_block(const Fleet *fleet, uint32_t block) {
    return column_written_page(fleet->arena, &fleet->root->blocks, block);
}

static inline const DictionaryEntry *fleet_entry(const Fleet *fleet, Ref code) {
    return dictionary_entry(fleet->arena, code);
}

static inline FleetTerm *fleet_term(const Fleet *fleet, Ref term) {
    return arena_at(fleet->arena, term);
}

static inline const char *fleet_term_name(const Fleet *fleet, Ref term) {
    return fleet_entry(fleet, fleet_term(fleet, term)->name)->bytes;
}

static inline int64_t fleet_id(const Fleet *fleet, Slot slot) {
    const int64_t *ids = column_written_page(fleet->arena, &fleet->root->ids, slot / BLOCK_SLOTS);
    return ids[slot % BLOCK_SLOTS];
}

static inline const DictionaryEntry *fleet_name(const Fleet *fleet, Slot slot) {
    return fleet_entry(fleet, column_word(fleet->arena, &fleet->root->names, slot));
}

/* Whether the bucket-heaps count the node: available, and with nothing booked at the clock. */
static inline bool fleet_is_idle(const Fleet *fleet, Slot slot) {
    const FleetBlock *block = fleet_block(fleet, slot / BLOCK_SLOTS);
    return mask_has(&block->available, slot) && !mask_has(&block->occupied, slot);
}

typedef struct Codes {
    int count;
    const Ref *items;
} Codes;

/* A node's values of a property: none, one, or an array's elements. `term` may be zero. */
static inline Codes fleet_values(const Fleet *fleet, Ref term, Slot slot) {
    if (!term)
        return (Codes){0, NULL};
    const FleetTerm *property = fleet_term(fleet, term);
    const Ref *page = column_page(fleet->arena, &property->codes, slot / BLOCK_SLOTS);
    if (!page || !page[slot % BLOCK_SLOTS])
        return (Codes){0, NULL};
    if (property->array_nodes) {
        const DictionaryEntry *entry = fleet_entry(fleet, page[slot % BLOCK_SLOTS]);
        if (entry->kind == ENTRY_ARRAY)
            return (Codes){(int)(entry->length / sizeof(Ref)), (const Ref *)entry->bytes};
    }
    return (Codes){1, &page[slot % BLOCK_SLOTS]};
}

typedef struct Capacity {
    int count;
    const TermAmount *items;
} Capacity;

static inline Capacity fleet_capacity(const Fleet *fleet, Slot slot) {
    Ref code = column_word(fleet->arena, &fleet->root->capacities, slot);
    if (!code)
        return (Capacity){0, NULL};
    const DictionaryEntry *entry = fleet_entry(fleet, code);
    return (Capacity){(int)(entry->length / sizeof(TermAmount)), (const TermAmount *)entry->bytes};
}

static inline Quantity fleet_total(const Fleet *fleet, Slot slot, Ref term) {
    Capacity capacity = fleet_capacity(fleet, slot);
    for (int i = 0; i < capacity.count; i++)
        if (capacity.items[i].term == term)
            return capacity.items[i].amount;
    return 0;
}

/* The node's own turnaround, or else the fallback. */
static inline int64_t fleet_turnaround(const Fleet *fleet, Slot slot, int64_t fallback) {
    double own = column_number(fleet->arena, &fleet->root->turnarounds, slot);

    return __builtin_isnan(own) ? fallback : (int64_t)own;
}

/* NULL if no node of the block ever had the resource. */
static inline const double *fleet_free_page(const Fleet *fleet, const FleetTerm *term,
                                            uint32_t block) {
    const double *page = column_page(fleet->arena, &term->free, block);
    return page ? page : column_page(fleet->arena, &term->total, block);
}

static inline Calendar fleet_open_calendar(const Fleet *fleet, Ref code) {
    return code ? calendar_open(fleet_entry(fleet, code)->bytes) : (Calendar){0};
}

/* Without steps if nothing is booked. */
static inline Calendar fleet_calendar(const Fleet *fleet, Slot slot) {
    return fleet_open_calendar(fleet, column_word(fleet->arena, &fleet->root->calendars, slot));
}

/* Prefetches the codes of the node's calendar and capacity. */
PREFETCHER void fleet_prefetch_codes(const Fleet *fleet, Slot slot) {
    const Column *columns[] = {&fleet->root->calendars, &fleet->root->capacities};
    for (size_t i = 0; i < NG_LENGTH(columns); i++) {
        const Ref *page = column_page(fleet->arena, columns[i], slot / BLOCK_SLOTS);
        if (page)
            __builtin_prefetch(page + slot % BLOCK_SLOTS);
    }
}

/* For a loop over `slots` that has come to `at`: keeps a few calendars ahead of it. */
PREFETCHER void fleet_prefetch_calendars(const Fleet *fleet, const Slot *slots, uint32_t count,
                                         uint32_t at) {
    const uint32_t lead = 6;

    for (uint32_t i = at ? at + lead : 0; i < count && i <= at + lead; i++) {
        Ref code = column_word(fleet->arena, &fleet->root->calendars, slots[i]);
        prefetch_lines(arena_at(fleet->arena, code), 0, 4 * CACHE_LINE);
    }
}

/* Zero or NO_SLOT if there is none. */
Ref fleet_find_term(const Fleet *fleet, const char *name);
Ref fleet_find_value(const Fleet *fleet, const PropertyValue *value);
Slot fleet_find_id(const Fleet *fleet, int64_t id);
Slot fleet_find_name(const Fleet *fleet, const char *name);

/* Sets or clears the bits of those nodes that the fleet has. There is one mask for each block. */
void fleet_mark_ids(const Fleet *fleet, Mask *masks, const IdList *ids, bool value);

/* Writes the slots of the nodes in such masks in id order, and returns how many. */
uint32_t fleet_list_slots(const Fleet *fleet, const Mask *masks, Slot *slots);

/* As text in byte order; "1" comes before 1. */
int fleet_compare_values(const Fleet *fleet, Ref a, Ref b);
int fleet_compare_keys(const Fleet *fleet, const Ref *a, const Ref *b, int width);

/* The capacity that was last copied. It starts zeroed. */
typedef struct CapacityCopy {
    Capacity capacity;
    Resources resources;
} CapacityCopy;

/* The capacity by name, in local memory. It shares what it can with the latest copy. */
Resources fleet_capacity_resources(const Fleet *fleet, Slot slot, CapacityCopy *latest);

#endif
