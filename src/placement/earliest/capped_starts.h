/*
 * For how long a search's verdict lasts as its start moves on, as far as caps decide that.
 * src/caps/README.md has the argument.
 */
#ifndef NODEGROUP_CAPPED_STARTS_H
#define NODEGROUP_CAPPED_STARTS_H

#include "placement/earliest/start_sweep.h"

/* A run of starts with one verdict, in which nothing has changed but the period. Starts zeroed. */
typedef struct QuietRun {
    Instant since, until;
    bool fits;
} QuietRun;

/* A search that has been made, and whose windows are about to move. */
typedef struct CappedStart {
    const StartSweep *sweep;
    GroupMembers members; /* If there are no slots, the search was of all nodes as if idle. */
    Windows windows;
    bool fits, has_fixed_end, recurs;
    QuietRun *quiet;
} CappedStart;

/*
 * Returns a delay, from 1 to `most`, before which the verdict is the same. The nodes' room alone
 * must not change it before `most`. Zero means that the search budget has run out.
 */
int64 capped_verdict_lasts(const CappedStart *start, int64 most);

/* Whether the caps would allow the request in these windows if no node were booked. */
Verdict capped_search_idle(const StartSweep *sweep, Windows windows);

#endif
