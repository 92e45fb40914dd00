/* What would make a request fit: a later start, or one rule less. Each is really tried. */
#include "explain/explain_report.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "placement/earliest/earliest.h"
#include "placement/choice/search_run.h"

#define MAX_TRIES 24
#define MAX_TRIES_BRIEF 8
#define MAX_CHOICES_TIMED 4
#define BUDGET_SHARE 32

typedef struct AdviceTrial {
    Request request;
    Verdict verdict;
    Instant start;
} AdviceTrial;

static void run_trial(Search *search, void *state) {
    AdviceTrial *trial = state;
    int64 budget = pg_strtoint32(GetConfigOption("nodegroup.search_budget", false, false));
    Found found = {0};

    *search->memo->steps = budget - budget / BUDGET_SHARE;
    trial->verdict = trial->request.time.earliest
                         ? earliest_search(search, &trial->request.time, &trial->start, &found)
                         : search_run(search, &found);
}

static AdviceTrial try_request(const Explanation *explanation, const Request *request,
                               bool pretend_idle) {
    MemoryContext work =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup trial", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);
    Question question = *explanation->question;
    AdviceTrial trial = {*request};

    question.choices = (RequestChoices){1, &trial.request};
    question.wanted = WANT_VERDICT;
    question.scenario.idle = pretend_idle;
    place_with_search(&question, 0, run_trial, &trial);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(work);
    return trial;
}

static ExplainRow *word_earliest(const Explanation *explanation, int choice, Instant start) {
    const RequestTime *time = &explanation->question->choices.choices[choice].time;
    const char *missed =
        time->deadline != INSTANT_MAX && time->duration > time->deadline - start
            ? ", which misses the deadline"
        : time->earliest && start > time->last_start     ? ", which is past \"max_wait\""
        : time->has_end && time->duration != INSTANT_MAX ? ", for as long but with a later \"end\""
                                                         : "";
    ExplainRow *row =
        explain_row("earliest", NO_COUNT,
                    psprintf("it would fit from %s%s%s", explain_time(start),
                             choice ? psprintf(" with fallback %d", choice) : "", missed));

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
        later.time.deadline = later.time.last_start = INSTANT_MAX;

        AdviceTrial trial = try_request(explanation, &later, false);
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

/* Takes the thing with this index out of a part, and sets its name. False if there is none. */
typedef bool (*RuleRemover)(const RequestRule *rule, RequestPart *part, int index,
                            const char **name);

static bool remove_item(const RequestRule *rule, RequestPart *part, int index, const char **name) {
    if (index >= rule_count(rule, part) || (rule->kind == RULE_HOSTS && part->takes_every_host))
        return false;
    *name = explain_item_name(rule, part, index);
    rule_remove(rule, part, index);
    return true;
}

static bool remove_exclusive(const RequestRule *rule, RequestPart *part, int index,
                             const char **name) {
    if (index > 0 || !part->exclusive || part->whole)
        return false;
    part->exclusive = false;
    part->exclusive_groups.count = 0;
    return true;
}

static bool remove_node_count(const RequestRule *rule, RequestPart *part, int index,
                              const char **name) {
    if (index > 0 || part->node_count == NODES_OPEN || (!part->total.given && !part->tasks))
        return false;
    part->node_count = NODES_OPEN;
    return true;
}

typedef struct Relaxing {
    const Explanation *explanation;
    Request *request; /* Each try changes it, and then puts it back. */
    int tries_left;
    bool certain;
    ExplainRow *helps;  /* The first change that makes the request fit. */
    ExplainRow *allows; /* The first that makes an impossible request merely busy. */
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
static void try_removing(Relaxing *relaxing, const RequestRule *rule, RuleRemover remove,
                         RequestPart *part, const char *path) {
    const RequestPart written = *part;
    const char *name = NULL;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; relaxing->tries_left >= 0 && remove(rule, part, i, &name); i++) {
        const char *what =
            name ? psprintf(rule->term_kind ? " on %s" : " %s", explain_excerpt(name)) : "";
        const char *where = path ? psprintf(" in %s", path) : "";
        ExplainRow *row =
            judge(relaxing, rule->name, psprintf("without \"%s\"%s%s", rule->name, what, where));

        if (row) {
            explain_put_item_name(row, rule, name);
            explain_put_text(row, "part", path);
        }
        *part = written;
    }
    for (int i = 0; i < part->part_count && !relaxing->helps; i++)
        try_removing(relaxing, rule, remove, &part->parts[i], explain_part_path(path, i));
}

static void try_without(Relaxing *relaxing, const RequestRule *rule) {
    RequestPart *shape = &relaxing->request->shape;

    try_removing(relaxing, rule, rule_key(rule) == KEY_NODES ? remove_node_count : remove_item,
                 shape, NULL);
    if (rule->kind == RULE_EXCLUSIVE)
        try_removing(relaxing, rule, remove_exclusive, shape, NULL);
}

static void try_other_times(Relaxing *relaxing) {
    RequestTime *time = &relaxing->request->time;
    const RequestTime written = *time;

    if (time->earliest && time->deadline != INSTANT_MAX) {
        time->deadline = INSTANT_MAX;
        judge(relaxing, "deadline", "without \"deadline\"");
        *time = written;
    }
    if (time->earliest && time->last_start != INSTANT_MAX) {
        time->last_start = INSTANT_MAX;
        judge(relaxing, "max_wait", "without \"max_wait\"");
        *time = written;
    }
    if (time->recurs && time->origin == time->start) {
        time->recurs = false;
        time->days = 0;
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

/* The most nodes or tasks that would fit, or NULL if there is no such number. */
static ExplainRow *try_smaller(const Explanation *explanation) {
    Request request = *explain_request(explanation);
    bool has_tasks = request.shape.tasks > 0;
    int64 fitting = 0, refused = has_tasks ? request.shape.tasks
                                 : request.shape.node_count == NODES_AMONG
                                     ? (int64)(request.shape.nodes.ranges[0].low / QUANTITY_ONE)
                                     : 0;

    while (refused - fitting > 1) {
        int64 size = fitting + (refused - fitting) / 2;

        if (has_tasks)
            request.shape.tasks = (int)size;
        else
            request.shape.nodes = rangeset_of(size * QUANTITY_ONE);
        *(try_request(explanation, &request, false).verdict == VERDICT_FITS ? &fitting : &refused) =
            size;
    }
    if (!fitting)
        return NULL;

    ExplainRow *row = explain_row("relax", has_tasks ? NO_COUNT : fitting,
                                  psprintf("it would fit %s %s", has_tasks ? "with" : "on",
                                           explain_count(fitting, has_tasks ? "task" : "node")));
    explain_put_text(row, "key", has_tasks ? "tasks" : "nodes");
    explain_put_json(row, "fits", "true");
    return row;
}

ExplainRow *explain_relax(const Explanation *explanation, bool *found) {
    Relaxing relaxing = {explanation, explain_request(explanation),
                         explanation->brief ? MAX_TRIES_BRIEF : MAX_TRIES, true};

    relaxing.helps = explanation->excess.cap ? try_smaller(explanation) : NULL;
    *found = relaxing.helps != NULL;
    if (*found)
        return relaxing.helps;

    /* Doing without a resource is less of a help than taking fewer nodes. */
    RULES_IN_ORDER (rule, relax_order)
        if (rule->term_kind != TERM_RESOURCE)
            try_without(&relaxing, rule);
    try_other_times(&relaxing);
    try_fewer_nodes(&relaxing);
    RULES_IN_ORDER (rule, relax_order)
        if (rule->term_kind == TERM_RESOURCE)
            try_without(&relaxing, rule);

    *found = relaxing.helps || relaxing.allows;
    if (*found)
        return relaxing.helps ? relaxing.helps : relaxing.allows;
    return relaxing.certain
               ? explain_row("relax", NO_COUNT, "leaving out any one rule would not be enough")
               : NULL;
}
