/* A consumer's place among the events, and its queue. README.md has the argument. */
#ifndef NODEGROUP_CONSUMER_H
#define NODEGROUP_CONSUMER_H

#include "pg/query.h"

typedef struct ConsumerState {
    const char *role; /* NULL if there is no such consumer. */
    bool has_unread;
} ConsumerState;

/* Writes and locks nothing. The name is a text. */
ConsumerState consumer_peek(Datum name);

/* Waits for its other pollers, creates it if need be, and returns the role that last polled it. */
const char *consumer_lock(Datum name);

/* Queues all that has happened since its last advance. The consumer must be locked. */
void consumer_advance(Datum name);

/*
 * Takes up to so many entries from the queue, and gives one row with an array for each of these:
 * id, at, action, reservation, nodes as text, and during. There is no row if the queue is empty.
 */
QueryResult consumer_dequeue(Datum name, int count);

/* Ends a poll that has locked the consumer. */
void consumer_finish(Datum name);

#endif
