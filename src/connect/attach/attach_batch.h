/*
 * What a statement changed in a source, or all that a source holds, by key. The table
 * _attached_rows has a link for each key, which leads to its node or says why there is none.
 */
#ifndef NODEGROUP_ATTACH_BATCH_H
#define NODEGROUP_ATTACH_BATCH_H

#include "connect/attach/attach_record.h"

#include "utils/array.h"
#include "utils/snapshot.h"

#include "core/base/name_table.h"

typedef struct AttachEntry {
    AttachRecord record; /* This is the first usable row that was added. */

    /* These count rows with this key. Once the entry is settled, `added` is how many there are. */
    int added, removed;
    bool removed_first;
    bool knows_past, was_available; /* What the first removed row said, if that could be read. */

    bool needs_scan; /* Only reading the source can tell what it holds for this key. */
    bool is_plain;   /* The events tell it, as long as the link still counts `copies_before`. */
    int copies_before;

    List *tags; /* The rows' values in the columns that `via` names, as attach_tag writes them. */

    int64 node_id; /* This is zero if there is no node. */
    bool is_new;   /* The batch has inserted the node. */
    bool blocked;  /* Another node has the name, perhaps only until later in the batch. */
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

    /* The source had no links when it was read whole, so none need be looked up. */
    bool has_no_links;

    /* There were no nodes either, so the first try locks none and takes each name to be free. */
    bool has_no_nodes;

    /* A view is being read although its reader has made no call, as when a writer commits. */
    bool is_unattended;

    /* A batch that is only compared with the nodes reads them under the snapshot of its scan. */
    Snapshot snapshot;

    /* The entries that equal their nodes will be applied too, which locks the closed ones. */
    bool applies_all;

    /* These are what attach_compare has found. */
    List *differing;           /* the entries that must be applied */
    ArrayBuildState *node_ids; /* the nodes that those would write */
    bool is_out_of_step;       /* Some difference is not listed in attach_errors. */
} AttachBatch;

/* Lives in the current memory context. */
AttachBatch *attach_batch_create(Oid source, const AttachMapping *mapping, bool careful);

/* Returns the key's entry, which it adds if there is none. */
AttachEntry *attach_batch_entry(AttachBatch *batch, const char *key);

/* Returns the key's entry, or NULL. */
AttachEntry *attach_batch_find(AttachBatch *batch, const char *key);

/* To a careful batch, a row whose key cannot be read has none. */
const char *attach_batch_key(const AttachBatch *batch, TupleTableSlot *row,
                             const AttrNumber *columns);

/* These pass over the rows that the mapping's `where` rules out. */
void attach_batch_add(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns);
void attach_batch_remove(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns);

/* Equal values get equal tags, whatever their letter case. So may a few that differ. */
char *attach_tag(const char *column, const char *value);

/* Calls the action on a few thousand entries at a time, and frees what each call has allocated. */
typedef void (*AttachAction)(AttachBatch *batch, List *entries);
void attach_in_chunks(AttachBatch *batch, List *entries, AttachAction action);

#endif
