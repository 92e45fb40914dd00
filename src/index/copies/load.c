#include "index/copies/load.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/fleet/partition.h"
#include "tables/booking_tables.h"
#include "tables/device_json.h"
#include "tables/nodes/node_tables.h"
#include "tables/turnarounds.h"
#include "types/window_datum.h"
#include "index/copies/decoder.h"
#include "index/copies/endings.h"

/* A calendar with more steps is spliced, and not read again as a whole. */
#define SHORT_CALENDAR_STEPS 32

/* The nodes of one booking tend to have one calendar. The memo holds a use of each code. */
typedef struct SpliceMemo {
    Ref old, patch, spliced;
} SpliceMemo;

typedef struct FleetLoader {
    Fleet *fleet;
    MemoryContext context; /* It lasts for the whole load, not just for a row. */
    Rows *rows;
    bool stands_in; /* See read_stand_in. */
    IdList stand_ins;
    Decoder decoder;
    bool is_reloading, devices_changed; /* The second is about the node that was last reloaded. */
    Span changed;                       /* As in Changes, but only from the cutoff on. */
    SpliceMemo splice;
    Slot slot; /* The slot of the node that was last read or looked up. */

    uint32_t booking_count, booking_capacity, slot_count, slot_capacity;
    Booking *bookings;
    Slot *booking_slots;
} FleetLoader;

static Datum column(const TupleTableSlot *row, int number) {
    return row->tts_values[number - 1];
}

static bool has_column(const TupleTableSlot *row, int number) {
    return !row->tts_isnull[number - 1];
}

/* A column that is NULL or not an object has no members. The usual, empty object is not copied. */
static JsonMembers members_of(const TupleTableSlot *row, int number) {
    const struct varlena *stored = (struct varlena *)DatumGetPointer(column(row, number));

    if (!has_column(row, number) ||
        (!VARATT_IS_EXTERNAL(stored) && VARSIZE_ANY_EXHDR(stored) == sizeof(JsonbContainer)))
        return (JsonMembers){0};
    Jsonb *document = DatumGetJsonbP(column(row, number));
    return JB_ROOT_IS_OBJECT(document) ? json_members(&document->root) : (JsonMembers){0};
}

static const AmountsMemo *read_amounts(FleetLoader *loader, const TupleTableSlot *row, int number) {
    static const AmountsMemo none;

    return has_column(row, number) ? decode_amounts(&loader->decoder, column(row, number)) : &none;
}

static void read_node(void *state, TupleTableSlot *row) {
    FleetLoader *loader = state;
    Fleet *fleet = loader->fleet;

    if (!has_column(row, NODES_COLUMN_NAME))
        return;
    const text *name = DatumGetTextPP(column(row, NODES_COLUMN_NAME));
    const AmountsMemo *capacity = read_amounts(loader, row, NODES_COLUMN_CAPACITY);
    NodeImage node = {
        .id = DatumGetInt64(column(row, NODES_COLUMN_ID)),
        .name = fleet_acquire_name(fleet, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)),
        .capacity = fleet_acquire_capacity(fleet, capacity->items, capacity->count),
        .available = DatumGetBool(column(row, NODES_COLUMN_AVAILABLE)),
    };

    decode_properties(&loader->decoder, members_of(row, NODES_COLUMN_PROPERTIES), &node);
    node.has_turnaround = turnaround_in_row(row, &node.turnaround);
    node.scales = decode_numbers(fleet, &loader->decoder.scales,
                                 members_of(row, NODES_COLUMN_LOAD_SCALING), &node.scale_count);

    Jsonb *devices = devices_in_row(row);
    if (devices)
        decode_devices(&loader->decoder, devices, capacity, &node);
    loader->devices_changed = (devices || fleet->root->device_list_count) &&
                              loader->slot != NO_SLOT && loader->is_reloading &&
                              fleet_devices_differ(fleet, loader->slot, &node);
    loader->slot = fleet_put_node(fleet, &node);
}

/*
 * A booking on a node that row security hides can still close visible ones, through a group. So a
 * booker's fleet has a stand-in for that node, with no name, no capacity, and only the properties
 * that visible nodes have too. It is never live, so no search takes it or counts it.
 */
static void read_stand_in(void *state, TupleTableSlot *row) {
    FleetLoader *loader = state;
    Fleet *fleet = loader->fleet;
    JsonMembers properties = members_of(row, NODES_COLUMN_PROPERTIES);
    NodeImage node = {.id = DatumGetInt64(column(row, NODES_COLUMN_ID)),
                      .name = fleet_acquire_name(fleet, "", 0),
                      .properties = ng_alloc(properties.count * sizeof(TermCode))};
    JsonbValue key = {0}, value;

    while (json_members_next(&properties, &key, &value)) {
        Ref term = fleet_find_term(fleet, ng_copy_lower(key.val.string.val, key.val.string.len));
        Ref code =
            term && fleet_term(fleet, term)->property_nodes ? decode_property(fleet, &value) : 0;
        if (code)
            node.properties[node.property_count++] = (TermCode){term, code};
    }
    loader->slot = fleet_put_node(fleet, &node);
    MemoryContextSwitchTo(loader->context);
    id_list_add(&loader->stand_ins, loader->slot);
}

/* Rows often come in the order of the slots, so the last slot and the next are tried first. */
static Slot find_slot(FleetLoader *loader, int64 id) {
    const Fleet *fleet = loader->fleet;

    for (Slot near = loader->slot; near - loader->slot < 2; near++)
        if (near < fleet->root->slot_count && fleet_id(fleet, near) == id &&
            mask_has(&fleet_block(fleet, near / BLOCK_SLOTS)->live, near))
            return loader->slot = near;
    return loader->slot = fleet_find_id(fleet, id);
}

static void read_metrics(void *state, TupleTableSlot *row) {
    FleetLoader *loader = state;
    Slot slot = find_slot(loader, DatumGetInt64(column(row, METRICS_COLUMN_NODE_ID)));
    int count;

    if (slot == NO_SLOT)
        return;
    TermNumber *metrics = decode_numbers(loader->fleet, &loader->decoder.metrics,
                                         members_of(row, METRICS_COLUMN_METRICS), &count);
    TimestampTz reported_at = DatumGetTimestampTz(column(row, METRICS_COLUMN_REPORTED_AT));
    fleet_put_metrics(loader->fleet, slot, (double)reported_at, metrics, count);
}

static void read_held_properties(FleetLoader *loader, Datum properties, Booking *booking) {
    TermList names = term_list_from_array(properties);
    Ref *terms = MemoryContextAlloc(loader->context, names.count * sizeof(Ref));

    for (int i = 0; i < names.count; i++)
        terms[i] = fleet_add_term(loader->fleet, names.names[i], strlen(names.names[i]));
    booking->held_properties = terms;
    booking->hold_count = names.count;
}

static void read_allocation(void *state, TupleTableSlot *row) {
    FleetLoader *loader = state;
    int64 node_id = DatumGetInt64(column(row, ALLOCATIONS_COLUMN_NODE_ID));
    int64 reservation = DatumGetInt64(column(row, ALLOCATIONS_COLUMN_RESERVATION));
    Span during = window_from_datum(column(row, ALLOCATIONS_COLUMN_DURING));
    const Rows *rows = loader->rows;
    Slot slot = find_slot(loader, node_id);
    int64 turnaround;

    turnaround_in_row(row, &turnaround);
    if (rows->released && id_list_find(rows->released, reservation) >= 0 &&
        !(rows->released_at && turnaround_release(&during, turnaround, rows->released_at)))
        return;
    if (!endings_cut(rows->endings, reservation, &during))
        return;
    if (slot == NO_SLOT && loader->stands_in) {
        MemoryContext caller = MemoryContextSwitchTo(loader->context);
        if (rows_read_node(loader->rows, TABLE_NODES, node_id, read_stand_in, loader))
            slot = loader->slot;
        MemoryContextSwitchTo(caller);
    }

    const AmountsMemo *share = read_amounts(loader, row, ALLOCATIONS_COLUMN_SHARE);
    Booking booking = {
        .reservation = reservation,
        .during = during,
        .turnaround = turnaround,
        .maintenance = DatumGetBool(column(row, ALLOCATIONS_COLUMN_MAINTENANCE)),
        .exclusive = DatumGetBool(column(row, ALLOCATIONS_COLUMN_EXCLUSIVE)),
        .cpus = share->cpus,
        .share_count = share->count,
        .share = share->items,
    };

    if (slot == NO_SLOT || booking.during.start >= booking.during.end)
        return;
    if (has_column(row, ALLOCATIONS_COLUMN_EXCLUSIVE_GROUPS))
        read_held_properties(loader, column(row, ALLOCATIONS_COLUMN_EXCLUSIVE_GROUPS), &booking);

    Jsonb *stored = loader->fleet->root->device_list_count ? devices_in_row(row) : NULL;
    DeviceShares devices = stored ? device_shares_from_json(stored) : (DeviceShares){0};

    MemoryContextSwitchTo(loader->context);
    if (devices.count)
        booking.share = fleet_share_with_devices(loader->fleet, slot, booking.share,
                                                 &booking.share_count, &devices);
    NG_PUSH(loader->bookings, loader->booking_count, loader->booking_capacity, booking);
    NG_PUSH(loader->booking_slots, loader->slot_count, loader->slot_capacity, slot);
}

static void put_all_bookings(FleetLoader *loader) {
    uint32_t count = loader->booking_count;
    uint32_t *order = ng_alloc(count * sizeof(uint32_t));
    Booking *of_node = NULL;
    uint32_t gathered = 0, capacity = 0;

    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    sort_by_rank(order, count, loader->booking_slots, loader->fleet->root->slot_count);
    for (uint32_t i = 0; i < count; i++) {
        Slot slot = loader->booking_slots[order[i]];
        NG_PUSH(of_node, gathered, capacity, loader->bookings[order[i]]);
        if (i + 1 < count && loader->booking_slots[order[i + 1]] == slot)
            continue;
        fleet_put_calendar(loader->fleet, slot,
                           fleet_acquire_calendar(loader->fleet, of_node, (int)gathered));
        gathered = 0;
        CHECK_FOR_INTERRUPTS();
    }
}

static MemoryContext begin(FleetLoader *loader, Fleet *fleet, Rows *rows) {
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup loader", ALLOCSET_DEFAULT_SIZES);

    *loader = (FleetLoader){.fleet = fleet,
                            .context = context,
                            .rows = rows,
                            .decoder = {fleet, context, .metrics.names_metrics = true}};
    return MemoryContextSwitchTo(loader->context);
}

static void forget_splice(FleetLoader *loader) {
    fleet_release(loader->fleet, loader->splice.old);
    fleet_release(loader->fleet, loader->splice.patch);
    fleet_release(loader->fleet, loader->splice.spliced);
}

static void finish(FleetLoader *loader, MemoryContext caller) {
    decoder_end(&loader->decoder);
    forget_splice(loader);
    rows_close(loader->rows);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(loader->context);
}

void load_all_nodes(Fleet *fleet, Rows *rows) {
    FleetLoader loader;
    MemoryContext caller = begin(&loader, fleet, rows);

    rows_read_all(rows, TABLE_NODES, read_node, &loader);
    loader.stands_in =
        rows->queried & 1U << TABLE_NODES && !(rows->queried & 1U << TABLE_ALLOCATIONS);
    rows_read_all(rows, TABLE_ALLOCATIONS, read_allocation, &loader);
    put_all_bookings(&loader);
    NG_FOREACH (slot, loader.stand_ins.items, loader.stand_ins.count)
        mask_set(&fleet_block(fleet, (Slot)*slot / BLOCK_SLOTS)->live, (Slot)*slot, false);
    finish(&loader, caller);
}

void load_all_metrics(Fleet *fleet, Rows *rows) {
    FleetLoader loader;
    MemoryContext caller = begin(&loader, fleet, rows);

    fleet_clear_metrics(fleet);
    rows_read_all(rows, TABLE_METRICS, read_metrics, &loader);
    finish(&loader, caller);
}

/* Returns a use of the calendar that the node's bookings within the span make. */
static Ref read_calendar(FleetLoader *loader, int64 id, Span span) {
    Rows *rows = loader->rows;
    Instant cutoff = rows->cutoff;
    uint32 kept = 0;

    loader->booking_count = loader->slot_count = 0;
    rows->cutoff = span.start;
    rows->horizon = span.end;
    rows_read_node(rows, TABLE_ALLOCATIONS, id, read_allocation, loader);
    rows->cutoff = cutoff;
    NG_FOREACH (booking, loader->bookings, loader->booking_count)
        if (booking->during.start < span.end)
            loader->bookings[kept++] = *booking;
    return fleet_acquire_calendar(loader->fleet, loader->bookings, (int)kept);
}

static Ref reload_calendar(FleetLoader *loader, int64 id, Slot slot) {
    Fleet *fleet = loader->fleet;
    SpliceMemo *memo = &loader->splice;
    Ref old = column_word(fleet->arena, &fleet->root->calendars, slot);

    if (fleet_open_calendar(fleet, old).step_count <= SHORT_CALENDAR_STEPS ||
        loader->devices_changed || loader->changed.start >= loader->changed.end)
        return read_calendar(loader, id, (Span){loader->rows->cutoff, INSTANT_MAX});

    Ref patch = read_calendar(loader, id, loader->changed);
    if (old != memo->old || patch != memo->patch) {
        forget_splice(loader);
        *memo = (SpliceMemo){
            fleet_retain(fleet, old), fleet_retain(fleet, patch),
            fleet_acquire_spliced(fleet, old, patch, loader->changed, loader->rows->cutoff)};
    }
    fleet_release(fleet, patch);
    return fleet_retain(fleet, memo->spliced);
}

static void reload_node(FleetLoader *loader, int64 id, const bool *named, LoadMetrics metrics) {
    Fleet *fleet = loader->fleet;
    Rows *rows = loader->rows;
    Slot slot = find_slot(loader, id);
    bool is_new = slot == NO_SLOT;

    loader->is_reloading = true;
    loader->devices_changed = false;
    if (named[TABLE_NODES] && rows_read_node(rows, TABLE_NODES, id, read_node, loader)) {
        slot = loader->slot;
    } else if (named[TABLE_NODES] && slot != NO_SLOT) {
        fleet_remove(fleet, slot);
        return;
    }
    if (slot == NO_SLOT)
        return;

    if (named[TABLE_ALLOCATIONS] || is_new || loader->devices_changed)
        fleet_put_calendar(fleet, slot, reload_calendar(loader, id, slot));
    bool wanted =
        named[TABLE_METRICS] || (named[TABLE_NODES] && metrics == LOAD_METRICS_WITH_NODES);
    if (wanted && metrics != LOAD_NO_METRICS &&
        !rows_read_node(rows, TABLE_METRICS, id, read_metrics, loader))
        fleet_put_metrics(fleet, slot, NAN, NULL, 0);
}

void load_changes(Fleet *fleet, Rows *rows, const Changes *changes, LoadMetrics metrics) {
    FleetLoader loader;

    if (!changes->count)
        return;
    MemoryContext caller = begin(&loader, fleet, rows);
    loader.changed = span_overlap(changes->during, (Span){rows->cutoff, INSTANT_MAX});
    for (size_t i = 0; i < changes->count;) {
        int64 id = changes->items[i].id;
        bool named[SOURCE_COUNT] = {false};

        Assert(i == 0 || changes->items[i - 1].id < id);
        for (; i < changes->count && changes->items[i].id == id; i++)
            named[changes->items[i].source] = true;
        reload_node(&loader, id, named, metrics);
    }
    finish(&loader, caller);
}
