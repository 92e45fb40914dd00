/* The table _ready_jobs, which holds the times from which `max_wait` counts for jobs. */
#ifndef NODEGROUP_READY_JOBS_H
#define NODEGROUP_READY_JOBS_H

#include "pg/host.h"

#include "nodes/pg_list.h"

/* Gives each ready job the present time unless it has one, and forgets those of the others. */
void ready_jobs_note(const char *dag, const List *ready_names, const List *other_names);

/* The time that was noted for a job, or else the present. */
Instant ready_jobs_since(const char *dag, const char *job);

#endif
