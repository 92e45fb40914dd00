#include "placement/eligibility.h"

#include "miscadmin.h"

#include "core/base/key_table.h"
#include "core/fleet/masks.h"
#include "placement/fleet_terms.h"
#include "placement/formula_columns.h"

/* A property that a node must have, with one of some values unless `any_value`. */
typedef struct PropertyTest {
    Ref term;
    bool any_value;
    KeyTable values;
} PropertyTest;

typedef struct Tests {
    int property_count, property_capacity, filter_count, filter_capacity;
    PropertyTest *properties;
    FormulaBinding **filters;
    Mask *hosts; /* for each block, or NULL */
} Tests;

static void add_property(Tests *tests, const Fleet *fleet, const char *name,
                         const MatchRule *rule) {
    PropertyTest test = {fleet_find_term(fleet, name), !rule, .values.width = 1};

    for (int i = 0; rule && i < rule->count; i++) {
        Ref code = fleet_find_value(fleet, &rule->values[i]);
        if (code)
            key_table_add(&test.values, &code);
    }
    NG_PUSH(tests->properties, tests->property_count, tests->property_capacity, test);
}

static void add_hosts(Tests *tests, const Fleet *fleet, const Hostlist *hosts) {
    Mask *listed = NG_NEW(Mask, fleet_block_count(fleet));

    for (int i = 0; i < hosts->count; i++) {
        Slot slot = fleet_find_name(fleet, hosts->names[i]);
        if (slot != NO_SLOT && (!tests->hosts || mask_has(&tests->hosts[slot / BLOCK_SLOTS], slot)))
            mask_set(&listed[slot / BLOCK_SLOTS], slot, true);
        CHECK_FOR_INTERRUPTS();
    }
    tests->hosts = listed;
}

static void add_part(Tests *tests, const Search *search, const RequestPart *part, bool timeless) {
    for (int i = 0; i < part->match_count; i++)
        add_property(tests, search->fleet, part->matches[i].property, &part->matches[i]);
    for (int i = 0; i < part->exclusive_groups.count; i++)
        add_property(tests, search->fleet, part->exclusive_groups.names[i], NULL);
    if (part->hosts)
        add_hosts(tests, search->fleet, part->hosts);
    for (int i = 0; i < part->filter_count; i++)
        if (!timeless || !fleet_terms_reads_room(search->fleet, &part->filters[i]))
            NG_PUSH(tests->filters, tests->filter_count, tests->filter_capacity,
                    formula_columns_bind_filter(search, &part->filters[i]));
}

Eligibility *eligibility_create(const Search *search, const Rules *rules) {
    uint32_t blocks = fleet_block_count(search->fleet);
    Eligibility *eligibility = palloc(sizeof(Eligibility));
    Tests *tests = palloc0(sizeof(Tests));
    TermList exclusive_groups = {0};
    int exclusive_capacity = 0;
    bool exclusive = false;

    for (int i = 0; i < rules->part_count; i++) {
        const RequestPart *part = rules->parts[i];
        add_part(tests, search, part, rules->timeless);
        exclusive |= part->exclusive;
        for (int k = 0; k < part->exclusive_groups.count; k++)
            NG_PUSH(exclusive_groups.names, exclusive_groups.count, exclusive_capacity,
                    part->exclusive_groups.names[k]);
    }
    for (int i = 0; rules->required && i < rules->required->count; i++)
        add_property(tests, search->fleet, rules->required->names[i], NULL);

    *eligibility = (Eligibility){
        .search = search,
        .room = rules->timeless ? (Room){search->fleet} : search_room(search, &exclusive_groups),
        .need = room_need(search->fleet, rules->share, exclusive),
        .tests = tests,
        .run = 1,
        .known = NG_NEW(bool, blocks),
        .masks = ng_alloc(blocks * sizeof(Mask)),
    };
    return eligibility;
}

static bool has_listed_value(const Fleet *fleet, const PropertyTest *test, Slot slot) {
    Codes values = fleet_values(fleet, test->term, slot);
    for (int i = 0; i < values.count; i++)
        if (key_table_find(&test->values, &values.items[i]) != NO_KEY)
            return true;
    return false;
}

static Mask pass_property(const Fleet *fleet, const PropertyTest *test, uint32_t block, Mask mask) {
    const FleetTerm *term = test->term ? fleet_term(fleet, test->term) : NULL;
    const Ref *codes = term ? column_page(fleet->arena, &term->codes, block) : NULL;
    Ref last_code = 0;
    bool last_passed = false;

    if (!codes)
        return (Mask){0};
    if (test->any_value) {
        masks_keep_other_than(&mask, codes, 0);
        return mask;
    }
    if (test->values.count == 1 && !term->array_nodes) {
        Mask others = mask;
        masks_keep_other_than(&others, codes, test->values.keys[0]);
        return mask_without(mask, others);
    }
    MASK_FOREACH (at, mask) {
        if (codes[at] != last_code)
            last_passed = has_listed_value(fleet, test, block * BLOCK_SLOTS + (Slot)at);
        last_code = codes[at];
        mask_set(&mask, at, last_passed);
    }
    return mask;
}

void eligibility_work_out(Eligibility *eligibility, uint32_t first) {
    const Search *search = eligibility->search;
    const Tests *tests = eligibility->tests;
    const Fleet fleet = *search->fleet;
    uint32_t end = Min(first + eligibility->run, fleet_block_count(&fleet));
    Mask *masks = eligibility->masks;

    CHECK_FOR_INTERRUPTS();
    for (uint32_t block = first; block < end; block++) {
        const FleetBlock *nodes = fleet_block(&fleet, block);
        masks[block] = *(search->pretend_idle ? &nodes->live : &nodes->available);
    }
    for (uint32_t block = first; block < end && search->allowed; block++)
        masks[block] = mask_and(masks[block], search->allowed[block]);
    for (uint32_t block = first; block < end && tests->hosts; block++)
        masks[block] = mask_and(masks[block], tests->hosts[block]);
    for (int i = 0; i < tests->property_count; i++)
        for (uint32_t block = first; block < end; block++)
            if (mask_any(masks[block]))
                masks[block] = pass_property(&fleet, &tests->properties[i], block, masks[block]);
    room_keep_fitting(&eligibility->room, &eligibility->need, first, end - first, &masks[first]);
    for (int i = 0; i < tests->filter_count; i++)
        for (uint32_t block = first; block < end; block++)
            formula_columns_filter(tests->filters[i], block, &masks[block]);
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
