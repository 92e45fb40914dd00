#include "index/scan/group_reader.h"

#include "access/itup.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "pg/bitmap_scan.h"
#include "pg/json_value.h"
#include "tables/nodes/node_tables.h"
#include "tables/nodes/node_values.h"

/* Holders are counted only up to here. So many take longer to read than most groups do. */
#define MANY_HOLDERS 512

typedef struct NodeGroup {
    const char *property;
    const PropertyValue *value;
} NodeGroup;

typedef struct RowRelay {
    GroupReader *reader;
    RowReader read;
    void *state;
} RowRelay;

/* The places of the group's nodes, or none if it has been visited. */
static RowPlaces visit(GroupReader *reader, const NodeGroup *group) {
    JsonbValue name = json_string(group->property), value = node_property_json(group->value);
    const char *text = node_group_key(group->property, group->value);
    JsonbParseState *object = NULL;
    int known = reader->visited.count;
    ScanKeyData key;

    if (name_table_intern(&reader->visited, text, strlen(text)) < known)
        return (RowPlaces){0};

    /* jsonb_path_ops gives a value the same entry whether it is in an array or not. */
    pushJsonbValue(&object, WJB_BEGIN_OBJECT, NULL);
    pushJsonbValue(&object, WJB_KEY, &name);
    pushJsonbValue(&object, WJB_VALUE, &value);
    ScanKeyInit(&key, 1, JsonbContainsStrategyNumber, F_JSONB_CONTAINS,
                JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, NULL))));
    return bitmap_scan(reader->rows->tables->indexes[INDEX_NODES_BY_PROPERTY],
                       reader->rows->snapshot, &key);
}

static void read_nodes(GroupReader *reader, RowPlaces places, RowReader read, void *state) {
    Relation table = table_open(reader->rows->tables->identity.tables[TABLE_NODES], NoLock);
    IndexFetchTableData *fetch = table_index_fetch_begin(table);
    TupleTableSlot *row = table_slot_create(table, NULL);

    NG_FOREACH (place, places.items, places.count) {
        /* A dirty snapshot may see several versions of the row. */
        bool has_more = false;

        while (
            table_index_fetch_tuple(fetch, place, reader->rows->snapshot, row, &has_more, NULL)) {
            slot_getallattrs(row);
            read(state, row);
            if (!has_more)
                break;
        }
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(row);
    table_index_fetch_end(fetch);
    table_close(table, NoLock);
}

static List *groups_named(Jsonb *properties, const TermList *names) {
    List *groups = NIL;

    NG_FOREACH (name, names->names, names->count) {
        List *values = node_groups_of(properties, *name);

        for (int i = 0; i < list_length(values); i++) {
            NodeGroup *group = palloc(sizeof(NodeGroup));
            *group = (NodeGroup){*name, list_nth(values, i)};
            groups = lappend(groups, group);
        }
    }
    return groups;
}

void group_reader_members(GroupReader *reader, Jsonb *properties, const TermList *names,
                          RowReader read, void *state) {
    List *groups = groups_named(properties, names);
    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    ListCell *cell;

    foreach (cell, groups) {
        RowPlaces members = visit(reader, lfirst(cell));
        if (members.count)
            read_nodes(reader, members, read, state);
    }
    MemoryContextSwitchTo(caller);
}

static IndexScanDesc scan_holders(const GroupReader *reader, int key_count) {
    const Tables *tables = reader->rows->tables;

    return tables_begin_scan(table_open(tables->identity.tables[TABLE_ALLOCATIONS], NoLock),
                             tables->indexes[INDEX_HOLDERS], reader->rows->snapshot, key_count);
}

static void end_scan(IndexScanDesc scan) {
    Relation table = scan->heapRelation;

    tables_end_scan(scan);
    table_close(table, NoLock);
}

static void compare_list(ScanKey key, StrategyNumber strategy, RegProcedure test, Datum list) {
    ScanKeyEntryInitialize(key, 0, 1, strategy, InvalidOid, DEFAULT_COLLATION_OID, test, list);
}

/* Starts on the unfinished allocations that have this exclusive_groups. */
static IndexScanDesc scan_list(const GroupReader *reader, Datum list) {
    IndexScanDesc scan = scan_holders(reader, 2);
    ScanKeyData keys[2];

    compare_list(&keys[0], BTEqualStrategyNumber, F_ARRAY_EQ, list);
    ScanKeyInit(&keys[1], 2, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
                TimestampTzGetDatum(reader->rows->cutoff));
    index_rescan(scan, keys, 2, NULL, 0);
    return scan;
}

static size_t count_holders(const GroupReader *reader, Datum list) {
    IndexScanDesc scan = scan_list(reader, list);
    size_t count = 0;

    while (count < MANY_HOLDERS && index_getnext_tid(scan, ForwardScanDirection))
        count++;
    end_scan(scan);
    return count;
}

/* Finds the distinct values of exclusive_groups by a skip scan, which reads no row. */
static void survey(GroupReader *reader) {
    IndexScanDesc scan = scan_holders(reader, 1);
    Datum list = PointerGetDatum(construct_empty_array(TEXTOID));
    ScanKeyData key;
    bool is_null;

    scan->xs_want_itup = true;
    for (;;) {
        compare_list(&key, BTGreaterStrategyNumber, F_ARRAY_GT, list);
        index_rescan(scan, &key, 1, NULL, 0);
        if (!index_getnext_tid(scan, ForwardScanDirection))
            break;
        list = PointerGetDatum(
            PG_DETOAST_DATUM_COPY(index_getattr(scan->xs_itup, 1, scan->xs_itupdesc, &is_null)));

        size_t count = count_holders(reader, list);
        if (count)
            reader->held_lists = lappend(reader->held_lists, DatumGetPointer(list));
        reader->holder_count += count;
    }
    end_scan(scan);
}

bool group_reader_has_holders(GroupReader *reader) {
    if (!reader->has_surveyed) {
        MemoryContext caller = MemoryContextSwitchTo(reader->context);

        survey(reader);
        reader->has_surveyed = true;
        MemoryContextSwitchTo(caller);
    }
    return reader->held_lists != NIL;
}

static void relay_holder(void *state, TupleTableSlot *row) {
    const RowRelay *relay = state;

    if (row->tts_isnull[ALLOCATIONS_COLUMN_EXCLUSIVE_GROUPS - 1])
        return;
    MemoryContextSwitchTo(relay->reader->context);
    relay->read(relay->state, row);
}

static void read_member(void *state, TupleTableSlot *row) {
    const RowRelay *relay = state;

    rows_read_node(relay->reader->rows, TABLE_ALLOCATIONS,
                   DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]), relay_holder, state);
}

static void read_all_holders(RowRelay *relay) {
    GroupReader *reader = relay->reader;
    ListCell *cell;

    foreach (cell, reader->held_lists) {
        IndexScanDesc scan = scan_list(reader, PointerGetDatum(lfirst(cell)));
        TupleTableSlot *row = table_slot_create(scan->heapRelation, NULL);

        while (index_getnext_slot(scan, ForwardScanDirection, row)) {
            slot_getallattrs(row);
            relay_holder(relay, row);
            CHECK_FOR_INTERRUPTS();
        }
        ExecDropSingleTupleTableSlot(row);
        end_scan(scan);
    }
    reader->held_lists = NIL;
}

/* It reads the allocations on the group's nodes, or all holders at once if those are fewer. */
void group_reader_holders(GroupReader *reader, Jsonb *properties, RowReader read, void *state) {
    RowRelay relay = {reader, read, state};
    List *groups = NIL;
    ListCell *cell;

    if (!group_reader_has_holders(reader))
        return;
    foreach (cell, reader->held_lists) {
        TermList names = term_list_from_array(PointerGetDatum(lfirst(cell)));
        groups = list_concat(groups, groups_named(properties, &names));
    }

    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    for (int i = 0; i < list_length(groups) && reader->held_lists; i++) {
        RowPlaces members = visit(reader, list_nth(groups, i));

        if (reader->holder_count < Min(members.count, MANY_HOLDERS))
            read_all_holders(&relay);
        else if (members.count)
            read_nodes(reader, members, read_member, &relay);
    }
    MemoryContextSwitchTo(caller);
}
