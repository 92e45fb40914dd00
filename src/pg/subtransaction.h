/* Work that can be taken back. Each action runs in the caller's memory context. */
#ifndef NODEGROUP_SUBTRANSACTION_H
#define NODEGROUP_SUBTRANSACTION_H

#include "postgres.h"

/* Keeps the action's writes and locks only if it returns true, and returns the same. */
bool subtransaction_try(bool (*action)(void *), void *argument);

/* Returns NULL, or the error that undid the action. A cancellation is raised again. */
ErrorData *subtransaction_catch(void (*action)(void *), void *argument);

#endif
