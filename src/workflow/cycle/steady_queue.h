/*
 * Spares a long queue the searches for its plans while nothing changes. A cycle that starts no job
 * leaves a digest of the rows, rights and settings that it decided on.
 *
 * Under the same digest only the clock differs, and that only takes the starts before now away from
 * a job. So an earliest start that is not yet due is still the earliest, and a plan that is due
 * changes the digest. That argument does not cover a job that was refused, or one with
 * `otherwise`, so those are searched for in every cycle. Once a search decides otherwise than the
 * last, all lower jobs are searched for too.
 */
#ifndef NODEGROUP_STEADY_QUEUE_H
#define NODEGROUP_STEADY_QUEUE_H

#include "pg/host.h"

/* For fewer plans, the searches cost no more than the digest. */
#define STEADY_QUEUE_LEAST_PLANS 100

/*
 * `question` stands for what no table has: the cycle's arguments, its runner and its order of jobs.
 * Both functions read the tables under the active snapshot. The second adds this transaction's
 * latest writes.
 */
bool steady_queue_holds(uint64 question);
void steady_queue_note(uint64 question);

#endif
