/*
 * Reads and writes of the mirror's tables. They see the latest committed rows at any isolation
 * level, since the writer of a source should not fail on a node that changed after its snapshot.
 */
#ifndef NODEGROUP_ATTACH_LINKS_H
#define NODEGROUP_ATTACH_LINKS_H

#include "connect/attach/attach_batch.h"

#include "pg/run_as.h"

/* Becomes the owner of the extension's tables. */
RunAs attach_as_owner(void);

/* The latest one, which shows this transaction's work so far. */
Snapshot attach_register_snapshot(void);

/* The mapping that a source is attached with, or NULL. */
Jsonb *attach_stored_mapping(Oid source);

/* A command whose $1 is the source and whose $2, if used, is the text. Needs SPI. */
void attach_run(const char *command, Oid source, const char *text);

/*
 * A command that reads the entries from ATTACH_ENTRIES. $1 is the source. The terms that the
 * mapping writes are $11 (properties), $12 (capacity) and $13 (metrics), each NULL for all.
 */
#define ATTACH_ENTRIES                                                                             \
    " unnest($2, $3, $4, $5, $6, $7, $8, $9, $10)"                                                 \
    " AS e (key, node_id, name, properties, capacity, metrics, available, error, copies) "
#define ATTACH_LINKED_ENTRIES                                                                      \
    ATTACH_ENTRIES "JOIN nodegroup._attached_rows l ON l.key = e.key AND l.source = $1 "
void attach_run_entries(const char *command, const AttachBatch *batch, List *entries);

typedef struct AttachLink {
    bool has_error;
    Oid source;
    int64 node_id; /* or 0 */
    int copies;    /* 0 if the row is gone and only a reservation keeps its node */
} AttachLink;

typedef struct AttachLookup {
    Relation links, nodes;
    Oid link_by_key, link_by_node, node_by_id, node_by_name;
    Snapshot snapshot;
} AttachLookup;

AttachLookup attach_lookup_begin(void);
void attach_lookup_end(AttachLookup *lookup);

AttachLink attach_link_by_key(const AttachLookup *lookup, Oid source, const char *key);
AttachLink attach_link_by_node(const AttachLookup *lookup, int64 node_id);
bool attach_node_exists(const AttachLookup *lookup, int64 node_id);

/* The node's id, or 0. */
int64 attach_node_named(const AttachLookup *lookup, const char *name);

/* Adds an entry with no rows for each link of the source that the batch lacks, and lists them. */
List *attach_missing_entries(AttachBatch *batch, Snapshot snapshot);

#endif
