/* Declares the jobs of a DAGMan file and of the files that it names. */
#include "core/formats/dagman/dagman.h"

#include "core/formats/dagman/dagman_reader.h"

static bool read_source(DagmanReader *reader, DagmanScope *scope, DagmanSource *source);

/* Recurses, at most DAGMAN_MAX_DEPTH deep. */
static bool read_file(DagmanReader *reader, DagmanScope *scope, const char *path) {
    NgError *error = reader->error;
    DagmanSource *source = dagman_find_source(reader, scope->directory, path);

    if (!source)
        return false;
    if (source->is_open)
        return ng_fail(error, NG_INVALID, "file \"%s\" includes itself, which forms a cycle",
                       job_excerpt(path));
    if (reader->depth == DAGMAN_MAX_DEPTH)
        return ng_fail(error, NG_LIMIT, "DAG files are nested more than %d deep", DAGMAN_MAX_DEPTH);
    if (++reader->file_uses > DAGMAN_MAX_FILE_USES)
        return ng_fail(error, NG_LIMIT, "DAG has more than %d includes, splices and sub-DAGs",
                       DAGMAN_MAX_FILE_USES);

    reader->depth++;
    source->is_open = true;
    bool read = read_source(reader, scope, source);
    source->is_open = false;
    reader->depth--;
    return read;
}

static bool read_options(DagmanReader *reader, const DagmanScope *scope, JobDeclaration *declared) {
    const DagmanCommand *command = declared->command;
    bool is_job = command->keyword != DAGMAN_SPLICE;

    declared->directory = scope->directory;
    for (int i = 2; i < command->word_count; i++) {
        const char *word = command->words[i];
        if (dagman_is_keyword(word, "DIR") && i + 1 < command->word_count)
            declared->directory = dagman_join_path(scope->directory, command->words[++i]);
        else if (is_job && dagman_is_keyword(word, "NOOP"))
            declared->noop = true;
        else if (is_job && dagman_is_keyword(word, "DONE"))
            declared->done = true;
        else {
            ng_fail(reader->error, NG_SYNTAX, "unexpected \"%s\" after the file name",
                    job_excerpt(word));
            return ng_hint(reader->error, "Only %s may follow. Comments take a line of their own.",
                           is_job ? "DIR directory, NOOP and DONE" : "DIR directory");
        }
    }
    return dagman_spend_bytes(reader, strlen(declared->directory));
}

/* Leaves the full name in reader->name. */
static bool check_new_name(DagmanReader *reader, const DagmanScope *scope, const char *word) {
    const NgText *name = &reader->name;
    NgError *error = reader->error;

    dagman_qualify(reader, scope, word);
    if (!*word || dagman_is_keyword(word, "ALL_NODES") || dagman_is_keyword(word, "CHILD"))
        return ng_fail(error, NG_INVALID, "\"%s\" cannot be the name of a job", word);
    if (name->length > DAG_JOB_NAME_MAX_BYTES)
        return ng_fail(error, NG_LIMIT, "name \"%s\" is longer than %d bytes",
                       ng_excerpt(name->data, name->length), DAG_JOB_NAME_MAX_BYTES);
    if (name_table_find(&reader->dag->names, name->data, name->length) >= 0 ||
        name_table_find(&reader->splice_names, name->data, name->length) >= 0)
        return ng_fail(error, NG_INVALID, "name \"%s\" is declared twice",
                       ng_excerpt(name->data, name->length));
    return dagman_spend_bytes(reader, name->length);
}

static DagSettings *new_settings(void) {
    DagSettings *settings = NG_NEW(DagSettings, 1);
    settings->provisioner = -1;
    return settings;
}

static DagmanScope inner_scope(const DagmanReader *reader, const JobDeclaration *declared,
                               char separator, int within, DagSettings *settings) {
    return (DagmanScope){.prefix = ng_format("%s%c", reader->name.data, separator),
                         .directory = declared->directory,
                         .within = within,
                         .depth = reader->depth + 1,
                         .settings = settings,
                         .first_job = reader->dag->job_count};
}

static bool declare_job(DagmanReader *reader, DagmanScope *scope, const DagmanCommand *command) {
    JobDeclaration declared = {
        .command = command, .prefix = scope->prefix, .settings = scope->settings};
    bool is_provisioner = command->keyword == DAGMAN_PROVISIONER;
    DagJobKind kind = command->keyword == DAGMAN_FINAL                       ? DAG_FINAL
                      : command->keyword == DAGMAN_SERVICE || is_provisioner ? DAG_SERVICE
                                                                             : DAG_JOB;

    if (!read_options(reader, scope, &declared) ||
        !check_new_name(reader, scope, command->words[0]))
        return false;
    if (reader->dag->job_count == DAGMAN_MAX_JOBS)
        return ng_fail(reader->error, NG_LIMIT, "DAG has more than %d jobs", DAGMAN_MAX_JOBS);
    if (is_provisioner && scope->settings->provisioner >= 0)
        return ng_fail(reader->error, NG_INVALID, "DAG has more than one PROVISIONER");

    int job = dag_add_job(reader->dag, reader->name.data, reader->name.length,
                          (DagJob){.within = scope->within, .kind = kind});
    NG_PUSH(reader->declarations, reader->declaration_count, reader->declaration_capacity,
            declared);
    number_list_add(&scope->own_jobs, job);
    if (is_provisioner)
        scope->settings->provisioner = job;
    if (command->keyword != DAGMAN_SUBDAG || declared.noop)
        return true;

    DagmanScope inner = inner_scope(reader, &declared, '/', job, new_settings());
    return read_file(reader, &inner, command->words[1]) && dagman_link(reader, &inner);
}

static bool declare_splice(DagmanReader *reader, const DagmanScope *scope,
                           const DagmanCommand *command) {
    JobDeclaration declared = {.command = command};
    if (!read_options(reader, scope, &declared) ||
        !check_new_name(reader, scope, command->words[0]))
        return false;

    int number = name_table_add(&reader->splice_names, reader->name.data, reader->name.length);
    NG_PUSH(reader->splices, reader->splice_count, reader->splice_capacity, (Splice){0});
    DagmanScope inner = inner_scope(reader, &declared, '+', scope->within, scope->settings);
    if (!read_file(reader, &inner, command->words[1]) || !dagman_link(reader, &inner))
        return false;

    NumberList *initial = &inner.outside.initial, *terminal = &inner.outside.terminal;
    for (int job = inner.first_job; job < reader->dag->job_count; job++) {
        if (reader->dag->jobs[job].within != inner.within || reader->dag->jobs[job].kind != DAG_JOB)
            continue;
        if (!reader->declarations[job].has_parent)
            number_list_add(initial, job);
        if (!reader->declarations[job].has_child)
            number_list_add(terminal, job);
    }
    reader->splices[number] = inner.outside;
    return true;
}

static bool read_command(DagmanReader *reader, DagmanScope *scope, const DagmanSource *source,
                         const DagmanCommand *command) {
    switch (command->keyword) {
    case DAGMAN_JOB:
    case DAGMAN_FINAL:
    case DAGMAN_SERVICE:
    case DAGMAN_PROVISIONER:
    case DAGMAN_SUBDAG:
        return declare_job(reader, scope, command);
    case DAGMAN_SPLICE:
        return declare_splice(reader, scope, command);
    case DAGMAN_INCLUDE:
        return read_file(reader, scope, command->words[0]);
    case DAGMAN_CONFIG:
        dagman_read_config(reader, scope, command->words[0]);
        return true;
    case DAGMAN_DESCRIPTION:
        return dagman_declare_description(reader, scope, command);
    default:
        NG_PUSH(scope->pending, scope->pending_count, scope->pending_capacity,
                (PendingCommand){command, source});
        return true;
    }
}

static bool read_source(DagmanReader *reader, DagmanScope *scope, DagmanSource *source) {
    NgError *error = reader->error;

    if (!dagman_spend_bytes(reader, source->file.length))
        return false;
    if (!source->is_split &&
        !dagman_split(source->file.text, source->file.length, &source->commands, error)) {
        int line = error->line;
        error->line = 0;
        return dagman_locate(error, source, line);
    }
    source->is_split = true;

    for (int i = 0; i < source->commands.count; i++) {
        const DagmanCommand *command = &source->commands.items[i];
        ng_check_interrupts();
        if (!read_command(reader, scope, source, command))
            return dagman_locate(error, source, command->line);
    }
    return true;
}

bool dagman_read(const char *text, size_t length, const DagmanFile *files, int file_count,
                 DagmanWorkflow *workflow, NgError *error) {
    Dag *dag = &workflow->dag;
    DagmanReader reader = {.workflow = workflow, .dag = dag, .error = error};
    DagmanSource top = {.file = {NULL, text, length}};
    DagmanScope scope = {.prefix = "", .directory = "", .within = -1, .settings = new_settings()};

    if (!dagman_list_sources(&reader, files, file_count) || !read_source(&reader, &scope, &top) ||
        !dagman_link(&reader, &scope) || !dagman_find_descriptions(&reader) ||
        !dagman_link_provisioners(&reader))
        return false;

    workflow->jobs = NG_NEW(DagmanJob, dag->job_count);
    for (int job = 0; job < reader.declaration_count; job++) {
        const JobDeclaration *declared = &reader.declarations[job];
        int within = dag->jobs[job].within;
        workflow->jobs[job] =
            (DagmanJob){.description = declared->description,
                        .done = declared->done || (within >= 0 && workflow->jobs[within].done),
                        .retries = declared->retries,
                        .unless_exit = declared->unless_exit,
                        .category = declared->category,
                        .directory = declared->directory,
                        .missing_file = declared->missing_file,
                        .node = {.name = dag->names.items[job].text +
                                         (within < 0 ? 0 : dag->names.items[within].length + 1),
                                 .variables = declared->variables,
                                 .variable_count = declared->variable_count,
                                 .appends_by_default = declared->settings->appends_by_default}};
    }
    dagman_merge_edges(dag);
    return dag_sort(dag, error);
}
