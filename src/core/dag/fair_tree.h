/*
 * Slurm's Fair Tree rule. Among siblings, an account's level value is its part of their shares over
 * its part of their usage. The tree is walked depth first, highest value first, and owners are
 * ranked in the order in which the walk meets them.
 */
#ifndef NODEGROUP_FAIR_TREE_H
#define NODEGROUP_FAIR_TREE_H

#include "core/base/base.h"

typedef struct FairAccount {
    int parent; /* It must come earlier in the array. This is -1 under the root. */
    double shares;
    bool is_owner; /* An owner is a leaf. */
    double usage;  /* This is given for an owner, and summed for any other account. */
    double factor; /* For an owner, this is set to its rank over the number of owners. */
} FairAccount;

void fair_tree_rank(FairAccount *accounts, int count);

#endif
