/* A patch, laid over a reservation's request and over the times that it really has by now. */
#ifndef NODEGROUP_AMENDMENT_H
#define NODEGROUP_AMENDMENT_H

#include "reservation/holdings.h"

#include "core/model/request_rules.h"

typedef struct Amendment {
    /* The reservation as it is. */
    Allocations rows;
    Holdings holdings;
    RequestPart old_shape;
    Spans occurrences; /* From now on, including what has been given back of them. */
    Instant end;
    bool has_begun;

    /* The patch. */
    bool names[KEY_COUNT];
    bool reshapes, retimes; /* It names a key about nodes, or one about time. */
    bool moves;             /* It changes the start. */

    /* The result. */
    Jsonb *document;
    Request request;

    CapsHeeded heeds;              /* By the search for it. */
    struct Preemption *preemption; /* If set, the search sees what this has ended. */
} Amendment;

/* Raises if the reservation cannot be amended, or the patch makes no sense. */
Amendment amendment_read(const Reservation *reservation, Jsonb *patch);

/* Whether the node goes before the reservation ends, as after a repair for a later conflict. */
static inline bool amendment_is_leaving(const Amendment *amendment, const Holding *holding) {
    return holding_last_end(holding) < amendment->end;
}

/*
 * The new windows of a node that has had those in `held`. What was given back stays so, unless the
 * start moves.
 */
Spans amendment_windows(const Amendment *amendment, const Spans *held);

#endif
