/* The use of resources by each owner, counted as the function usage counts it. */
#ifndef NODEGROUP_USAGE_H
#define NODEGROUP_USAGE_H

#include "tables/allocation.h"

#include "core/base/id_list.h"

typedef struct UsageReader {
    /* The part of a claim's window that counts. It must have an end, and may be empty. */
    Span (*counted)(void *state, const Claim *claim);
    /* Is called in a short-lived memory context. */
    void (*add)(void *state, const char *owner, const char *term, Quantity amount, Span span);
    void *state;
} UsageReader;

/* The reservations that are only the cycle's plans, and so nobody's use. They are in order. */
IdList usage_plans(void);

/* Reads with the user's rights, under the active snapshot. */
void usage_read(Span during, const UsageReader *reader);

#endif
