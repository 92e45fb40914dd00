/* Which partitions, node sets and DownNodes lines of slurm.conf hold each node. */
#ifndef NODEGROUP_SLURM_SETS_H
#define NODEGROUP_SLURM_SETS_H

#include "core/formats/nodes/node_reader.h"
#include "core/formats/nodes/slurm/name_links.h"

#define SLURM_MAX_SETS READER_MAX_FIELDS

/* Starts zeroed. Sets are numbered from zero as they are added. */
typedef struct SlurmSets {
    struct SlurmSet *sets;
    int count, capacity;

    /* A member is the name of a node or a node set, ALL, or feature{NAME}. */
    NameLinks members;
    int search_count;
} SlurmSets;

/* Other sets can list this one by `name`, unless that is empty. `feature` may be empty too. */
bool slurm_sets_add(SlurmSets *all, NodeReader *reader, Chars name, Chars nodes, Chars feature);

/* Puts the sets that hold a node in `found`, in ascending order. `features` come from its line. */
void slurm_sets_find(SlurmSets *all, Chars name, Chars features, IdList *found);

#endif
