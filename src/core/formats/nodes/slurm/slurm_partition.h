/* A Slurm partition, as properties of its nodes. translate_job reads the partition from them. */
#ifndef NODEGROUP_SLURM_PARTITION_H
#define NODEGROUP_SLURM_PARTITION_H

#include "core/formats/nodes/attributes.h"

typedef struct SlurmPartition {
    Chars name;
    bool is_open; /* It starts new jobs. */
    bool is_default;
    NodeFields settings; /* Each is an element "partition=value" of an array. */
} SlurmPartition;

/* The attributes have the names of slurm.conf. `cluster` has its settings for all partitions. */
bool slurm_partition_read(NodeReader *reader, const Attributes *attributes,
                          const Attributes *cluster, SlurmPartition *partition);

/* Restates the terms of membership, and those of the settings that `keys` has; NULL has all. */
void slurm_partition_restate(NodeReader *reader, const Attributes *keys);

/* Puts the record's node into a partition. */
void slurm_partition_join(NodeReader *reader, const SlurmPartition *partition);

/* Call this once the node has joined all its partitions. It keeps jobs off one that has none. */
void slurm_partition_finish(NodeReader *reader, Chars default_name);

#endif
