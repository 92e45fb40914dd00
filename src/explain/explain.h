/* Why a request does not fit. */
#ifndef NODEGROUP_EXPLAIN_H
#define NODEGROUP_EXPLAIN_H

#include "placement/place.h"

/* Raises NG001 or NG002 for a request that did not fit under the active snapshot. */
__attribute__((noreturn)) void explain_raise_refusal(const Question *question);

#endif
