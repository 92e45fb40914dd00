/* The labels of an imported DAG's jobs, which tell a launcher what to run. */
#ifndef NODEGROUP_IMPORT_LABELS_H
#define NODEGROUP_IMPORT_LABELS_H

#include "pg/host.h"

#include "utils/jsonb.h"

#include "core/formats/dagman/dagman_workflow.h"

typedef struct LabelImport LabelImport;

/* The descriptions must have been translated without an error. */
LabelImport *import_labels_begin(const DagmanWorkflow *workflow);

/* `row` numbers the job in the workflow. Returns NULL if it has no labels. */
Jsonb *import_labels_of(LabelImport *import, int row);

#endif
