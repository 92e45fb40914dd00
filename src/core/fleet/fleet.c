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

NG_VECTORIZED uint32_t fleet_list_slots(const Fleet *fleet, const Mask *masks, Slot *slots) {
    const SlotRun *runs = slot_list_runs(fleet->arena, &fleet->root->nodes);
    Slot *next = slots;

    for (uint32_t r = 0; r < fleet->root->nodes.run_count; r++) {
        const Slot *run = arena_at(fleet->arena, runs[r].slots), *end = run + runs[r].count;
        for (; run < end; run++) {
            Slot slot = *next = *run;
            next += mask_has(&masks[slot / BLOCK_SLOTS], slot);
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

Resources fleet_capacity_resources(const Fleet *fleet, Slot slot, const Resources *like) {
    Capacity capacity = fleet_capacity(fleet, slot);
    Resources resources = {capacity.count,
                           ng_alloc((size_t)capacity.count * sizeof(ResourceAmount))};

    for (int i = 0; i < capacity.count; i++) {
        const char *name = fleet_term_name(fleet, capacity.items[i].term);
        bool is_known = like && i < like->count && strcmp(like->items[i].term, name) == 0;
        resources.items[i] =
            (ResourceAmount){is_known ? like->items[i].term : ng_copy_text(name, strlen(name)),
                             capacity.items[i].amount};
    }
    return resources;
}

int16_t fleet_sketch(double amount, bool *exact) {
    const int dropped_bits = 44, lowest_exponent = 1023 - 16;
    uint64_t bits;

    memcpy(&bits, &amount, sizeof(bits));
    *exact = bits << (64 - dropped_bits) == 0;
    return (int16_t)(amount > 0 ? (int)(bits >> dropped_bits) - (lowest_exponent << 8) : 0);
}
