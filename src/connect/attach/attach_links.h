/*
 * Reads and writes of the mirror's tables. They see the latest committed rows at any isolation
 * level, since the writer of a source should not fail on a node that changed after its snapshot.
 */
#ifndef NODEGROUP_ATTACH_LINKS_H
#define NODEGROUP_ATTACH_LINKS_H

#include "connect/attach/attach_batch.h"

#include "pg/query.h"
#include "pg/run_as.h"

/* Becomes the owner of the extension's tables. */
RunAs attach_as_owner(void);

/* Registers the latest snapshot, which also shows this transaction's work so far. */
Snapshot attach_register_snapshot(void);

/* The mapping that a source is attached with, or NULL. */
Jsonb *attach_stored_mapping(Oid source);

/* What `attachments.follows` has said since the source's last refresh. */
bool attach_was_following(Oid source);

/* Runs a command whose $1 is the source and whose $2, if used, is the text. Counts its rows. */
uint64 attach_run(const char *command, Oid source, const char *text);

QueryResult attach_run_query(SqlQuery *query, Datum *values);
Datum attach_text_array(List *texts);

/*
 * Mirrors a writer's changes in a subtransaction: first quickly and, if that fails, with `*careful`
 * set. A conflict with another transaction reaches the writer, and any other failure is listed.
 * So are changes that were loaded from a dump.
 */
void attach_mirror_or_list(Oid source, bool is_loaded, void (*mirror)(void *), void *argument,
                           bool *careful);

/*
 * Runs a command that reads the table `entries`, whose columns are listed in attach_links.c. $1 is
 * the source. The terms that the mapping writes are $2 (properties), $3 (capacity) and $4
 * (metrics), each of which is NULL if it writes them all.
 */
QueryResult attach_run_entries(SqlQuery *command, const AttachBatch *batch, List *entries);

/* Defines such a command. A scan of a table for each chunk of entries would take quadratic time. */
#define ATTACH_COMMAND(name, sql)                                                                  \
    static SqlQuery name = {.text = (sql),                                                         \
                            .types = {REGCLASSOID, TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID},      \
                            .nested_loops = true}

#define ATTACH_LINKED_ENTRIES                                                                      \
    " entries e JOIN nodegroup._attached_rows l ON l.key = e.key AND l.source = $1 "

/* What node `n` is to become by entry `e`. Merging in SQL loses no concurrent update. */
#define ATTACH_MERGED(stored, terms, given) "(coalesce(" stored " - " terms ", '{}') || " given ")"
#define ATTACH_NEW_TERMS                                                                           \
    ATTACH_MERGED("n.properties", "$2", "e.properties")                                            \
    ", " ATTACH_MERGED("n.capacity::jsonb", "$3", "e.capacity::jsonb")
#define ATTACH_TERMS_DIFFER                                                                        \
    "(n.properties, n.capacity::jsonb) IS DISTINCT FROM (" ATTACH_NEW_TERMS ")"

#define ATTACH_REMOVED_REASON "removed from its inventory"

/* Closes or opens the linked nodes as their entries say, and leaves others' closures in place. */
void attach_state_availability(AttachBatch *batch, List *entries);

/* Records whose the closures of unknown origin are, where the entries' past tells it. */
void attach_attribute_closures(AttachBatch *batch, List *entries);

/* Gives the nodes that the batch has inserted the closures that they had when they were deleted. */
void attach_reinstate_closures(AttachBatch *batch, List *entries);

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
