/* The views of shared memory, and verify_index. */
#include "pg/host.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/fleet/bucket_heap.h"
#include "core/fleet/fleet_check.h"
#include "pg/clock.h"
#include "index/log/locks.h"
#include "index/copies/registry.h"
#include "index/copies/shared.h"
#include "index/view.h"
#include "tables/booking_tables.h"
#include "pg/result_row.h"

/* Locks the shared copy for reading. Returns NULL if there is none, or if row security applies. */
static const IndexCopy *lock_shared_copy(void) {
    Tables tables;

    view_lock_tables(&tables);
    bool secured = tables_check_access(&tables, TABLE_NODES);
    index_lock(MyDatabaseId, INDEX_LOCK_MEMORY, ShareLock);
    const IndexCopy *copy = secured ? NULL : shared_copy();
    return copy && memcmp(&copy->state->identity, &tables.identity, sizeof(TablesIdentity)) == 0
               ? copy
               : NULL;
}

static void put_heaps(ReturnSetInfo *result, const Fleet *fleet) {
    BUCKET_HEAP_FOREACH (heap, fleet) {
        const char *names[SUBSET_MAX_PROPERTIES];
        for (int i = 0; i < heap->subset.width; i++)
            names[i] = fleet_term_name(fleet, heap->subset.terms[i]);

        Datum values[] = {term_list_to_array(&(TermList){heap->subset.width, names}),
                          Int64GetDatum(heap->bucket_count),
                          UInt64GetDatum(heap->bytes),
                          UInt64GetDatum(heap->hits),
                          UInt64GetDatum(heap->derivations),
                          TimestampTzGetDatum(heap->last_use)};
        bool nulls[lengthof(values)] = {false};
        result_row_put(result, values, nulls, lengthof(values));
    }
}

PG_FUNCTION_INFO_V1(nodegroup_bucket_heaps);
Datum nodegroup_bucket_heaps(PG_FUNCTION_ARGS) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    const IndexCopy *copy = lock_shared_copy();
    if (copy)
        put_heaps((ReturnSetInfo *)fcinfo->resultinfo, &copy->fleet);
    index_unlock(MyDatabaseId, INDEX_LOCK_MEMORY, ShareLock);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(nodegroup_shared_indexes);
Datum nodegroup_shared_indexes(PG_FUNCTION_ARGS) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    shared_sweep();
    const IndexCopy *copy = lock_shared_copy();
    Registration *entries = registry_entries();
    for (int i = 0; entries && i < REGISTRY_DATABASES; i++) {
        Oid database = pg_atomic_read_u32(&entries[i].database);
        bool unknown = database != MyDatabaseId || !copy;
        Datum values[] = {ObjectIdGetDatum(database), UInt64GetDatum(entries[i].build),
                          Int64GetDatum(unknown ? 0 : copy->fleet.root->nodes.count),
                          UInt64GetDatum(unknown ? 0 : arena_bytes_in_use(&copy->arena)),
                          UInt64GetDatum(unknown ? 0 : arena_bytes_reserved(&copy->arena))};
        bool nulls[] = {false, false, unknown, unknown, unknown};

        if (OidIsValid(database) && entries[i].generation)
            result_row_put(result, values, nulls, lengthof(values));
    }
    index_unlock(MyDatabaseId, INDEX_LOCK_MEMORY, ShareLock);
    return (Datum)0;
}

typedef struct IndexComparison {
    View view;
    const Fleet *scanned;
    FleetFaults faults;
} IndexComparison;

static void compare(const Fleet *indexed, void *state) {
    IndexComparison *comparison = state;

    comparison->faults = (FleetFaults){0};
    fleet_compare(indexed, comparison->scanned, comparison->view.now, &comparison->faults);
    fleet_check(indexed, &comparison->faults);
}

static void read_index(const Fleet *scanned, void *state) {
    IndexComparison *comparison = state;
    comparison->scanned = scanned;
    view_read(&comparison->view, compare, comparison);
}

PG_FUNCTION_INFO_V1(nodegroup_verify_index);
Datum nodegroup_verify_index(PG_FUNCTION_ARGS) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    IndexComparison comparison = {
        .view = {.snapshot = GetActiveSnapshot(), .now = clock_now(), .metrics = true}};

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    view_scan(&comparison.view, read_index, &comparison);
    for (int i = 0; i < comparison.faults.count; i++) {
        Datum fault = CStringGetTextDatum(comparison.faults.items[i]);
        result_row_put(result, &fault, &(bool){false}, 1);
    }
    return (Datum)0;
}
