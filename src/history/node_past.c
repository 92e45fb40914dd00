#include "history/node_past.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/array.h"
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
    PAST_COLUMN_RESERVATIONS,
    PAST_COLUMN_PROPERTIES = 8,
    PAST_COLUMN_CAPACITY,
};

static IdList read_reservations(HeapTuple row, TupleDesc columns) {
    bool is_null;
    Datum array = heap_getattr(row, PAST_COLUMN_RESERVATIONS, columns, &is_null);
    IdList ids = {0};

    if (is_null)
        return ids;

    ArrayIterator items = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
    for (Datum id; array_iterate(items, &id, &is_null);)
        id_list_add(&ids, DatumGetInt64(id));
    array_free_iterator(items);
    id_list_sort(&ids);
    return ids;
}

/* A removed node's last state ends in no change of capacity, so all of its states count. */
static void take_state(NodePast *past, HeapTuple row, TupleDesc columns, bool is_removed) {
    bool is_null, keeps_capacity;
    Datum last = heap_getattr(row, PAST_COLUMN_LAST_RESERVATION, columns, &keeps_capacity);

    if (DatumGetBool(heap_getattr(row, PAST_COLUMN_IS_REMOVED, columns, &is_null)) != is_removed ||
        (keeps_capacity && !is_removed))
        return;

    FormerCapacity former = {
        .until = DatumGetTimestampTz(heap_getattr(row, PAST_COLUMN_UNTIL, columns, &is_null)),
        .last_reservation = keeps_capacity ? 0 : DatumGetInt64(last),
        .reservations = read_reservations(row, columns)};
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

const Resources *node_past_capacity(const NodePast *past, int64 reservation, Instant start,
                                    bool holds_groups) {
    NG_FOREACH (former, past->items, reservation > 0 ? past->count : 0)
        if (former->until > start ||
            (holds_groups ? former->last_reservation >= reservation
                          : id_list_find(&former->reservations, reservation) >= 0))
            return &former->capacity;
    return NULL;
}
