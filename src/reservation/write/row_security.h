/*
 * The ledger is written with its owner's rights, so these hold the caller to the policies on it.
 * They cost nothing where no policy applies.
 */
#ifndef NODEGROUP_ROW_SECURITY_H
#define NODEGROUP_ROW_SECURITY_H

#include "tables/allocation.h"

bool row_security_hides_reservation(int64 id);

/* Whether a policy hides one of its unfinished allocations, or a node that they lie on. */
bool row_security_hides_holdings(int64 reservation);

/* Raises if so. */
void row_security_check_holdings(int64 reservation);

/*
 * Returns a phrase such as 'reservation 7 "train" of ann', or NULL if the row or its reservation is
 * hidden. It judges by the session's role, since that one will read the phrase.
 */
const char *row_security_describe(const Allocation *row);

/* Whether row security on one of our tables binds the role. */
bool row_security_binds(Oid role, const char *table);

#endif
