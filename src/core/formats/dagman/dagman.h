/* HTCondor's DAGMan files, with their includes, splices and sub-DAGs. */
#ifndef NODEGROUP_DAGMAN_H
#define NODEGROUP_DAGMAN_H

#include "core/formats/dagman/dagman_workflow.h"

bool dagman_read(const char *text, size_t length, const DagmanFile *files, int file_count,
                 DagmanWorkflow *workflow, NgError *error);

#endif
