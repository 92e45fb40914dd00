/* What the files of explain share: the rows of an explanation, and how they are worded. */
#ifndef NODEGROUP_EXPLAIN_REPORT_H
#define NODEGROUP_EXPLAIN_REPORT_H

#include "placement/place.h"

#include "lib/stringinfo.h"

#include "core/fleet/partition.h"
#include "core/model/claim.h"
#include "core/model/request_rules.h"
#include "caps/excess.h"

#define NO_COUNT (-1)

typedef struct ExplainRow {
    const char *step;
    int64 nodes; /* It may be NO_COUNT. */
    const char *detail;
    StringInfoData data; /* The members of a JSON object, without its braces. */
} ExplainRow;

/* The nodes whose bookings may be in the way, and what the request would claim on them. */
typedef struct Suspects {
    IdList blocked;    /* They would serve if they were idle. */
    IdList neighbours; /* They are booked, and in a group that the request wants to itself. */
    Claim wanted;      /* The claim on a blocked node, but for its reservation and time. */
} Suspects;

typedef struct Explanation {
    const Question *question;
    int choice;      /* The step of `otherwise` that is explained. */
    Windows windows; /* The times for which nodes are counted. */
    bool fits, impossible;
    bool brief; /* The explanation is for an error message. */

    List *rules, *groups, *obstacles; /* Each is a list of ExplainRow. */
    ExplainRow *shortage;             /* The first rule that leaves too few nodes, or NULL. */
    int64 needed, most; /* The fewest nodes that could serve, and the most that are left. */
    Suspects suspects;
    CapExcess excess; /* The limit or pool without which it would fit, if there is one. */
} Explanation;

static inline Request *explain_request(const Explanation *explanation) {
    return &explanation->question->choices.choices[explanation->choice];
}

ExplainRow *explain_row(const char *step, int64 nodes, const char *detail);
void explain_put_json(ExplainRow *row, const char *key, const char *json);
void explain_put_text(ExplainRow *row, const char *key, const char *text); /* NULL adds nothing. */
void explain_put_number(ExplainRow *row, const char *key, int64 number);
void explain_put_time(ExplainRow *row, const char *key, Instant instant);

/* The term or the formula that one item of a list is about. NULL if the rule has no list. */
const char *explain_item_name(const RequestRule *rule, const RequestPart *part, int index);
void explain_put_item_name(ExplainRow *row, const RequestRule *rule, const char *name);

/* Returns a phrase such as "1 node" or "2 nodes". */
const char *explain_count(int64 count, const char *noun);
const char *explain_names(const TermList *names);
const char *explain_excerpt(const char *text);
const char *explain_time(Instant instant);

/* Returns a path such as parts[0].parts[2]. `outer` is NULL for the request itself. */
const char *explain_part_path(const char *outer, int index);

/* Fills in `rules` and, unless the request fits, `groups` and `suspects`. */
void explain_count_nodes(Explanation *explanation);

/* These divide a set of nodes, which is one Mask for each block, by the properties `same`. */
Partition explain_partition(const Fleet *fleet, const TermList *same, const Mask *nodes);
int64 explain_largest_group(const Fleet *fleet, const TermList *same, const Mask *nodes);
void explain_nearest_groups(Explanation *explanation, const Search *search, const Mask *suitable,
                            const Mask *eligible);

/* Fills in `obstacles` with what is in the way on the suspects. */
void explain_find_obstacles(Explanation *explanation);

/*
 * These try changed requests, each on a small share of the search budget. They return NULL if that
 * is too little to tell, and set `found` if a change would help.
 */
ExplainRow *explain_earliest(const Explanation *explanation, bool *found);
ExplainRow *explain_relax(const Explanation *explanation, bool *found);

/* Fills in `excess`, and then sets `choice` to the one that it is about. */
void explain_find_cap(Explanation *explanation);
ExplainRow *explain_cap_row(const CapExcess *excess); /* NULL if nothing is exceeded. */

/* Returns a row for each attached source that attach_errors lists as a whole. */
List *explain_stale_sources(void);

#endif
