/*
 * Reads and writes of the two tables of reservations, made with their owner's rights. A booker
 * has none of its own, so callers check ledger_check_owner first.
 */
#ifndef NODEGROUP_LEDGER_H
#define NODEGROUP_LEDGER_H

#include "reservation/truth.h"

#include "request/request.h"

typedef struct Reservation {
    int64 id;
    const char *name; /* may be NULL */
    const char *owner;
    bool maintenance;
    Jsonb *request; /* may be NULL */
    int choice;
    Span during;
    RequestTime series; /* origin, duration, every, until and zone, if it recurs */
} Reservation;

/* For writing, before any read: REINDEX keeps writers out, and then waits for the readers. */
void ledger_lock_tables(void);

/* Raises unless the user is `owner`, or may act for any owner. */
void ledger_check_owner(const char *owner);

/* Raises 23505 if an unfinished reservation has the name. A finished one gives it up. */
void ledger_claim_name(const char *owner, const char *name, Instant now);

/* Returns its id. Waits for a concurrent transaction that used the name, and claims it again. */
int64 ledger_insert_reservation(const Reservation *reservation, Instant now);

/* Locks it against other changes, and raises if it is missing, hidden or not the user's. */
Reservation ledger_lock_reservation(int64 id);

/* Those that end after `now`, ordered by part, start and node. */
Allocations ledger_allocations(int64 reservation, Instant now);

/* For a reservation that is locked, on nodes that are. Raises NG002 if that would overbook. */
void ledger_insert_allocations(Allocations *allocations, const NodeIds *locked);
void ledger_move_end(int64 reservation, Instant end, Instant new_end);

/* Cuts a stretch out of a reservation's allocations, or all that is left on some nodes. */
void ledger_give_back(int64 reservation, Span stretch);
void ledger_give_back_nodes(int64 reservation, const NodeIds *nodes, Instant from);

/*
 * For a trigger: whether its rows are the far ends of those that were just cut in two. Not so for
 * what another trigger inserts meanwhile.
 */
bool ledger_is_splitting(void);

/* After its allocations have changed. */
void ledger_update_during(int64 reservation);
void ledger_update_until(int64 reservation, Instant until);

void ledger_rename_node(int64 id, Datum old_name, Datum new_name);

/* Zero if there is none. */
int64 ledger_find_node(Datum name);

#endif
