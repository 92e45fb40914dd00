/* Requests from other systems' job descriptions. */
#ifndef NODEGROUP_TRANSLATE_H
#define NODEGROUP_TRANSLATE_H

#include "types/host.h"

#include "utils/jsonb.h"

/*
 * The request in an HTCondor submit description, with or without a queue statement. NULL on
 * error: NG_UNSUPPORTED is a rule that cannot be expressed, or one that needs a macro which the
 * description does not define. Macros in other commands are left alone.
 */
Jsonb *translate_htcondor(const char *text, size_t length, NgError *error);

#endif
