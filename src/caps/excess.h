/* Why a cap refuses a booking, and how that is worded. */
#ifndef NODEGROUP_EXCESS_H
#define NODEGROUP_EXCESS_H

#include "caps/caps.h"

typedef struct CapExcess {
    const Cap *cap; /* NULL if nothing is exceeded. */
    CapBar bar;

    /* The rest is set unless a bar is. Amounts are in the unit of Quota.most. */
    const Quota *quota;
    const char *key; /* As cap_keys_of gives it. */
    Span period;
    Quantity used, wanted; /* Without the booking, and what that adds. */
} CapExcess;

/* An amount in the unit of Quota.most, as resources or as resource-hours. Hours are rounded up. */
Quantity quota_amount(const Quota *quota, Quantity amount);

/* Returns a phrase such as: limit "ml" allows nodes=10 at once, of which ... */
const char *cap_excess_text(const CapExcess *excess);

/* Raises NG004 for a limit, and NG002 for a pool. */
__attribute__((noreturn)) void cap_excess_raise(const CapExcess *excess);

#endif
