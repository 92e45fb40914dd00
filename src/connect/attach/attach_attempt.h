/* Keeps a failure of the mirror from failing the writer of a source. */
#ifndef NODEGROUP_ATTACH_ATTEMPT_H
#define NODEGROUP_ATTACH_ATTEMPT_H

#include "postgres.h"

/*
 * Like subtransaction_catch, but returns only the message. A conflict with another transaction is
 * no fault of a row. It is raised, for the writer to try again, unless a few more tries succeed.
 */
const char *attach_attempt(void (*action)(void *), void *argument);

/*
 * Mirrors a writer's changes in a subtransaction: first quickly and, if that fails, with `*careful`
 * set. A conflict with another transaction reaches the writer, and any other failure is listed.
 * So are changes that were loaded from a dump.
 */
void attach_mirror_or_list(Oid source, bool is_loaded, void (*mirror)(void *), void *argument,
                           bool *careful);

#endif
