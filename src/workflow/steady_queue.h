/*
 * Spares a long queue its searches while nothing changes. A cycle that starts no job leaves a
 * digest of all that it decided on, and a cycle that finds the same digest would decide the same.
 *
 * The digest leaves out privileges, policies and the past, so it is good for only a minute. It no
 * longer matches once a plan is due, so every job that starts has been searched for.
 */
#ifndef NODEGROUP_STEADY_QUEUE_H
#define NODEGROUP_STEADY_QUEUE_H

#include "pg/host.h"

#include "core/base/spans.h"

/* For fewer plans, the searches cost no more than the digest. */
#define STEADY_QUEUE_LEAST_PLANS 100

/*
 * `question` stands for what no table has: the cycle's arguments, its runner and its order of jobs.
 * Both functions read the tables under the active snapshot. The second adds this transaction's
 * latest writes, and is told from when on the clock alone may change a decision.
 */
bool steady_queue_holds(uint64 question);
void steady_queue_note(uint64 question, Instant until);

#endif
