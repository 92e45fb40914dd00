/* Tells the search for victims where they are most likely to help. */
#ifndef NODEGROUP_VICTIM_GUIDE_H
#define NODEGROUP_VICTIM_GUIDE_H

#include "placement/place.h"

/* Sets `is_monotone`, `near` and `groups` for a question that has one choice and a fixed start. */
void victim_guide(const Question *question, VictimProblem *problem);

#endif
