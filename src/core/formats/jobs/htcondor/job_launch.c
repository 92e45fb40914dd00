#include "core/formats/jobs/htcondor/job_launch.h"

/* Of two values for one macro, the one from the later layer wins. */
typedef enum MacroLayer {
    LAYER_NONE,
    LAYER_PREPENDED,
    LAYER_DESCRIPTION,
    LAYER_APPENDED,
} MacroLayer;

typedef struct LayeredMacro {
    const char *key;
    MacroLayer layer;
    const char *value; /* NULL if it is not set, or has no certain value. */
} LayeredMacro;

typedef struct LaunchExpansion {
    SubmitFile *file;
    const SubmitNode *node;
    NgText out;
    size_t work; /* The bytes of all values that have been looked through. */
} LaunchExpansion;

SubmitFile submit_read_for_launch(JobReader *reader, const char *text, const SubmitNode *node) {
    SubmitFile file = {.reader = reader, .rest = text, .is_complete = node != NULL};

    if (node)
        submit_begin_node(&file, node);
    submit_read_to_queue(&file);
    return file;
}

/* A variable keeps the placement of its first mention, and the value of its last. */
static LayeredMacro find_variable(const SubmitNode *node, const char *key) {
    LayeredMacro macro = {.key = key};

    for (int i = 0; i < node->variable_count; i++) {
        const SubmitVariable *variable = node->variables[i];

        if (strcmp(variable->key, key) != 0)
            continue;
        if (!macro.value)
            macro.layer = submit_is_appended(node, variable) ? LAYER_APPENDED : LAYER_PREPENDED;
        macro.value = variable->value;
    }
    return macro;
}

static LayeredMacro find_macro(LaunchExpansion *expansion, const char *key, MacroLayer highest) {
    SubmitFile *file = expansion->file;
    LayeredMacro variable = find_variable(expansion->node, key);
    int number = name_table_find(&file->keys, key, strlen(key));
    const SubmitCommand *command = number < 0 ? NULL : &file->commands[number];

    expansion->work += (size_t)expansion->node->variable_count;
    if (variable.layer == LAYER_APPENDED && highest == LAYER_APPENDED)
        return variable;
    if (command && command->line && highest >= LAYER_DESCRIPTION)
        return (LayeredMacro){key, LAYER_DESCRIPTION, command->varies ? NULL : command->value};
    if (variable.layer == LAYER_PREPENDED && highest >= LAYER_PREPENDED)
        return variable;
    if (job_among(key, "job dag_node_name"))
        return (LayeredMacro){key, LAYER_NONE, expansion->node->name};
    return (LayeredMacro){.key = key};
}

/* A macro that mentions itself means the value that it had before. */
static void expand(LaunchExpansion *expansion, LayeredMacro macro, int depth) {
    JobReader *reader = expansion->file->reader;
    const char *text = macro.value;

    ng_check_interrupts();
    expansion->work += strlen(text) + 1;
    if (depth > JOB_MAX_NESTING)
        job_too_many(reader, "levels of macros", JOB_MAX_NESTING);
    if (expansion->work > JOB_MAX_BYTES)
        job_too_many(reader, "bytes of expanded macros", JOB_MAX_BYTES);
    for (const char *at, *close; job_ok(reader) && (at = strstr(text, "$(")) &&
                                 (close = submit_closing_parenthesis(at + 1));
         text = close + 1) {
        const char *fallback;
        const char *key =
            submit_key(job_cut(job_trim(at + 2, (size_t)(close - at - 2)), ':', &fallback));
        bool is_own = strcmp(key, macro.key) == 0;
        LayeredMacro inner = find_macro(
            expansion, key, is_own ? NG_MAX(macro.layer, LAYER_PREPENDED) - 1 : LAYER_APPENDED);

        if (!inner.value && inner.layer == LAYER_NONE)
            inner.value = fallback ? fallback : is_own ? "" : NULL;

        /* $$(name) is an attribute of the machine. */
        bool stays = !inner.value || (at > text && at[-1] == '$');
        ng_text_append(&expansion->out, text, (size_t)((stays ? close + 1 : at) - text));
        if (!stays)
            expand(expansion, inner, depth + 1);
    }
    ng_text_append(&expansion->out, text, strlen(text));
}

const char *submit_launch_value(SubmitFile *file, const SubmitNode *node, const char *key) {
    LaunchExpansion expansion = {.file = file, .node = node};
    LayeredMacro macro = find_macro(&expansion, key, LAYER_APPENDED);

    if (!macro.value)
        return NULL;
    expand(&expansion, macro, 0);
    return job_trim(expansion.out.data, expansion.out.length);
}
