#include "workflow/dags/import_labels.h"

#include "core/formats/jobs/htcondor/job_launch.h"
#include "pg/json_value.h"
#include "request/translation.h"

/* A description that is read once for all its jobs. */
typedef struct SharedDescription {
    const char *text; /* NULL until a job needs it. */
    SubmitFile file;
} SharedDescription;

struct LabelImport {
    MemoryContext context;
    const DagmanWorkflow *workflow;
    SharedDescription *descriptions;
    size_t bytes; /* Of all labels so far, and of the descriptions that were read for one job. */
};

LabelImport *import_labels_begin(const DagmanWorkflow *workflow) {
    LabelImport *import = NG_NEW(LabelImport, 1);

    *import = (LabelImport){CurrentMemoryContext, workflow,
                            NG_NEW(SharedDescription, workflow->description_count)};
    return import;
}

static void count_bytes(LabelImport *import, size_t bytes) {
    import->bytes += bytes;
    if (import->bytes > DAGMAN_MAX_LABEL_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("the commands and macros of the jobs expand to more than %d MB",
                       DAGMAN_MAX_LABEL_BYTES >> 20));
}

static SubmitFile description_of(LabelImport *import, const DagmanJob *job, JobReader *reader) {
    const DagmanFile *given = &import->workflow->descriptions[job->description];
    SharedDescription *shared = &import->descriptions[job->description];

    if (!shared->text) {
        MemoryContext caller = MemoryContextSwitchTo(import->context);
        JobReader first = {0};

        shared->text = translation_text(&first, given->text, given->length);
        shared->file = submit_read_for_launch(&first, shared->text, NULL);

        /* The first search hashes the names, which must outlast this job's memory. */
        name_table_find(&shared->file.keys, "", 0);
        MemoryContextSwitchTo(caller);
    }
    if (shared->file.keys_read.count) {
        count_bytes(import, given->length);
        return submit_read_for_launch(reader, shared->text, &job->node);
    }
    shared->file.reader = reader;
    return shared->file;
}

static void push_label(JsonbParseState **state, const char *key, const char *text) {
    if (!text || !*text)
        return;
    json_push_string(state, WJB_KEY, key);
    json_push_string(state, WJB_VALUE, text);
}

static void push_command(LabelImport *import, int row, JsonbParseState **state) {
    static const char *const keys[] = {"executable", "arguments",  "environment", "input",
                                       "output",     "initialdir", "error"};
    const DagmanJob *job = &import->workflow->jobs[row];
    JobReader reader = {0};
    SubmitFile file = description_of(import, job, &reader);

    NG_FOREACH (key, keys, lengthof(keys)) {
        reader.rule = *key;
        push_label(state, *key, submit_launch_value(&file, &job->node, *key));
    }
    if (job_ok(&reader))
        return;
    reader.error.line = 0;
    reader.error.detail = psprintf("They are in the submit description of job \"%s\".",
                                   import->workflow->dag.names.items[row].text);
    ng_raise(&reader.error);
}

/* Of two members with one key, jsonb keeps the later. */
static void push_macros(const SubmitNode *node, JsonbParseState **state) {
    if (!node->variable_count)
        return;
    json_push_string(state, WJB_KEY, "macros");
    pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
    for (int i = 0; i < node->variable_count; i++) {
        json_push_string(state, WJB_KEY, node->variables[i]->key);
        json_push_string(state, WJB_VALUE, node->variables[i]->value);
    }
    pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

Jsonb *import_labels_of(LabelImport *import, int row) {
    const DagmanJob *job = &import->workflow->jobs[row];
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    if (job->description >= 0)
        push_command(import, row, &state);
    push_label(&state, "directory", job->directory);
    push_label(&state, "unless_exit", job->unless_exit);
    push_macros(&job->node, &state);

    JsonbValue *object = pushJsonbValue(&state, WJB_END_OBJECT, NULL);
    Jsonb *labels = object->val.object.nPairs ? JsonbValueToJsonb(object) : NULL;
    count_bytes(import, labels ? VARSIZE(labels) : 0);
    return labels;
}
