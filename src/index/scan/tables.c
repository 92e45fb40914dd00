#include "index/scan/tables.h"

#include <sys/stat.h>

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/access_level.h"
#include "pg/extension.h"
#include "tables/nodes/node_tables.h"

#define CAPTURE_PREFIX "nodegroup_capture_"
#define RESOURCES_TYPE 1 /* stands for a type whose OID is not fixed */

typedef struct TableLayout {
    const char *name, *by_key;
    Oid types[12]; /* of the leading columns, up to a zero */
} TableLayout;

static const TableLayout layouts[TABLE_COUNT] = {
    {"nodes", "nodes_pkey", {INT8OID, TEXTOID, JSONBOID, RESOURCES_TYPE, JSONBOID, BOOLOID}},
    {"allocations",
     "allocations_by_node",
     {INT8OID, TEXTOID, RESOURCES_TYPE, TSTZRANGEOID, BOOLOID, INT8OID, BOOLOID, TEXTARRAYOID,
      INT4OID, INT4OID, JSONBOID}},
    {"metrics", "metrics_pkey", {INT8OID, TIMESTAMPTZOID, JSONBOID}},
    {"_node_changes", "_node_changes_xid_idx", {INT8OID, INT8OID, BYTEAOID}},
    {"_metric_changes", "_metric_changes_xid_idx", {INT8OID, INT8OID, BYTEAOID}},
};

static const char *const index_names[INDEX_COUNT] = {
    "allocations_by_end", "allocations_with_turnaround", "allocations_long",
    "allocations_holding_groups", "nodes_by_property"};

static Tables known;
static uint64 invalidations = 1, known_as_of;

static void on_relation_change(Datum unused, Oid relation) {
    for (int i = 0; i < TABLE_COUNT; i++)
        invalidations += !OidIsValid(relation) || relation == known.identity.tables[i];
}

static bool tables_may_have_changed(void) {
    return invalidations != known_as_of;
}

static __attribute__((noreturn)) void damaged(const char *name) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("relation \"nodegroup.%s\" is missing or has been altered", name),
            errhint("Undo the change. Columns cannot be dropped or retyped."));
}

static Oid find_relation(const char *name, Oid schema) {
    Oid relation = get_relname_relid(name, schema);
    if (!OidIsValid(relation))
        damaged(name);
    return relation;
}

/* Rows are read without the executor, so a retyped column would be misread. */
static void check_layout(Relation table, const TableLayout *layout) {
    TupleDesc columns = RelationGetDescr(table);
    for (int i = 0; layout->types[i]; i++) {
        Oid type =
            layout->types[i] == RESOURCES_TYPE ? node_tables_resources_type() : layout->types[i];
        if (i >= columns->natts || TupleDescAttr(columns, i)->atttypid != type)
            damaged(layout->name);
    }
}

static CatalogRow catalog_row_of(HeapTuple row) {
    CatalogRow found = {.place = row->t_self, .xmin = HeapTupleHeaderGetRawXmin(row->t_data)};

    known.altered |= TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
    return found;
}

/* The system cache will not do, since it may lag behind a commit that a snapshot already sees. */
static SysScanDesc scan_catalog(Relation catalog, Oid btree, AttrNumber column, Oid value) {
    ScanKeyData key;
    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
    return systable_beginscan(catalog, btree, true, NULL, 1, &key);
}

static void read_class(IndexTable which) {
    Relation catalog = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan =
        scan_catalog(catalog, ClassOidIndexId, Anum_pg_class_oid, known.identity.tables[which]);
    HeapTuple row = systable_getnext(scan);

    if (!row)
        damaged(layouts[which].name);
    known.identity.files[which] = ((Form_pg_class)GETSTRUCT(row))->relfilenode;
    known.catalog_rows[which] = catalog_row_of(row);
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
}

static void read_triggers(IndexTable source) {
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    SysScanDesc scan = scan_catalog(catalog, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid,
                                    known.identity.tables[source]);
    int found = 0;

    for (HeapTuple row; found < CAPTURE_TRIGGERS && (row = systable_getnext(scan));) {
        Form_pg_trigger trigger = (Form_pg_trigger)GETSTRUCT(row);
        int place = (int)source * CAPTURE_TRIGGERS + found;

        if (strncmp(NameStr(trigger->tgname), CAPTURE_PREFIX, strlen(CAPTURE_PREFIX)) != 0 ||
            trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
            continue;
        known.catalog_rows[TABLE_COUNT + place] = catalog_row_of(row);
        known.identity.trigger_xmins[place] = known.catalog_rows[TABLE_COUNT + place].xmin;
        found++;
    }
    known.captured &= found == CAPTURE_TRIGGERS;
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
}

/* The server writes this file when it creates a database, on a standby too, and never again. */
static void read_database(void) {
    const char *path = psprintf("%s/PG_VERSION", DatabasePath);
    struct stat file;

    if (stat(path, &file) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not stat file \"%s\": %m", path));
    known.identity.database_created = file.st_mtim;
}

static bool read_catalogs(void) {
    Oid schema = get_namespace_oid("nodegroup", true);

    if (!OidIsValid(get_extension_oid("nodegroup", true)))
        return false;
    extension_check_version();
    memset(&known, 0, sizeof(known));
    known.captured = true;
    for (IndexTable i = 0; i < TABLE_COUNT; i++) {
        known.identity.tables[i] = find_relation(layouts[i].name, schema);
        Relation table = try_table_open(known.identity.tables[i], AccessShareLock);
        if (!table)
            return false;
        check_layout(table, &layouts[i]);
        table_close(table, NoLock);
        known.by_key[i] = find_relation(layouts[i].by_key, schema);
    }
    for (TableIndex i = 0; i < INDEX_COUNT; i++)
        known.indexes[i] = find_relation(index_names[i], schema);

    InvalidateCatalogSnapshot();
    for (IndexTable i = 0; i < TABLE_COUNT; i++)
        read_class(i);
    for (IndexTable i = 0; i < SOURCE_COUNT; i++)
        read_triggers(i);
    read_database();
    return true;
}

bool tables_lock(Tables *tables) {
    static bool listening;

    if (!listening) {
        CacheRegisterRelcacheCallback(on_relation_change, (Datum)0);
        listening = true;
    }
    for (int i = 0; i < TABLE_COUNT && !tables_may_have_changed(); i++)
        LockRelationOid(known.identity.tables[i], AccessShareLock);
    AcceptInvalidationMessages();
    while (tables_may_have_changed()) {
        uint64 heard = invalidations;
        if (!read_catalogs())
            return false;
        known_as_of = heard;
    }
    extension_check_version();
    *tables = known;
    return true;
}

void tables_lock_btrees(const Tables *tables) {
    for (IndexTable i = 0; i < TABLE_COUNT; i++)
        LockRelationOid(tables->by_key[i], AccessShareLock);
    LockRelationOid(tables->indexes[INDEX_ALLOCATIONS_BY_END], AccessShareLock);
    LockRelationOid(tables->indexes[INDEX_WITH_TURNAROUND], AccessShareLock);
    LockRelationOid(tables->indexes[INDEX_LONG_ALLOCATIONS], AccessShareLock);
}

bool tables_check_access(const Tables *tables, IndexTable source) {
    Oid table = tables->identity.tables[source];
    AclResult result = pg_class_aclcheck(table, GetUserId(), ACL_SELECT);

    if (result != ACLCHECK_OK)
        access_level_refuse(layouts[source].name, "viewer");
    return check_enable_rls(table, InvalidOid, false) == RLS_ENABLED;
}

static bool sees_catalog_rows(Oid catalog_id, const CatalogRow *catalog_rows, int count,
                              Snapshot snapshot) {
    Relation catalog = table_open(catalog_id, AccessShareLock);
    BlockNumber blocks = RelationGetNumberOfBlocks(catalog);
    bool sees = true;

    for (int i = 0; i < count && sees; i++) {
        HeapTupleData row = {.t_self = catalog_rows[i].place};
        Buffer buffer;

        /*
         * VACUUM FULL may have moved the row, and shortened the catalog, without an invalidation.
         */
        sees = ItemPointerGetBlockNumber(&row.t_self) < blocks &&
               heap_fetch(catalog, snapshot, &row, &buffer, false);
        if (sees) {
            sees = HeapTupleHeaderGetRawXmin(row.t_data) == catalog_rows[i].xmin;
            ReleaseBuffer(buffer);
        }
    }
    table_close(catalog, AccessShareLock);
    return sees;
}

bool tables_match_snapshot(const Tables *tables, Snapshot snapshot) {
    bool matches =
        tables->captured &&
        sees_catalog_rows(RelationRelationId, tables->catalog_rows, TABLE_COUNT, snapshot) &&
        sees_catalog_rows(TriggerRelationId, &tables->catalog_rows[TABLE_COUNT],
                          CATALOG_ROW_COUNT - TABLE_COUNT, snapshot);
    invalidations += !matches;
    return matches;
}

IndexScanDesc tables_begin_scan(Relation table, Oid btree, Snapshot snapshot, int key_count) {
#if PG_VERSION_NUM >= 180000
    return index_beginscan(table, index_open(btree, AccessShareLock), snapshot, NULL, key_count, 0);
#else
    return index_beginscan(table, index_open(btree, AccessShareLock), snapshot, key_count, 0);
#endif
}

void tables_end_scan(IndexScanDesc scan) {
    Relation btree = scan->indexRelation;
    index_endscan(scan);
    index_close(btree, NoLock);
}
