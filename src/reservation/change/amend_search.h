/* The search for the nodes of an amended request, which keeps as many as it can of those held. */
#ifndef NODEGROUP_AMEND_SEARCH_H
#define NODEGROUP_AMEND_SEARCH_H

#include "reservation/change/amend_shape.h"

#include "explain/explain_report.h"

typedef struct AmendAnswer {
    Verdict verdict;
    AmendShape shape;
    Placement placement; /* Its parts are numbered as the shape's leaves. */
    int kept_count;      /* So many of its nodes were held by the same part. */
    Suspects suspects;   /* If a reservation that has begun does not fit, where it lacks room. */
} AmendAnswer;

/* The amended request as a question for which the reservation itself is out of the way. */
Question amend_question(const Amendment *amendment);

AmendAnswer amend_search(const Amendment *amendment, const Spans *windows, const IdList *avoided);

#endif
