/*
 * Runs the mirror's commands. They see the latest committed rows at any isolation level, since the
 * writer of a source should not fail on a node that changed after its snapshot.
 */
#ifndef NODEGROUP_ATTACH_RUN_H
#define NODEGROUP_ATTACH_RUN_H

#include "pg/query.h"
#include "pg/run_as.h"

/* Becomes the owner of the extension's tables. */
RunAs attach_as_owner(void);

/* Registers the latest snapshot, which also shows this transaction's work so far. */
Snapshot attach_register_snapshot(void);

/* What `attachments.follows` has said since the source's last refresh. */
bool attach_was_following(Oid source);

/* Runs a command whose $1 is the source and whose $2, if used, is the text. Counts its rows. */
uint64 attach_run(const char *command, Oid source, const char *text);

QueryResult attach_run_query(SqlQuery *query, Datum *values);
Datum attach_text_array(List *texts);

#endif
