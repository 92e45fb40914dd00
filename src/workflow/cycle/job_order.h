/*
 * The order in which a cycle takes the ready jobs: by the formula nodegroup.job_priority, highest
 * first, then by effective priority, then by insertion. It changes as owners are charged.
 *
 * Jobs that wait for their victims come first, in the order of their plans, so that no other takes
 * the nodes that were cleared for them. While any job has `preempt`, the preemptible ones come
 * last, since their plans would keep it off the nodes that it could clear.
 */
#ifndef NODEGROUP_JOB_ORDER_H
#define NODEGROUP_JOB_ORDER_H

#include "workflow/cycle/plans.h"
#include "workflow/cycle/queue.h"

typedef struct JobOrder JobOrder;

/* The jobs of DAGs without an owner count as those of `runner`. */
JobOrder *job_order_create(const List *ready, const Plans *plans, const char *runner);

/* Returns NULL after the last job. */
QueuedJob *job_order_next(JobOrder *order);

/* Stands for the order that the jobs have as long as none is charged. Call it before taking any. */
uint64 job_order_hash(JobOrder *order, uint64 seed);

/* Tells that the job which was returned last starts on these rows. */
void job_order_charge(JobOrder *order, const Allocations *rows);

void job_order_define_settings(void);

#endif
