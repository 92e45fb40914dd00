/* The requests of an imported DAG's jobs, from their submit descriptions and VARS. */
#ifndef NODEGROUP_IMPORT_REQUESTS_H
#define NODEGROUP_IMPORT_REQUESTS_H

#include "pg/host.h"

#include "utils/jsonb.h"

#include "core/formats/dagman/dagman_workflow.h"

typedef struct ImportedRequest {
    Jsonb *request; /* This is NULL if the job needs no nodes, or has no description. */
    int64 priority; /* This is the description's. */
} ImportedRequest;

/* Returns one for each job. An error's context names the job and its file. */
ImportedRequest *import_requests(const DagmanWorkflow *workflow);

#endif
