/* A Slurm node's generic resources: its Gres, and what gres.conf says of their devices. */
#ifndef NODEGROUP_SLURM_GRES_H
#define NODEGROUP_SLURM_GRES_H

#include "core/formats/nodes/attributes.h"
#include "core/formats/nodes/slurm/slurm_sets.h"

#define SLURM_GPU_TERMS "gpus|gpu_type|shard_per_gpu|mps_per_gpu"

/* Adds a list such as gpu:a100:2(S:0),shard:16 to the reader's record. */
bool slurm_read_gres(NodeReader *reader, Chars list);

/* Starts zeroed. Each line has the number of the set of its nodes. */
typedef struct GresConf {
    NodeListing lines;
    SlurmSets sets;
    IdList found;
} GresConf;

/* Reads the file gres.conf, if the user has passed it. */
bool gres_conf_read(NodeReader *reader, GresConf *conf);

/* Adds to the record the devices that the file lists for a node. */
bool gres_conf_apply(NodeReader *reader, GresConf *conf, Chars node);

#endif
