/* Keeps plain SQL on nodes and metrics to the rules that the functions follow. */
#include "tables/nodes/node_tables.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/trigger_call.h"
#include "tables/device_values.h"
#include "tables/later_columns.h"
#include "tables/nodes/node_ids.h"
#include "tables/nodes/node_values.h"
#include "tables/turnarounds.h"
#include "tables/nodes/vocabulary.h"

typedef struct RowChange {
    TupleTableSlot *before; /* NULL for an INSERT */
    TupleTableSlot *after;
    HeapTuple tuple;
    int count;
    int columns[NODES_COLUMN_REASON];
    Datum values[NODES_COLUMN_REASON];
    bool nulls[NODES_COLUMN_REASON];
} RowChange;

/* What a row trigger keeps from one row of a statement to the next. */
typedef struct StatementMemory {
    int64 unused_from; /* Neither metrics nor allocations have an id above this one. */
} StatementMemory;

/* Runs once per statement, so that a column that was dropped or retyped is never misread. */
static void check_row_trigger(FunctionCallInfo fcinfo, Oid table, const Oid *types, int count) {
    TriggerData *trigger = trigger_call_on(fcinfo, table);
    TupleDesc layout = RelationGetDescr(trigger->tg_relation);

    if (!TRIGGER_FIRED_BEFORE(trigger->tg_event) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
        TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
        trigger_call_refuse();
    for (int i = 0; i < count; i++)
        if (i >= layout->natts || TupleDescAttr(layout, i)->atttypid != types[i])
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column %d of table \"%s\" has been altered", i + 1,
                           RelationGetRelationName(trigger->tg_relation)));

    StatementMemory *memory = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(StatementMemory));
    *memory = (StatementMemory){.unused_from = PG_INT64_MAX};
    fcinfo->flinfo->fn_extra = memory;
}

static RowChange begin_change(const TriggerData *trigger) {
    RowChange change = {.after = trigger->tg_trigslot, .tuple = trigger->tg_trigtuple};

    if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)) {
        change.before = trigger->tg_trigslot;
        change.after = trigger->tg_newslot;
        change.tuple = trigger->tg_newtuple;
        slot_getallattrs(change.before);
    }
    slot_getallattrs(change.after);
    vocabulary_refresh();
    return change;
}

static Datum finish_change(RowChange *change) {
    if (change->count == 0)
        return PointerGetDatum(change->tuple);
    return PointerGetDatum(
        heap_modify_tuple_by_cols(change->tuple, change->after->tts_tupleDescriptor, change->count,
                                  change->columns, change->values, change->nulls));
}

static void replace_column(RowChange *change, int column, Datum value) {
    change->columns[change->count] = column;
    change->values[change->count++] = value;
}

static const Datum *value_in(const TupleTableSlot *row, int column) {
    return row && !row->tts_isnull[column - 1] ? &row->tts_values[column - 1] : NULL;
}

/* Compares the bytes, since an earlier trigger may have set a column that the UPDATE did not. */
static bool is_untouched(const RowChange *change, int column) {
    const Datum *before = value_in(change->before, column);
    const Datum *after = value_in(change->after, column);
    Form_pg_attribute type = TupleDescAttr(change->after->tts_tupleDescriptor, column - 1);

    return before && after && datumIsEqual(*before, *after, type->attbyval, type->attlen);
}

static bool normalize_document(RowChange *change, int column, DocumentKind kind, NgError *error) {
    if (is_untouched(change, column))
        return true;

    const Datum *before = value_in(change->before, column);
    const Datum *after = value_in(change->after, column);
    Jsonb *written = after ? DatumGetJsonbP(*after) : NULL;
    Jsonb *document = written ? written : node_empty_document();

    if (!node_normalize_document(&document, kind, before ? DatumGetJsonbP(*before) : NULL, error))
        return false;
    if (document != written)
        replace_column(change, column, JsonbPGetDatum(document));
    return true;
}

static bool normalize_capacity(RowChange *change, NgError *error) {
    if (is_untouched(change, NODES_COLUMN_CAPACITY))
        return true;

    const Datum *after = value_in(change->after, NODES_COLUMN_CAPACITY);
    Datum capacity = after ? *after : resources_to_datum(&(Resources){0});

    if (!node_normalize_capacity(&capacity, value_in(change->before, NODES_COLUMN_CAPACITY), error))
        return false;
    if (!after || capacity != *after)
        replace_column(change, NODES_COLUMN_CAPACITY, capacity);
    return true;
}

static Datum capacity_in(const RowChange *change) {
    for (int i = 0; i < change->count; i++)
        if (change->columns[i] == NODES_COLUMN_CAPACITY)
            return change->values[i];
    return *value_in(change->after, NODES_COLUMN_CAPACITY);
}

/* Of two replacements of one column, the later one counts. */
static bool normalize_devices(RowChange *change, NgError *error) {
    int column = later_column(change->after->tts_tupleDescriptor, LATER_DEVICES) + 1;

    if (!column || !value_in(change->after, column) ||
        (is_untouched(change, column) && is_untouched(change, NODES_COLUMN_CAPACITY)))
        return true;

    Jsonb *devices = devices_in_row(change->after);
    Resources capacity = resources_from_datum(capacity_in(change));
    int64 id = change->before ? DatumGetInt64(*value_in(change->before, NODES_COLUMN_ID)) : 0;

    if (!node_normalize_devices(
            id, &devices, change->before ? devices_in_row(change->before) : NULL, &capacity, error))
        return false;
    change->nulls[change->count] = !devices;
    replace_column(change, column, PointerGetDatum(devices));
    replace_column(change, NODES_COLUMN_CAPACITY, resources_to_datum(&capacity));
    return true;
}

static bool check_id(const RowChange *change, NgError *error) {
    return !change->before || is_untouched(change, NODES_COLUMN_ID) ||
           ng_fail(error, NG_UNSUPPORTED, "a node's id cannot be changed");
}

static void prepare_new_id(const RowChange *change, Datum name, StatementMemory *memory) {
    const Datum *id = change->before ? NULL : value_in(change->after, NODES_COLUMN_ID);

    if (id && DatumGetInt64(*id) <= memory->unused_from &&
        node_id_prepare(DatumGetInt64(*id), name))
        memory->unused_from = DatumGetInt64(*id);
}

PG_FUNCTION_INFO_V1(nodegroup_normalize_node);
Datum nodegroup_normalize_node(PG_FUNCTION_ARGS) {
    if (!fcinfo->flinfo->fn_extra) {
        Oid types[] = {INT8OID, TEXTOID, JSONBOID, node_tables_resources_type(), JSONBOID};
        check_row_trigger(fcinfo, node_tables_nodes(), types, lengthof(types));
    }

    RowChange change = begin_change((TriggerData *)fcinfo->context);
    const Datum *name_datum = value_in(change.after, NODES_COLUMN_NAME);
    if (!name_datum) /* The NOT NULL constraint will refuse the row. */
        return finish_change(&change);

    text *name = DatumGetTextPP(*name_datum);
    NgError error = {0};
    if (!node_check_name(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name), &error))
        ng_raise(&error);
    if (!check_id(&change, &error) ||
        !normalize_document(&change, NODES_COLUMN_PROPERTIES, DOCUMENT_PROPERTIES, &error) ||
        !normalize_capacity(&change, &error) || !normalize_devices(&change, &error) ||
        !normalize_document(&change, NODES_COLUMN_LOAD_SCALING, DOCUMENT_LOAD_SCALING, &error)) {
        node_blame(&error, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
        ng_raise(&error);
    }
    turnaround_check_row(change.after);
    prepare_new_id(&change, *name_datum, fcinfo->flinfo->fn_extra);
    return finish_change(&change);
}

PG_FUNCTION_INFO_V1(nodegroup_normalize_metrics);
Datum nodegroup_normalize_metrics(PG_FUNCTION_ARGS) {
    if (!fcinfo->flinfo->fn_extra) {
        Oid types[] = {INT8OID, TIMESTAMPTZOID, JSONBOID};
        check_row_trigger(fcinfo, node_tables_metrics(), types, lengthof(types));
    }

    RowChange change = begin_change((TriggerData *)fcinfo->context);
    const Datum *reported_at = value_in(change.after, METRICS_COLUMN_REPORTED_AT);
    NgError error = {0};

    if (reported_at && TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(*reported_at)))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("reported_at must be finite"));
    if (!normalize_document(&change, METRICS_COLUMN_METRICS, DOCUMENT_METRICS, &error))
        ng_raise(&error);
    return finish_change(&change);
}
