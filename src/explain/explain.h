/* Why a request does not fit. */
#ifndef NODEGROUP_EXPLAIN_H
#define NODEGROUP_EXPLAIN_H

#include "caps/excess.h"
#include "explain/explain_report.h"

#define AMEND_HINT                                                                                 \
    "The reservation is as it was. Book what it lacks beside it, with nodegroup.reserve."

/* Raises the error for a request that did not fit under the active snapshot. */
__attribute__((noreturn)) void explain_raise_refusal(const Question *question);

/* Sentences about what is in the way on the suspects, as far as the user may see it. */
const char *explain_obstacles(const Question *question, Windows windows, Suspects suspects);

/* For a question that does not fit: the limit that refuses it, if it would fit but for limits. */
CapExcess explain_limit_excess(const Question *question);

#endif
