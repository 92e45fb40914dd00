/* From a parsed request to its answer under a snapshot. */
#ifndef NODEGROUP_PLACE_H
#define NODEGROUP_PLACE_H

#include "placement/search/search.h"

#include "caps/allowance.h"
#include "placement/victim_choice.h"

typedef struct Question {
    RequestChoices choices;
    Snapshot snapshot;
    Instant now;
    Wanted wanted;
    bool books;  /* As in View. */
    bool amends; /* A refusal then advises nothing that would give up what is booked. */
    Scenario scenario;
    Applicant applicant;
    struct Preemption *preemption; /* See preempt.h. It may be NULL. */
} Question;

typedef struct Answer {
    Verdict verdict;
    int choice;
    Instant start; /* The start from which request_windows made the windows. */
    Windows windows;
    bool looks_at_instant; /* The request has no duration. */
    Found found;
    Victims victims; /* These must make way. place_request never names any. */
} Answer;

/* A question about the statement's start, under the active snapshot. It refuses `suppose`. */
Question place_question(Jsonb *document, Wanted wanted);

/* Tries the choices in order, and stops at one that fits or is undecided. */
Answer place_request(const Question *question);

/*
 * Calls `use` with a search of one choice, at the first start that it allows, while the fleet can
 * be read. The terms of all choices have been checked. The rules for a FleetReader hold for it.
 */
typedef void (*SearchUser)(Search *search, void *state);
void place_with_search(const Question *question, int choice, SearchUser use, void *state);

__attribute__((noreturn)) void place_raise_undecided(void);

#define PLACEMENT_MAX_ROWS 2000000
void place_check_size(int nodes, int occurrences);

/* Returns a placement's rows to SQL. Unless `reservation` is zero, it is their first column. */
void place_put_rows(FunctionCallInfo fcinfo, const Answer *answer, int64 reservation);

/* Parses a request that was passed as text. */
Jsonb *place_text_document(Datum argument);

/* Compiles a formula that was passed as the argument `name`. */
RequestFormula place_formula(Datum argument, const char *name);

#endif
