/* Makes one event of the changed rows of one reservation. */
#ifndef NODEGROUP_NOTED_ROWS_H
#define NODEGROUP_NOTED_ROWS_H

#include "tables/allocation.h"

/* A copy of a row of reservations, without the site's columns. */
typedef struct ReservationRow {
    Datum values[RESERVATIONS_COLUMNS];
    bool nulls[RESERVATIONS_COLUMNS];
} ReservationRow;

/* A version of a row that has come or gone. An update makes two. */
typedef struct NotedRow {
    int64 reservation;
    const char *action;
    size_t number; /* Changes are numbered in the order in which they were noted. */
    SubTransactionId subtransaction;
    bool is_new;
    const ReservationRow *row; /* If this is NULL, the row is the allocation. */
    Allocation allocation;
} NotedRow;

/* The row must be deformed. */
ReservationRow *reservation_row_copy(const TupleTableSlot *row);

/* All that the reservation has, by the latest commits. */
Allocations allocations_read_latest(int64 reservation);

/* The changes are all of one reservation and one action, in the order of their numbers. */
void noted_rows_write_event(const NotedRow *changes, size_t count);

#endif
