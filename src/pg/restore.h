/* Tells a restore from other writes, so that triggers can load a dump exactly as it is. */
#ifndef NODEGROUP_RESTORE_H
#define NODEGROUP_RESTORE_H

#include "postgres.h"

/*
 * True in a session that ran pg_dump's preamble. Anyone can set that up, so it may excuse only
 * what depends on other tables, never a check that safety rests on.
 */
bool session_is_restoring(void);

#endif
