/* Where the tables nodes and metrics are, and how they are laid out. */
#ifndef NODEGROUP_NODE_TABLES_H
#define NODEGROUP_NODE_TABLES_H

#include "pg/host.h"

enum NodesColumn {
    NODES_COLUMN_ID = 1,
    NODES_COLUMN_NAME,
    NODES_COLUMN_PROPERTIES,
    NODES_COLUMN_CAPACITY,
    NODES_COLUMN_LOAD_SCALING,
    NODES_COLUMN_AVAILABLE,
    NODES_COLUMN_REASON,
};

enum MetricsColumn {
    METRICS_COLUMN_NODE_ID = 1,
    METRICS_COLUMN_REPORTED_AT,
    METRICS_COLUMN_METRICS,
};

/* These take no lock. Whoever locks both tables takes nodes first, as TRUNCATE nodes does. */
Oid node_tables_nodes(void);
Oid node_tables_metrics(void);

Oid node_tables_resources_type(void);

#endif
