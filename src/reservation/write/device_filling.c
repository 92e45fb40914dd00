#include "reservation/write/device_filling.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/base/sort.h"
#include "core/devices/assignment.h"
#include "pg/clock.h"
#include "tables/held_groups.h"
#include "tables/nodes/vocabulary.h"
#include "index/claim_reader.h"
#include "request/request_stored.h"
#include "reservation/write/allocation_devices.h"
#include "reservation/write/ledger.h"

typedef struct DeviceFilling {
    ClaimedNode node;            /* Its allocations are ordered by reservation, part and start. */
    bool *is_changed;            /* For each of them. */
    const Allocations *overruns; /* Those of all nodes. */
    int64 mended;                /* The reservation that gets its devices anew, or zero. */
    bool heeds_rules;

    /* These are for the resource that is being filled. */
    const char *term;
    const DeviceList *list;
    Occupancy occupancy;
} DeviceFilling;

/* The rows of one part that have the same devices. They lie together, and do not overlap. */
typedef struct RowRun {
    Allocation *first;
    int count;
    DeviceShares held;
} RowRun;

static int compare_rows(const void *left, const void *right) {
    const Allocation *a = left, *b = right;

    if (a->reservation != b->reservation)
        return NG_COMPARE(a->reservation, b->reservation);
    return a->part != b->part ? NG_COMPARE(a->part, b->part)
                              : NG_COMPARE(a->during.start, b->during.start);
}

static DeviceFilling begin_filling(Snapshot snapshot, int64 node_id) {
    DeviceFilling filling = {0};
    ClaimReader reader;

    claim_reader_open(&reader, snapshot, (Span){clock_now(), INSTANT_MAX});
    filling.node = claim_reader_node(&reader, node_id);
    filling.overruns = reader.overruns;
    claim_reader_close(&reader);

    Allocations *rows = &filling.node.allocations;
    ng_sort(rows->items, rows->count, sizeof(Allocation), compare_rows);
    filling.is_changed = NG_NEW(bool, rows->count);
    return filling;
}

static bool needs_devices(const DeviceFilling *filling, const Allocation *row) {
    Quantity amount = resources_amount(&row->share, filling->term);

    if (filling->mended)
        return row->reservation == filling->mended && amount && row->during.end > clock_now();
    return device_shares_sum(&row->devices, filling->term) < amount;
}

static bool continues(const DeviceFilling *filling, const RowRun *run, const Allocation *row) {
    const Allocation *last = run->first + run->count - 1;

    return row == last + 1 && row->reservation == last->reservation && row->part == last->part &&
           row->tasks == last->tasks && row->during.start >= last->during.end &&
           resources_amount(&row->share, filling->term) ==
               resources_amount(&last->share, filling->term);
}

static int compare_runs(const void *left, const void *right) {
    const Allocation *a = ((const RowRun *)left)->first, *b = ((const RowRun *)right)->first;

    return a->during.start != b->during.start ? NG_COMPARE(a->during.start, b->during.start)
                                              : NG_COMPARE(a, b);
}

/*
 * Takes the devices from the rows that need them anew. The runs come in the order of their starts,
 * in which whole devices are given out without backtracking.
 */
static RowRun *list_runs(DeviceFilling *filling, int *count) {
    Allocations *rows = &filling->node.allocations;
    RowRun *runs = NG_NEW(RowRun, rows->count);

    *count = 0;
    ALLOCATIONS_FOREACH (row, rows) {
        if (!needs_devices(filling, row))
            continue;
        if (!*count || !continues(filling, &runs[*count - 1], row)) {
            bool has_sibling = !row->devices.count && row > rows->items &&
                               row[-1].reservation == row->reservation && row[-1].part == row->part;

            runs[(*count)++] = (RowRun){
                row, 0, device_shares_of(&row[has_sibling ? -1 : 0].devices, filling->term)};
        }
        runs[*count - 1].count++;
        row->devices = device_shares_without(&row->devices, filling->term);
        filling->is_changed[row - rows->items] = true;
    }
    ng_sort(runs, (size_t)*count, sizeof(RowRun), compare_runs);
    return runs;
}

/* Only amounts and devices are looked at, so claims on groups are left out. */
static const Occupancy *read_occupancy(DeviceFilling *filling) {
    Holder *holder = &filling->node.holder;

    holder->claims.count = 0;
    ALLOCATIONS_FOREACH (row, &filling->node.allocations)
        claims_add(&holder->claims, allocation_claim(row));
    ALLOCATIONS_FOREACH (row, filling->overruns)
        if (row->node_id == filling->node.id)
            claims_add(&holder->claims, allocation_claim(row));
    filling->occupancy = occupancy_of(holder);
    return &filling->occupancy;
}

static DeviceRooms rooms_of(DeviceFilling *filling) {
    const DeviceList *list = filling->list;
    const Occupancy *occupancy = read_occupancy(filling);
    DeviceRooms rooms = {list->count, (int)occupancy->count,
                         NG_NEW(DeviceAmount, occupancy->count * list->count)};

    for (size_t i = 0; i < occupancy->count; i++)
        device_list_room(list, occupancy_of_devices(occupancy, &occupancy->steps[i], list),
                         rooms.free + i * list->count);
    return rooms;
}

static PropertyValues values_of(Jsonb *properties, const char *property) {
    List *found = properties ? node_groups_of(properties, property) : NIL;
    PropertyValue *values = NG_NEW(PropertyValue, list_length(found));

    for (int i = 0; i < list_length(found); i++)
        values[i] = *(PropertyValue *)list_nth(found, i);
    return (PropertyValues){list_length(found), values};
}

static DeviceGroups groups_by(const DeviceFilling *filling, const DeviceRule *rule) {
    PropertyValues *of_node = NG_NEW(PropertyValues, device_rule_width(rule));
    DeviceGroups groups;
    NgError error = {0};

    for (int i = 0; i < device_rule_width(rule); i++)
        of_node[i] = values_of(filling->node.properties, device_rule_property(rule, i));
    if (!device_groups(filling->list, rule, of_node, &groups, &error))
        ng_raise(&error);
    return groups;
}

static void set_ranges(const DeviceFilling *filling, const RowRun *run, DeviceAsk *ask) {
    const Occupancy *occupancy = &filling->occupancy;
    StepRange *ranges = NG_NEW(StepRange, run->count);
    int last_end = 0;

    NG_FOREACH (row, run->first, run->count) {
        Span held = allocation_held_span(row);
        int first = (int)(occupancy_at(occupancy, Max(held.start, clock_now())) - occupancy->steps);
        int end = (int)(occupancy_at(occupancy, held.end - 1) - occupancy->steps) + 1;

        ranges[ask->range_count++] = (StepRange){Max(first, last_end), Max(end, last_end)};
        last_end = Max(end, last_end);
    }
    ask->ranges = ranges;
}

static DeviceAsk ask_for(const DeviceFilling *filling, const RowRun *run) {
    const Allocation *row = run->first;
    const RequestPart *shape =
        filling->heeds_rules || row->tasks ? ledger_stored_shape(row->reservation) : NULL;
    const RequestPart *path[REQUEST_MAX_DEPTH + 1];
    int depth = shape ? request_leaf_path(shape, row->part, path) : 0;
    DeviceRule rule = device_rule_of(path, filling->heeds_rules ? depth : 0, filling->term);
    DeviceAsk ask = {
        .demand = allocation_device_demand(row, filling->term, depth ? path[depth - 1] : NULL),
        .groups = groups_by(filling, &rule),
        .taken = NG_NEW(DeviceAmount, filling->list->count)};

    if (run->held.count) {
        DeviceAmount *held = NG_NEW(DeviceAmount, filling->list->count);

        device_list_amounts(filling->list, &run->held, held);
        ask.held = held;
    }
    set_ranges(filling, run, &ask);
    return ask;
}

static AssignmentVerdict fill_term(DeviceFilling *filling) {
    int count;
    RowRun *runs = list_runs(filling, &count);

    if (!count)
        return ASSIGNMENT_FITS;

    DeviceRooms rooms = rooms_of(filling);
    DeviceAsk *asks = NG_NEW(DeviceAsk, count);
    vocabulary_refresh();
    for (int i = 0; i < count; i++)
        asks[i] = ask_for(filling, &runs[i]);

    AssignmentVerdict verdict = devices_assign(&rooms, asks, count, &(int64_t){0});
    for (int i = 0; i < count && verdict == ASSIGNMENT_FITS; i++) {
        DeviceShares taken = device_list_shares(filling->list, filling->term, asks[i].taken);

        NG_FOREACH (row, runs[i].first, runs[i].count)
            row->devices = device_shares_join(&row->devices, &taken);
    }
    return verdict;
}

/* A node may have gone back to counting a resource. */
static void drop_former_devices(DeviceFilling *filling) {
    const Allocations *rows = &filling->node.allocations;

    ALLOCATIONS_FOREACH (row, rows) {
        NG_FOREACH (item, row->share.items, row->share.count) {
            if (node_devices_find(&filling->node.holder.devices, item->term) ||
                !device_shares_of(&row->devices, item->term).count)
                continue;
            row->devices = device_shares_without(&row->devices, item->term);
            filling->is_changed[row - rows->items] = true;
        }
    }
}

static AssignmentVerdict fill(DeviceFilling *filling) {
    const NodeDevices *devices = &filling->node.holder.devices;
    AssignmentVerdict verdict = ASSIGNMENT_FITS;

    drop_former_devices(filling);
    for (int i = 0; i < devices->count && verdict == ASSIGNMENT_FITS; i++) {
        filling->term = devices->items[i].term;
        filling->list = devices->items[i].list;
        verdict = fill_term(filling);
    }
    return verdict;
}

static __attribute__((noreturn)) void refuse(const DeviceFilling *filling,
                                             AssignmentVerdict verdict) {
    bool is_proof = verdict == ASSIGNMENT_NO_FIT;

    ereport(ERROR, errcode(is_proof ? ERRCODE_NG_BUSY : ERRCODE_NG_UNDECIDED),
            is_proof ? errmsg("the allocations on node \"%s\" do not fit on its devices of %s",
                              filling->node.name, filling->term)
                     : errmsg("the search ran out of steps before it found devices of %s for the "
                              "allocations on node \"%s\"",
                              filling->term, filling->node.name),
            errdetail("A fraction must lie on one device, and an allocation keeps its devices "
                      "throughout."),
            errhint("Try again once some of them have ended. nodegroup.reserve finds room for a "
                    "new booking."));
}

void devices_fill_node(int64 node_id, bool heeds_rules) {
    MemoryContext work =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup devices", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);
    Allocations changed = {0};

    CommandCounterIncrement();

    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    DeviceFilling filling = begin_filling(latest, node_id);
    UnregisterSnapshot(latest);
    filling.heeds_rules = heeds_rules;

    AssignmentVerdict verdict = fill(&filling);
    if (verdict != ASSIGNMENT_FITS)
        refuse(&filling, verdict);
    for (size_t i = 0; i < filling.node.allocations.count; i++)
        if (filling.is_changed[i])
            allocations_add(&changed, filling.node.allocations.items[i]);
    if (changed.count)
        ledger_update_devices(&changed);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(work);
}

/* Others who have lost their devices still count against the capacity, until they are repaired. */
static bool exceeds_capacity(DeviceFilling *filling, const Allocations *rows) {
    Claims own = {0};

    ALLOCATIONS_FOREACH (row, rows)
        claims_add(&own, allocation_claim(row));

    Violations violations = claims_check(read_occupancy(filling), &own);
    NG_FOREACH (violation, violations.items, violations.count)
        if (violation->cause == VIOLATION_CAPACITY && violation->during.end > clock_now())
            return true;
    return false;
}

bool devices_mend(Allocations rows) {
    DeviceFilling filling = begin_filling(GetActiveSnapshot(), rows.items->node_id);
    const Allocations *all = &filling.node.allocations;

    filling.mended = rows.items->reservation;
    filling.heeds_rules = true;
    if (fill(&filling) != ASSIGNMENT_FITS)
        return false;
    ALLOCATIONS_FOREACH (row, &rows) {
        const Allocation *mended =
            bsearch(row, all->items, all->count, sizeof(Allocation), compare_rows);

        if (!mended)
            return false;
        row->devices = mended->devices;
    }
    return !exceeds_capacity(&filling, &rows);
}
