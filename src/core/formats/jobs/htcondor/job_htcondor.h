/* A submit description as DAGMan submits it: for one node of a DAG, with that node's VARS. */
#ifndef NODEGROUP_JOB_HTCONDOR_H
#define NODEGROUP_JOB_HTCONDOR_H

#include "core/formats/jobs/htcondor/job_submit.h"

typedef struct SubmitResult {
    /* This is for all the node's processes, or NULL if they need no machine. */
    const char *request;
    int64_t priority;

    /* No variable has changed the result unless its key is here, or submit_is_command holds. */
    NameTable keys_read;
} SubmitResult;

/* Failures are left in the reader. */
SubmitResult submit_translate_node(JobReader *reader, const char *text, const SubmitNode *node);

/* Whether a name can mean something to the translation though no macro refers to it. */
bool submit_is_command(const char *name);

#endif
