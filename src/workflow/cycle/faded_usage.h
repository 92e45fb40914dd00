/*
 * What each owner has used, for fair share. A booking counts from its start, with all the time that
 * it has booked, and a job that overruns with its time so far. What lies in the past loses half its
 * weight in each half-life.
 */
#ifndef NODEGROUP_FADED_USAGE_H
#define NODEGROUP_FADED_USAGE_H

#include "tables/allocation.h"

#include "core/base/name_table.h"

typedef struct FadedUsage FadedUsage;

/*
 * Reads with the user's rights, under the active snapshot, and adds each owner to `owners`. With
 * `settles`, it may store the sums of a long past for the next call. The search_path must be
 * pinned.
 */
FadedUsage *faded_usage_read(NameTable *owners, bool settles);

/* Counts a booking that starts now. The owner is a number in `owners`. */
void faded_usage_charge(FadedUsage *usage, int owner, const Allocations *rows);

/* The formula nodegroup.billing over the owner's resource-hours. It is finite and not negative. */
double faded_usage_of(FadedUsage *usage, int owner);

void faded_usage_define_settings(void);

#endif
