/* What the caps leave to one owner under one scenario. It is read before the search begins. */
#ifndef NODEGROUP_ALLOWANCE_H
#define NODEGROUP_ALLOWANCE_H

#include "caps/barred_uses.h"
#include "caps/supposed.h"

#include "core/model/scenario.h"

typedef enum CapsHeeded {
    HEED_ALL_CAPS,
    HEED_POOLS,
    HEED_NO_CAPS,
} CapsHeeded;

/* For whom a question is asked. Zeroed, it is a new booking of the current role. */
typedef struct Applicant {
    const char *owner;
    bool is_preemptible;    /* The choice that is asked about says this. */
    bool keeps_preemptible; /* The changed reservation says it instead. */
    CapsHeeded heeds;
    bool is_limited_when_idle; /* Limits bind on an idle fleet too, with nothing used of them. */

    /*
     * A reservation that the scenario releases in order to change it, or zero. Then its owner is
     * asked for, and may use again what it used. `staying` are its rows that the search leaves
     * alone.
     */
    int64 changed;
    Allocations staying;
    bool recurs; /* It is a series once it has been changed. */

    /*
     * One bit for each limit whose bar on time it is past. Under a limit whose bit is set, it does
     * not use again what it had, and is judged like a new booking.
     */
    uint32 forgone_bars;
    bool joins_windows; /* Bars judge each window as if all others were on the same nodes. */
} Applicant;

typedef struct Allowance {
    List *caps; /* Those that bind. There is at least one. */
    int owner;
    Counts *counts;     /* NULL on an idle fleet, or if no cap counts anything. */
    Supposed *supposed; /* NULL if the scenario changes no count. */

    /* The rest is about the reservation that is being changed, if there is one. */
    bool is_change, recurs, joins_windows;
    int barred_count;       /* The limits whose bar on time it is past. */
    NodeUses held, staying; /* What it has, and what the search leaves alone. Both are sorted. */
    const Resources **capacities; /* For each node's first use in `held`, its former capacity. */
    List *kept_times;             /* A KeptTime for each of `caps` that has a bar on time. */
} Allowance;

/* Returns NULL if no cap binds. On an idle fleet only pools do, by default. */
const Allowance *allowance_read(const Applicant *given, const Scenario *scenario, Snapshot snapshot,
                                Instant now);

/* These read no table. The tally is NULL on an idle fleet. */
const Tally *allowance_tally(const Allowance *allowance, const Quota *quota, const char *key);
UseProfile allowance_profile(const Allowance *allowance, const Quota *quota, const Tally *tally);

/* What the node had when the changed reservation booked it, or NULL for what it has now. */
const Resources *allowance_capacity(const Allowance *allowance, int64 node);

/* What the node adds to the tallies. Runs without a tally say when the reservation stays on it. */
UseRuns allowance_runs(const Allowance *allowance, int64 node);

/* NULL unless a reservation is being changed, and the cap has a bar on time. */
const KeptTime *allowance_kept_time(const Allowance *allowance, const Cap *cap);

/* Raises if row security keeps what the owner has booked from the user. */
void allowance_check_visible(const char *owner);

/* Whether a policy may hide some bookings from the user. */
bool bookings_are_hidden(void);

#endif
