/* What is used of one quota over time, by one owner or value if the cap keeps those apart. */
#ifndef NODEGROUP_TALLY_H
#define NODEGROUP_TALLY_H

#include "core/caps/cap.h"

/* A step stays for as long as anything begins or ends there, even if the sum does not change. */
typedef struct TallyStep {
    Instant at;
    int64_t edges;
    Quantity change;
} TallyStep;

/* A sum to which amounts are added, and from which they are taken again, in any order. */
typedef struct Tally {
    const Quota *quota;
    int counter;    /* For its owner: the number of the counter that it belongs to. */
    Instant origin; /* Of the time before this, only the sum within its period is kept. */
    Magnitude past; /* That sum. It wraps around, so that taking out undoes adding. */
    size_t count, capacity, sorted_count;
    TallyStep *steps;
} Tally;

/* The time that the tally counts. It lies within the cap's `during`. */
Span tally_range(const Quota *quota, Instant origin);

/* The span lies within that range. A `sign` of -1 takes the amount out. */
void tally_add(Tally *tally, Span span, Quantity amount, int sign);

/* Sorts what was added. If it or tally_add is interrupted, the tally is lost. */
void tally_settle(Tally *tally);

/* A step function from a tally's origin on. */
typedef struct UseLevels {
    size_t count;
    Instant *at;
    Quantity *levels;
    Magnitude *sums; /* For hours, the sum over time up to each step. */
    Quantity past, ever;
} UseLevels;

/* `difference` is added to the tally, and may be NULL. Both must be settled. */
UseLevels tally_levels(const Tally *tally, const Tally *difference);

/*
 * A quota's use, and what it was before the change that is being judged. Use that stays within what
 * it was is never refused, so lowering a quota stops nobody from giving back.
 */
typedef struct UseProfile {
    const Quota *quota;
    UseLevels used, before; /* Without a change, `before` has no steps. */
} UseProfile;

/* These take an instant or one of the quota's periods, no earlier than the origin's. */
Quantity profile_used(const UseProfile *profile, Span period);
Quantity profile_room(const UseProfile *profile, Span period); /* Negative if it is exceeded. */

/* The first step after the instant, or INSTANT_MAX. */
Instant profile_next_step(const UseProfile *profile, Instant instant);

/*
 * Goes through the instants or periods that decide whether more use in some windows is within the
 * quota. Those that it skips have the same use as one that it visits, and lie within the same
 * window with no cut between. The caller sets the first four members.
 */
typedef struct PeriodWalk {
    const UseProfile *profile;
    const Span *windows; /* Their starts and their ends ascend. */
    size_t window_count;
    const IdList *cuts; /* Instants in ascending order, or NULL. */

    Span period;    /* It is cut to the cap's `during`. */
    Instant until;  /* What the period stands for ends here. */
    size_t stretch; /* How many cuts lie at or before its start. */

    size_t window;
    bool has_begun, was_even;
} PeriodWalk;

bool period_walk_next(PeriodWalk *walk);

/* Adds the times within the windows at which the quota is exceeded. For hours, whole periods. */
void profile_add_excess(const UseProfile *profile, const Spans *windows, Spans *excess);

#endif
