#include "placement/search/search.h"

#include "pg/json_value.h"
#include "tables/nodes/node_values.h"
#include "tables/turnarounds.h"

typedef struct KnownHolds {
    TermList exclusive_groups;
    const GroupHolds *holds;
} KnownHolds;

static const GroupHolds *find_holds(const Search *search, const TermList *exclusive_groups) {
    SearchMemo *memo = search->memo;
    ListCell *cell;

    foreach (cell, memo->holds) {
        const KnownHolds *known = lfirst(cell);
        if (term_lists_equal(&known->exclusive_groups, exclusive_groups))
            return known->holds;
    }

    MemoryContext caller = MemoryContextSwitchTo(memo->context);
    KnownHolds *known = palloc(sizeof(KnownHolds));
    known->exclusive_groups =
        (TermList){exclusive_groups->count, NG_NEW(const char *, exclusive_groups->count)};
    for (int i = 0; i < exclusive_groups->count; i++)
        known->exclusive_groups.names[i] = pstrdup(exclusive_groups->names[i]);
    known->holds = group_holds_create(
        search->fleet, turnaround_span(memo->range, search->turnarounds.longest), exclusive_groups);
    memo->holds = lappend(memo->holds, known);
    MemoryContextSwitchTo(caller);
    return known->holds;
}

Turnarounds search_turnarounds(const Fleet *fleet) {
    int64 fallback =
        fleet->root->turnaround_nodes < fleet->root->nodes.count ? turnaround_setting() : 0;

    return (Turnarounds){.fallback = fallback,
                         .longest = Max(fallback, fleet->root->longest_turnaround)};
}

Room search_room(const Search *search, const TermList *exclusive_groups) {
    static const TermList none;
    Room room = {search->fleet, search->windows.count, search->windows.spans, NULL,
                 search->turnarounds};

    exclusive_groups = exclusive_groups ? exclusive_groups : &none;
    if (search->pretend_idle)
        room.window_count = 0;
    else if (exclusive_groups->count || search->fleet->root->holding_nodes)
        room.holds = find_holds(search, exclusive_groups);
    return room;
}

const Search *search_for_part(const Search *search, const RequestPart *const *path, int depth) {
    Search *narrowed = memcpy(palloc(sizeof(Search)), search, sizeof(Search));

    narrowed->path = path;
    narrowed->depth = depth;
    return narrowed;
}

const char *search_node_name(const Search *search, Slot slot) {
    const DictionaryEntry *name = fleet_name(search->fleet, slot);
    return ng_copy_text(name->bytes, name->length);
}

Jsonb *search_group_key(const Search *search, const TermList *properties, const Ref *values) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (int i = 0; i < properties->count; i++) {
        const DictionaryEntry *entry = fleet_entry(search->fleet, values[i]);
        JsonbValue value = node_property_json(
            &(PropertyValue){(PropertyKind)entry->kind, (int)entry->length, entry->bytes});
        json_push_string(&state, WJB_KEY, properties->names[i]);
        pushJsonbValue(&state, WJB_VALUE, &value);
    }
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}
