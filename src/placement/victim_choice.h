/*
 * Chooses which reservations to displace. All that it knows of the request is whether that fits
 * under some endings, so it serves every key, limit and pool alike. Its result is always a minimal
 * set: no victim can be put back. A set with the fewest nodes is NP-hard to find, so that is sought
 * greedily, and by branch and bound only among few candidates.
 */
#ifndef NODEGROUP_VICTIM_CHOICE_H
#define NODEGROUP_VICTIM_CHOICE_H

#include "placement/preemptibles.h"
#include "placement/search/search.h"

#include "index/copies/endings.h"

typedef struct Victim {
    const Preemptible *preemptible;
    Instant ends;
} Victim;

/* Starts zeroed. */
typedef struct Victims {
    size_t count, capacity;
    Victim *items;
} Victims;

/* Says whether the request fits as the endings now are. What it allocates is freed afterwards. */
typedef Verdict (*FitTest)(void *state);

/*
 * Candidates are named by their places in `candidates`, and lists of them are in ascending order.
 */
typedef struct VictimProblem {
    Victims candidates; /* In the order of preemptibles_read. */
    Endings *endings;   /* They are as before when the search ends, after an error too. */
    FitTest fits;
    void *state;
    bool is_monotone; /* Ending one more reservation never breaks the fit. */

    /* These only guide the search. */
    IdList near;  /* The candidates on nodes that the request could use. */
    List *groups; /* An IdList for each group that could serve, the most promising first. */
} VictimProblem;

/* The verdict is that of the request with all candidates ended, unless fewer make it fit. */
Verdict victim_choice_solve(const VictimProblem *problem, Victims *victims);

#endif
