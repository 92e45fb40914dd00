/*
 * Answers a request for a fixed number of equal nodes from the bucket-heaps. Each strategy below
 * offers candidate groups to a Chooser, and differs from the others only in which it can skip.
 */
#include "placement/choice/plain.h"

#include <math.h>

#include "core/fleet/heap_cache.h"
#include "core/model/request_rules.h"
#include "placement/choice/bucket_counts.h"
#include "placement/choice/bucket_bounds.h"
#include "placement/eligibility/device_choice.h"
#include "placement/search/forced_terms.h"
#include "placement/search/least_demand.h"

/*
 * The probe for an exact fit gives up after 1/PROBE_SHARE of the fleet plus PROBE_MIN_NODES, or if
 * none of the first PROBE_HOPELESS_BUCKETS buckets has even half the nodes that are wanted.
 */
#define PROBE_SHARE 16
#define PROBE_MIN_NODES 2048
#define PROBE_HOPELESS_BUCKETS 8

typedef struct Plain {
    const Search *search;
    const Fleet *fleet;
    Subset subset;
    const BucketHeap *heap;   /* That of the subset or of a coarser one, or NULL. */
    bool idle_is_eligible;    /* A node is eligible exactly if the heaps count it as idle. */
    Eligibility *eligibility; /* NULL if the idle counts alone answer the request. */
    Chooser chooser;

    Slot *slots; /* The eligible members of one bucket. */
    uint32_t slot_capacity;

    uint32_t probed_nodes, probed_buckets, probed_most;
} Plain;

/* A request with any other key of a part goes to the shape search. */
static const bool served_keys[KEY_COUNT] = {
    [KEY_NODES] = true,  [KEY_SAME] = true,        [KEY_MATCH] = true,     [KEY_FILTER] = true,
    [KEY_HOSTS] = true,  [KEY_PER_NODE] = true,    [KEY_EXCLUSIVE] = true, [KEY_RANK] = true,
    [KEY_FIT] = true,    [KEY_COPIES] = true,      [KEY_PREFER] = true,    [KEY_DEVICES] = true,
    [KEY_POOLED] = true, [KEY_PREEMPTIBLE] = true, [KEY_PREEMPT] = true,
};

bool plain_serves(const RequestPart *shape) {
    RULES_FOREACH (rule)
        if (!served_keys[rule_key(rule)] && rule_count(rule, shape))
            return false;
    for (int i = 0; i < shape->per_node.count; i++)
        if (!rangeset_is_single(&shape->per_node.items[i].amounts))
            return false;
    return shape->node_count == NODES_AMONG && rangeset_is_single(&shape->nodes) &&
           !shape->kept.count;
}

static uint32_t gather_idle(const Fleet *fleet, const SlotList *members, uint32_t limit,
                            Slot *idle) {
    const SlotRun *runs = slot_list_runs(fleet->arena, members);
    uint32_t count = 0;

    for (uint32_t run = 0; run < members->run_count && count < limit; run++) {
        const Slot *slots = arena_at(fleet->arena, runs[run].slots);
        for (uint32_t i = 0; i < runs[run].count && count < limit; i++) {
            idle[count] = slots[i];
            count += fleet_is_idle(fleet, slots[i]);
        }
    }
    return count;
}

/* Lists up to `limit` eligible members in plain->slots, and returns how many. */
static uint32_t gather(Plain *plain, const SlotList *members, uint32_t limit) {
    limit = Min(limit, members->count);
    if (limit > plain->slot_capacity) {
        ng_free(plain->slots);
        plain->slot_capacity = Max(limit, 2 * plain->slot_capacity);
        plain->slots = ng_alloc(plain->slot_capacity * sizeof(Slot));
    }
    return plain->eligibility ? eligibility_gather(plain->eligibility, members, limit, plain->slots)
                              : gather_idle(plain->fleet, members, limit, plain->slots);
}

/* Offers a bucket whose eligible nodes are counted. Without a rank, only the first are read. */
static void offer_counted(Plain *plain, const Bucket *bucket, uint32_t eligible) {
    if (!chooser_wants(&plain->chooser, bucket->key, eligible))
        return;
    gather(plain, &bucket->members, plain->chooser.scores ? eligible : plain->chooser.node_count);
    chooser_offer(&plain->chooser, bucket->key, plain->slots, eligible);
}

static uint32_t offer(Plain *plain, const Bucket *bucket) {
    if (bucket->members.count < plain->chooser.node_count)
        return 0;
    uint32_t eligible = gather(plain, &bucket->members, UINT32_MAX);
    chooser_offer(&plain->chooser, bucket->key, plain->slots, eligible);
    return eligible;
}

static bool is_answered(const Plain *plain) {
    return plain->search->wanted == WANT_VERDICT && plain->chooser.count;
}

static bool idle_is_upper_bound(const Plain *plain) {
    return !plain->eligibility || (plain->eligibility->need.exclusive &&
                                   room_is_within_idleness(&plain->eligibility->room));
}

static bool idle_is_eligible(const Search *search, const Resources *share) {
    const RequestPart *shape = search->shape;
    if (!shape->exclusive || share->count || search->allowed || rules_select_nodes(shape) ||
        forced_terms_unasked(search->fleet, &search->forced, &shape, 1).count)
        return false;

    Room room = search_room(search, NULL);
    return room_is_idleness(&room);
}

static void look_up(Plain *plain) {
    const Bucket *bucket =
        plain->chooser.fit == FIT_LARGEST
            ? bucket_heap_largest(plain->fleet, plain->heap)
            : bucket_heap_at_least(plain->fleet, plain->heap, plain->chooser.node_count);
    if (bucket)
        offer_counted(plain, bucket, bucket->idle);
}

static bool fits_exactly(const Chooser *chooser) {
    return chooser->count && chooser->choices->eligible == chooser->node_count;
}

/*
 * Visits buckets in key order for the tightest fit. The first one with exactly the wanted number of
 * eligible nodes is the answer, and on a large fleet it tends to come early. Returns false to stop.
 */
static bool probe(void *state, const Bucket *bucket) {
    Plain *plain = state;
    uint32_t eligible = offer(plain, bucket);

    plain->probed_most = Max(plain->probed_most, eligible);
    plain->probed_nodes += bucket->members.count;

    /* While the probe looks hopeless a sweep is likely, and blocks are worked out as for that. */
    bool looks_hopeless = 2 * plain->probed_most < plain->chooser.node_count;
    plain->eligibility->run = looks_hopeless ? ROOM_MAX_BLOCKS : 1;
    return !fits_exactly(&plain->chooser) &&
           plain->probed_nodes <= PROBE_MIN_NODES + plain->fleet->root->nodes.count / PROBE_SHARE &&
           (++plain->probed_buckets < PROBE_HOPELESS_BUCKETS || !looks_hopeless);
}

/* Whether a bucket could still win. The size comes first, since an unused bucket has no key. */
static bool is_promising(const Plain *plain, const BucketBounds *bounds, BucketId id) {
    const Bucket *bucket = bucket_at(plain->fleet, plain->heap, id);

    ng_check_interrupts();
    return bucket->members.count >= plain->chooser.node_count &&
           (!bounds || chooser_might_want(&plain->chooser, bucket->key, bucket_bound(bounds, id)));
}

/* Counts the eligible nodes of all buckets and offers those with enough. `bounds` may be NULL. */
static void sweep(Plain *plain, const BucketBounds *bounds) {
    const BucketHeap *heap = plain->heap;
    uint32_t node_count = plain->chooser.node_count, *counts = NULL;

    eligibility_expect_sweep(plain->eligibility);
    if (!heap->nodes_in_several && !bucket_counts(plain->eligibility, heap, node_count, &counts))
        return;
    for (BucketId id = 1, limit = heap->id_limit; id < limit; id++) {
        if ((counts && counts[id] < node_count) || !is_promising(plain, bounds, id))
            continue;
        if (counts)
            offer_counted(plain, bucket_at(plain->fleet, heap, id), counts[id]);
        else
            offer(plain, bucket_at(plain->fleet, heap, id));
        if (is_answered(plain))
            return;
    }
}

/*
 * Finds the bucket with the lowest sum of scores, by branch and bound. A lower bound can rule a
 * bucket out only once some bucket has given an answer, so the most promising ones are offered
 * first. If none of them has enough nodes with a score, all buckets are counted instead.
 */
static void choose_by_rank(Plain *plain) {
    const Chooser *chooser = &plain->chooser;
    BucketBounds bounds;

    bucket_bounds(&bounds, chooser->scores, plain->heap, chooser->node_count);
    for (int i = 0; i < bounds.favourite_count; i++)
        if (is_promising(plain, &bounds, bounds.favourites[i]))
            offer(plain, bucket_at(plain->fleet, plain->heap, bounds.favourites[i]));
    if (!chooser_has_incumbent(chooser)) {
        sweep(plain, &bounds);
        return;
    }
    for (BucketId id = 0; (id = bucket_bounds_next(&bounds, id, chooser->choices->score));)
        if (is_promising(plain, &bounds, id))
            offer(plain, bucket_at(plain->fleet, plain->heap, id));
}

static void choose_from_heap(Plain *plain) {
    bool takes_one = !plain->chooser.keeps_all && plain->chooser.fit != FIT_RANK;

    if (!plain->eligibility || (takes_one && plain->idle_is_eligible)) {
        look_up(plain);
        return;
    }
    if (takes_one && plain->chooser.fit == FIT_TIGHTEST && !plain->search->allowed &&
        (bucket_heap_walk(plain->fleet, plain->heap, BY_KEY, probe, plain) ||
         fits_exactly(&plain->chooser)))
        return;
    if (plain->chooser.fit == FIT_RANK && !plain->chooser.keeps_all &&
        !plain->heap->nodes_in_several)
        choose_by_rank(plain);
    else
        sweep(plain, NULL);
}

/* Offers the groups that the eligible members fall into. */
static void split(Plain *plain, const SlotList *members, const Ref *fixed) {
    uint32_t eligible = gather(plain, members, UINT32_MAX);
    Partition pieces;
    NgError error = {0};

    if (eligible < plain->chooser.node_count)
        return;
    if (!partition_nodes(plain->fleet, &plain->subset, fixed, plain->slots, eligible, &pieces,
                         &error))
        ng_raise(&error);
    for (uint32_t piece = 0; piece < pieces.keys.count; piece++)
        chooser_offer(&plain->chooser, key_table_key(&pieces.keys, piece),
                      &pieces.members[pieces.starts[piece]],
                      pieces.starts[piece + 1] - pieces.starts[piece]);
    partition_free(&pieces);
}

/*
 * Splits one bucket of a heap on fewer properties into the groups that the request asks for. The
 * buckets come with the most idle nodes first. Returns false once no later one can hold a winner.
 */
static bool derive(void *state, const Bucket *bucket) {
    Plain *plain = state;
    const Chooser *chooser = &plain->chooser;
    const Subset *coarse = &plain->heap->subset;
    bool bounded = idle_is_upper_bound(plain);
    uint32_t most = bounded ? bucket->idle : bucket->members.count;
    Ref fixed[SUBSET_MAX_PROPERTIES];

    if (most < chooser->node_count || (chooser->fit == FIT_LARGEST && !chooser->keeps_all &&
                                       chooser->count && most < chooser->choices->eligible))
        return !bounded;
    for (int i = 0, next = 0; i < plain->subset.width; i++)
        fixed[i] = next < coarse->width && coarse->terms[next] == plain->subset.terms[i]
                       ? bucket->key[next++]
                       : 0;
    split(plain, &bucket->members, fixed);
    return !is_answered(plain);
}

static void choose_from_all(Plain *plain) {
    const Chooser *chooser = &plain->chooser;
    uint32_t limit = chooser->keeps_all || chooser->scores ? UINT32_MAX : chooser->node_count;
    uint32_t eligible = gather(plain, &plain->fleet->root->nodes, limit);
    chooser_offer(&plain->chooser, NULL, plain->slots, eligible);
}

/* Without `same` there is only one group, so a top-k selection over the fleet is the answer. */
static void choose_lowest_of_all(Plain *plain) {
    uint32_t count = plain->chooser.node_count;
    Chosen *lowest = ng_alloc(count * sizeof(Chosen));
    Slot *slots = ng_alloc(count * sizeof(Slot));

    count = lowest_of_fleet(plain->fleet, eligibility_all(plain->eligibility),
                            plain->chooser.scores->binding, lowest, count);
    for (uint32_t i = 0; i < count; i++)
        slots[i] = lowest[i].slot;
    chooser_offer(&plain->chooser, NULL, slots, count);
}

static void choose(Plain *plain) {
    if (!plain->subset.width) {
        if (plain->chooser.scores && !plain->chooser.keeps_all)
            choose_lowest_of_all(plain);
        else
            choose_from_all(plain);
        return;
    }

    BucketHeap *heap = heap_cache_closest(plain->fleet, &plain->subset);
    plain->heap = heap;
    if (!heap) {
        split(plain, &plain->fleet->root->nodes, NULL);
        return;
    }
    heap_cache_touch(heap, &plain->subset, plain->search->now);
    if (heap->subset.width == plain->subset.width)
        choose_from_heap(plain);
    else
        bucket_heap_walk(plain->fleet, heap, BY_IDLE, derive, plain);
}

static Placement place_choice(const Plain *plain, const Choice *choice, Resources share) {
    const Search *search = plain->search;
    const RequestPart *shape = search->shape;
    int count = (int)plain->chooser.node_count;
    Placement placement = {count, ng_alloc(count * sizeof(PlacedNode))};
    Jsonb *key = search_group_key(search, &shape->same, choice->key);
    CapacityCopy latest = {0};

    for (int i = 0; i < count; i++) {
        Slot slot = choice->nodes[i].slot;
        if (shape->whole)
            share = fleet_capacity_resources(plain->fleet, slot, &latest);
        placement.nodes[i] = (PlacedNode){.id = fleet_id(plain->fleet, slot),
                                          .name = search_node_name(search, slot),
                                          .part = 1,
                                          .share = share,
                                          .score = choice->nodes[i].score,
                                          .group_key = key,
                                          .exclusive = shape->exclusive,
                                          .exclusive_groups = shape->exclusive_groups};
    }
    return placement;
}

static Verdict place_devices(const Plain *plain, const Choice *choice, Placement *placement) {
    const Search *search = plain->search;
    Room room = search_room(search, NULL);
    DeviceNeeds needs = plain->eligibility ? plain->eligibility->devices
                                           : device_needs_of(search, &room, &search->shape, 1);
    PlacedDevices *rows = NG_NEW(PlacedDevices, placement->count);

    for (int i = 0; i < placement->count; i++)
        rows[i] = (PlacedDevices){&placement->nodes[i], choice->nodes[i].slot, &needs};
    return devices_place(rows, needs.count ? placement->count : 0);
}

static PlacedGroup describe_choice(const Plain *plain, const Choice *choice) {
    uint32_t count = plain->chooser.node_count;
    PlacedGroup group = {search_group_key(plain->search, &plain->search->shape->same, choice->key),
                         (int)choice->eligible, choice->null_scores == count ? NAN : choice->score,
                         (int)count, NG_NEW(const char *, count)};

    ng_check_interrupts();
    for (uint32_t i = 0; i < count; i++)
        group.nodes[i] = search_node_name(plain->search, choice->nodes[i].slot);
    return group;
}

Verdict plain_search(const Search *search, Found *found) {
    const RequestPart *shape = search->shape;
    Resources share = least_share(&shape->per_node);
    Quantity node_count = shape->nodes.ranges[0].low / QUANTITY_ONE;
    bool ranks = search->wanted != WANT_VERDICT;
    Plain plain = {.search = search, .fleet = search->fleet};

    if (node_count > search->fleet->root->nodes.count ||
        !subset_find(search->fleet, &shape->same, &plain.subset))
        return VERDICT_NO_FIT;
    plain.idle_is_eligible = idle_is_eligible(search, &share);
    if (!plain.idle_is_eligible || shape->rank.compiled || search->wanted == WANT_GROUPS)
        plain.eligibility = eligibility_create(search, &(NodeRules){1, &shape, &share});
    plain.chooser =
        (Chooser){.fleet = search->fleet,
                  .key_width = plain.subset.width,
                  .node_count = (uint32_t)node_count,
                  .fit = ranks ? shape->fit : FIT_LARGEST,
                  .scores = ranks ? scores_create(search, &shape->rank, plain.eligibility) : NULL,
                  .keeps_all = search->wanted == WANT_GROUPS};
    choose(&plain);
    if (!plain.chooser.count)
        return VERDICT_NO_FIT;

    if (search->wanted == WANT_PLACEMENT) {
        found->placement = place_choice(&plain, plain.chooser.choices, share);
        if (search->fleet->root->device_list_count)
            return place_devices(&plain, plain.chooser.choices, &found->placement);
    } else if (search->wanted == WANT_GROUPS) {
        chooser_sort(&plain.chooser);
        found->group_count = plain.chooser.count;
        found->groups = NG_NEW(PlacedGroup, found->group_count);
        for (int i = 0; i < found->group_count; i++)
            found->groups[i] = describe_choice(&plain, &plain.chooser.choices[i]);
    }
    return VERDICT_FITS;
}
