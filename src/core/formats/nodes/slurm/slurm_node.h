/* A node as slurm.conf, scontrol and sinfo describe it. */
#ifndef NODEGROUP_SLURM_NODE_H
#define NODEGROUP_SLURM_NODE_H

#include "core/formats/nodes/slurm/slurm_gres.h"

#define SLURM_MAX_LEVELS 32 /* of switches */

#define SLURM_RESTRICTED_CORES_HINT                                                                \
    "Cores cannot be kept for jobs with GPUs. Remove it, or force the term gpus so that only "     \
    "such jobs use the node."

/* What the whole text says that bears on each node. */
typedef struct SlurmSite {
    bool is_configuration; /* Counts that a node lacks follow from the others. */
    Chars topology_plugin;
} SlurmSite;

/* Fills in the record from a node's attributes, under the names of slurm.conf or scontrol. */
bool slurm_read_node(NodeReader *reader, const Attributes *attributes, const SlurmSite *site);

/* An empty text leaves the result as it is. A bare size is in MiB. */
bool slurm_read_count(NodeReader *reader, const char *key, Chars text, int64_t *count);
bool slurm_read_size(NodeReader *reader, const char *term, Chars text, Quantity *size);

/* The property for the switches at a level. Leaves are at level 1. */
const char *slurm_switch_term(int level);

#endif
