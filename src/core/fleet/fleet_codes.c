#include "core/fleet/fleet_codes.h"

#include <stdlib.h>

#include "core/fleet/calendars/calendar_splice.h"
#include "core/fleet/calendars/calendar_sum.h"

static Ref acquire(Fleet *fleet, EntryKind kind, const void *bytes, size_t length) {
    return dictionary_acquire(fleet->arena, &fleet->root->dictionary, (int)kind, bytes, length);
}

Ref fleet_add_metric(Fleet *fleet, const char *name, size_t length) {
    Ref code = acquire(fleet, ENTRY_TERM_NAME, name, length);
    DictionaryEntry *entry = dictionary_entry(fleet->arena, code);

    entry->uses = 1;
    if (!entry->payload.link) {
        Ref term = arena_alloc(fleet->arena, sizeof(FleetTerm));
        *fleet_term(fleet, term) =
            (FleetTerm){.name = code, .next = fleet->root->terms, .is_transient = true};
        fleet->root->has_lost_metrics = true;
        entry->payload.link = fleet->root->terms = term;
    }
    return entry->payload.link;
}

Ref fleet_add_term(Fleet *fleet, const char *name, size_t length) {
    Ref term = fleet_add_metric(fleet, name, length);

    fleet_term(fleet, term)->is_transient = false;
    return term;
}

Ref fleet_acquire_value(Fleet *fleet, const PropertyValue *value) {
    Ref code = acquire(fleet, (EntryKind)value->kind, value->text, (size_t)value->length);
    DictionaryEntry *entry = dictionary_entry(fleet->arena, code);

    if (entry->uses == 1 && value->kind == PROPERTY_NUMBER)
        entry->payload.number = strtod(entry->bytes, NULL);
    else if (value->kind == PROPERTY_BOOLEAN)
        entry->payload.number = entry->bytes[0] == 't';
    return code;
}

static int compare_codes(const void *a, const void *b) {
    return NG_COMPARE(*(const Ref *)a, *(const Ref *)b);
}

Ref fleet_acquire_array(Fleet *fleet, Ref *elements, int count) {
    int distinct = 0;

    if (!count)
        return 0;
    qsort(elements, (size_t)count, sizeof(Ref), compare_codes);
    for (int i = 0; i < count; i++) {
        if (distinct && elements[distinct - 1] == elements[i])
            fleet_release(fleet, elements[i]);
        else
            elements[distinct++] = elements[i];
    }

    Ref code = acquire(fleet, ENTRY_ARRAY, elements, (size_t)distinct * sizeof(Ref));
    for (int i = 0; i < distinct && fleet_entry(fleet, code)->uses > 1; i++)
        fleet_release(fleet, elements[i]);
    return code;
}

Ref fleet_acquire_capacity(Fleet *fleet, const TermAmount *amounts, int count) {
    return count ? acquire(fleet, ENTRY_CAPACITY, amounts, (size_t)count * sizeof(TermAmount)) : 0;
}

Ref fleet_acquire_name(Fleet *fleet, const char *name, size_t length) {
    return acquire(fleet, ENTRY_NODE_NAME, name, length);
}

Ref fleet_acquire_devices(Fleet *fleet, const DeviceList *list, size_t size) {
    return acquire(fleet, ENTRY_DEVICES, list, size);
}

Ref fleet_acquire_calendar(Fleet *fleet, const Booking *bookings, int count) {
    size_t size;

    if (!count)
        return 0;
    void *bytes = calendar_build(bookings, count, &size);
    Ref code = acquire(fleet, ENTRY_CALENDAR, bytes, size);
    ng_free(bytes);
    return code;
}

Ref fleet_acquire_spliced(Fleet *fleet, Ref old, Ref patch, Span stretch, Instant cutoff) {
    Calendar before = fleet_open_calendar(fleet, old), within = fleet_open_calendar(fleet, patch);
    size_t size;
    void *bytes = calendar_splice(&before, &within, stretch, cutoff, &size);
    Ref code = bytes ? acquire(fleet, ENTRY_CALENDAR, bytes, size) : 0;

    ng_free(bytes);
    return code;
}

Ref fleet_acquire_extended(Fleet *fleet, Ref old, const Booking *bookings, int count) {
    size_t size;
    void *built = calendar_build(bookings, count, &size);
    Calendar before = fleet_open_calendar(fleet, old), more = calendar_open(built);
    void *sum = calendar_sum(&before, &more, &size);
    Ref code = acquire(fleet, ENTRY_CALENDAR, sum, size);

    ng_free(sum);
    ng_free(built);
    return code;
}

Ref fleet_retain(Fleet *fleet, Ref code) {
    if (code)
        dictionary_entry(fleet->arena, code)->uses++;
    return code;
}

void fleet_release(Fleet *fleet, Ref code) {
    if (!code)
        return;
    const DictionaryEntry *entry = fleet_entry(fleet, code);
    if (entry->kind == ENTRY_ARRAY && entry->uses == 1)
        for (size_t i = 0; i < entry->length / sizeof(Ref); i++)
            dictionary_release(fleet->arena, &fleet->root->dictionary,
                               ((const Ref *)entry->bytes)[i]);
    dictionary_release(fleet->arena, &fleet->root->dictionary, code);
}
