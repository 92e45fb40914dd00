/* The PartitionName and NodeSet lines of slurm.conf. */
#ifndef NODEGROUP_SLURM_PARTITIONS_H
#define NODEGROUP_SLURM_PARTITIONS_H

#include "formats/node_reader.h"

typedef struct SlurmPartitions SlurmPartitions;

/* From the whole text, since they may stand anywhere in it. NULL with reader->error set. */
SlurmPartitions *slurm_partitions_read(NodeReader *reader, Chars body);

/* Adds to the record, which has its features, the partitions of the node with this name. */
void slurm_partitions_add(const SlurmPartitions *partitions, NodeReader *reader, const char *name);

#endif
