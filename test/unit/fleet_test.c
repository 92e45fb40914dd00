/* Random changes to a fleet, against a plain array of what each node should be. */
#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "core/fleet/fleet_check.h"
#include "core/fleet/fleet_write.h"
#include "core/fleet/heap_cache.h"
#include "core/fleet/saved_node.h"

#define MOST_NODES 1500
#define MOST_BOOKINGS 3
#define RACKS 7
#define TAGS 3

typedef struct ModelNode {
    bool present, available;
    int name;
    int rack;      /* 0 for none */
    unsigned tags; /* one bit for each element of an array */
    int cpus, load, booking_count;
    Span booked[MOST_BOOKINGS]; /* one cpu each */
} ModelNode;

typedef struct World {
    Arena arena;
    Fleet fleet;
    Ref rack, tags, cpus, load;
    int size, names;
    Instant now;
    ModelNode nodes[MOST_NODES + 1]; /* by id */
} World;

static void *provide(Arena *arena, int chunk, size_t size) {
    (void)arena, (void)chunk;
    return memset(ng_alloc(size), 0xA5, size);
}

static void exhausted(Arena *arena) {
    (void)arena;
    abort();
}

static int draw(int bound) {
    return (int)unit_random((uint64_t)bound);
}

static World *new_world(int size) {
    World *world = NG_NEW(World, 1);

    world->size = size;
    world->arena = (Arena){.provide = provide, .exhausted = exhausted};
    arena_create(&world->arena, sizeof(FleetRoot));
    world->fleet = (Fleet){&world->arena, arena_root(&world->arena)};
    fleet_create(&world->fleet, 0);
    world->rack = fleet_add_term(&world->fleet, "rack", 4);
    world->tags = fleet_add_term(&world->fleet, "tags", 4);
    world->cpus = fleet_add_term(&world->fleet, "cpus", 4);
    world->load = fleet_add_term(&world->fleet, "load", 4);
    return world;
}

static Ref acquire_digit(World *world, int digit) {
    char text = (char)('0' + digit);
    return fleet_acquire_value(&world->fleet, &(PropertyValue){PROPERTY_STRING, 1, &text});
}

static void put_node(World *world, int id) {
    Fleet *fleet = &world->fleet;
    const ModelNode *node = &world->nodes[id];
    char *name = ng_format("n%d", node->name);
    TermAmount cpus = {node->cpus * QUANTITY_ONE, world->cpus, 0};
    TermCode properties[2];
    Ref elements[TAGS];
    int element_count = 0;
    NodeImage image = {.id = id,
                       .name = fleet_acquire_name(fleet, name, strlen(name)),
                       .capacity = fleet_acquire_capacity(fleet, &cpus, node->cpus > 0),
                       .available = node->available,
                       .properties = properties};

    if (node->rack)
        properties[image.property_count++] =
            (TermCode){world->rack, acquire_digit(world, node->rack)};
    for (int tag = 0; tag < TAGS; tag++)
        if (node->tags >> tag & 1)
            elements[element_count++] = acquire_digit(world, tag);
    if (element_count)
        properties[image.property_count++] =
            (TermCode){world->tags, fleet_acquire_array(fleet, elements, element_count)};
    fleet_put_node(fleet, &image);
    ng_free(name);
}

static void book(World *world, int id, Slot slot) {
    ModelNode *node = &world->nodes[id];
    TermAmount share = {QUANTITY_ONE, world->cpus, 0};
    Booking bookings[MOST_BOOKINGS];

    node->booking_count = draw(MOST_BOOKINGS + 1);
    for (int i = 0; i < node->booking_count; i++) {
        Instant start = world->now - 5 + draw(20);
        node->booked[i] = (Span){start, draw(8) ? start + 1 + draw(10) : INSTANT_MAX};
        bookings[i] = (Booking){node->booked[i], .cpus = 1, .share_count = 1, .share = &share};
    }
    fleet_put_calendar(&world->fleet, slot,
                       fleet_acquire_calendar(&world->fleet, bookings, node->booking_count));
}

static void remove_node(World *world, int id) {
    if (world->nodes[id].present)
        fleet_remove(&world->fleet, fleet_find_id(&world->fleet, id));
    world->nodes[id] = (ModelNode){0};
}

static void change(World *world, int id) {
    ModelNode *node = &world->nodes[id];
    Slot slot = fleet_find_id(&world->fleet, id);

    switch (node->present ? draw(6) : 0) {
    case 0:
        node->present = true;
        node->name = ++world->names;
        node->rack = draw(2) ? 1 : draw(RACKS); /* one bucket has several runs */
        node->tags = (unsigned)draw(1 << TAGS);
        __attribute__((fallthrough));
    case 1:
        node->available = draw(4);
        node->cpus = draw(4);
        put_node(world, id);
        break;
    case 2:
    case 3:
        book(world, id, slot);
        break;
    case 4:
        node->load = 1 + draw(9);
        fleet_put_metrics(&world->fleet, slot, 0, &(TermNumber){world->load, node->load}, 1);
        break;
    default:
        remove_node(world, id);
    }
}

static int cpus_in_use(const World *world, const ModelNode *node) {
    int used = 0;
    for (int i = 0; i < node->booking_count; i++)
        used += node->booked[i].start <= world->now && world->now < node->booked[i].end;
    return used;
}

static void check_node(const World *world, int id) {
    const Fleet *fleet = &world->fleet;
    const ModelNode *node = &world->nodes[id];
    Slot slot = fleet_find_id(fleet, id);

    if (!CHECK(node->present == (slot != NO_SLOT)) || !node->present)
        return;
    char *name = ng_format("n%d", node->name);
    const double *unused =
        fleet_free_page(fleet, fleet_term(fleet, world->cpus), slot / BLOCK_SLOTS);
    double load = column_number(fleet->arena, &fleet_term(fleet, world->load)->metric, slot);

    CHECK(fleet_find_name(fleet, name) == slot);
    CHECK((unused ? unused[slot % BLOCK_SLOTS] : 0) ==
          NG_MAX(node->cpus - cpus_in_use(world, node), 0));
    CHECK(node->load ? load == node->load : isnan(load));
    ng_free(name);
}

typedef struct Counts {
    const World *world;
    const Subset *subset;
    uint32_t members, last_idle;
} Counts;

static bool has_value(const World *world, const ModelNode *node, Ref term, Ref value) {
    int digit = fleet_entry(&world->fleet, value)->bytes[0] - '0';
    return term == world->rack ? node->rack == digit : node->tags >> digit & 1;
}

static bool check_bucket(void *state, const Bucket *bucket) {
    Counts *counts = state;
    const World *world = counts->world;
    uint32_t members = 0, idle = 0;

    for (const ModelNode *node = world->nodes; node <= world->nodes + world->size; node++) {
        bool is_member = node->present;
        for (int i = 0; i < counts->subset->width; i++)
            is_member &= has_value(world, node, counts->subset->terms[i], bucket->key[i]);
        members += is_member;
        idle += is_member && node->available && !cpus_in_use(world, node);
    }
    CHECK(bucket->members.count == members && bucket->idle == idle && idle <= counts->last_idle);
    counts->members += members;
    counts->last_idle = idle;
    return true;
}

static void check_heap(const World *world, const BucketHeap *heap) {
    Counts counts = {world, &heap->subset, 0, UINT32_MAX};
    uint32_t memberships = 0;

    bucket_heap_walk(&world->fleet, heap, BY_IDLE, check_bucket, &counts);
    for (const ModelNode *node = world->nodes; node <= world->nodes + world->size; node++) {
        uint32_t groups = 1;
        for (int i = 0; i < heap->subset.width; i++)
            groups *= heap->subset.terms[i] == world->rack ? node->rack != 0
                                                           : __builtin_popcount(node->tags);
        memberships += groups;
    }
    CHECK(counts.members == memberships);
}

static void check_world(const World *world) {
    FleetFaults faults = {0};

    for (int id = 1; id <= world->size; id++)
        check_node(world, id);
    BUCKET_HEAP_FOREACH (heap, &world->fleet)
        check_heap(world, heap);
    fleet_check(&world->fleet, &faults);
    CHECK_TEXT(faults.count ? faults.items[0] : "", "");
}

static void add_heap(World *world, int which) {
    const Subset subsets[] = {
        {1, {world->rack}}, {1, {world->tags}}, {2, {world->rack, world->tags}}};
    heap_cache_add(&world->fleet, &subsets[which], SIZE_MAX, world->now);
    CHECK(heap_cache_closest(&world->fleet, &subsets[which]) != NULL);
}

static void overlay(World *world) {
    int id = 1 + draw(world->size);
    ModelNode before = world->nodes[id];
    SavedNode saved = fleet_save(&world->fleet, id);

    change(world, id);
    if (before.present && world->nodes[id].name != before.name)
        CHECK(fleet_find_name(&world->fleet, ng_format("n%d", before.name)) == NO_SLOT);
    check_node(world, id);
    fleet_restore(&world->fleet, &saved);
    world->nodes[id] = before;
}

/* Goes on in a copy. The original is freed, so that ASan sees any pointer into it. */
static void move_to_copy(World *world) {
    char *packed = ng_alloc(arena_packed_size(&world->arena));
    int chunks = arena_chunk_count(&world->arena);

    arena_pack(&world->arena, packed);
    for (int i = 0; i < chunks; i++)
        ng_free(world->arena.chunks[i]);
    arena_attach(&world->arena, packed, chunks);
    world->fleet.root = arena_root(&world->arena);
}

static void churn(World *world, int rounds) {
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < world->size / 4 + 1; i++) {
            change(world, 1 + draw(world->size));
            overlay(world);
        }
        world->now += draw(4);
        fleet_advance_clock(&world->fleet, world->now);
        if (!draw(8))
            heap_cache_trim(&world->fleet, heap_cache_bytes(&world->fleet) / 2);
        add_heap(world, draw(3));
        check_world(world);
    }
}

static size_t column_bytes(const World *world, const Column *column, size_t page_size) {
    size_t bytes = column->pages ? arena_block_size(column->page_capacity * sizeof(Ref)) : 0;
    for (uint32_t block = 0; block < column->page_capacity; block++)
        bytes += column_page(&world->arena, column, block) ? arena_block_size(page_size) : 0;
    return bytes + column->spare_count * arena_block_size(page_size);
}

/* What a fleet keeps for its next nodes: the columns' pages and the dictionary's chains. */
static size_t kept_bytes(const World *world) {
    const FleetRoot *root = world->fleet.root;
    const FleetTerm *cpus = fleet_term(&world->fleet, world->cpus);
    const Column *wide[] = {&root->ids, &root->changes_at, &root->drops_at, &cpus->total,
                            &cpus->free};
    const Column *narrow[] = {&root->names, &root->capacities, &root->calendars,
                              &fleet_term(&world->fleet, world->rack)->codes,
                              &fleet_term(&world->fleet, world->tags)->codes};
    size_t bytes = arena_block_size(root->dictionary.chain_count * sizeof(Ref)) +
                   column_bytes(world, &root->blocks, sizeof(FleetBlock)) +
                   column_bytes(world, &root->busy_bins, BLOCK_SLOTS * sizeof(BusyBins)) +
                   column_bytes(world, &cpus->alike, sizeof(Alike)) +
                   column_bytes(world, &cpus->sketches.fine, BLOCK_SLOTS * sizeof(int16_t)) +
                   column_bytes(world, &cpus->sketches.coarse, BLOCK_SLOTS);

    for (size_t i = 0; i < NG_LENGTH(wide); i++)
        bytes += column_bytes(world, wide[i], BLOCK_SLOTS * sizeof(int64_t));
    for (size_t i = 0; i < NG_LENGTH(narrow); i++)
        bytes += column_bytes(world, narrow[i], BLOCK_SLOTS * sizeof(Ref));
    return bytes;
}

static void live_and_die(int size, int rounds) {
    World *world = new_world(size);
    size_t empty = arena_bytes_in_use(&world->arena) - kept_bytes(world);

    churn(world, rounds);
    move_to_copy(world);
    churn(world, rounds);
    for (int id = 1; id <= size; id++)
        remove_node(world, id);
    check_world(world);

    size_t before = arena_bytes_in_use(&world->arena), in_heaps = heap_cache_bytes(&world->fleet);
    heap_cache_trim(&world->fleet, 0);
    CHECK(before - arena_bytes_in_use(&world->arena) == in_heaps);
    fleet_clear_metrics(&world->fleet);
    CHECK(arena_bytes_in_use(&world->arena) - kept_bytes(world) == empty);
}

static void small_fleets(void) {
    for (int size = 1; size <= 24; size++)
        live_and_die(size, 60);
}

static void a_fleet_of_several_blocks(void) {
    live_and_die(MOST_NODES, 25);
}

/* The shared index relies on this: a heap is made only once its memory is certain. */
static void a_heap_takes_no_more_than_was_reserved(void) {
    for (int size = 1; size <= MOST_NODES; size += 1 + size / 2) {
        World *world = new_world(size);
        Subset subset = {2, {world->rack, world->tags}};
        Slot *slots = NG_NEW(Slot, size);
        Partition partition;

        for (int id = 1; id <= size; id++)
            change(world, id);
        slot_list_copy(&world->arena, &world->fleet.root->nodes, slots);
        CHECK(partition_nodes(&world->fleet, &subset, NULL, slots, (uint32_t)size, &partition,
                              &(NgError){0}));
        CHECK(arena_reserve(&world->arena, bucket_heap_size(&world->fleet, &partition)));
        world->arena.provide = NULL;
        CHECK(bucket_heap_create(&world->fleet, &subset, &partition)->bytes <=
              bucket_heap_size(&world->fleet, &partition));
    }
}

/* The order in which the nodes come decides the fleet's slots and codes. */
static World *two_nodes(int first_id) {
    World *world = new_world(2);

    world->nodes[1] = (ModelNode){true, true, .name = 1, .rack = 1, .tags = 3, .cpus = 2};
    world->nodes[2] = (ModelNode){true, true, .name = 2, .rack = 2, .tags = 6, .cpus = 3};
    put_node(world, first_id);
    put_node(world, 3 - first_id);
    return world;
}

static void put_booking(World *world, Span during, Quantity cpus) {
    Booking booking = {during, .share_count = 1, .share = &(TermAmount){cpus, world->cpus, 0}};

    fleet_put_calendar(&world->fleet, fleet_find_id(&world->fleet, 1),
                       fleet_acquire_calendar(&world->fleet, &booking, 1));
}

static int differences(const World *a, const World *b, Instant now) {
    FleetFaults faults = {0};

    fleet_compare(&a->fleet, &b->fleet, now, &faults);
    return faults.count;
}

static void a_check_finds_a_wrong_busy_bin(void) {
    World *world = two_nodes(1);
    Fleet *fleet = &world->fleet;

    put_booking(world, (Span){1, 9}, QUANTITY_ONE);
    for (int id = 1; id <= 2; id++) {
        BusyBins *bins = &COLUMN_CELL(BusyBins, fleet->arena, &fleet->root->busy_bins,
                                      fleet_find_id(fleet, id), 0);
        FleetFaults faults = {0};

        bins->words[1] ^= 1;
        fleet_check(fleet, &faults);
        CHECK(faults.count == id);
    }
}

static void a_comparison_finds_each_difference(void) {
    const ModelNode others[] = {{true, false, .name = 1, .rack = 1, .tags = 3, .cpus = 2},
                                {true, true, .name = 3, .rack = 1, .tags = 3, .cpus = 2},
                                {true, true, .name = 1, .rack = 2, .tags = 3, .cpus = 2},
                                {true, true, .name = 1, .rack = 1, .tags = 1, .cpus = 2},
                                {true, true, .name = 1, .rack = 1, .tags = 3, .cpus = 1}};
    World *a = two_nodes(1), *b = two_nodes(2);

    CHECK(differences(a, b, 0) == 0);
    for (size_t i = 0; i < NG_LENGTH(others); i++) {
        World *other = two_nodes(2);

        other->nodes[1] = others[i];
        put_node(other, 1);
        CHECK(differences(a, other, 0) == 1);
    }

    put_booking(a, (Span){1, 9}, QUANTITY_ONE);
    put_booking(b, (Span){2, 9}, QUANTITY_ONE);
    CHECK(differences(a, b, 0) == 1);
    CHECK(differences(a, b, 2) == 0);
    put_booking(b, (Span){1, 8}, QUANTITY_ONE);
    CHECK(differences(a, b, 2) == 1);
    put_booking(b, (Span){1, 9}, 2 * QUANTITY_ONE);
    CHECK(differences(a, b, 2) == 1);
    CHECK(differences(a, b, 9) == 0);

    fleet_put_metrics(&a->fleet, fleet_find_id(&a->fleet, 2), 0, &(TermNumber){a->load, 1}, 1);
    fleet_put_metrics(&b->fleet, fleet_find_id(&b->fleet, 2), 0, &(TermNumber){b->load, 2}, 1);
    CHECK(differences(a, b, 9) == 1);
    remove_node(a, 2);
    CHECK(differences(a, b, 9) == 2);
}

int main(void) {
    RUN(small_fleets);
    RUN(a_fleet_of_several_blocks);
    RUN(a_heap_takes_no_more_than_was_reserved);
    RUN(a_check_finds_a_wrong_busy_bin);
    RUN(a_comparison_finds_each_difference);
    return unit_finish();
}
