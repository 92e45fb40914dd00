#include "tables/allocation.h"

#include "utils/builtins.h"

#include "types/window_datum.h"
#include "types/resources_datum.h"
#include "tables/device_json.h"
#include "tables/later_columns.h"
#include "tables/turnarounds.h"

#define AT(column) (ALLOCATIONS_COLUMN_##column - 1)

Allocation allocation_from_columns(TupleDesc columns, const Datum *values, const bool *nulls) {
    int past_owner = later_column(columns, LATER_PAST_OWNER);
    int turnaround = later_column(columns, LATER_TURNAROUND);
    int devices = later_column(columns, LATER_DEVICES);
    Allocation allocation = {
        .reservation = DatumGetInt64(values[AT(RESERVATION)]),
        .node_id = DatumGetInt64(values[AT(NODE_ID)]),
        .node = nulls[AT(NODE)] ? "" : TextDatumGetCString(values[AT(NODE)]),
        .exclusive = DatumGetBool(values[AT(EXCLUSIVE)]),
        .maintenance = DatumGetBool(values[AT(MAINTENANCE)]),
        .part = DatumGetInt32(values[AT(PART)]),
        .tasks = nulls[AT(TASKS)] ? 0 : DatumGetInt32(values[AT(TASKS)]),
        .group_key = nulls[AT(GROUP_KEY)] ? NULL : DatumGetJsonbPCopy(values[AT(GROUP_KEY)]),
    };

    if (!nulls[AT(SHARE)])
        allocation.share =
            resources_from_datum(PointerGetDatum(PG_DETOAST_DATUM_COPY(values[AT(SHARE)])));
    if (!nulls[AT(DURING)])
        allocation.during = window_from_datum(values[AT(DURING)]);
    if (!nulls[AT(EXCLUSIVE_GROUPS)])
        allocation.exclusive_groups = term_list_from_array(values[AT(EXCLUSIVE_GROUPS)]);
    if (past_owner >= 0 && !nulls[past_owner])
        allocation.past_owner = TextDatumGetCString(values[past_owner]);
    if (turnaround >= 0 && !nulls[turnaround])
        allocation.turnaround = turnaround_from_datum(values[turnaround]);
    if (devices >= 0 && !nulls[devices])
        allocation.devices = device_shares_from_json(DatumGetJsonbP(values[devices]));
    return allocation;
}

void allocation_to_columns(const Allocation *allocation, Datum *values, bool *nulls) {
    memset(nulls, 0, ALLOCATION_WRITTEN_COLUMNS * sizeof(bool));
    values[AT(RESERVATION)] = Int64GetDatum(allocation->reservation);
    values[AT(NODE)] = CStringGetTextDatum(allocation->node);
    values[AT(SHARE)] = resources_to_datum(&allocation->share);
    values[AT(DURING)] = window_to_datum(allocation->during);
    values[AT(EXCLUSIVE)] = BoolGetDatum(allocation->exclusive);
    values[AT(NODE_ID)] = Int64GetDatum(allocation->node_id);
    values[AT(MAINTENANCE)] = BoolGetDatum(allocation->maintenance);
    values[AT(PART)] = Int32GetDatum(allocation->part);
    values[AT(TASKS)] = Int32GetDatum(allocation->tasks);
    nulls[AT(TASKS)] = !allocation->tasks;
    values[AT(GROUP_KEY)] = PointerGetDatum(allocation->group_key);
    nulls[AT(GROUP_KEY)] = !allocation->group_key;
    nulls[AT(EXCLUSIVE_GROUPS)] = !allocation->exclusive_groups.count;
    values[AT(EXCLUSIVE_GROUPS)] =
        nulls[AT(EXCLUSIVE_GROUPS)] ? (Datum)0 : term_list_to_array(&allocation->exclusive_groups);
    values[ALLOCATIONS_COLUMNS] = turnaround_to_datum(allocation->turnaround);
    values[ALLOCATIONS_COLUMNS + 1] = PointerGetDatum(device_shares_to_json(&allocation->devices));
    nulls[ALLOCATIONS_COLUMNS + 1] = !allocation->devices.count;
}

Claim allocation_claim(const Allocation *allocation) {
    return (Claim){.reservation = allocation->reservation,
                   .kind = allocation->maintenance ? CLAIM_MAINTENANCE
                           : allocation->exclusive ? CLAIM_EXCLUSIVE
                                                   : CLAIM_SHARE,
                   .during = allocation->during,
                   .amount = allocation->share,
                   .source = allocation,
                   .turnaround = allocation->turnaround,
                   .devices = allocation->devices};
}

Allocation allocation_copy(const Allocation *row) {
    Allocation copy = *row;

    copy.node = pstrdup(row->node);
    copy.share = resources_from_datum(resources_to_datum(&row->share));
    if (row->exclusive_groups.count)
        copy.exclusive_groups = term_list_from_array(term_list_to_array(&row->exclusive_groups));
    copy.group_key = row->group_key ? DatumGetJsonbPCopy(JsonbPGetDatum(row->group_key)) : NULL;
    copy.past_owner = row->past_owner ? pstrdup(row->past_owner) : NULL;
    copy.devices = device_shares_copy(&row->devices);
    return copy;
}

static bool have_same_bytes(const Jsonb *a, const Jsonb *b) {
    return a && b ? VARSIZE(a) == VARSIZE(b) && memcmp(a, b, VARSIZE(a)) == 0 : a == b;
}

bool allocation_equals(const Allocation *a, const Allocation *b) {
    return a->node_id == b->node_id && a->during.start == b->during.start &&
           a->during.end == b->during.end && a->turnaround == b->turnaround && a->part == b->part &&
           a->tasks == b->tasks && a->exclusive == b->exclusive &&
           a->maintenance == b->maintenance && resources_compare(&a->share, &b->share) == 0 &&
           term_lists_equal(&a->exclusive_groups, &b->exclusive_groups) &&
           have_same_bytes(a->group_key, b->group_key) &&
           device_shares_equal(&a->devices, &b->devices);
}

bool allocations_hold_groups(const Allocations *allocations) {
    ALLOCATIONS_FOREACH (row, allocations)
        if (row->exclusive_groups.count)
            return true;
    return false;
}

IdList allocations_nodes(const Allocations *allocations) {
    IdList nodes = {0};

    ALLOCATIONS_FOREACH (row, allocations)
        id_list_add(&nodes, row->node_id);
    id_list_sort(&nodes);
    return nodes;
}

Span allocations_range(const Allocations *allocations) {
    Span range = {INSTANT_MAX, INSTANT_MIN};
    ALLOCATIONS_FOREACH (row, allocations) {
        range.start = Min(range.start, row->during.start);
        range.end = Max(range.end, row->during.end);
    }
    return range;
}

Span allocations_held_range(const Allocations *allocations) {
    Span range = allocations_range(allocations);

    ALLOCATIONS_FOREACH (row, allocations)
        range.end = Max(range.end, allocation_held_span(row).end);
    return range;
}
