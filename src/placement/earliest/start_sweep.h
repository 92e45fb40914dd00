/*
 * What an earliest start and openings have in common: going through the groups of nodes that could
 * ever serve a request, and listing for each the starts at which enough of its nodes have room for
 * the request's least demand.
 */
#ifndef NODEGROUP_START_SWEEP_H
#define NODEGROUP_START_SWEEP_H

#include "placement/eligibility/eligibility.h"
#include "placement/search/least_demand.h"

#include "core/fleet/room_starts.h"

/* The eligible nodes of one group, whatever is booked on them. */
typedef struct GroupMembers {
    const Slot *slots;
    uint32_t count;
} GroupMembers;

/* A way to narrow the range for one group before its starts are listed. */
typedef struct Narrower {
    Span (*narrow)(const Room *room, const Need *need, const Slot *slots, uint32_t count,
                   uint32_t enough, int64_t duration, Span range);

    /* How many groups have come since it last halved the range, and at how many to try again. */
    uint32_t since_success, retry_at;
} Narrower;

typedef struct StartSweep {
    const Search *search;
    LeastDemand least;
    Room room;
    Need need;
    bool needs_checking;   /* The listed starts are only candidates, which a search must confirm. */
    Span range;            /* The starts that are still of interest. The caller may narrow it. */
    Spans clear;           /* Scratch space for the starts at which single nodes have room. */
    Mask *allowed;         /* The group that is being searched; all clear between searches. */
    Narrower narrowers[2]; /* The cheaper comes first. */
} StartSweep;

/* Its range is all that the request's time keys allow. */
StartSweep start_sweep_begin(const Search *search, const RequestTime *time);

/*
 * Visits the groups of the properties `same` that are large enough, until the range is empty. The
 * members last only for the call. Unless starts need checking, a sample of a large group comes
 * before the group. Where it narrows the range, most members are ruled out without their calendars.
 */
typedef void (*GroupVisitor)(GroupMembers members, void *state);
void start_sweep_groups(StartSweep *sweep, const TermList *same, GroupVisitor visit, void *state);

/* The starts in the range from which enough members have room for so long, or only the first. */
Spans start_sweep_starts(StartSweep *sweep, GroupMembers members, int64 duration, bool first_only);

/* The first time after `instant` at which anything about a member's room changes. */
Instant start_sweep_next_change(const StartSweep *sweep, GroupMembers members, Instant instant);

/* The same for the last instant of a window, which looks a member's turnaround ahead. */
Instant start_sweep_next_change_at_end(const StartSweep *sweep, GroupMembers members, Instant last);

/* Whether the request fits on the members in these windows. */
Verdict start_sweep_search(const StartSweep *sweep, GroupMembers members, Windows windows);

#endif
