#include "history/node_past.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/run_as.h"
#include "types/resources_datum.h"
#include "tables/booking_tables.h"
#include "index/scan/tables.h"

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
        .returns =
            nulls[PAST_RETURNS] ? 0 : PointerGetDatum(DatumGetArrayTypePCopy(values[PAST_RETURNS])),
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
    if (is_removed && past.count) /* A job that overruns may outlast its node. */
        past.items[past.count - 1].until = INSTANT_MAX;
    return past;
}

IdList node_past_resized(Snapshot snapshot, const IdList *nodes) {
    Relation table = table_open(extension_relation("_past_nodes"), AccessShareLock);
    IndexScanDesc scan =
        tables_begin_scan(table, extension_relation("_past_nodes_pkey"), snapshot, 1);
    TupleTableSlot *row = table_slot_create(table, NULL);
    IdList resized = {0};
    ScanKeyData key;

    ScanKeyEntryInitialize(&key, SK_SEARCHARRAY, 1, BTEqualStrategyNumber, INT8OID, InvalidOid,
                           F_INT8EQ, id_list_to_array(nodes));
    index_rescan(scan, &key, 1, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, row)) {
        if (!slot_attisnull(row, PAST_RESERVATIONS + 1))
            id_list_add(&resized, DatumGetInt64(row->tts_values[PAST_NODE_ID]));
        ng_check_interrupts();
    }
    id_list_sort(&resized);
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
    return resized;
}

/* Whether the reservation had booked the node with that capacity, for a use that begins at `start`.
 */
static bool was_booked(const FormerCapacity *former, int64 reservation, Instant start) {
    int place = (int)id_list_find(&former->reservations, reservation) + 1;
    bool has_stayed;

    if (place <= 0 || !former->returns)
        return place > 0;

    Datum returned = array_get_element(former->returns, 1, &place, -1, sizeof(TimestampTz),
                                       FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &has_stayed);
    return has_stayed || start < DatumGetTimestampTz(returned);
}

const Resources *node_past_capacity(const NodePast *past, int64 reservation, Span during) {
    NG_FOREACH (former, past->items, reservation > 0 ? past->count : 0)
        if (former->until >= during.end || was_booked(former, reservation, during.start))
            return &former->capacity;
    return NULL;
}

void node_past_note_return(int64 reservation, int64 node, Instant since) {
    static SqlQuery query = {
        "UPDATE nodegroup._past_nodes SET returns[array_position(reservations, $1)] = $3"
        " WHERE node_id = $2 AND $1 = ANY (reservations)"
        " AND returns[array_position(reservations, $1)] IS NULL",
        {INT8OID, INT8OID, TIMESTAMPTZOID}};
    Datum values[] = {Int64GetDatum(reservation), Int64GetDatum(node), TimestampTzGetDatum(since)};

    query_run_as_owner(&query, (QueryRun){.values = values, .snapshot = GetLatestSnapshot()});
}
