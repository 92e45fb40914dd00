#include "placement/eligibility/eligibility.h"

#include "core/model/request_rules.h"
#include "placement/search/fleet_terms.h"
#include "placement/search/forced_terms.h"
#include "placement/eligibility/formula_columns.h"
#include "placement/search/property_test.h"

typedef struct NodeTests {
    int property_count, property_capacity, filter_count, filter_capacity;
    PropertyTest *properties;
    FormulaBinding **filters;
    Mask *hosts; /* One for each block, or NULL. */
    Mask *kept;  /* The same, for the nodes that pass without a test. */
    int forced_count;
    Ref *forced; /* The terms that a node must lack. */
} NodeTests;

static void add_property(NodeTests *tests, const Fleet *fleet, const char *name,
                         const MatchRule *rule) {
    NG_PUSH(tests->properties, tests->property_count, tests->property_capacity,
            property_test_create(fleet, name, rule));
}

static void add_hosts(NodeTests *tests, const Fleet *fleet, const Hostlist *hosts) {
    Mask *listed = NG_NEW(Mask, fleet_block_count(fleet));

    for (int i = 0; i < hosts->count; i++) {
        Slot slot = fleet_find_name(fleet, hosts->names[i]);
        if (slot != NO_SLOT && (!tests->hosts || masks_have(tests->hosts, slot)))
            masks_set(listed, slot, true);
        ng_check_interrupts();
    }
    tests->hosts = listed;
}

static void add_test(NodeTests *tests, const Search *search, const RequestRule *rule,
                     const void *item, bool timeless) {
    switch (rule->kind) {
    case RULE_MATCHES:
        add_property(tests, search->fleet, ((const MatchRule *)item)->property, item);
        break;
    case RULE_EXCLUSIVE:
        add_property(tests, search->fleet, *(const char *const *)item, NULL);
        break;
    case RULE_HOSTS:
        add_hosts(tests, search->fleet, *(Hostlist *const *)item);
        break;
    case RULE_DEVICES: /* The part's DeviceNeeds have these. */
        break;
    case RULE_FILTERS:
        if (!timeless || !fleet_terms_reads_room(search->fleet, item))
            NG_PUSH(tests->filters, tests->filter_count, tests->filter_capacity,
                    formula_columns_bind_filter(search, item));
        break;
    default:
        elog(ERROR, "request key \"%s\" has no test for nodes", rule->name);
    }
}

static void add_part(NodeTests *tests, const Search *search, const RequestPart *part,
                     bool timeless) {
    RULES_FOREACH (rule)
        for (int i = 0; rule->effect == EFFECT_SELECTS && i < rule_count(rule, part); i++)
            add_test(tests, search, rule, rule_item(rule, part, i), timeless);
}

static void add_forced(NodeTests *tests, const Search *search, const NodeRules *rules) {
    TermList unasked =
        forced_terms_unasked(search->fleet, &search->forced, rules->parts, rules->part_count);

    tests->forced = NG_NEW(Ref, unasked.count);
    NG_FOREACH (name, unasked.names, unasked.count)
        tests->forced[tests->forced_count++] = fleet_find_term(search->fleet, *name);
}

/* Applies what a change to a reservation has noted on the innermost part. */
static void add_change(Eligibility *eligibility, NodeTests *tests, const RequestPart *part) {
    const Fleet *fleet = eligibility->search->fleet;

    if (part->kept.count && !part->part_count) {
        tests->kept = NG_NEW(Mask, fleet_block_count(fleet));
        fleet_mark_ids(fleet, tests->kept, &part->kept, true);
    }
    if (part->windows && eligibility->room.window_count) {
        eligibility->room.window_count = (int)part->windows->count;
        eligibility->room.windows = part->windows->items;
    }
}

Eligibility *eligibility_create(const Search *search, const NodeRules *rules) {
    uint32_t blocks = fleet_block_count(search->fleet);
    Eligibility *eligibility = palloc(sizeof(Eligibility));
    NodeTests *tests = palloc0(sizeof(NodeTests));
    TermList exclusive_groups = request_held_groups(rules->parts, rules->part_count);
    bool exclusive = false;

    for (int i = 0; i < rules->part_count; i++) {
        add_part(tests,
                 rules->parts[i]->filter_count
                     ? search_for_part(search, rules->parts, rules->part_count)
                     : search,
                 rules->parts[i], rules->timeless);
        exclusive |= rules->parts[i]->exclusive;
    }
    for (int i = 0; rules->required && i < rules->required->count; i++)
        add_property(tests, search->fleet, rules->required->names[i], NULL);
    if (search->forced.count && !rules->ignores_forced)
        add_forced(tests, search, rules);

    *eligibility = (Eligibility){
        .search = search,
        .room = rules->timeless ? (Room){search->fleet} : search_room(search, &exclusive_groups),
        .need = room_need(search->fleet, rules->share, exclusive),
        .tests = tests,
        .run = 1,
        .known = NG_NEW(bool, blocks),
        .masks = ng_alloc(blocks * sizeof(Mask)),
    };
    if (rules->part_count)
        add_change(eligibility, tests, rules->parts[rules->part_count - 1]);
    eligibility->devices =
        device_needs_of(search, &eligibility->room, rules->parts, rules->part_count);
    return eligibility;
}

/*
 * Runs begin at multiples of their length, so that they never overlap in whatever order they come.
 */
void eligibility_work_out(Eligibility *eligibility, uint32_t first) {
    const Search *search = eligibility->search;
    const NodeTests *tests = eligibility->tests;
    const Fleet fleet = *search->fleet;
    first -= first % eligibility->run;

    uint32_t end = Min(first + eligibility->run, fleet_block_count(&fleet));
    Mask *masks = eligibility->masks, kept[ROOM_MAX_BLOCKS];

    ng_check_interrupts();
    for (uint32_t block = first; block < end; block++) {
        const FleetBlock *nodes = fleet_block(&fleet, block);
        masks[block] = *(search->pretend_idle ? &nodes->live : &nodes->available);
    }
    for (uint32_t block = first; block < end && search->allowed; block++)
        masks[block] = mask_and(masks[block], search->allowed[block]);
    for (uint32_t block = first; block < end && tests->kept; block++)
        kept[block - first] = mask_and(masks[block], tests->kept[block]);
    for (uint32_t block = first; block < end && tests->hosts; block++)
        masks[block] = mask_and(masks[block], tests->hosts[block]);
    for (int i = 0; i < tests->property_count; i++)
        for (uint32_t block = first; block < end; block++)
            if (mask_any(masks[block]))
                masks[block] =
                    property_test_block(&fleet, &tests->properties[i], block, masks[block]);
    for (int i = 0; i < tests->forced_count; i++)
        for (uint32_t block = first; block < end; block++)
            masks[block] = forced_terms_exclude(&fleet, tests->forced[i], block, masks[block]);
    room_keep_fitting(&eligibility->room, &eligibility->need, first, end - first, &masks[first]);
    for (int i = 0; i < tests->filter_count; i++)
        for (uint32_t block = first; block < end; block++)
            formula_columns_filter(tests->filters[i], block, &masks[block]);
    if (tests->kept)
        room_keep_fitting(&eligibility->room, &eligibility->need, first, end - first, kept);
    for (uint32_t block = first; block < end && tests->kept; block++)
        masks[block] = mask_or(masks[block], kept[block - first]);
    for (uint32_t block = first; block < end && eligibility->devices.count; block++)
        masks[block] = device_needs_keep_met(&eligibility->devices, block, masks[block]);
    memset(&eligibility->known[first], true, end - first);
}

const Mask *eligibility_all(Eligibility *eligibility) {
    uint32_t blocks = fleet_block_count(eligibility->search->fleet);

    eligibility_expect_sweep(eligibility);
    for (uint32_t block = 0; block < blocks; block++)
        eligibility_block(eligibility, block);
    return eligibility->masks;
}

uint32_t eligibility_gather(Eligibility *eligibility, const SlotList *members, uint32_t limit,
                            Slot *eligible) {
    const Arena *arena = eligibility->search->fleet->arena;
    const SlotRun *runs = slot_list_runs(arena, members);
    uint32_t count = 0;

    for (uint32_t run = 0; run < members->run_count && count < limit; run++) {
        const Slot *slots = arena_at(arena, runs[run].slots);
        for (uint32_t i = 0, run_length = runs[run].count; i < run_length && count < limit; i++) {
            eligible[count] = slots[i];
            count += eligibility_has(eligibility, slots[i]);
        }
    }
    return count;
}
