/*
 * What a question supposes about the fleet. Nothing is written for it: the index shows the reader
 * a view in which the supposition holds, and others never see that view.
 */
#ifndef NODEGROUP_SCENARIO_H
#define NODEGROUP_SCENARIO_H

#include "core/base/id_list.h"
#include "core/base/spans.h"

/* Zeroed, it is the fleet as it is. */
typedef struct Scenario {
    bool idle;              /* There is no reservation, maintenance, load or drained node at all. */
    IdList closed;          /* These nodes are as if drained. */
    IdList released;        /* These reservations hold nothing. The ids are in ascending order. */
    IdList released_nodes;  /* The nodes that the released reservations have allocations on. */
    Span released_during;   /* All that they hold lies within this. Empty if that is not known. */
    IdList only;            /* Unless this is empty, all other nodes are as if drained. */
    bool leaves_turnaround; /* The released ones end now, and leave their turnaround. */

    /* The index defines these two. Either may be NULL. */
    struct AddedBookings *added; /* Bookings that hold nodes although no table has them. */
    struct Endings *endings;     /* Reservations that end early. */
} Scenario;

#endif
