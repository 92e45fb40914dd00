/* When whole groups of nodes are out of bounds, through reservations that hold a group. */
#ifndef NODEGROUP_FENCES_H
#define NODEGROUP_FENCES_H

#include "core/fleet/fleet.h"
#include "core/base/spans.h"

typedef struct Fences Fences;

/*
 * The groups that others hold exclusively at some time in `range`. For a request that wants to
 * hold groups of the properties `claimed`, also those in which anything is reserved. NULL if none.
 */
const Fences *fences_create(const Fleet *fleet, Span range, const TermList *claimed);

bool fences_meet(const Fences *fences, Slot slot, const Span *windows, int window_count);

/* Adds all the times at which the node is fenced off, and says whether there are any. */
bool fences_add_spans(const Fences *fences, Slot slot, Spans *spans);

/* The first time after `instant` at which one of the node's fences rises or falls. */
Instant fences_next_change(const Fences *fences, Slot slot, Instant instant);

#endif
