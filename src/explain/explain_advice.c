/* What would make a request fit: a later start, or one rule less. Each is really tried. */
#include "explain/explain_report.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "placement/earliest.h"
#include "placement/search_run.h"

#define MAX_TRIES 24
#define MAX_TRIES_BRIEF 8
#define MAX_CHOICES_TIMED 4
#define BUDGET_SHARE 32

typedef struct Trial {
    Request request;
    Verdict verdict;
    Instant start;
} Trial;

static void run_trial(Search *search, void *state) {
    Trial *trial = state;
    int64 budget = pg_strtoint32(GetConfigOption("nodegroup.search_budget", false, false));
    Found found = {0};

    *search->memo->steps = budget - budget / BUDGET_SHARE;
    trial->verdict = trial->request.time.earliest
                         ? earliest_search(search, &trial->request.time, &trial->start, &found)
                         : search_run(search, &found);
}

static Trial try_request(const Explanation *explanation, const Request *request,
                         bool pretend_idle) {
    MemoryContext work =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup trial", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);
    Question question = *explanation->question;
    Trial trial = {*request};

    question.choices = (RequestChoices){1, &trial.request};
    question.wanted = WANT_VERDICT;
    question.pretend_idle = pretend_idle;
    place_with_search(&question, 0, run_trial, &trial);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(work);
    return trial;
}

static ExplainRow *word_earliest(const Explanation *explanation, int choice, Instant start) {
    const RequestTime *time = &explanation->question->choices.choices[choice].time;
    bool too_late = time->deadline != INSTANT_MAX && time->duration > time->deadline - start;
    ExplainRow *row = explain_row("earliest", NO_COUNT,
                                  psprintf("it would fit from %s%s%s", explain_time(start),
                                           choice ? psprintf(" with fallback %d", choice) : "",
                                           too_late ? ", which misses the deadline" : ""));

    explain_put_time(row, "start", start);
    explain_put_number(row, "choice", choice);
    return row;
}

ExplainRow *explain_earliest(const Explanation *explanation, bool *found) {
    int end = Min(explanation->question->choices.count, explanation->choice + MAX_CHOICES_TIMED);
    Instant start = INSTANT_MAX;
    bool certain = end == explanation->question->choices.count;
    int best = 0;

    for (int choice = explanation->choice; choice < end; choice++) {
        Request later = explanation->question->choices.choices[choice];
        later.time.earliest = true;
        later.time.origin = later.time.start;
        later.time.deadline = INSTANT_MAX;

        Trial trial = try_request(explanation, &later, false);
        certain &= trial.verdict != VERDICT_UNDECIDED;
        if (trial.verdict == VERDICT_FITS && trial.start < start) {
            start = trial.start;
            best = choice;
        }
    }
    *found = start != INSTANT_MAX;
    if (*found)
        return word_earliest(explanation, best, start);
    return certain ? explain_row("earliest", NO_COUNT, "as things stand, no later start would help")
                   : NULL;
}

/* The mildest come first. */
typedef enum RuleKind {
    RULE_MAX_PER,
    RULE_MAX_GROUPS,
    RULE_APART,
    RULE_SAME,
    RULE_EXCLUSIVE_GROUP,
    RULE_EXCLUSIVE,
    RULE_COMPACT,
    RULE_FILTER,
    RULE_MATCH,
    RULE_HOSTS,
    RULE_NODE_COUNT,
    RULE_PER_NODE,
    RULE_KINDS,
} RuleKind;

static const char *const rule_keys[RULE_KINDS] = {"max_per",   "max_groups", "apart",   "same",
                                                  "exclusive", "exclusive",  "compact", "filter",
                                                  "match",     "hosts",      "nodes",   "per_node"};

static void *array_without(const void *items, int *count, int index, size_t size) {
    char *rest = palloc(size * --*count);

    memcpy(rest, items, size * index);
    memcpy(rest + size * index, (const char *)items + size * (index + 1), size * (*count - index));
    return rest;
}

/* Sets *term to `name`, which names the item, and points `items` at a copy of the others. */
#define REMOVE(items, count, name)                                                                 \
    (index < (count) &&                                                                            \
     (*term = (name),                                                                              \
      (items) = array_without((const void *)(items), &(count), index, sizeof(*(items))), true))

/* False if the part has no such rule. Nothing that it points to is changed. */
static bool remove_rule(RequestPart *part, RuleKind kind, int index, const char **term) {
    RequestPart before = *part;

    switch (kind) {
    case RULE_MAX_PER:
        return REMOVE(part->max_per.items, part->max_per.count,
                      part->max_per.items[index].property);
    case RULE_MAX_GROUPS:
        return REMOVE(part->max_groups.items, part->max_groups.count,
                      part->max_groups.items[index].property);
    case RULE_APART:
        return REMOVE(part->apart.names, part->apart.count, part->apart.names[index]);
    case RULE_SAME:
        return REMOVE(part->same.names, part->same.count, part->same.names[index]);
    case RULE_EXCLUSIVE_GROUP:
        return REMOVE(part->exclusive_groups.names, part->exclusive_groups.count,
                      part->exclusive_groups.names[index]);
    case RULE_FILTER:
        return REMOVE(part->filters, part->filter_count, part->filters[index].text);
    case RULE_MATCH:
        return REMOVE(part->matches, part->match_count, part->matches[index].property);
    case RULE_PER_NODE:
        return REMOVE(part->per_node.items, part->per_node.count, part->per_node.items[index].term);
    case RULE_EXCLUSIVE:
        part->exclusive = false;
        part->exclusive_groups.count = 0;
        return !index && before.exclusive && !before.whole;
    case RULE_NODE_COUNT:
        part->node_count = NODES_OPEN;
        return !index && before.node_count != NODES_OPEN && (before.total.given || before.tasks);
    case RULE_COMPACT:
        part->compact = NULL;
        part->balance = false;
        return !index && before.compact;
    default:
        part->hosts = NULL;
        return !index && before.hosts;
    }
}

typedef struct Relaxing {
    const Explanation *explanation;
    Request *request; /* changed for each try, and put back */
    int tries_left;
    bool certain;
    ExplainRow *helps;  /* makes it fit */
    ExplainRow *allows; /* makes the impossible merely busy */
} Relaxing;

static bool would_fit(Relaxing *relaxing, bool pretend_idle) {
    Verdict verdict =
        relaxing->tries_left-- > 0
            ? try_request(relaxing->explanation, relaxing->request, pretend_idle).verdict
            : VERDICT_UNDECIDED;

    relaxing->certain &= verdict != VERDICT_UNDECIDED;
    return verdict == VERDICT_FITS;
}

/* Tries the request as it now stands. Returns the row if the change was of use. */
static ExplainRow *judge(Relaxing *relaxing, const char *key, const char *change) {
    bool impossible = relaxing->explanation->impossible;

    if (relaxing->helps || (impossible && !would_fit(relaxing, true)))
        return NULL;
    bool fits = would_fit(relaxing, false);
    if (!fits && (!impossible || relaxing->allows))
        return NULL;

    ExplainRow *row =
        explain_row("relax", NO_COUNT,
                    psprintf("it would fit %s%s", change, fits ? "" : ", once nodes are free"));
    explain_put_text(row, "key", key);
    explain_put_json(row, "fits", fits ? "true" : "false");
    *(fits ? &relaxing->helps : &relaxing->allows) = row;
    return row;
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void try_without(Relaxing *relaxing, RequestPart *part, const char *path, RuleKind kind) {
    const RequestPart whole = *part;
    const char *key = rule_keys[kind], *term = NULL;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; relaxing->tries_left >= 0 && remove_rule(part, kind, i, &term); i++) {
        ExplainRow *row = judge(
            relaxing, key,
            psprintf("without \"%s\"%s%s", key,
                     term ? psprintf(kind == RULE_FILTER ? " %s" : " on %s", explain_excerpt(term))
                          : "",
                     path ? psprintf(" in %s", path) : ""));
        if (row) {
            explain_put_text(row, kind == RULE_FILTER ? "formula" : "term", term);
            explain_put_text(row, "part", path);
        }
        *part = whole;
    }
    *part = whole;
    for (int i = 0; i < part->part_count && !relaxing->helps; i++)
        try_without(relaxing, &part->parts[i], explain_part_path(path, i), kind);
}

static void try_other_times(Relaxing *relaxing) {
    RequestTime *time = &relaxing->request->time;
    const RequestTime written = *time;

    if (time->earliest && time->deadline != INSTANT_MAX) {
        time->deadline = INSTANT_MAX;
        judge(relaxing, "deadline", "without \"deadline\"");
        *time = written;
    }
    if (time->recurs && time->origin == time->start) {
        time->recurs = false;
        judge(relaxing, "every", "without \"every\", just once");
        *time = written;
    }
}

static void try_fewer_nodes(Relaxing *relaxing) {
    RequestPart *shape = &relaxing->request->shape;
    const RangeSet written = shape->nodes;
    int64 most = relaxing->explanation->most;

    if (shape->node_count != NODES_AMONG || !most || most >= relaxing->explanation->needed)
        return;
    shape->nodes = rangeset_of(most * QUANTITY_ONE);
    ExplainRow *row = judge(relaxing, "nodes", psprintf("on %s", explain_count(most, "node")));
    if (row)
        row->nodes = most;
    shape->nodes = written;
}

ExplainRow *explain_relax(const Explanation *explanation, bool *found) {
    Relaxing relaxing = {explanation, explain_request(explanation),
                         explanation->brief ? MAX_TRIES_BRIEF : MAX_TRIES, true};

    /* Doing without a resource is less of a help than taking fewer nodes. */
    for (RuleKind kind = 0; kind < RULE_PER_NODE; kind++)
        try_without(&relaxing, &relaxing.request->shape, NULL, kind);
    try_other_times(&relaxing);
    try_fewer_nodes(&relaxing);
    try_without(&relaxing, &relaxing.request->shape, NULL, RULE_PER_NODE);

    *found = relaxing.helps || relaxing.allows;
    if (*found)
        return relaxing.helps ? relaxing.helps : relaxing.allows;
    return relaxing.certain
               ? explain_row("relax", NO_COUNT, "leaving out any one rule would not be enough")
               : NULL;
}
