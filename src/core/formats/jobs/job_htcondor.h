/* A submit description as DAGMan submits it: for one node of a DAG, with that node's VARS. */
#ifndef NODEGROUP_JOB_HTCONDOR_H
#define NODEGROUP_JOB_HTCONDOR_H

#include "core/formats/jobs/job.h"

/* Whether a variable is set before the description is read, or after it, and so wins. */
typedef enum SubmitPlacement {
    SUBMIT_BY_DEFAULT,
    SUBMIT_PREPEND,
    SUBMIT_APPEND,
} SubmitPlacement;

typedef struct SubmitVariable {
    const char *key; /* See submit_key. */
    const char *value;
    SubmitPlacement placement;
} SubmitVariable;

typedef struct SubmitNode {
    const char *name;
    const SubmitVariable *const *variables; /* These are in the order of the DAG file. */
    int variable_count;
    bool appends_by_default;
} SubmitNode;

typedef struct SubmitResult {
    const char
        *request; /* This is for all the node's processes, or NULL if they need no machine. */
    int64_t priority;

    /* No variable has changed the result unless its key is here, or submit_is_command holds. */
    NameTable keys_read;
} SubmitResult;

/* Failures are left in the reader. */
SubmitResult submit_translate_node(JobReader *reader, const char *text, const SubmitNode *node);

/* Whether a name can mean something to the translation though no macro refers to it. */
bool submit_is_command(const char *name);

#endif
