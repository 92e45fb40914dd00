/* The relations behind the index: finding and locking them, and knowing when they were replaced. */
#ifndef NODEGROUP_INDEX_TABLES_H
#define NODEGROUP_INDEX_TABLES_H

#include "pg/host.h"

#include <time.h>

#include "access/genam.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

/* In locking order. The first three are the index's sources, and the others are its change logs. */
typedef enum IndexTable {
    TABLE_NODES,
    TABLE_ALLOCATIONS,
    TABLE_METRICS,
    TABLE_NODE_LOG,
    TABLE_METRIC_LOG,
    TABLE_COUNT,
} IndexTable;

/* The sources' indexes that are read directly, beside those on node ids. */
typedef enum TableIndex {
    INDEX_ALLOCATIONS_BY_END,
    INDEX_WITH_TURNAROUND,
    INDEX_LONG_ALLOCATIONS,
    INDEX_HOLDERS,
    INDEX_NODES_BY_PROPERTY,
    INDEX_COUNT,
} TableIndex;

#define SOURCE_COUNT 3
#define CAPTURE_TRIGGERS 4 /* Each source has so many. */
#define CATALOG_ROW_COUNT (TABLE_COUNT + SOURCE_COUNT * CAPTURE_TRIGGERS)

/*
 * What changes when rows may have changed without being logged. A copy of the index that was made
 * under another identity is not used. Identities are compared as bytes.
 */
typedef struct TablesIdentity {
    Oid tables[TABLE_COUNT], files[TABLE_COUNT];
    struct timespec database_created;
    TransactionId trigger_xmins[SOURCE_COUNT * CAPTURE_TRIGGERS];
} TablesIdentity;

/* The version of a row of pg_class or pg_trigger that the identity was read from. */
typedef struct CatalogRow {
    ItemPointerData place;
    uint16 zero; /* no padding: these are compared as bytes */
    TransactionId xmin;
} CatalogRow;

typedef struct Tables {
    TablesIdentity identity;
    CatalogRow catalog_rows[CATALOG_ROW_COUNT];
    Oid by_key[TABLE_COUNT]; /* the btree on node id, or on xid */
    Oid indexes[INDEX_COUNT];
    bool captured; /* every capture trigger is there and always fires */
    bool altered;  /* this transaction wrote one of the catalog rows */
} Tables;

/*
 * Locks them all for reading. False if the extension is gone; raises if it is damaged or outdated.
 */
bool tables_lock(Tables *tables);

/* Call this before taking INDEX_LOCK_MEMORY, which REINDEX may ask for while it holds a btree. */
void tables_lock_btrees(const Tables *tables);

/* Raises unless the user may read the source. True if row security applies to it. */
bool tables_check_access(const Tables *tables, IndexTable source);

/*
 * Whether the snapshot sees the very catalog rows that the identity came from. If not, either it
 * is older than they are, an invalidation is still on its way, or a capture trigger is missing.
 */
bool tables_match_snapshot(const Tables *tables, Snapshot snapshot);

/* A scan that index_rescan starts. tables_end_scan also closes the btree. */
IndexScanDesc tables_begin_scan(Relation table, Oid btree, Snapshot snapshot, int key_count);
void tables_end_scan(IndexScanDesc scan);

#endif
