/* Why a request does not fit. */
#ifndef NODEGROUP_EXPLAIN_H
#define NODEGROUP_EXPLAIN_H

#include "placement/place.h"

/* For a request that was found not to fit: raises NG001 or NG002. Its snapshot is the active one.
 */
__attribute__((noreturn)) void explain_raise_refusal(const Question *question);

#endif
