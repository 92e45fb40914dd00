/* Placing a request that has the key `preempt`. This decides, and displace.h writes. */
#ifndef NODEGROUP_PREEMPT_H
#define NODEGROUP_PREEMPT_H

#include "placement/place.h"

/*
 * What questions share that have one snapshot, one present, and one scenario but for its closed
 * nodes: the preemptible reservations, which are read when first needed, and those that are ended.
 */
typedef struct Preemption Preemption;

/* It lives in the current memory context. If `scenario->added` keeps its copies, it is shared. */
Preemption *preemption_create(const Scenario *scenario);

/* Has the question see what the preemption has ended, and use it for its own victims. */
void preemption_attach(Preemption *preemption, Question *question);

/* Ends the victims for all questions that are attached. */
void preemption_end(Preemption *preemption, const Victims *victims);

/* All that have been ended so. One that was ended twice comes twice, the second time sooner. */
Victims preemption_ended(const Preemption *preemption);

/* Whether displacing could give the request a placement, or an earlier start than the answer's. */
bool preempt_could_help(const Question *question, const Answer *answer);

/*
 * Given the answer of place_request, returns a better one with its victims if there is one. No
 * choice displaces while another fits as things are. With WANT_GROUPS, it names no victims.
 */
Answer preempt_improve(const Question *question, Answer answer);

static inline Answer preempt_place(const Question *question) {
    return preempt_improve(question, place_request(question));
}

/*
 * Finds victims for a caller with its own test of the fit. The question must be attached, and have
 * one choice with a fixed start. The victims must be out of the way from `since` on.
 */
Verdict preempt_find_victims(const Question *question, Instant since, FitTest fits, void *state,
                             Victims *victims);

/* By when all that the user may displace would be out of the way, were they displaced now. */
Instant preempt_longest_wait(const Question *question);

/* The question as if all were ended that the choice may displace, each as soon as it may be. */
Question preempt_suppose_all(const Question *question, int choice);

#endif
