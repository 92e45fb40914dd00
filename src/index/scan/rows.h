/* Reads the rows of the three source tables under a snapshot. */
#ifndef NODEGROUP_ROWS_H
#define NODEGROUP_ROWS_H

#include "index/scan/tables.h"

#include "executor/tuptable.h"

#include "core/base/id_list.h"

/* Gets a deformed row, in a memory context that is reset afterwards. */
typedef void (*RowReader)(void *state, TupleTableSlot *row);

/* Where an index says that a node's row lies. */
typedef struct RowPlace {
    int64 id;
    ItemPointerData place;
} RowPlace;

/*
 * The caller sets the members before `scans`. Scans are opened as needed, and ended by rows_close.
 */
typedef struct Rows {
    const Tables *tables;
    Snapshot snapshot;
    Instant cutoff;         /* Allocations whose turnaround ends by then are left out. */
    unsigned queried;       /* A bit for each source that rows_read_all reads under row security. */
    const IdList *released; /* If set, the allocations of these reservations are left out. */
    const struct Endings *endings; /* If set, these reservations end early. */
    const char *const *queries; /* If set, these stand in for the queried sources. $1 is cutoff. */
    Instant horizon; /* If set, rows_read_node may leave out allocations that start from then. */
    Instant released_at; /* If set, released allocations end then, and leave their turnaround. */

    IndexScanDesc scans[SOURCE_COUNT];
    TupleTableSlot *slots[SOURCE_COUNT];
    RowPlace last_found[SOURCE_COUNT];
    MemoryContext row_context;
} Rows;

void rows_read_all(Rows *rows, IndexTable source, RowReader read, void *state);

/* False if the node has no row there. */
bool rows_read_node(Rows *rows, IndexTable source, int64 id, RowReader read, void *state);

void rows_close(Rows *rows);

#endif
