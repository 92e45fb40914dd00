#include "reservation/truth.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "index/view.h"
#include "inventory/node_tables.h"
#include "inventory/node_values.h"
#include "inventory/run_as.h"
#include "types/window_datum.h"

void truth_open(Truth *truth, Span range) {
    *truth = (Truth){.context = CurrentMemoryContext, .range = range};
    view_lock_tables(&truth->tables);
    CommandCounterIncrement();
    truth->rows = (Rows){&truth->tables, RegisterSnapshot(GetLatestSnapshot()), range.start};
}

void truth_close(Truth *truth) {
    rows_close(&truth->rows);
    UnregisterSnapshot(truth->rows.snapshot);
}

static Jsonb *properties_in(const TupleTableSlot *row) {
    int at = NODES_COLUMN_PROPERTIES - 1;
    return row->tts_isnull[at] ? node_empty_document() : DatumGetJsonbP(row->tts_values[at]);
}

typedef struct Reading {
    Truth *truth;
    TrueNode node;
    Allocations *found;
} Reading;

static void read_node(void *state, TupleTableSlot *row) {
    Reading *reading = state;
    const Datum *values = row->tts_values;

    if (row->tts_isnull[NODES_COLUMN_NAME - 1] || row->tts_isnull[NODES_COLUMN_CAPACITY - 1])
        return;
    MemoryContextSwitchTo(reading->truth->context);
    reading->node.name = TextDatumGetCString(values[NODES_COLUMN_NAME - 1]);
    reading->node.properties = DatumGetJsonbPCopy(JsonbPGetDatum(properties_in(row)));
    reading->node.capacity = resources_from_datum(
        PointerGetDatum(PG_DETOAST_DATUM_COPY(values[NODES_COLUMN_CAPACITY - 1])));
    reading->node.available = DatumGetBool(values[NODES_COLUMN_AVAILABLE - 1]);
}

TrueNode truth_node(Truth *truth, int64 id) {
    Reading reading = {truth, {id}};
    rows_read_node(&truth->rows, TABLE_NODES, id, read_node, &reading);
    return reading.node;
}

static void read_allocation(Reading *reading, Relation table, TupleTableSlot *row) {
    Truth *truth = reading->truth;
    int during = ALLOCATIONS_COLUMN_DURING - 1;

    if (row->tts_isnull[during] ||
        window_from_datum(row->tts_values[during]).start >= truth->range.end)
        return;
    if (truth->unseen_by && table_tuple_satisfies_snapshot(table, row, truth->unseen_by))
        return;
    MemoryContextSwitchTo(truth->context);
    allocations_add(reading->found, allocation_from_columns(row->tts_values, row->tts_isnull));
}

static void read_node_allocation(void *state, TupleTableSlot *row) {
    Reading *reading = state;
    read_allocation(reading, reading->truth->rows.scans[TABLE_ALLOCATIONS]->heapRelation, row);
}

void truth_allocations(Truth *truth, int64 node_id, Allocations *found) {
    Reading reading = {truth, .found = found};
    rows_read_node(&truth->rows, TABLE_ALLOCATIONS, node_id, read_node_allocation, &reading);
}

void truth_group_holders(Truth *truth, Allocations *found) {
    Relation table = table_open(truth->tables.identity.tables[TABLE_ALLOCATIONS], NoLock);
    IndexScanDesc scan = tables_begin_scan(table, run_as_relation("allocations_holding_groups"),
                                           truth->rows.snapshot, 1);
    TupleTableSlot *row = table_slot_create(table, NULL);
    Reading reading = {truth, .found = found};
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
                TimestampTzGetDatum(truth->range.start));
    index_rescan(scan, &key, 1, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, row)) {
        slot_getallattrs(row);
        read_allocation(&reading, table, row);
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
}

typedef struct Values {
    int count;
    JsonbValue *items;
} Values;

static Values values_of(Jsonb *properties, const char *property) {
    JsonbValue *value =
        JB_ROOT_IS_OBJECT(properties)
            ? getKeyJsonValueFromContainer(&properties->root, property, (int)strlen(property), NULL)
            : NULL;
    if (!value || value->type != jbvBinary)
        return (Values){value != NULL, value};

    JsonbContainer *array = value->val.binary.data;
    Values values = {JsonContainerIsArray(array) ? (int)JsonContainerSize(array) : 0};
    values.items = NG_NEW(JsonbValue, values.count);
    for (int i = 0; i < values.count; i++)
        values.items[i] = *getIthJsonbValueFromContainer(array, (uint32)i);
    return values;
}

static bool same_value(const JsonbValue *a, const JsonbValue *b) {
    if (a->type != b->type)
        return false;
    if (a->type == jbvString)
        return a->val.string.len && a->val.string.len == b->val.string.len &&
               memcmp(a->val.string.val, b->val.string.val, (size_t)a->val.string.len) == 0;
    if (a->type == jbvNumeric)
        return DatumGetBool(DirectFunctionCall2(numeric_eq, NumericGetDatum(a->val.numeric),
                                                NumericGetDatum(b->val.numeric)));
    return a->type == jbvBool && a->val.boolean == b->val.boolean;
}

static bool have_common_value(Values a, Values b) {
    for (int i = 0; i < a.count; i++)
        for (int k = 0; k < b.count; k++)
            if (same_value(&a.items[i], &b.items[k]))
                return true;
    return false;
}

bool truth_holds_group(const Allocation *holder, const TrueNode *its_node, const TrueNode *node) {
    for (int i = 0; i < holder->exclusive_groups.count && its_node->name && node->name; i++) {
        const char *property = holder->exclusive_groups.names[i];
        if (have_common_value(values_of(its_node->properties, property),
                              values_of(node->properties, property)))
            return true;
    }
    return false;
}

static int compare_ids(const void *a, const void *b) {
    int64 left = *(const int64 *)a, right = *(const int64 *)b;
    return (left > right) - (left < right);
}

static void sort_ids(NodeIds *ids) {
    if (ids->count < 2)
        return;
    qsort(ids->items, ids->count, sizeof(int64), compare_ids);
    ids->count = qunique(ids->items, ids->count, sizeof(int64), compare_ids);
}

/* The values of one property whose groups are held. */
typedef struct HeldGroups {
    const char *property;
    Values values;
    int capacity;
} HeldGroups;

typedef struct Concerned {
    MemoryContext context;
    List *held;
    NodeIds ids;
} Concerned;

static void hold(Concerned *concerned, const TrueNode *node, const char *property) {
    Values values = values_of(node->properties, property);
    HeldGroups *groups = NULL;
    ListCell *cell;

    foreach (cell, concerned->held)
        if (strcmp(((HeldGroups *)lfirst(cell))->property, property) == 0)
            groups = lfirst(cell);
    if (!groups) {
        groups = NG_NEW(HeldGroups, 1);
        groups->property = property;
        concerned->held = lappend(concerned->held, groups);
    }
    for (int i = 0; i < values.count; i++)
        if (!have_common_value(groups->values, (Values){1, &values.items[i]}))
            NG_PUSH(groups->values.items, groups->values.count, groups->capacity, values.items[i]);
}

static void add_if_in_held_group(void *state, TupleTableSlot *row) {
    Concerned *concerned = state;
    Jsonb *properties = properties_in(row);
    ListCell *cell;

    foreach (cell, concerned->held) {
        const HeldGroups *groups = lfirst(cell);
        if (!have_common_value(groups->values, values_of(properties, groups->property)))
            continue;
        MemoryContextSwitchTo(concerned->context);
        NG_PUSH(concerned->ids.items, concerned->ids.count, concerned->ids.capacity,
                DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]));
        return;
    }
}

static void add_held_groups(Concerned *concerned, const Allocations *allocations) {
    TrueNode node = {0};
    Truth truth;

    truth_open(&truth, allocations_range(allocations));
    ALLOCATIONS_FOREACH (row, allocations) {
        if (row->exclusive_groups.count && node.id != row->node_id)
            node = truth_node(&truth, row->node_id);
        for (int i = 0; i < row->exclusive_groups.count && node.name; i++)
            hold(concerned, &node, row->exclusive_groups.names[i]);
    }
    rows_read_all(&truth.rows, TABLE_NODES, add_if_in_held_group, concerned);
    truth_close(&truth);
}

NodeIds truth_nodes_concerned(const Allocations *allocations) {
    Concerned concerned = {CurrentMemoryContext};

    ALLOCATIONS_FOREACH (row, allocations)
        NG_PUSH(concerned.ids.items, concerned.ids.count, concerned.ids.capacity, row->node_id);
    if (allocations_hold_groups(allocations))
        add_held_groups(&concerned, allocations);
    sort_ids(&concerned.ids);
    return concerned.ids;
}
