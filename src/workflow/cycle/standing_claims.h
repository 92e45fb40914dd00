/*
 * Keeps a job that waits behind endless reservations from being overtaken for ever. It is placed as
 * if those ended in a far future, the oldest first and jobs before others. For the rest of the
 * cycle it then claims its nodes from that time on. Lower jobs that have an end can still use them,
 * but endless ones cannot, so what stands in its way can only become less.
 */
#ifndef NODEGROUP_STANDING_CLAIMS_H
#define NODEGROUP_STANDING_CLAIMS_H

#include "placement/place.h"

/* Starts zeroed but for the context, in which it grows. */
typedef struct StandingClaims {
    MemoryContext context;
    Scenario ending; /* Like the cycle's scenario, but every booking in it has an end. */
    size_t copied;   /* So many of the cycle's added bookings are in it. */
    bool has_endless;
} StandingClaims;

/* Adds a claim to the scenario of a question that did not fit because of endless bookings. */
void standing_claims_add(StandingClaims *claims, const Question *question);

/* Call this when the tables have changed. */
void standing_claims_forget_tables(StandingClaims *claims);

#endif
