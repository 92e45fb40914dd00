/* A launcher may run the cycle and finish jobs, although it may write no job and book nothing. */
#ifndef NODEGROUP_LAUNCHER_H
#define NODEGROUP_LAUNCHER_H

#include "pg/run_as.h"

/*
 * Becomes the owner of the tables if the user is a launcher, and otherwise stays the user. EXECUTE
 * on poll_events makes a launcher. Raises if that would take the user past row security.
 */
RunAs launcher_begin(void);

#endif
