/* The nodes that this transaction has changed, noted by triggers and logged when it commits. */
#ifndef NODEGROUP_NOTES_H
#define NODEGROUP_NOTES_H

#include "index/change_log.h"

void notes_install(void);

/* For a write that fires no trigger. */
void notes_add(int64 id, IndexTable source);

size_t notes_count(Stream stream);
void notes_collect_all(bool with_metrics, Changes *changes);

/*
 * For the one reader that follows the notes, the transaction's private index: adds the nodes that
 * may look different under this command id than at its last call, or than before the transaction
 * if notes_rewind came in between. False if a table was truncated since.
 */
bool notes_collect_news(CommandId command, Changes *changes);
void notes_rewind(void);

#endif
