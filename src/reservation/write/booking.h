/*
 * The one way in which functions change what is booked, while others do the same. A booker never
 * waits while it holds a node: it tries for all of them at once in a subtransaction, and lets go
 * of all if one is taken, or the lock of a limit or a pool. The rows are then written by SQL, so
 * the guard checks them like any.
 */
#ifndef NODEGROUP_BOOKING_H
#define NODEGROUP_BOOKING_H

#include "reservation/write/ledger.h"

#include "placement/victim_choice.h"

/* The difference that a decision makes to one reservation. Each member is optional. */
typedef struct BookingChange {
    List *cuts; /* Each is a Cut that is given back. No node is in two. */
    /* Each is the time that is added to the row which ends at its start. It is the same for all. */
    Allocations prolonged;
    Allocations added; /* They get the turnaround of their nodes. */
    /* The rows are cut at the present, and what has passed is noted as this owner's. */
    const char *past_owner;
    const char *new_owner;
    const Resources *pooled;    /* What it takes of the pools from now on. */
    const Reservation *amended; /* Its request and series, by which the guard judges the rows. */
    bool sets_grace;
    const int64 *grace; /* As in RequestPart, from now on. */
    Victims victims;    /* These other reservations end first. */
    List *wholes;       /* Each is a WholeBooking. A booker that has these has no reservation. */
} BookingChange;

/* Gives back all that the node holds from `since` on. */
void booking_give_up_node(BookingChange *change, int64 node, Instant since);

typedef struct Booker {
    Reservation *reservation; /* It is locked, or new and without an id. It may be NULL. */
    /*
     * Decides under the active snapshot and at clock_now(), without the avoided nodes. False if
     * there is no way, or if it would be worth waiting for the avoided nodes.
     */
    bool (*decide)(void *state, const IdList *avoided, BookingChange *change);
    void *state;
    /* Whether the decision chooses nodes. If not, it never avoids any, and the guard may refuse. */
    bool chooses_nodes;
    /* The decision only reads the index and never waits, so it can take turns with others. */
    bool takes_turns;
    /* If a limit or a pool refuses the decision, there is no way. Otherwise that is an error. */
    bool only_tries;
} Booker;

/* Writes the first decision that goes through. False if there is no way. */
bool booking_run(const Booker *booker);

/*
 * Writes a change that has only `wholes` or `victims`, which were decided under the active
 * snapshot. It never waits for a node: it is false if another transaction has one. The guard may
 * refuse.
 */
bool booking_try(BookingChange change);

#endif
