/*
 * Thousands of jobs often share a description, and differ only in variables that say nothing of
 * nodes. So a translation is kept under the variables that it can have depended on.
 */
#include "workflow/dags/import_requests.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/formats/jobs/htcondor/job_submit.h"
#include "request/translation.h"

typedef struct RequestImport {
    const DagmanWorkflow *workflow;
    JobSite site;
    int job; /* The job whose description is being translated. */
    MemoryContext scratch;
    size_t bytes; /* All that has been translated. */

    /* For each description, the keys of the macros that its translations have looked up. */
    NameTable *keys_read;

    /* Every variable's key, and whether it is a command. */
    NameTable variable_keys;
    bool *is_command;
    int command_count, command_capacity;

    NameTable cache_keys;
    ImportedRequest *cached;
    int cached_count, cached_capacity;
    NgText cache_key;
} RequestImport;

static void name_description(void *state) {
    const RequestImport *import = state;
    const DagmanWorkflow *workflow = import->workflow;
    const char *job = workflow->dag.names.items[import->job].text;
    const char *path = workflow->descriptions[workflow->jobs[import->job].description].path;
    if (path)
        errcontext("submit file \"%s\" of job \"%s\"", path, job);
    else
        errcontext("submit description of job \"%s\"", job);
}

static bool is_blank(const DagmanFile *file) {
    for (size_t i = 0; i < file->length; i++)
        if (!strchr(" \t\r\n", file->text[i]))
            return false;
    return true;
}

static bool was_read(RequestImport *import, const DagmanJob *job, const char *key) {
    return name_table_find(&import->keys_read[job->description], key, strlen(key)) >= 0;
}

static bool is_command(RequestImport *import, const char *key) {
    int number = name_table_intern(&import->variable_keys, key, strlen(key));

    if (number == import->command_count)
        NG_PUSH(import->is_command, import->command_count, import->command_capacity,
                submit_is_command(key));
    return import->is_command[number];
}

/*
 * The macros that were read only grow in number. So a job whose key equals an older one agrees with
 * that job in all that its translation read.
 */
static void write_cache_key(RequestImport *import, const DagmanJob *job) {
    NgText *key = &import->cache_key;
    bool reads_name = was_read(import, job, "job") || was_read(import, job, "dag_node_name");

    key->length = 0;
    ng_text_printf(key, "%d %d %s\n", job->description, job->node.appends_by_default,
                   reads_name ? job->node.name : "");
    for (int i = 0; i < job->node.variable_count; i++) {
        const SubmitVariable *variable = job->node.variables[i];
        if (is_command(import, variable->key) || was_read(import, job, variable->key))
            ng_text_printf(key, "%d %s=%s\n", variable->placement, variable->key, variable->value);
    }
}

static void count_bytes(RequestImport *import, size_t bytes) {
    import->bytes += bytes;
    if (import->bytes > DAGMAN_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("submit descriptions expand to more than %d MB", DAGMAN_MAX_BYTES >> 20));
}

static ImportedRequest translate(RequestImport *import, const DagmanJob *job) {
    const DagmanFile *file = &import->workflow->descriptions[job->description];
    JobReader reader = {.site = &import->site};

    count_bytes(import, file->length);
    if (is_blank(file))
        return (ImportedRequest){0};

    MemoryContext before = MemoryContextSwitchTo(import->scratch);
    SubmitResult result = submit_translate_node(
        &reader, translation_text(&reader, file->text, file->length), &job->node);
    Jsonb *request =
        result.request || !job_ok(&reader) ? translation_result(&reader, result.request) : NULL;

    MemoryContextSwitchTo(before);
    NG_FOREACH (key, result.keys_read.items, result.keys_read.count)
        name_table_intern(&import->keys_read[job->description], key->text, key->length);
    request = request ? DatumGetJsonbPCopy(JsonbPGetDatum(request)) : NULL;
    MemoryContextReset(import->scratch);
    return (ImportedRequest){request, result.priority};
}

static ImportedRequest find_or_translate(RequestImport *import, const DagmanJob *job) {
    const NgText *key = &import->cache_key;

    write_cache_key(import, job);
    int number = name_table_find(&import->cache_keys, key->data, key->length);
    if (number >= 0)
        return import->cached[number];

    ImportedRequest result = translate(import, job);
    write_cache_key(import, job);
    count_bytes(import, key->length);
    if (name_table_intern(&import->cache_keys, key->data, key->length) == import->cached_count)
        NG_PUSH(import->cached, import->cached_count, import->cached_capacity, result);
    return result;
}

ImportedRequest *import_requests(const DagmanWorkflow *workflow) {
    ImportedRequest *requests = NG_NEW(ImportedRequest, workflow->dag.job_count);
    RequestImport import = {.workflow = workflow,
                            .site = translation_site(),
                            .scratch = AllocSetContextCreate(CurrentMemoryContext, "translation",
                                                             ALLOCSET_DEFAULT_SIZES),
                            .keys_read = NG_NEW(NameTable, workflow->description_count)};
    ErrorContextCallback context = {
        .previous = error_context_stack, .callback = name_description, .arg = &import};

    error_context_stack = &context;
    for (int job = 0; job < workflow->dag.job_count; job++) {
        if (workflow->jobs[job].description < 0)
            continue;
        import.job = job;
        CHECK_FOR_INTERRUPTS();
        requests[job] = find_or_translate(&import, &workflow->jobs[job]);
    }
    error_context_stack = context.previous;
    MemoryContextDelete(import.scratch);
    return requests;
}
