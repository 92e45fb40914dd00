/* What a launcher needs of a DAG node's submit description: the program and its arguments. */
#ifndef NODEGROUP_JOB_LAUNCH_H
#define NODEGROUP_JOB_LAUNCH_H

#include "core/formats/jobs/htcondor/job_submit.h"

/*
 * The commands of a description up to its first queue statement. `node` may be NULL, and the result
 * then serves every node unless a condition has read a macro, which shows in `keys_read`.
 */
SubmitFile submit_read_for_launch(JobReader *reader, const char *text, const SubmitNode *node);

/*
 * The value of a command for the node, or NULL if it has none or no certain one. Macros that only a
 * run can fill, such as $(Process) and $(RETRY), stay as they are. Failures are left in the reader.
 */
const char *submit_launch_value(SubmitFile *file, const SubmitNode *node, const char *key);

#endif
