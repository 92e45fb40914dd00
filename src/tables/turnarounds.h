/* Turnaround as it is stored: a column of nodes and of allocations, and a setting. */
#ifndef NODEGROUP_TURNAROUNDS_H
#define NODEGROUP_TURNAROUNDS_H

#include "pg/host.h"

#include "executor/tuptable.h"

/* The end of an allocation's turnaround, as the indexes on allocations have it. */
#define HELD_UNTIL_SQL "nodegroup._held_until(during, turnaround)"

/* Whether an allocation of any node holds it after an instant, in a form that skips history. */
#define HELD_AFTER_SQL(instant)                                                                    \
    "(coalesce(pg_catalog.upper(during), 'infinity') OPERATOR(pg_catalog.>) " instant              \
    " OR turnaround OPERATOR(pg_catalog.>) '0' AND " HELD_UNTIL_SQL                                \
    " OPERATOR(pg_catalog.>) " instant ")"

void turnaround_define_setting(void);

/* All lengths are in microseconds. A day counts as 24 hours, and a month as 30 days. */
int64 turnaround_setting(void);
int64 turnaround_from_datum(Datum interval);
Datum turnaround_to_datum(int64 turnaround);

/* Reads the column of a deformed row of either table. If it is NULL, this is false. */
bool turnaround_in_row(const TupleTableSlot *row, int64 *turnaround);

/* What an allocation that is made now on this node records. */
int64 turnaround_of_node(const TupleTableSlot *node);

/* Raises if the row's column is negative or too long. */
void turnaround_check_row(const TupleTableSlot *row);

#endif
