/* Shows the entries of a batch to SQL as a table, so that one command serves many rows. */
#ifndef NODEGROUP_ATTACH_ENTRIES_H
#define NODEGROUP_ATTACH_ENTRIES_H

#include "connect/attach/attach_batch.h"
#include "connect/attach/attach_run.h"

/*
 * Runs a command that reads the table `entries`, whose columns are listed in attach_entries.c. $1
 * is the source. The terms that the mapping writes are $2 (properties), $3 (capacity) and $4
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

#endif
