/* Decides on one ready job after another. Each finds the earlier decisions in its way. */
#ifndef NODEGROUP_JOB_PLACER_H
#define NODEGROUP_JOB_PLACER_H

#include "workflow/cycle/plans.h"
#include "workflow/cycle/queue.h"

typedef struct JobPlacer JobPlacer;

/*
 * `runner` owns the jobs of DAGs that have no owner. Unless the placer `writes`, it decides under
 * the active snapshot, on a scenario without the plans and with its own decisions. If it does, the
 * plans must have been cleared, and it books each job as it decides, as reserve would.
 */
JobPlacer *job_placer_create(const Plans *plans, const char *runner, bool writes);

/*
 * Sets the job's decision, which lies in the placer's memory context. An error that is the job's
 * own fault becomes its reason. Unless it `may_plan`, a job that cannot start now waits.
 */
void job_placer_decide(JobPlacer *placer, QueuedJob *job, bool may_plan);

/* For a steady queue: keeps the job's plan. False if it has none, or has the key `otherwise`. */
bool job_placer_keep_plan(JobPlacer *placer, QueuedJob *job);

/* False if the clock or a load report could change a plan that the above would keep. */
bool job_placer_plans_last(const JobPlacer *placer);

/* Whom the decisions displace. It is nobody if the placer writes, since that has been done. */
Victims job_placer_victims(const JobPlacer *placer);

/* Raises if row security would hide a job's new reservation from the role that placed it. */
void job_placer_check_visible(JobPlacer *placer, const QueuedJob *job);

/* Whether an error concerns one job, so that the cycle can go on with the others. */
bool job_is_at_fault(const ErrorData *error);

#endif
