/*
 * The bookings that a scenario adds to the fleet, although no table has them. A scheduling cycle
 * adds each of its decisions here, so that the next one takes it into account.
 */
#ifndef NODEGROUP_ADDED_BOOKINGS_H
#define NODEGROUP_ADDED_BOOKINGS_H

#include "tables/allocation.h"

#include "core/model/scenario.h"
#include "index/copies/index_copy.h"

typedef struct AddedBooking {
    const char *owner; /* If this is NULL, it takes room but is nobody's use. */
    Jsonb *request;    /* May be NULL. */
    int choice;
    Allocations rows; /* Their reservation is a negative number that no other booking has. */
} AddedBooking;

/* Bookings are only ever appended, so a reader may keep sums and add the new ones to them. */
typedef struct AddedBookings {
    MemoryContext context;
    size_t count, capacity;
    AddedBooking *items;

    /*
     * If this is set, questions that release this very list share private copies of the fleet,
     * which show the tables as the first of them did. A question then costs no more for all that
     * was added or released before it.
     */
    const IdList *released;
    List *copies;
    struct Supposed *supposed; /* They share this too: see caps/supposed.h. */
} AddedBookings;

/* It lives in the current memory context. `released` may be NULL. */
AddedBookings *added_bookings_create(const IdList *released);

/* Numbers the rows. All that the booking points to must last as long as the list. */
void added_bookings_append(AddedBookings *added, AddedBooking booking);

/* Whether the scenario releases that very list. */
static inline bool added_bookings_keeps(const AddedBookings *added, const Scenario *scenario) {
    return added->released && added->released->items == scenario->released.items &&
           added->released->count == scenario->released.count;
}

/* The rest is for the index itself. */

/* Books the rows in the fleet, each with the turnaround of its node. It passes over those whose
 * nodes the fleet lacks. */
void added_rows_put(Fleet *fleet, const Allocations *rows);

/* Row security shows each role its own fleet, and so does each set of endings. */
typedef struct ScenarioCopy {
    Oid viewer; /* InvalidOid if no policy applies. */
    const struct Endings *endings;
    IndexCopy *copy;
    size_t booking_count; /* So many of the added bookings are in it. */
    size_t endings_seen;  /* As for endings_follow. */
} ScenarioCopy;

/*
 * The first returns NULL or the copy of that viewer and those endings, with all bookings in it. The
 * second keeps a private copy that has no booking and no ending yet.
 */
ScenarioCopy *added_bookings_find_copy(AddedBookings *added, ScenarioCopy wanted,
                                       bool needs_metrics);
void added_bookings_keep_copy(AddedBookings *added, ScenarioCopy copy);

#endif
