#include "index/copies/added_bookings.h"

#include "utils/memutils.h"

#include "core/fleet/fleet_write.h"
#include "tables/turnarounds.h"

#define MAX_COPIES 16

AddedBookings *added_bookings_create(const IdList *released) {
    AddedBookings *added = palloc(sizeof(AddedBookings));

    *added = (AddedBookings){.context = CurrentMemoryContext, .released = released};
    return added;
}

void added_bookings_append(AddedBookings *added, AddedBooking booking) {
    MemoryContext caller = MemoryContextSwitchTo(added->context);
    Allocations rows = {0};

    ALLOCATIONS_FOREACH (row, &booking.rows) {
        allocations_add(&rows, *row);
        rows.items[rows.count - 1].reservation = -1 - (int64)added->count;
    }
    booking.rows = rows;
    NG_PUSH(added->items, added->count, added->capacity, booking);
    MemoryContextSwitchTo(caller);
}

static Booking booking_of(Fleet *fleet, Slot slot, const Allocation *row) {
    TermAmount *share = NG_NEW(TermAmount, row->share.count);
    Ref *held = NG_NEW(Ref, row->exclusive_groups.count);
    Booking booking = {
        .during = row->during,
        .maintenance = row->maintenance,
        .exclusive = row->exclusive || row->exclusive_groups.count,
        .cpus = quantity_to_double(resources_amount(&row->share, "cpus")),
        .share = share,
        .held_properties = held,
        .reservation = row->reservation,
        .turnaround = row->maintenance ? 0 : fleet_turnaround(fleet, slot, turnaround_setting())};

    NG_FOREACH (item, row->share.items, row->share.count)
        if (item->amount > 0)
            share[booking.share_count++] =
                (TermAmount){item->amount, fleet_add_term(fleet, item->term, strlen(item->term))};
    NG_FOREACH (name, row->exclusive_groups.names, row->exclusive_groups.count)
        held[booking.hold_count++] = fleet_add_term(fleet, *name, strlen(*name));
    if (row->devices.count)
        booking.share =
            fleet_share_with_devices(fleet, slot, share, &booking.share_count, &row->devices);
    return booking;
}

/* The occurrences on one node follow one another, and go into its calendar together. */
void added_rows_put(Fleet *fleet, const Allocations *rows) {
    Booking *bookings = NG_NEW(Booking, rows->count);

    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        Slot slot = fleet_find_id(fleet, rows->items[first].node_id);

        for (; end < rows->count && rows->items[end].node_id == rows->items[first].node_id; end++)
            if (slot != NO_SLOT)
                bookings[end] = booking_of(fleet, slot, &rows->items[end]);
        if (slot != NO_SLOT)
            fleet_add_bookings(fleet, slot, &bookings[first], (int)(end - first));
    }
}

static bool shows_the_same(const ScenarioCopy *a, const ScenarioCopy *b) {
    return a->viewer == b->viewer && a->endings == b->endings;
}

static int place_of_copy(const AddedBookings *added, const ScenarioCopy *wanted) {
    int at = list_length(added->copies) - 1;

    while (at >= 0 && !shows_the_same(list_nth(added->copies, at), wanted))
        at--;
    return at;
}

ScenarioCopy *added_bookings_find_copy(AddedBookings *added, ScenarioCopy wanted,
                                       bool needs_metrics) {
    int at = place_of_copy(added, &wanted);
    ScenarioCopy *found = at < 0 ? NULL : list_nth(added->copies, at);

    if (!found || !found->copy->state->valid || (needs_metrics && !found->copy->state->has_metrics))
        return NULL;
    found->copy->state->valid = false;
    for (; found->booking_count < added->count; found->booking_count++)
        added_rows_put(&found->copy->fleet, &added->items[found->booking_count].rows);
    found->copy->state->valid = true;
    return found;
}

void added_bookings_keep_copy(AddedBookings *added, ScenarioCopy copy) {
    MemoryContext caller = MemoryContextSwitchTo(added->context);
    ScenarioCopy *kept = palloc(sizeof(ScenarioCopy));
    int replaced = place_of_copy(added, &copy);

    if (replaced >= 0 || list_length(added->copies) == MAX_COPIES) {
        replaced = Max(replaced, 0);
        index_copy_free(((ScenarioCopy *)list_nth(added->copies, replaced))->copy);
        added->copies = list_delete_nth_cell(added->copies, replaced);
    }
    *kept = copy;
    MemoryContextSetParent(copy.copy->context, added->context);
    added->copies = lappend(added->copies, kept);
    MemoryContextSwitchTo(caller);
}
