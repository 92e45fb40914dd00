#include "core/fleet/fleet.h"

static Ref find(const Fleet *fleet, EntryKind kind, const char *bytes, size_t length) {
    return dictionary_find(fleet->arena, &fleet->root->dictionary, (int)kind, bytes, length);
}

Ref fleet_find_term(const Fleet *fleet, const char *name) {
    Ref code = find(fleet, ENTRY_TERM_NAME, name, strlen(name));
    return code ? fleet_entry(fleet, code)->payload.link : 0;
}

Ref fleet_find_value(const Fleet *fleet, const PropertyValue *value) {
    return find(fleet, (EntryKind)value->kind, value->text, (size_t)value->length);
}

Slot fleet_find_id(const Fleet *fleet, int64_t id) {
    return slot_list_find(fleet->arena, &fleet->root->nodes, &fleet->root->ids, id);
}

Slot fleet_find_name(const Fleet *fleet, const char *name) {
    Ref code = find(fleet, ENTRY_NODE_NAME, name, strlen(name));
    if (!code)
        return NO_SLOT;

    /* A saved node keeps its name alive, and the slot may have another name meanwhile. */
    Slot slot = fleet_entry(fleet, code)->payload.link;
    return column_word(fleet->arena, &fleet->root->names, slot) == code ? slot : NO_SLOT;
}

void fleet_mark_ids(const Fleet *fleet, Mask *masks, const IdList *ids, bool value) {
    NG_FOREACH (id, ids->items, ids->count) {
        Slot slot = fleet_find_id(fleet, *id);
        if (slot != NO_SLOT)
            masks_set(masks, slot, value);
    }
}

/* Returns a bit for each of up to 64 slots, which is set if the masks have it. */
static inline uint64_t bits_of(const Mask *masks, const Slot *slots, uint32_t count) {
    Slot first = slots[0], last = first + 63, strays = count < 64;
    uint64_t bits = 0;

    /* Most nodes lie in the order of their ids, and their bits can be taken all at once. */
    for (uint32_t i = 0; i < 64 && count == 64; i++)
        strays |= slots[i] ^ (first + i);
    if (!strays)
        return masks[first / BLOCK_SLOTS].words[first % BLOCK_SLOTS / 64] >> first % 64 |
               masks[last / BLOCK_SLOTS].words[last % BLOCK_SLOTS / 64] << (63 - last % 64);
    for (uint32_t i = 0; i < count; i++)
        bits |= (uint64_t)masks_have(masks, slots[i]) << i;
    return bits;
}

NG_VECTORIZED uint32_t fleet_list_slots(const Fleet *fleet, const Mask *masks, Slot *slots) {
    const SlotRun *runs = slot_list_runs(fleet->arena, &fleet->root->nodes);
    uint32_t run_count = fleet->root->nodes.run_count;
    Slot *next = slots;

    for (uint32_t number = 0; number < run_count; number++) {
        const SlotRun *run = &runs[number];
        const Slot *ahead = arena_at(fleet->arena, runs[NG_MIN(number + 2, run_count - 1)].slots);

        for (uint32_t done = 0; done < run->count; done += 64) {
            const Slot *some = (const Slot *)arena_at(fleet->arena, run->slots) + done;

            prefetch_lines(ahead, done * sizeof(Slot), 64 * sizeof(Slot));
            for (uint64_t kept = bits_of(masks, some, NG_MIN(run->count - done, 64)); kept;
                 kept &= kept - 1)
                *next++ = some[__builtin_ctzll(kept)];
        }
    }
    return (uint32_t)(next - slots);
}

int fleet_compare_values(const Fleet *fleet, Ref a, Ref b) {
    if (a == b)
        return 0;
    const DictionaryEntry *left = fleet_entry(fleet, a), *right = fleet_entry(fleet, b);
    int order = strcmp(left->bytes, right->bytes);
    return order ? order : (int)left->kind - (int)right->kind;
}

int fleet_compare_keys(const Fleet *fleet, const Ref *a, const Ref *b, int width) {
    /* The kinds of values, as in "1" and 1, decide only between keys whose texts are all equal. */
    int by_kind = 0;
    for (int i = 0; i < width; i++) {
        if (a[i] == b[i])
            continue;
        const DictionaryEntry *left = fleet_entry(fleet, a[i]), *right = fleet_entry(fleet, b[i]);
        int order = strcmp(left->bytes, right->bytes);
        if (order)
            return order;
        if (!by_kind)
            by_kind = (int)left->kind - (int)right->kind;
    }
    return by_kind;
}

Resources fleet_capacity_resources(const Fleet *fleet, Slot slot, CapacityCopy *latest) {
    Capacity capacity = fleet_capacity(fleet, slot);

    if (capacity.items == latest->capacity.items)
        return latest->resources;

    ResourceAmount *items = ng_alloc((size_t)capacity.count * sizeof(ResourceAmount));
    for (int i = 0; i < capacity.count; i++) {
        Ref term = capacity.items[i].term;

        items[i].amount = capacity.items[i].amount;
        if (i < latest->capacity.count && latest->capacity.items[i].term == term) {
            items[i].term = latest->resources.items[i].term;
        } else {
            const char *name = fleet_term_name(fleet, term);
            items[i].term = ng_copy_text(name, strlen(name));
        }
    }
    *latest = (CapacityCopy){capacity, {capacity.count, items}};
    return latest->resources;
}
