/* Finds the files and the submit descriptions that a DAG names. */
#include "core/formats/dagman/dagman_reader.h"

bool dagman_spend_bytes(DagmanReader *reader, size_t bytes) {
    reader->bytes += bytes;
    return reader->bytes <= DAGMAN_MAX_BYTES ||
           ng_fail(reader->error, NG_LIMIT, "DAG expands to more than %d MB",
                   DAGMAN_MAX_BYTES >> 20);
}

char *dagman_join_path(const char *directory, const char *path) {
    char *joined = *directory && *path != '/' ? ng_format("%s/%s", directory, path)
                                              : ng_copy_text(path, strlen(path));
    char *out = joined + (*joined == '/');
    const char *first_step = out;
    int depth = 0; /* So many of the steps written can be taken back by a "..". */

    for (const char *step = out; *step;) {
        size_t length = strcspn(step, "/");
        const char *next = step + length + (step[length] == '/');
        bool goes_up = length == 2 && step[0] == '.' && step[1] == '.';

        if (goes_up && depth > 0) {
            while (out > first_step && *--out != '/')
                continue;
            depth--;
        } else if (length > (size_t)(*step == '.')) {
            if (out > first_step)
                *out++ = '/';
            memmove(out, step, length);
            out += length;
            depth += !goes_up;
        }
        step = next;
    }
    *out = '\0';
    return joined;
}

bool dagman_list_sources(DagmanReader *reader, const DagmanFile *files, int file_count) {
    reader->sources = NG_NEW(DagmanSource, file_count);
    for (int i = 0; i < file_count; i++) {
        const DagmanFile *file = &files[i];
        char *path = dagman_join_path("", file->path);
        DagmanSource *source =
            &reader->sources[name_table_intern(&reader->paths, path, strlen(path))];
        if (source->file.path && (source->file.length != file->length ||
                                  memcmp(source->file.text, file->text, file->length) != 0))
            return ng_fail(reader->error, NG_INVALID, "file \"%s\" is given with two texts",
                           job_excerpt(path));
        *source = (DagmanSource){.file = *file, .description = -1};
    }
    return true;
}

static DagmanSource *find_path(DagmanReader *reader, const char *directory, const char *path) {
    char *joined = dagman_join_path(directory, path);
    int number = name_table_find(&reader->paths, joined, strlen(joined));
    ng_free(joined);
    return number < 0 ? NULL : &reader->sources[number];
}

/*
 * A file that is not given under its directory may be given as the DAG writes it. But one that the
 * DAG also names by that very path is another file, which only has the same name.
 */
static DagmanSource *find_stand_in(DagmanReader *reader, const char *path) {
    DagmanSource *source = find_path(reader, "", path);
    return source && !source->is_named ? source : NULL;
}

DagmanSource *dagman_find_source(DagmanReader *reader, const char *directory, const char *path) {
    DagmanSource *source = find_path(reader, directory, path);
    const char *missing = source ? source->stands_for : dagman_join_path(directory, path);

    if (source) {
        source->is_named = true;
    } else if ((source = find_stand_in(reader, path))) {
        source->stands_for = missing;
        return source;
    }
    if (!missing)
        return source;
    ng_fail(reader->error, NG_INVALID, "file \"%s\" is not among the files given",
            job_excerpt(missing));
    ng_hint(reader->error, "Pass its text under that path in the argument \"files\".");
    return NULL;
}

void dagman_read_config(DagmanReader *reader, const DagmanScope *scope, const char *path) {
    DagmanSource *source = find_path(reader, scope->directory, path);
    JobReader lines = {0};

    source = source ? source : find_stand_in(reader, path);
    if (!source)
        return;
    if (!source->is_config) {
        const char *text = ng_copy_text(source->file.text, source->file.length);
        for (const char *line, *value; (line = job_next_line(&lines, &text));)
            if (job_is(job_cut(line, '=', &value), "DAGMAN_DEFAULT_APPEND_VARS") && value)
                source->appends_by_default = job_among(value, "true t 1");
        source->is_config = true;
    }
    scope->settings->appends_by_default = source->appends_by_default;
}

static int add_description(DagmanReader *reader, DagmanFile description) {
    DagmanWorkflow *workflow = reader->workflow;
    NG_PUSH(workflow->descriptions, workflow->description_count, reader->description_capacity,
            description);
    return workflow->description_count - 1;
}

static int inline_description(DagmanReader *reader, const char *text) {
    NumberList *numbers = &reader->inline_numbers;
    size_t length = strlen(text);
    int known = name_table_intern(&reader->inline_texts, text, length);
    if (known == numbers->count)
        number_list_add(numbers, add_description(reader, (DagmanFile){NULL, text, length}));
    return numbers->items[known];
}

/* Leaves in reader->name the key under which a whole DAG knows a description. */
static void qualify_for_dag(DagmanReader *reader, int within, const char *word) {
    reader->name.length = 0;
    ng_text_printf(&reader->name, "%d%c%s", within, '\n', word);
}

/* Returns false if reader->name was taken. The outermost file's description then keeps it. */
static bool name_description(DagmanReader *reader, NamedDescription named) {
    int number =
        name_table_intern(&reader->description_names, reader->name.data, reader->name.length);

    if (number == reader->named_count) {
        NG_PUSH(reader->named, reader->named_count, reader->named_capacity, named);
        return true;
    }
    if (named.depth < reader->named[number].depth)
        reader->named[number] = named;
    return false;
}

/* A DAG and its splices share their descriptions, though each file's own come first. */
bool dagman_declare_description(DagmanReader *reader, const DagmanScope *scope,
                                const DagmanCommand *command) {
    NamedDescription named = {inline_description(reader, command->description), scope->depth};
    const NgText *name = &reader->name;

    qualify_for_dag(reader, scope->within, command->words[0]);
    name_description(reader, named);
    dagman_qualify(reader, scope, command->words[0]);
    if (!name_description(reader, named))
        return ng_fail(reader->error, NG_INVALID, "submit description \"%s\" is declared twice",
                       ng_excerpt(name->data, name->length));
    return dagman_spend_bytes(reader, name->length);
}

static int find_named_description(DagmanReader *reader, int job, const char *word) {
    NameTable *names = &reader->description_names;
    const NgText *name = &reader->name;

    if (!names->count)
        return -1;
    dagman_qualify(reader, &(DagmanScope){.prefix = reader->declarations[job].prefix}, word);
    int number = name_table_find(names, name->data, name->length);
    if (number < 0) {
        qualify_for_dag(reader, reader->dag->jobs[job].within, word);
        number = name_table_find(names, name->data, name->length);
    }
    return number < 0 ? -1 : reader->named[number].description;
}

static int file_description(DagmanReader *reader, DagmanSource *source) {
    if (source->description < 0)
        source->description = add_description(reader, source->file);
    return source->description;
}

/* Returns its number or -1, and notes in the declaration if no file has its whole path. */
static int find_description(DagmanReader *reader, int job) {
    JobDeclaration *declared = &reader->declarations[job];
    const DagmanCommand *command = declared->command;

    if (declared->noop || command->keyword == DAGMAN_SUBDAG)
        return -1;
    if (command->description)
        return inline_description(reader, command->description);
    int named = find_named_description(reader, job, command->words[1]);
    if (named >= 0)
        return named;

    DagmanSource *source = find_path(reader, declared->directory, command->words[1]);
    if (!source) {
        declared->missing_file = dagman_join_path(declared->directory, command->words[1]);
        return -1;
    }
    source->is_named = true;
    return file_description(reader, source);
}

bool dagman_find_descriptions(DagmanReader *reader) {
    for (int job = 0; job < reader->declaration_count; job++) {
        JobDeclaration *declared = &reader->declarations[job];

        ng_check_interrupts();
        declared->description = find_description(reader, job);
        if (declared->missing_file && !dagman_spend_bytes(reader, strlen(declared->missing_file)))
            return false;
    }
    NG_FOREACH (declared, reader->declarations, reader->declaration_count) {
        DagmanSource *source =
            declared->missing_file ? find_stand_in(reader, declared->command->words[1]) : NULL;

        ng_check_interrupts();
        if (source) {
            declared->description = file_description(reader, source);
            declared->missing_file = NULL;
        }
    }
    return true;
}
