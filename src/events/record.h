/*
 * The record of changes to reservations. Triggers note every row that changes, whoever writes it.
 * A function only says what its writes amount to, by making them within a scope:
 *
 *     EventScope scope = events_begin();
 *     ...
 *     events_end(scope, "release", id);
 *
 * The end of the outermost scope writes one event for each reservation and action. A row that no
 * scope has named counts as plain SQL. A statement cannot pass arguments to its triggers, so the
 * noted rows are the backend's state. They follow rollbacks, and an error needs no events_end.
 */
#ifndef NODEGROUP_RECORD_H
#define NODEGROUP_RECORD_H

#include "postgres.h"

#include "executor/tuptable.h"

typedef struct EventScope {
    size_t first; /* The number of the first change within it. */
    bool is_outermost;
} EventScope;

EventScope events_begin(void);

#define EVERY_RESERVATION PG_INT64_MIN

/*
 * Ends a scope, and gives the action to that reservation's changes within it, in place of the one
 * that an inner scope gave. An action of NULL leaves them all as they are.
 */
void events_end(EventScope scope, const char *action, int64 reservation);

/* Ends a scope whose changes are to leave no event. */
void events_discard(EventScope scope);

/* The same for the changes of one reservation. The others stay. */
void events_discard_of(EventScope scope, int64 reservation);

/* Within a scope, these note a version of a row. */
void events_note_reservation(TupleTableSlot *row, bool is_new);
void events_note_allocation(TupleTableSlot *row, bool is_new);

/* Notes a stored reservation with its allocations, as if all of it had come or gone just now. */
void events_note_whole(TupleTableSlot *reservation, bool is_new);

#endif
