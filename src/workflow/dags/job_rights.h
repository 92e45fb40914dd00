/*
 * Who may do what to jobs. An admin writes the tables with its own rights. A booker and a launcher
 * have none on them, so after a check their calls write as the tables' owner.
 */
#ifndef NODEGROUP_JOB_RIGHTS_H
#define NODEGROUP_JOB_RIGHTS_H

#include "pg/run_as.h"

#include "nodes/parsenodes.h"

typedef struct JobManager {
    RunAs before;       /* For run_as_end. */
    const char *booker; /* The user's name if it acts as a mere booker, and otherwise NULL. */
} JobManager;

/*
 * These go on as the tables' owner for a booker that lacks the privilege on the table, if the DAG
 * is its own. A user with the privilege stays itself, and for any other they raise. The second
 * fills in a booker's missing owner.
 */
JobManager job_rights_for_dag(const char *dag, const char *table, AclMode privilege);
JobManager job_rights_for_new_dag(const char **owner);

__attribute__((noreturn)) void job_rights_raise_missing(const char *dag);

/* Whether the user may run the cycle and finish jobs only because it has EXECUTE on poll_events. */
bool job_rights_is_launcher(void);

/*
 * A launcher becomes the owner of the tables, unless that would take it past row security. A user
 * who may update jobs stays itself. For any other, this raises.
 */
RunAs job_rights_begin_cycle(void);

/*
 * The role as which the cycle places a job, so that its row security applies: the booker who
 * submitted it, or else an owner that may read nodes, or else the user. Either name may be NULL.
 * Raises 42501 if the booker, or for want of one the user, could not book for the owner.
 */
Oid job_rights_placing_role(const char *submitted_by, const char *owner);

#endif
