/* The WAL-logged record of which nodes each committed transaction may have changed. */
#ifndef NODEGROUP_CHANGE_LOG_H
#define NODEGROUP_CHANGE_LOG_H

#include "index/log/changes.h"
#include "index/log/frontier.h"

/* Load reports have a log of their own, so that calls that read no metric never pay for them. */
typedef enum LogStream {
    STREAM_NODES, /* and their allocations */
    STREAM_METRICS,
    STREAM_COUNT,
} LogStream;

static inline LogStream stream_of(IndexTable source) {
    return source == TABLE_METRICS ? STREAM_METRICS : STREAM_NODES;
}

extern int change_log_retention;

/* Takes the lock that writing to it needs. */
void change_log_lock(const Tables *tables, LogStream stream);

/* Logs this transaction's sorted changes just before it commits or prepares. Needs a snapshot. */
void change_log_write(const Tables *tables, const Changes *changes, bool may_prune);

/*
 * Adds what was changed by transactions that only one of the frontiers takes as finished. False
 * if that is more than `limit` nodes, or if the log no longer reaches back so far.
 */
bool change_log_difference(const Tables *tables, LogStream stream, const Frontier *a,
                           const Frontier *b, size_t limit, Changes *changes);

/* Tells SERIALIZABLE's conflict detection what a scan of the stream's sources would have. */
void change_log_declare_read(const Tables *tables, LogStream stream, Snapshot snapshot,
                             const Frontier *frontier);

#endif
