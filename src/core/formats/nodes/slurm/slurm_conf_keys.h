/* The keys of slurm.conf, for each kind of line, from Slurm's own parser up to release 26.11. */
#ifndef NODEGROUP_SLURM_CONF_KEYS_H
#define NODEGROUP_SLURM_CONF_KEYS_H

#include "core/formats/nodes/attributes.h"

extern const AttributeRule slurm_cluster_rules[], slurm_node_rules[], slurm_partition_rules[],
    slurm_node_set_rules[], slurm_down_nodes_rules[];

#endif
