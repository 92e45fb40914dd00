/*
 * Tells the loading of a dump from other writes. A restore must load any state, in any order and
 * in parallel, so triggers let its rows pass. The view conflicts lists the bookings that clash.
 */
#ifndef NODEGROUP_RESTORE_H
#define NODEGROUP_RESTORE_H

#include "postgres.h"

/*
 * The table that is being restored, or InvalidOid. That takes all of these: the session has run
 * pg_dump's preamble, the client's own statement is a plain COPY or INSERT into the table, and
 * the client has the rights of the table's owner, who could as well turn its triggers off. What a
 * function writes, or a trigger, is therefore never part of a restore.
 */
Oid restore_target(void);

static inline bool restore_is_loading(void) {
    return OidIsValid(restore_target());
}

/* The same, or logical replication is applying a row. Either brings our records of that row too. */
bool restore_or_replication_is_loading(void);

#endif
