/* The commands that refer to jobs, which may be declared later in the file. */
#include "core/formats/dagman/dagman_reader.h"

#include <errno.h>
#include <stdlib.h>

#include "core/base/sort.h"

void dagman_qualify(DagmanReader *reader, const DagmanScope *scope, const char *word) {
    reader->name.length = 0;
    ng_text_append(&reader->name, scope->prefix, strlen(scope->prefix));
    ng_text_append(&reader->name, word, strlen(word));
}

bool dagman_locate(NgError *error, const DagmanSource *source, int line) {
    const char *path = source->file.path;
    if (error->line)
        return false;
    error->line = line;
    if (path)
        error->detail = ng_format("The line is in file \"%s\".", job_excerpt(path));
    return false;
}

static const Splice *find_splice(DagmanReader *reader, const DagmanScope *scope, const char *word) {
    dagman_qualify(reader, scope, word);
    int splice = name_table_find(&reader->splice_names, reader->name.data, reader->name.length);
    return splice < 0 ? NULL : &reader->splices[splice];
}

static bool find_job(DagmanReader *reader, const DagmanScope *scope, const char *word, int *job) {
    dagman_qualify(reader, scope, word);
    *job = name_table_find(&reader->dag->names, reader->name.data, reader->name.length);
    if (*job >= scope->first_job && reader->dag->jobs[*job].within == scope->within)
        return true;
    if (find_splice(reader, scope, word))
        return ng_fail(reader->error, NG_INVALID, "\"%s\" is a splice, not a job",
                       job_excerpt(word));
    ng_fail(reader->error, NG_INVALID, "job \"%s\" is not declared", job_excerpt(word));
    return ng_hint(reader->error, "Letter case matters in the names of jobs.");
}

static bool read_number(const char *word, int64_t *number, NgError *error) {
    char *end;
    errno = 0;
    *number = strtoll(word, &end, 10);
    if (end == word || *end)
        return ng_fail(error, NG_SYNTAX, "\"%s\" is not a whole number", job_excerpt(word));
    return !errno || ng_fail(error, NG_OUT_OF_RANGE, "%s is out of range", job_excerpt(word));
}

static bool has_room_for_edges(DagmanReader *reader, int64_t more) {
    return reader->dag->edge_count + more <= DAGMAN_MAX_EDGES ||
           ng_fail(reader->error, NG_LIMIT, "DAG has more than %d dependencies", DAGMAN_MAX_EDGES);
}

static bool link_all(DagmanReader *reader, NumberList parents, NumberList children, bool weak) {
    if (!has_room_for_edges(reader, (int64_t)parents.count * children.count))
        return false;
    for (int i = 0; i < parents.count; i++) {
        ng_check_interrupts();
        for (int j = 0; j < children.count; j++) {
            dag_add_edge(reader->dag, (DagEdge){parents.items[i], children.items[j], weak});
            reader->declarations[parents.items[i]].has_child = true;
            reader->declarations[children.items[j]].has_parent = true;
        }
    }
    ng_free(parents.items);
    ng_free(children.items);
    return true;
}

static bool add_side(DagmanReader *reader, const DagmanScope *scope, const char *word,
                     bool as_child, NumberList *side) {
    const Splice *splice = find_splice(reader, scope, word);
    int job;
    NumberList jobs = {.count = 1, .items = &job};

    if (splice)
        jobs = as_child ? splice->initial : splice->terminal;
    else if (!find_job(reader, scope, word, &job))
        return false;
    if (!jobs.count)
        return ng_fail(reader->error, NG_INVALID, "splice \"%s\" has no job to %s with",
                       job_excerpt(word), as_child ? "begin" : "end");
    if (!has_room_for_edges(reader, (int64_t)side->count + jobs.count))
        return false;
    for (int i = 0; i < jobs.count; i++)
        number_list_add(side, jobs.items[i]);
    return true;
}

static bool link_family(DagmanReader *reader, const DagmanScope *scope,
                        const DagmanCommand *command) {
    NumberList parents = {0}, children = {0};
    bool as_child = false;

    for (int i = 0; i < command->word_count; i++) {
        const char *word = command->words[i];
        ng_check_interrupts();
        if (!as_child && dagman_is_keyword(word, "CHILD"))
            as_child = true;
        else if (!add_side(reader, scope, word, as_child, as_child ? &children : &parents))
            return false;
    }
    if (!parents.count || !children.count) {
        ng_fail(reader->error, NG_SYNTAX, "PARENT command names no %s",
                parents.count ? "child" : "parent");
        return ng_hint(reader->error, "Write PARENT parent ... CHILD child ...");
    }
    return link_all(reader, parents, children, command->keyword == DAGMAN_WEAK);
}

static NumberList take_pin(const PinList *pins, int *at, int64_t number) {
    NumberList jobs = {0};
    for (; *at < pins->count && pins->items[*at].number == number; (*at)++)
        number_list_add(&jobs, pins->items[*at].job);
    return jobs;
}

static bool connect_splices(DagmanReader *reader, const DagmanScope *scope, char *const *words) {
    const Splice *from = find_splice(reader, scope, words[0]);
    const Splice *to = find_splice(reader, scope, words[1]);
    if (!from || !to)
        return ng_fail(reader->error, NG_INVALID, "splice \"%s\" is not declared",
                       job_excerpt(words[from ? 1 : 0]));

    const PinList *outs = &from->pins_out, *ins = &to->pins_in;
    int out = 0, in = 0;
    do {
        int64_t next_out = out < outs->count ? outs->items[out].number : INT64_MAX;
        int64_t next_in = in < ins->count ? ins->items[in].number : INT64_MAX;
        int64_t number = outs->count || ins->count ? NG_MIN(next_out, next_in) : 1;
        NumberList parents = take_pin(outs, &out, number), children = take_pin(ins, &in, number);
        if (!parents.count || !children.count)
            return ng_fail(reader->error, NG_INVALID, "splice \"%s\" has no %s %lld",
                           job_excerpt(words[parents.count ? 1 : 0]),
                           parents.count ? "PIN_IN" : "PIN_OUT", (long long)number);
        if (!link_all(reader, parents, children, false))
            return false;
    } while (out < outs->count || in < ins->count);
    return true;
}

static bool add_pin(DagmanReader *reader, const DagmanScope *scope, char *const *words,
                    PinList *pins) {
    Pin pin;
    if (!find_job(reader, scope, words[0], &pin.job) ||
        !read_number(words[1], &pin.number, reader->error))
        return false;
    NG_PUSH(pins->items, pins->count, pins->capacity, pin);
    return true;
}

/* ALL_NODES means the ordinary nodes and sub-DAGs of one file, with what it includes. */
static bool is_among_all_nodes(const JobDeclaration *declared) {
    return declared->command->keyword == DAGMAN_JOB || declared->command->keyword == DAGMAN_SUBDAG;
}

/* The jobs that the first word of a command names. */
static bool find_targets(DagmanReader *reader, const DagmanScope *scope,
                         const DagmanCommand *command, NumberList *jobs) {
    int job;

    if (!dagman_is_keyword(command->words[0], "ALL_NODES")) {
        if (!find_job(reader, scope, command->words[0], &job))
            return false;
        number_list_add(jobs, job);
        return true;
    }
    if (!dagman_spend_bytes(reader,
                            (sizeof(SubmitVariable *) * (size_t)command->variable_count + 1) *
                                (size_t)scope->own_jobs.count))
        return false;
    NG_FOREACH (own, scope->own_jobs.items, scope->own_jobs.count)
        if (is_among_all_nodes(&reader->declarations[*own]))
            number_list_add(jobs, *own);
    return true;
}

static bool read_count(const char *word, int64_t *count, NgError *error) {
    return read_number(word, count, error) &&
           ((*count >= 0 && *count <= DAGMAN_MAX_COUNT) ||
            ng_fail(error, NG_OUT_OF_RANGE, "%s is not between 0 and %d", job_excerpt(word),
                    DAGMAN_MAX_COUNT));
}

/* A category belongs to its splice, unless it begins with a +. No two sub-DAGs share one. */
static const char *category_name(DagmanReader *reader, const DagmanScope *scope, const char *word) {
    const char *name = *word != '+' ? ng_format("%s%s", scope->prefix, word)
                       : scope->within < 0
                           ? word
                           : ng_format("%s/%s", reader->dag->names.items[scope->within].text, word);

    if (strlen(name) > DAG_JOB_NAME_MAX_BYTES) {
        ng_fail(reader->error, NG_LIMIT, "category \"%s\" is longer than %d bytes",
                job_excerpt(name), DAG_JOB_NAME_MAX_BYTES);
        return NULL;
    }
    return dagman_spend_bytes(reader, strlen(name)) ? name : NULL;
}

/* Carries out PRIORITY, RETRY, CATEGORY or VARS. */
static bool describe_jobs(DagmanReader *reader, const DagmanScope *scope,
                          const DagmanCommand *command) {
    DagmanKeyword keyword = command->keyword;
    char *const *words = command->words;
    NumberList jobs = {0};
    const char *category = NULL;
    bool has_status = keyword == DAGMAN_RETRY && command->word_count > 2;
    int64_t number = 0, status = 0;

    if (!find_targets(reader, scope, command, &jobs) ||
        (keyword == DAGMAN_PRIORITY && !read_number(words[1], &number, reader->error)) ||
        (keyword == DAGMAN_RETRY && !read_count(words[1], &number, reader->error)) ||
        (has_status && !read_number(words[3], &status, reader->error)) ||
        (keyword == DAGMAN_CATEGORY && !(category = category_name(reader, scope, words[1]))))
        return false;

    const char *unless_exit = has_status ? ng_format("%lld", (long long)status) : NULL;
    NG_FOREACH (job, jobs.items, jobs.count) {
        JobDeclaration *declared = &reader->declarations[*job];

        if (keyword == DAGMAN_PRIORITY) {
            reader->dag->jobs[*job].priority = number;
        } else if (keyword == DAGMAN_RETRY) {
            declared->retries = (int)number;
            declared->unless_exit = unless_exit;
        } else if (keyword == DAGMAN_CATEGORY) {
            declared->category = category;
        }
        NG_FOREACH (variable, command->variables, command->variable_count)
            NG_PUSH(declared->variables, declared->variable_count, declared->variable_capacity,
                    variable);
    }
    ng_free(jobs.items);
    return true;
}

/* A file is linked after its splices, so its own limit for a category wins over theirs. */
static bool add_throttle(DagmanReader *reader, const DagmanScope *scope, char *const *words) {
    DagmanWorkflow *workflow = reader->workflow;
    const char *category = category_name(reader, scope, words[0]);
    int64_t limit;

    if (!category || !read_count(words[1], &limit, reader->error))
        return false;
    NG_PUSH(workflow->throttles, workflow->throttle_count, workflow->throttle_capacity,
            (DagmanThrottle){category, (int)limit});
    return true;
}

static bool mark_done(DagmanReader *reader, const DagmanScope *scope, const char *word) {
    int job;
    if (!find_job(reader, scope, word, &job))
        return false;
    reader->declarations[job].done = true;
    return true;
}

static bool carry_out(DagmanReader *reader, DagmanScope *scope, const DagmanCommand *command) {
    switch (command->keyword) {
    case DAGMAN_PRIORITY:
    case DAGMAN_RETRY:
    case DAGMAN_CATEGORY:
    case DAGMAN_VARS:
        return describe_jobs(reader, scope, command);
    case DAGMAN_MAXJOBS:
        return add_throttle(reader, scope, command->words);
    case DAGMAN_DONE:
        return mark_done(reader, scope, command->words[0]);
    case DAGMAN_CONNECT:
        return connect_splices(reader, scope, command->words);
    case DAGMAN_PIN_IN:
        return add_pin(reader, scope, command->words, &scope->outside.pins_in);
    case DAGMAN_PIN_OUT:
        return add_pin(reader, scope, command->words, &scope->outside.pins_out);
    default:
        return link_family(reader, scope, command);
    }
}

static int compare_pins(const void *left, const void *right) {
    return NG_COMPARE(((const Pin *)left)->number, ((const Pin *)right)->number);
}

static void sort_pins(PinList *pins) {
    ng_sort(pins->items, (size_t)pins->count, sizeof(Pin), compare_pins);
}

bool dagman_link(DagmanReader *reader, DagmanScope *scope) {
    for (int i = 0; i < scope->pending_count; i++) {
        const PendingCommand *pending = &scope->pending[i];
        ng_check_interrupts();
        if (!carry_out(reader, scope, pending->command))
            return dagman_locate(reader->error, pending->source, pending->command->line);
    }
    sort_pins(&scope->outside.pins_in);
    sort_pins(&scope->outside.pins_out);
    return true;
}

/* A provisioner is a service, so its children wait only until it runs. */
bool dagman_link_provisioners(DagmanReader *reader) {
    for (int job = 0; job < reader->declaration_count; job++) {
        int provisioner = reader->declarations[job].settings->provisioner;

        if (provisioner < 0 || provisioner == job || reader->dag->jobs[job].kind == DAG_FINAL)
            continue;
        if (!has_room_for_edges(reader, 1))
            return false;
        dag_add_edge(reader->dag, (DagEdge){.parent = provisioner, .child = job});
    }
    return true;
}

static int compare_edges(const void *left, const void *right) {
    const DagEdge *a = left, *b = right;
    if (a->child != b->child)
        return NG_COMPARE(a->child, b->child);
    return a->parent != b->parent ? NG_COMPARE(a->parent, b->parent) : NG_COMPARE(a->weak, b->weak);
}

void dagman_merge_edges(Dag *dag) {
    int kept = 1;
    if (!dag->edge_count)
        return;
    ng_sort(dag->edges, (size_t)dag->edge_count, sizeof(DagEdge), compare_edges);
    for (int i = 1; i < dag->edge_count; i++) {
        const DagEdge *last = &dag->edges[kept - 1];
        if (dag->edges[i].parent != last->parent || dag->edges[i].child != last->child)
            dag->edges[kept++] = dag->edges[i];
    }
    dag->edge_count = kept;
}
