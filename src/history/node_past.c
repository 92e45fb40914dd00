#include "history/node_past.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "executor/tuptable.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "types/resources_datum.h"

static IdList ids_in(Datum array) {
    ArrayIterator items = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
    IdList ids = {0};
    bool is_null;

    for (Datum id; array_iterate(items, &id, &is_null);)
        id_list_add(&ids, DatumGetInt64(id));
    array_free_iterator(items);
    return ids;
}

/* A removed node's last state ends in no change of capacity, so all of its states count. */
static void take_state(NodePast *past, TupleTableSlot *row, bool is_removed) {
    const Datum *values = row->tts_values;
    const bool *nulls = row->tts_isnull;

    slot_getallattrs(row);
    if (DatumGetBool(values[PAST_IS_REMOVED]) != is_removed || nulls[PAST_CAPACITY] ||
        (nulls[PAST_RESERVATIONS] && !is_removed))
        return;

    FormerCapacity former = {
        .until = DatumGetTimestampTz(values[PAST_UNTIL]),
        .reservations = nulls[PAST_RESERVATIONS] ? (IdList){0} : ids_in(values[PAST_RESERVATIONS]),
        .capacity = resources_copy_from_datum(values[PAST_CAPACITY])};
    NG_PUSH(past->items, past->count, past->capacity, former);
    if (is_removed && !nulls[PAST_PROPERTIES])
        past->last_properties = DatumGetJsonbPCopy(values[PAST_PROPERTIES]);
}

NodePast node_past_read(Snapshot snapshot, int64 node_id, bool is_removed) {
    Relation table = table_open(extension_relation("_past_nodes"), AccessShareLock);
    NodePast past = {0};
    ScanKeyData key;

    ScanKeyInit(&key, PAST_NODE_ID + 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(node_id));

    SysScanDesc scan =
        systable_beginscan(table, extension_relation("_past_nodes_pkey"), true, snapshot, 1, &key);
    while (systable_getnext(scan))
        take_state(&past, scan->slot, is_removed);
    systable_endscan(scan);
    table_close(table, NoLock);
    return past;
}

const Resources *node_past_capacity(const NodePast *past, int64 reservation, Instant start) {
    NG_FOREACH (former, past->items, reservation > 0 ? past->count : 0)
        if (former->until > start || id_list_find(&former->reservations, reservation) >= 0)
            return &former->capacity;
    return NULL;
}
