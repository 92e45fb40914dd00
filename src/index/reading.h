/* The state of one call to view_read, and the steps that its shared and private paths both take. */
#ifndef NODEGROUP_READING_H
#define NODEGROUP_READING_H

#include "index/copies/added_bookings.h"
#include "index/copies/load.h"
#include "index/copies/index_copy.h"
#include "index/copies/fleet_reader.h"

typedef struct IndexReading {
    const View *view;
    Tables tables;
    const Frontier *frontier;
    FleetReader read; /* If NULL, the shared copy is only cloned. */
    void *state;
    Allocations added; /* The reader sees these as booked, although no table has them. */
} IndexReading;

extern int heap_cache_size_kb, heap_promotion;

static inline size_t heap_cache_budget(void) {
    return (size_t)heap_cache_size_kb * 1024;
}

/* A source of the rows that `snapshot` shows. If a copy is given, its cutoff moves up to theirs. */
Rows reading_rows(const IndexReading *reading, Snapshot snapshot, IndexCopy *copy);

/*
 * Builds a private copy, with metrics if the view needs them. `queried` is as in Rows. A copy with
 * any queried source serves this reading alone, and lacks the reservations that its scenario
 * releases.
 */
IndexCopy *reading_build(const IndexReading *reading, Snapshot snapshot, unsigned queried);
void reading_load_metrics(const IndexReading *reading, Snapshot snapshot, IndexCopy *copy);

/* Past so many changes, building anew is quicker than applying them. */
size_t reading_change_limit(const IndexCopy *copy);

/* Whether the copy is of these tables, and has all allocations that matter from now on. */
bool reading_can_use(const IndexReading *reading, const IndexCopy *copy);

/* Counts the view's subset as asked for, and says whether it should get its heap now. */
bool reading_wants_heap(const IndexReading *reading, const IndexCopy *copy);
void reading_add_heap(const IndexReading *reading, IndexCopy *copy);

/* Reads anew what the tables book on these nodes under the scenario, whatever row security says. */
void reading_reload_calendars(const IndexReading *reading, IndexCopy *copy, const IdList *nodes);

/*
 * Calls the reader. The nodes in the overlay, and those that the scenario changes, are meanwhile
 * replaced by this reader's versions of them. If there are any, a shared copy must be locked
 * exclusively, and it counts as lost until they are put back. Otherwise it must be locked for
 * sharing. False if the reader had to give way, which happens only on a shared copy.
 */
bool reading_serve(const IndexReading *reading, IndexCopy *copy, Changes *overlay);

#endif
