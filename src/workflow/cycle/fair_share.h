/* The owners in the tree of accounts, ranked by the Fair Tree rule. */
#ifndef NODEGROUP_FAIR_SHARE_H
#define NODEGROUP_FAIR_SHARE_H

#include "tables/allocation.h"

#include "core/base/name_table.h"

typedef struct FairShares FairShares;

/*
 * Reads as faded_usage_read does. It ranks the given owners, which keep their numbers, and all that
 * have used something, own a DAG, or are an account without children.
 */
FairShares *fair_shares_read(const NameTable *owners, bool settles);

/* From 1 for the most deserving owner down towards 0. */
double fair_shares_factor(const FairShares *shares, int owner);

/* Counts a booking that starts now, and ranks all owners again. */
void fair_shares_charge(FairShares *shares, int owner, const Allocations *rows);

#endif
