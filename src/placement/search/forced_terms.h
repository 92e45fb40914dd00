/* The table forced_terms. A node that has such a term serves only the parts that ask for it. */
#ifndef NODEGROUP_FORCED_TERMS_H
#define NODEGROUP_FORCED_TERMS_H

#include "pg/host.h"

#include "utils/snapshot.h"

#include "core/fleet/fleet.h"

/* The rows, with aliases resolved. Row security hides none. Call vocabulary_refresh first. */
TermList forced_terms_read(Snapshot snapshot, Instant now);

/*
 * Returns the forced terms that some node has and that a part does not ask for. `path` is the part
 * and those around it, outermost first. A part with inner parts gets none, since those may ask.
 */
TermList forced_terms_unasked(const Fleet *fleet, const TermList *forced,
                              const RequestPart *const *path, int depth);

/* Returns those nodes of `mask` that have the term neither as a property nor in their capacity. */
Mask forced_terms_exclude(const Fleet *fleet, Ref term, uint32_t block, Mask mask);

#endif
