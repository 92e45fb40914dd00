#include "pg/bitmap_scan.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "nodes/tidbitmap.h"
#include "utils/memutils.h"

#include "core/base/base.h"

/* Without `offsets`, the bitmap has kept only the page, and any row there may be meant. */
static void add_page(RowPlaces *places, BlockNumber page, const OffsetNumber *offsets, int count) {
    for (int i = 0; i < (offsets ? count : MaxHeapTuplesPerPage); i++) {
        ItemPointerData place;

        ItemPointerSet(&place, page, offsets ? offsets[i] : FirstOffsetNumber + i);
        NG_PUSH(places->items, places->count, places->capacity, place);
    }
}

RowPlaces bitmap_scan(Oid index, Snapshot snapshot, ScanKey key) {
    Relation relation = index_open(index, AccessShareLock);
    TIDBitmap *bitmap = tbm_create(MaxAllocSize, NULL);
    RowPlaces places = {0};
#if PG_VERSION_NUM >= 180000
    IndexScanDesc scan = index_beginscan_bitmap(relation, snapshot, NULL, 1);
#else
    IndexScanDesc scan = index_beginscan_bitmap(relation, snapshot, 1);
#endif

    index_rescan(scan, key, 1, NULL, 0);
    index_getbitmap(scan, bitmap);
    index_endscan(scan);
    index_close(relation, NoLock);

#if PG_VERSION_NUM >= 180000
    TBMPrivateIterator *pages = tbm_begin_private_iterate(bitmap);
    OffsetNumber offsets[TBM_MAX_TUPLES_PER_PAGE];

    for (TBMIterateResult page; tbm_private_iterate(pages, &page);)
        add_page(&places, page.blockno, page.lossy ? NULL : offsets,
                 page.lossy ? 0 : tbm_extract_page_tuple(&page, offsets, lengthof(offsets)));
    tbm_end_private_iterate(pages);
#else
    TBMIterator *pages = tbm_begin_iterate(bitmap);

    for (const TBMIterateResult *page; (page = tbm_iterate(pages));)
        add_page(&places, page->blockno, page->ntuples < 0 ? NULL : page->offsets, page->ntuples);
    tbm_end_iterate(pages);
#endif
    tbm_free(bitmap);
    return places;
}
