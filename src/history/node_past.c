#include "history/node_past.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "types/resources_datum.h"

enum PastNodesColumn {
    PAST_COLUMN_NODE_ID = 1,
    PAST_COLUMN_UNTIL,
    PAST_COLUMN_IS_REMOVED = 4,
    PAST_COLUMN_LAST_RESERVATION,
    PAST_COLUMN_PROPERTIES = 7,
    PAST_COLUMN_CAPACITY,
};

/* A removed node's last state ends in no change of capacity, so all of its states count. */
static void take_state(NodePast *past, HeapTuple row, TupleDesc columns, bool is_removed) {
    bool is_null, keeps_capacity;
    Datum last = heap_getattr(row, PAST_COLUMN_LAST_RESERVATION, columns, &keeps_capacity);

    if (DatumGetBool(heap_getattr(row, PAST_COLUMN_IS_REMOVED, columns, &is_null)) != is_removed ||
        (keeps_capacity && !is_removed))
        return;

    FormerCapacity former = {
        .until = DatumGetTimestampTz(heap_getattr(row, PAST_COLUMN_UNTIL, columns, &is_null)),
        .last_reservation = keeps_capacity ? 0 : DatumGetInt64(last)};
    Datum value = heap_getattr(row, PAST_COLUMN_CAPACITY, columns, &is_null);
    if (is_null)
        return;
    former.capacity = resources_from_datum(PointerGetDatum(PG_DETOAST_DATUM_COPY(value)));
    NG_PUSH(past->items, past->count, past->capacity, former);

    value = heap_getattr(row, PAST_COLUMN_PROPERTIES, columns, &is_null);
    if (is_removed && !is_null)
        past->last_properties = DatumGetJsonbPCopy(value);
}

NodePast node_past_read(Snapshot snapshot, int64 node_id, bool is_removed) {
    Relation table = table_open(extension_relation("_past_nodes"), AccessShareLock);
    NodePast past = {0};
    ScanKeyData key;

    ScanKeyInit(&key, PAST_COLUMN_NODE_ID, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(node_id));

    SysScanDesc scan =
        systable_beginscan(table, extension_relation("_past_nodes_pkey"), true, snapshot, 1, &key);
    for (HeapTuple row; (row = systable_getnext(scan));)
        take_state(&past, row, RelationGetDescr(table), is_removed);
    systable_endscan(scan);
    table_close(table, NoLock);
    return past;
}

const Resources *node_past_capacity(const NodePast *past, int64 reservation, Instant start) {
    NG_FOREACH (former, past->items, reservation > 0 ? past->count : 0)
        if (former->last_reservation >= reservation || former->until > start)
            return &former->capacity;
    return NULL;
}
