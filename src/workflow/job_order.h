/*
 * The order in which a cycle takes the ready jobs: by the formula nodegroup.job_priority, highest
 * first, then by effective priority, then by insertion. It changes as owners are charged.
 *
 * While any of them has `preempt`, the preemptible ones come last. They would otherwise take the
 * nodes that were cleared for that job, or keep it off them with their plans.
 */
#ifndef NODEGROUP_JOB_ORDER_H
#define NODEGROUP_JOB_ORDER_H

#include "workflow/queue.h"

typedef struct JobOrder JobOrder;

/* The jobs of DAGs without an owner count as those of `runner`. */
JobOrder *job_order_create(const List *ready, const char *runner);

/* Returns NULL after the last job. */
QueuedJob *job_order_next(JobOrder *order);

/* Stands for the order that the jobs have as long as none is charged. Call it before taking any. */
uint64 job_order_hash(JobOrder *order, uint64 seed);

/* Tells that the job which was returned last starts on these rows. */
void job_order_charge(JobOrder *order, const Allocations *rows);

void job_order_define_settings(void);

#endif
