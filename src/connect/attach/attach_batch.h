/*
 * What a statement changed in a source, or all that a source holds, by key. The table
 * _attached_rows has a link for each key, which leads to its node or says why there is none.
 */
#ifndef NODEGROUP_ATTACH_BATCH_H
#define NODEGROUP_ATTACH_BATCH_H

#include "connect/attach/attach_mapping.h"

#include "core/base/name_table.h"

typedef struct AttachEntry {
    AttachRecord record; /* of the first usable row added */
    int added, removed;  /* rows with this key; once settled, `added` is how many there are */
    bool removed_first;
    bool doubtful; /* only reading the source can tell what it holds for this key */
    bool is_plain; /* the events tell it, as long as its link still counts `copies_before` */
    int copies_before;

    int64 node_id; /* or 0 */
    bool blocked;  /* another node has its name, perhaps only until later in the batch */
    const char *failure;
} AttachEntry;

typedef struct AttachBatch {
    Oid source;
    const AttachMapping *mapping;
    MemoryContext context, scratch;
    NameTable keys;
    List *entries; /* numbered like the keys */

    /* Catches errors and pins them on single rows, at the price of more subtransactions. */
    bool careful;
} AttachBatch;

/* Lives in the current memory context. */
AttachBatch *attach_batch_create(Oid source, const AttachMapping *mapping, bool careful);

/* Finds or adds. */
AttachEntry *attach_batch_entry(AttachBatch *batch, const char *key);

/* NULL if absent. */
AttachEntry *attach_batch_find(AttachBatch *batch, const char *key);

/* To a careful batch, a row whose key cannot be read has none. */
const char *attach_batch_key(const AttachBatch *batch, TupleTableSlot *row,
                             const AttrNumber *columns);

void attach_batch_add(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns);
void attach_batch_remove(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns);

/* Like subtransaction_catch, but tries again after a lost race and returns only the message. */
const char *attach_attempt(void (*action)(void *), void *argument);

/* Writes settled entries to nodes, metrics and the links. Needs attach_as_owner and SPI. */
void attach_apply(AttachBatch *batch, List *entries);

#endif
