#include "placement/search.h"

#include "utils/builtins.h"

#include "placement/plain.h"
#include "placement/shaped.h"
#include "pg/json_value.h"

typedef struct KnownFences {
    TermList claimed;
    const Fences *fences;
} KnownFences;

static const Fences *find_fences(const Search *search, const TermList *claimed) {
    SearchMemo *memo = search->memo;
    ListCell *cell;

    foreach (cell, memo->fences) {
        const KnownFences *known = lfirst(cell);
        if (term_lists_equal(&known->claimed, claimed))
            return known->fences;
    }

    MemoryContext caller = MemoryContextSwitchTo(memo->context);
    KnownFences *known = palloc(sizeof(KnownFences));
    known->claimed = (TermList){claimed->count, NG_NEW(const char *, claimed->count)};
    for (int i = 0; i < claimed->count; i++)
        known->claimed.names[i] = pstrdup(claimed->names[i]);
    known->fences = fences_create(search->fleet, memo->range, claimed);
    memo->fences = lappend(memo->fences, known);
    MemoryContextSwitchTo(caller);
    return known->fences;
}

Room search_room(const Search *search, const TermList *claimed) {
    static const TermList none;
    Room room = {search->fleet, search->windows.count, search->windows.spans, NULL};

    claimed = claimed ? claimed : &none;
    if (search->pretend_idle)
        room.window_count = 0;
    else if (claimed->count || search->fleet->root->fencing_nodes)
        room.fences = find_fences(search, claimed);
    return room;
}

const char *search_node_name(const Search *search, Slot slot) {
    const Entry *name = fleet_name(search->fleet, slot);
    return ng_copy_text(name->bytes, name->length);
}

static JsonbValue json_value(const Entry *entry) {
    if (entry->kind == ENTRY_BOOLEAN)
        return (JsonbValue){.type = jbvBool, .val.boolean = entry->payload.number != 0};
    if (entry->kind != ENTRY_NUMBER)
        return json_chars(entry->bytes, entry->length);
    Datum number = DirectFunctionCall3(numeric_in, CStringGetDatum(entry->bytes),
                                       ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
    return (JsonbValue){.type = jbvNumeric, .val.numeric = DatumGetNumeric(number)};
}

Jsonb *search_group_key(const Search *search, const TermList *properties, const Ref *values) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (int i = 0; i < properties->count; i++) {
        JsonbValue key = json_string(properties->names[i]);
        JsonbValue value = json_value(fleet_entry(search->fleet, values[i]));
        pushJsonbValue(&state, WJB_KEY, &key);
        pushJsonbValue(&state, WJB_VALUE, &value);
    }
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

Verdict search_run(const Search *search, Found *found) {
    return plain_serves(search->shape) ? plain_search(search, found) : shaped_search(search, found);
}
