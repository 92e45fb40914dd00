/* Looks up single links, nodes and mappings by their indexes, which is quicker than a query. */
#ifndef NODEGROUP_ATTACH_LOOKUP_H
#define NODEGROUP_ATTACH_LOOKUP_H

#include "connect/attach/attach_batch.h"

/* The mapping that a source is attached with, or NULL. */
Jsonb *attach_stored_mapping(Oid source);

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

typedef struct AttachNode {
    int64 id; /* This is zero if there is no such node. */
    const char *name;
    bool is_open; /* It is available and has no reason. */
} AttachNode;

AttachNode attach_node_by_id(const AttachLookup *lookup, int64 node_id);
AttachNode attach_node_named(const AttachLookup *lookup, const char *name);

/* Adds an entry with no rows for each link of the source that the batch lacks, and lists them. */
List *attach_missing_entries(AttachBatch *batch, Snapshot snapshot);

#endif
