/* The PartitionName, NodeSet and DownNodes lines of slurm.conf. */
#ifndef NODEGROUP_SLURM_SETS_H
#define NODEGROUP_SLURM_SETS_H

#include "core/formats/nodes/node_reader.h"

typedef struct SlurmSets SlurmSets;

/* A pass of its own, since these lines may come before or after their nodes. NULL on error. */
SlurmSets *slurm_sets_read(NodeReader *reader, Chars body);

/* Adds the node's partitions to the record, which has its features, and notes if it is down. */
void slurm_sets_apply(const SlurmSets *all, NodeReader *reader, const char *name);

#endif
