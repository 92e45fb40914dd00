/*
 * Reads and writes of the two tables of reservations, made with their owner's rights. A booker
 * has none of its own, so callers check ledger_check_owner first.
 */
#ifndef NODEGROUP_LEDGER_H
#define NODEGROUP_LEDGER_H

#include "tables/allocation.h"

#include "core/base/id_list.h"
#include "pg/query.h"
#include "request/request.h"

typedef struct Reservation {
    int64 id;
    const char *name; /* May be NULL. */
    const char *owner;
    bool is_maintenance;
    bool runs_job;  /* A job runs in it, so it keeps its nodes when it has run out. */
    Jsonb *request; /* May be NULL. */
    int choice;
    Span during;
    bool is_displaced;  /* It has been given an end, which is final. */
    RequestTime series; /* If it recurs, this has its origin, duration, every, until and zone. */
} Reservation;

/* A reservation with all its rows. */
typedef struct WholeBooking {
    Reservation reservation;
    int64 reused; /* The id of a reservation without rows that it replaces, or zero for a new id. */
    Allocations rows;
} WholeBooking;

/* A stretch that is taken out of a reservation, on the listed nodes or, if none is, on all. */
typedef struct Cut {
    Span during;
    IdList nodes;
} Cut;

/* These are in ledger_checks.c. */

/*
 * Locks the tables for writing. Call it before any read, since REINDEX keeps writers out and then
 * waits for readers.
 */
void ledger_lock_tables(void);

/* Whether `owner` names the user, or a role that the user may SET ROLE to. */
bool ledger_is_own(const char *owner);

/* Whether that holds, or the user may act for any owner. The second raises if neither does. */
bool ledger_may_act_for(const char *owner);
void ledger_check_owner(const char *owner, const char *object);

/* Raises unless the user may act for its owner. Only an admin may change maintenance. */
void ledger_check_may_change(const Reservation *reservation);

/* Raises if the text, which may be NULL, is too long for the column of that name. */
void ledger_check_length(const char *text, const char *column);

/* Raises unless the request says how long it lasts. */
void ledger_check_duration(const RequestTime *time);

/* These are in ledger_reservations.c. */

/* Raises 23505 if an unfinished reservation has the name. A finished one gives it up. */
void ledger_take_name(const char *owner, const char *name);

/* Locks it against other changes. Raises if it is missing or hidden, or the user may not change it.
 */
Reservation ledger_lock_reservation(int64 id);

/* The shape that a booking asked for, by the latest commits. NULL if it has none that parses. */
const RequestPart *ledger_stored_shape(int64 reservation);

/* Returns its id. If a concurrent transaction has used the name, it waits for that one. */
int64 ledger_insert_reservation(const Reservation *reservation);

/* Writes the reservations of a list of WholeBookings, which have no names, and sets their ids. */
void ledger_put_reservations(const List *wholes);

/* The error for an INSERT into reservations that has returned no row. */
__attribute__((noreturn)) void ledger_raise_skipped(void);

/* Stores its request, choice and series. */
void ledger_update_request(const Reservation *reservation);
void ledger_update_owner(int64 reservation, const char *owner);
void ledger_update_pooled(int64 reservation, const Resources *pooled);
void ledger_update_until(int64 reservation, Instant until);

/* `grace` is NULL if it is not preemptible. */
void ledger_update_grace(int64 reservation, const int64 *grace);

/* Brings reservations.during up to date with the allocations, except for a group's maintenance. */
void ledger_update_during(int64 reservation);

/* These are in ledger_allocations.c. */

/* Those that end after `instant`, ordered by part, node and start. */
Allocations ledger_allocations(int64 reservation, Instant instant);

/* The part after the stretch, of each row that reaches past it on both sides. */
Allocations ledger_far_ends(int64 reservation, const Cut *cut);

/* The part from the instant on, of each row that has begun before it and not ended. */
Allocations ledger_running_ends(int64 reservation, Instant instant);

/* The nodes of a hostlist, in ascending order. Raises if it has no allocation on one of them. */
IdList ledger_nodes_named(int64 reservation, Datum hostlist);

/* The id of the node of that name, or zero if there is none. */
int64 ledger_find_node(const char *name);

void ledger_rename_node(int64 id, Datum old_name, Datum new_name);

/* Ends the turnaround that is under way on the nodes. Returns each row's reservation and node. */
QueryResult ledger_end_turnaround(const IdList *nodes, Instant instant);

/* Stores the devices of rows that exist by the latest commits. */
void ledger_update_devices(const Allocations *allocations);

/* The rest are steps of booking_run. */

/* If `reservation` is zero, each row says whose it is. */
void ledger_insert_allocations(int64 reservation, const Allocations *allocations);

/* Has the rows that end where these begin, on the same nodes, last to their end. */
void ledger_prolong(int64 reservation, const Allocations *gains);

/*
 * The first locks the reservation's rows within the stretch, without waiting. If another holds one,
 * as the renaming of a node does, it is false and gives that row, for which the second can wait.
 */
bool ledger_try_lock_allocations(int64 reservation, Span stretch, ItemPointer busy_row);
void ledger_lock_allocation(ItemPointer row);

/*
 * Together these make a cut. The first deletes and shortens rows, and the second cuts in two the
 * rows that have far ends.
 */
void ledger_trim(int64 reservation, const Cut *cut);
void ledger_split(int64 reservation, const Cut *cut);

/* Ends the running rows at the instant, continues them in new ones, and notes whose the past is. */
void ledger_close_past(int64 reservation, Instant instant, const char *owner);

#endif
