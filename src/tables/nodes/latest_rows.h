/*
 * Index searches for the triggers that keep the tables consistent. Like the server's checks of
 * foreign keys, they ignore privileges and row security, and they see the latest committed rows at
 * any isolation level. The key columns must be bigint, or text in the collation "C".
 */
#ifndef NODEGROUP_LATEST_ROWS_H
#define NODEGROUP_LATEST_ROWS_H

#include "postgres.h"

#include "access/genam.h"
#include "executor/tuptable.h"
#include "nodes/lockoptions.h"

#define LATEST_MAX_KEY_COLUMNS 2

typedef struct LatestRows {
    Relation table, index;
    int key_count;
    ScanKeyData keys[LATEST_MAX_KEY_COLUMNS];
    Snapshot snapshot;
    IndexScanDesc scan;
    TupleTableSlot *row; /* The row that latest_next has found. */
} LatestRows;

/* Prepares searches by the first `key_count` columns of an index on one of our tables. */
LatestRows latest_open(const char *table, const char *index, int key_count);
void latest_close(LatestRows *rows);

/* These begin a search, for the rows with that key or for those from a bigint upwards. */
void latest_search(LatestRows *rows, const Datum *key);
void latest_search_from(LatestRows *rows, int64 least);
bool latest_next(LatestRows *rows);

/*
 * Finds and locks the row with that unique key, in a mode up to LockTupleNoKeyExclusive. Waits for
 * the transactions that are in the way, and returns false if there is then no such row.
 */
bool latest_lock(LatestRows *rows, const Datum *key, LockTupleMode mode);

#endif
