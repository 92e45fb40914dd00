/* Cascades the renaming and removal of DAGs and jobs, as foreign keys would. */
#ifndef NODEGROUP_FOLLOW_H
#define NODEGROUP_FOLLOW_H

#include <stdbool.h>

/* Within a cascade, names are only partly changed and the graph keeps its shape. */
bool follow_is_running(void);

#endif
