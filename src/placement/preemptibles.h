/* The unfinished reservations that may be displaced, as the active snapshot shows them. */
#ifndef NODEGROUP_PREEMPTIBLES_H
#define NODEGROUP_PREEMPTIBLES_H

#include "pg/host.h"

#include "storage/itemptr.h"

#include "core/base/id_list.h"
#include "core/base/spans.h"

typedef struct Preemptible {
    int64 reservation;
    ItemPointerData version; /* The place of its row in reservations, which any change moves. */
    Span during;             /* It is endless for a job that has overrun. */
    Instant soonest_end;     /* When its grace would be over, were it displaced now. */
    int64 turnaround;        /* The longest that any of its allocations has. */
    bool has_overrun;
    int64 row_count;
    IdList nodes; /* In ascending order. */
} Preemptible;

/*
 * Returns a list of Preemptibles, whatever the user may see: those with the fewest nodes first, and
 * among them the latest started. It leaves out the released ones, which are in ascending order.
 */
List *preemptibles_read(Instant now, const IdList *released);

/* Whether the user's privileges or a policy could hide any of them. */
bool preemptibles_may_be_hidden(void);

/* Those of which the user sees the reservation, all its allocations, and all their nodes. */
List *preemptibles_visible(const List *all, Instant now);

/* When it must end, so that its nodes are wiped by `start` if its grace allows that. */
Instant preemptible_end(const Preemptible *preemptible, Instant start);

/* When its nodes would be wiped, were it displaced now. */
Instant preemptible_soonest_free(const Preemptible *preemptible);

/* Negative if the first has started later than the second. */
int preemptible_compare_starts(const Preemptible *a, const Preemptible *b);

typedef struct PreemptibleNames {
    Datum owner; /* A text. */
    Datum nodes; /* An array of texts. */
} PreemptibleNames;

/* Reads them with the rights of the tables' owner, so it must be one that the user sees. */
PreemptibleNames preemptible_names(const Preemptible *preemptible);

#endif
