/* Jobs that have been displaced. They are not tried again until a cycle has reported them. */
#ifndef NODEGROUP_PREEMPTED_JOBS_H
#define NODEGROUP_PREEMPTED_JOBS_H

#include "pg/host.h"

#include "nodes/execnodes.h"

/* Has those wait again whose reservations have ended, and returns a row of schedule for each. */
void preempted_jobs_report(ReturnSetInfo *result);

#endif
