/* What is left of a reservation, as the functions that change it see it and return it. */
#ifndef NODEGROUP_HOLDINGS_H
#define NODEGROUP_HOLDINGS_H

#include "reservation/write/ledger.h"

#include "placement/place.h"

/* What one part holds on one node. */
typedef struct Holding {
    const Allocation *row; /* The last of its rows. */
    Spans windows;         /* From now on. There is at least one. */
    bool lost;             /* The change that is being decided takes it away. */
} Holding;

/* In the order of part and node. */
typedef struct Holdings {
    int count;
    Holding *items;
} Holdings;

static inline Instant holding_last_end(const Holding *holding) {
    return holding->windows.items[holding->windows.count - 1].end;
}

/* The rows are those that ledger_allocations gives for now. */
Holdings holdings_of(const Allocations *rows);

/* The times of any of them. Occurrences that merely touch stay apart. */
Spans holdings_windows(const Holding *holdings, int count);

/* The row for a node that a search has placed. */
Allocation holding_row(const PlacedNode *node, Span during);

/* Returns its unfinished rows, and raises 55000 if there are none. */
Allocations holdings_left(const Reservation *reservation);
__attribute__((noreturn)) void holdings_raise_finished(const Reservation *reservation);

bool holdings_have_begun(const Reservation *reservation, const Allocations *rows);

/* Raises 55000 unless the shape has a part for each row. It is NULL for want of a request. */
void holdings_check_shape(const Allocations *rows, const RequestPart *shape);

/* A question about one request, supposing that the rows' reservation did not stand in its way. */
Question holdings_question(const Allocations *rows, Request request);

/* Makes a search look at these windows, and lets its parts look at any within `range`. */
void holdings_use_windows(Search *search, const Spans *windows, Span range);

/* Returns the reservation's unfinished rows to SQL, in the columns of pick. */
void holdings_put_rows(FunctionCallInfo fcinfo, const Reservation *reservation,
                       const RequestPart *shape);

#endif
