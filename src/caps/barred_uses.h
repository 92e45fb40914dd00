/* What a reservation holds against a limit's bars. It may keep that, but may not add to it. */
#ifndef NODEGROUP_BARRED_USES_H
#define NODEGROUP_BARRED_USES_H

#include "caps/uses.h"

typedef struct BarredUses {
    CapBar bar;    /* BAR_NONE if there are none. */
    NodeUses uses; /* Sorted, and cut to the time from now on in which the cap holds. */
    Spans times;   /* When it has any of the cap's nodes, barred or not, and past or not. */
} BarredUses;

/* Those that one owner has in one reservation. */
BarredUses barred_uses(Caps *caps, const Cap *cap, Snapshot snapshot, int64 reservation, int owner);

/* The same through a reader that is open for all time. */
BarredUses barred_uses_in(UseReader *reader, const Cap *cap, int64 reservation, int owner);

/* Whether it has more nodes at some instant or, under a bar on all nodes, any other node. */
bool barred_uses_grow(const Cap *cap, const BarredUses *before, const BarredUses *after);

/* What a reservation that is being changed brings to one limit with a bar on time. */
typedef struct KeptTime {
    const Cap *cap;
    Spans lasting; /* When it has some of the limit's nodes, whatever the search chooses. */

    /*
     * The limit's nodes, as a quota of none. So the room in the profile is what the reservation has
     * had past the bar, less what stays.
     */
    Quota quota;
    UseProfile profile;
    bool is_barred; /* It has had any. */
} KeptTime;

/* `staying` are those of its uses that the search leaves alone, sorted. */
KeptTime *kept_time_read(Caps *caps, const Cap *cap, Snapshot snapshot, int64 reservation,
                         int owner, const NodeUses *staying);

#endif
