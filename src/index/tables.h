/* The relations behind the index: finding and locking them, and knowing when they were replaced. */
#ifndef NODEGROUP_INDEX_TABLES_H
#define NODEGROUP_INDEX_TABLES_H

#include "pg/host.h"

#include "access/genam.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

/* In locking order. The first three are the sources, and each is one aspect of a node. */
typedef enum IndexTable {
    TABLE_NODES,
    TABLE_ALLOCATIONS,
    TABLE_METRICS,
    TABLE_NODE_LOG,
    TABLE_METRIC_LOG,
    TABLE_COUNT,
} IndexTable;

#define SOURCE_COUNT 3
#define CAPTURE_TRIGGERS 4 /* on each source */
#define WITNESS_COUNT (TABLE_COUNT + SOURCE_COUNT * CAPTURE_TRIGGERS)

/* An index made under another identity may have missed changes. Compared as bytes. */
typedef struct Identity {
    Oid tables[TABLE_COUNT], files[TABLE_COUNT];
    TransactionId database_xmin;
    TransactionId trigger_xmins[SOURCE_COUNT * CAPTURE_TRIGGERS];
} Identity;

/* A row of pg_class or pg_trigger that the identity was read from. */
typedef struct Witness {
    ItemPointerData place;
    uint16 zero; /* no padding: these are compared as bytes */
    TransactionId xmin;
} Witness;

typedef struct Tables {
    Identity identity;
    Witness witnesses[WITNESS_COUNT];
    Oid by_key[TABLE_COUNT]; /* the btree on node id, or on xid */
    Oid allocations_by_end;
    bool captured; /* every capture trigger is there and always fires */
    bool altered;  /* this transaction wrote a witness */
} Tables;

/* Locks them all for reading. False if the extension is gone; raises if it is damaged or outdated.
 */
bool tables_lock(Tables *tables);

/* Before the index's own lock: REINDEX may hold these, and then ask for that. */
void tables_lock_btrees(const Tables *tables);

/* Raises unless the user may read the source. True if row security applies to it. */
bool tables_check_access(const Tables *tables, IndexTable source);

/*
 * Whether the snapshot sees the very catalog rows that the identity came from. If not, either it
 * is older than they are, or an invalidation is still on its way.
 */
bool tables_match_snapshot(const Tables *tables, Snapshot snapshot);

/* A scan that index_rescan starts. tables_end_scan also closes the btree. */
IndexScanDesc tables_begin_scan(Relation table, Oid btree, Snapshot snapshot, int key_count);
void tables_end_scan(IndexScanDesc scan);

#endif
