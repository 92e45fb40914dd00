/* What the files of explain share: the rows of an explanation, and how they are worded. */
#ifndef NODEGROUP_EXPLAIN_REPORT_H
#define NODEGROUP_EXPLAIN_REPORT_H

#include "placement/place.h"

#include "lib/stringinfo.h"

#include "core/fleet/partition.h"
#include "core/model/claim.h"
#include "core/model/request_rules.h"

#define NO_COUNT (-1)

typedef struct ExplainRow {
    const char *step;
    int64 nodes; /* or NO_COUNT */
    const char *detail;
    StringInfoData data; /* the members of a JSON object */
} ExplainRow;

/* The nodes whose bookings may be in the way, and what the request would claim on them. */
typedef struct Suspects {
    IdList blocked;    /* They would serve if they were idle. */
    IdList neighbours; /* They are booked, and in a group that the request wants to itself. */
    Claim wanted;      /* The claim on a blocked node, but for its reservation and time. */
} Suspects;

typedef struct Explanation {
    const Question *question;
    int choice;      /* the one that is explained */
    Windows windows; /* where it is looked at */
    bool fits, impossible;
    bool brief; /* for an error message */

    List *rules, *groups, *obstacles; /* of ExplainRow */
    ExplainRow *shortage;             /* words the first rule that leaves too few, or NULL */
    int64 needed, most;               /* nodes: at the least, and what the best group offers */
    Suspects suspects;
} Explanation;

static inline Request *explain_request(const Explanation *explanation) {
    return &explanation->question->choices.choices[explanation->choice];
}

ExplainRow *explain_row(const char *step, int64 nodes, const char *detail);
void explain_put_json(ExplainRow *row, const char *key, const char *json);
void explain_put_text(ExplainRow *row, const char *key, const char *text); /* nothing for NULL */
void explain_put_number(ExplainRow *row, const char *key, int64 number);
void explain_put_time(ExplainRow *row, const char *key, Instant instant);

/* The term or the formula that one item of a list is about. NULL if the rule has no list. */
const char *explain_item_name(const RequestRule *rule, const RequestPart *part, int index);
void explain_put_item_name(ExplainRow *row, const RequestRule *rule, const char *name);

/* "1 node", "2 nodes". */
const char *explain_count(int64 count, const char *noun);
const char *explain_names(const TermList *names);
const char *explain_excerpt(const char *text);
const char *explain_time(Instant instant);

/* Such as parts[0].parts[2]. `outer` is NULL for the request itself. */
const char *explain_part_path(const char *outer, int index);

/* explain_rules.c: fills in the rules, and unless the request fits, the groups and suspects. */
void explain_count_nodes(Explanation *explanation);

/* explain_groups.c. A set of nodes is one Mask for each block. */
Partition explain_partition(const Fleet *fleet, const TermList *same, const Mask *nodes);
int64 explain_largest_group(const Fleet *fleet, const TermList *same, const Mask *nodes);
void explain_nearest_groups(Explanation *explanation, const Search *search, const Mask *suitable,
                            const Mask *eligible);

/* explain_obstacles.c: looks up what is booked on the suspects. */
void explain_find_obstacles(Explanation *explanation);

/* explain_advice.c. Each try takes a small share of the search budget. NULL if undecided. */
ExplainRow *explain_earliest(const Explanation *explanation, bool *found);
ExplainRow *explain_relax(const Explanation *explanation, bool *found);

#endif
