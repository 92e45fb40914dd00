/* Looks rows up in an index that yields only bitmaps, such as GIN, under any kind of snapshot. */
#ifndef NODEGROUP_BITMAP_SCAN_H
#define NODEGROUP_BITMAP_SCAN_H

#include "postgres.h"

#include "access/skey.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

typedef struct RowPlaces {
    size_t count, capacity;
    ItemPointerData *items;
} RowPlaces;

/* The places of all rows that may meet the key. The caller tests them, and their visibility. */
RowPlaces bitmap_scan(Oid index, Snapshot snapshot, ScanKey key);

#endif
