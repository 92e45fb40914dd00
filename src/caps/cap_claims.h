/* What some uses claim of the caps. The guard and the view conflicts judge the same claims. */
#ifndef NODEGROUP_CAP_CLAIMS_H
#define NODEGROUP_CAP_CLAIMS_H

#include "caps/counts.h"

/* The uses that one tally counts, or those that a cap might bar. */
typedef struct CapClaim {
    const Cap *cap;
    const Quota *quota; /* NULL for those that might be barred. */
    int owner;          /* That of the first use. */
    const char *key;
    List *uses;    /* Each is a NodeUse. */
    Spans windows; /* When they lie, merged. */
} CapClaim;

/* Returns a List of CapClaims, in the order of the caps. The uses are sorted, and must last. */
List *cap_claims_of(UseReader *reader, const NodeUses *uses);

/* Brings the counts to the snapshot, with a counter for each claim. */
Counts *cap_claims_count(Caps *caps, const List *claims, Snapshot snapshot);

Tally *cap_claim_tally(Counts *counts, const CapClaim *claim);

/* When the quota is exceeded within the claim's windows, from its present period on. */
Spans cap_claim_excess(const CapClaim *claim, const UseProfile *profile, Instant now);

#endif
