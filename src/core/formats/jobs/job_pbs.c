/* #PBS directives: OpenPBS's select and place, and Torque's nodes and ppn. */
#include "core/formats/jobs/job_script.h"

#define MAX_CHUNKS 1000
#define NOT_PLACEMENT                                                                              \
    "cput pcput pvmem nice soft_walltime mpiprocs ompthreads preempt_targets prologue epilogue "   \
    "cpuclock depend jgroup loglevel minpreempttime qos queuejob retrycc retrycount signal "       \
    "spriority termsig trig var wcrequeue"
#define GPU_MODES "default exclusive exclusive_process exclusive_thread prohibited reseterr shared"

/* So many equal pieces, each on one node. */
typedef struct Chunk {
    int64_t count;
    JobAmounts share;
    JobList filters;
} Chunk;

typedef enum Arrangement {
    FREE,
    SCATTER,
    PACK,
} Arrangement;

typedef struct Pbs {
    JobReader *reader;
    JobRequest *request;
    JobSettings settings; /* of -l */
    Chunk *chunks;
    int chunk_count, chunk_capacity;
    Arrangement arrangement;
    JobList filters; /* for every chunk */
} Pbs;

static const char *value_of(Pbs *pbs, const char *name) {
    const JobSetting *setting = job_find_setting(&pbs->settings, name);
    return setting ? job_use(pbs->reader, setting) : NULL;
}

static void add_setting(Pbs *pbs, const char *item, char separator) {
    const char *value, *name = job_cut(item, separator, &value);

    if (value && *value)
        job_put_setting(pbs->reader, &pbs->settings, name, value);
    else
        job_bad_value(pbs->reader, item, "resource=value");
}

static void read_resource_list(Pbs *pbs, const char *text) {
    JobList items = job_split(pbs->reader, text, ",");
    for (int i = 0; i < items.count && job_ok(pbs->reader); i++)
        add_setting(pbs, items.items[i], '=');
}

/* After x= come Moab's extensions, name:value;..., which mean what they do after -l. */
static void read_attributes(Pbs *pbs, const char *text) {
    JobList items = job_split(pbs->reader, text, ",;");
    bool in_extensions = false;

    for (int i = 0; i < items.count && job_ok(pbs->reader); i++) {
        bool begins = job_starts(items.items[i], "x=");
        const char *item = items.items[i] + (begins ? strlen("x=") : 0);

        in_extensions |= begins;
        if (job_is(item, "node_exclusive=true"))
            job_set_json(pbs->request, "exclusive", "true");
        else if (in_extensions)
            add_setting(pbs, item, item[strcspn(item, ":=")] == ':' ? ':' : '=');
    }
}

static void read_option(Pbs *pbs, JobWords *words, char letter, const char *value) {
    JobReader *reader = pbs->reader;

    value = *value ? value : job_argument(reader, words);
    if (letter == 'l') {
        read_resource_list(pbs, value);
    } else if (letter == 'a') {
        job_set_not_before(pbs->request, job_pbs_time(reader, value));
    } else if (letter == 'q') {
        reader->rule = ng_format("-q %s", value);
        job_pass_over(reader, "nodes are not bound to queues");
    } else if (letter == 'W') {
        read_attributes(pbs, value);
    } else if (letter == 'L') {
        reader->rule = ng_format("-L %s", value);
        job_refuse(reader, "A request does not place tasks within a node.");
    }
}

static void read_options(Pbs *pbs, JobWords *words) {
    for (const char *word; (word = job_next_option(pbs->reader, words));) {
        if (word[0] != '-' || !word[1])
            job_unknown_option(pbs->reader);
        while (job_ok(pbs->reader) && *++word) {
            if (strchr("aAbcCdDeFijJkKlLmMNopPqrRStTuvwW", *word)) {
                read_option(pbs, words, *word, word + 1);
                break;
            }
            if (*word == 'n')
                job_set_json(pbs->request, "exclusive", "true");
            else if (!strchr("EfGhIVxXz", *word))
                job_unknown_option(pbs->reader);
        }
    }
}

static Chunk *add_chunk(Pbs *pbs, int64_t count) {
    if (pbs->chunk_count == MAX_CHUNKS)
        job_too_many(pbs->reader, "different chunks", MAX_CHUNKS);
    NG_PUSH(pbs->chunks, pbs->chunk_count, pbs->chunk_capacity, (Chunk){.count = count});
    Chunk *chunk = &pbs->chunks[pbs->chunk_count - 1];
    *job_amount(pbs->reader, &chunk->share, "cpus") = QUANTITY_ONE;
    return chunk;
}

/* False if name=value is an amount, not a rule. */
static bool add_rule(JobReader *reader, JobList *filters, const char *name, const char *value) {
    TermMeaning term = job_term(reader, name);

    if (job_among(name, "host vnode")) {
        job_push(filters, job_one_of(reader, "name", job_list_of(value)));
        return true;
    }
    if (job_is(term.name, "arch") && job_among(value, "linux windows"))
        term.name = "os"; /* what PBS itself reports as the architecture */
    const char *condition = job_condition(reader, term, value, JOB_PBS_UNITS);
    if (condition)
        job_push(filters, condition);
    return condition != NULL;
}

static void add_resource(JobReader *reader, Chunk *chunk, const char *name, const char *value) {
    reader->rule = name;
    if (job_among(name, NOT_PLACEMENT) || add_rule(reader, &chunk->filters, name, value))
        return;
    TermMeaning term = job_term(reader, name);
    *job_amount(reader, &chunk->share, term.name) =
        job_term_size(reader, term, value, JOB_PBS_UNITS);
}

/* [count:]name=value:... + ... */
static void read_select(Pbs *pbs, const char *text) {
    JobReader *reader = pbs->reader;
    JobList chunks = job_split(reader, text, "+");

    for (int i = 0; i < chunks.count && job_ok(reader); i++) {
        JobList fields = job_split(reader, chunks.items[i], ":");
        bool counted = fields.count > 0 && !strchr(fields.items[0], '=');
        Chunk *chunk = add_chunk(pbs, counted ? job_count(reader, fields.items[0], 1) : 1);
        for (int k = counted; k < fields.count && job_ok(reader); k++) {
            const char *value, *name = job_cut(fields.items[k], '=', &value);
            if (value && *value)
                add_resource(reader, chunk, name, value);
            else
                job_bad_value(reader, fields.items[k], "resource=value");
            reader->rule = "select";
        }
    }
}

static const char *has_feature(JobReader *reader, const char *feature) {
    return job_one_of(reader, "features", job_list_of(feature));
}

/* count|host[:ppn=n][:gpus=n][:feature]... */
static void read_node_kind(Pbs *pbs, const char *text) {
    JobReader *reader = pbs->reader;
    JobList fields = job_split(reader, text, ":");
    bool counted = fields.count > 0 && job_all_of(fields.items[0], JOB_DIGITS "-.");
    Chunk *chunk = add_chunk(pbs, counted ? job_count(reader, fields.items[0], 1) : 1);
    int64_t processes = 1;

    for (int i = counted; i < fields.count && job_ok(reader); i++) {
        const char *value, *name = job_cut(fields.items[i], '=', &value);
        if (value && job_is(name, "ppn")) {
            reader->rule = name;
            processes = job_count(reader, value, 1);
        } else if (value) {
            add_resource(reader, chunk, job_is(name, "cpp") ? "ncpus" : name, value);
        } else if (i == 0) { /* only the server knows which it is */
            job_push(&chunk->filters,
                     ng_format("%s or %s", job_one_of(reader, "name", job_list_of(name)),
                               has_feature(reader, name)));
        } else if (!job_among(name, GPU_MODES)) {
            job_push(&chunk->filters, has_feature(reader, name));
        }
        reader->rule = "nodes";
    }
    Quantity *cpus = job_amount(reader, &chunk->share, "cpus");
    *cpus = job_times(reader, *cpus, processes);
}

/* kind+kind...[#excl|#shared|#feature]... */
static void read_nodes(Pbs *pbs, const char *text) {
    JobReader *reader = pbs->reader;
    const char *rest;
    JobList kinds = job_split(reader, job_cut(text, '#', &rest), "+");
    JobList suffixes = rest ? job_split(reader, rest, "#") : (JobList){0};

    pbs->arrangement = SCATTER;
    for (int i = 0; i < suffixes.count; i++) {
        if (job_is(suffixes.items[i], "excl"))
            job_set_json(pbs->request, "exclusive", "true");
        else if (!job_is(suffixes.items[i], "shared"))
            job_push(&pbs->filters, has_feature(reader, suffixes.items[i]));
    }
    for (int i = 0; i < kinds.count && job_ok(reader); i++)
        read_node_kind(pbs, kinds.items[i]);
}

static void read_place(Pbs *pbs, const char *text) {
    JobList fields = job_split(pbs->reader, text, ":");

    for (int i = 0; i < fields.count; i++) {
        const char *field = fields.items[i];
        if (job_among(field, "excl exclhost"))
            job_set_json(pbs->request, "exclusive", "true");
        else if (job_among(field, "pack group=host"))
            pbs->arrangement = PACK;
        else if (job_among(field, "scatter vscatter"))
            pbs->arrangement = SCATTER;
        else if (job_starts(field, "group="))
            job_add_text(pbs->request, "same",
                         job_term(pbs->reader, field + strlen("group=")).name);
        else if (!job_among(field, "free shared"))
            job_bad_value(pbs->reader, field,
                          "free, pack, scatter, excl, shared or group=resource");
    }
}

/* An amount for the whole job is divided evenly among its chunks. */
static void share_out(Pbs *pbs, const char *name, const char *value) {
    JobReader *reader = pbs->reader;
    TermMeaning term = job_term(reader, name);
    Quantity whole = job_term_size(reader, term, value, JOB_PBS_UNITS);
    int64_t count = 0;

    for (int i = 0; i < pbs->chunk_count; i++)
        count += pbs->chunks[i].count;
    if (count == 0)
        return;
    Quantity step = count > 1 ? QUANTITY_ONE : 1;
    Quantity each = (whole + count * step - 1) / (count * step) * step;
    for (int i = 0; i < pbs->chunk_count; i++) {
        Quantity *amount = job_amount(reader, &pbs->chunks[i].share, term.name);
        *amount = NG_MAX(*amount, each);
    }
}

static void read_process_memory(Pbs *pbs, const char *value) {
    Quantity each =
        job_term_size(pbs->reader, job_term(pbs->reader, "memory"), value, JOB_PBS_UNITS);
    for (int i = 0; i < pbs->chunk_count; i++) {
        JobAmounts *share = &pbs->chunks[i].share;
        Quantity cpus = *job_amount(pbs->reader, share, "cpus") / QUANTITY_ONE;
        Quantity *memory = job_amount(pbs->reader, share, "memory");
        Quantity needed = job_times(pbs->reader, each, (int64_t)NG_MIN(cpus, INT64_MAX));
        *memory = NG_MAX(*memory, needed);
    }
}

static void read_job_wide(Pbs *pbs, const JobSetting *setting, bool selected) {
    JobReader *reader = pbs->reader;
    const char *name = setting->name, *value = job_use(pbs->reader, setting);

    if (job_among(
            name,
            "select nodes procs place walltime min_walltime max_walltime pmem " NOT_PLACEMENT))
        return;
    if (job_is(name, "file") && job_term(reader, name).kind == TERM_UNDECLARED) {
        job_pass_over(reader, "it limits the size of a file, unless it is made an alias of disk");
    } else if (job_is(name, "feature")) {
        job_push(&pbs->filters,
                 job_features_formula(reader, job_join(job_split(reader, value, ":"), "&")));
    } else if (job_is(name, "naccesspolicy") && job_among(value, "singlejob shared")) {
        if (job_is(value, "singlejob"))
            job_set_json(pbs->request, "exclusive", "true");
    } else if (job_term(reader, name).kind == TERM_UNDECLARED && !job_among(name, "host vnode")) {
        job_refuse(reader, "It is asked of the whole job, and is not a declared term of nodes.");
    } else if (!add_rule(reader, &pbs->filters, name, value)) {
        if (selected)
            job_fail(reader, NG_INVALID, "%s must be inside the chunks of select",
                     job_excerpt(name));
        share_out(pbs, name, value);
    }
}

static void read_chunks(Pbs *pbs) {
    bool selected = job_find_setting(&pbs->settings, "select") != NULL;
    const char *value = value_of(pbs, "select");

    if (value)
        read_select(pbs, value);
    for (int torque = 0; torque < 2; torque++) {
        value = value_of(pbs, torque ? "procs" : "nodes");
        if (value && pbs->chunk_count)
            job_refuse(pbs->reader, "Give only one of select, nodes and procs.");
        else if (value && torque)
            add_chunk(pbs, job_count(pbs->reader, value, 1));
        else if (value)
            read_nodes(pbs, value);
    }
    if (pbs->chunk_count == 0)
        add_chunk(pbs, 1);
    value = value_of(pbs, "place");
    if (value)
        read_place(pbs, value);
    for (int i = 0; i < pbs->settings.count && job_ok(pbs->reader); i++)
        read_job_wide(pbs, &pbs->settings.items[i], selected);
    value = value_of(pbs, "pmem");
    if (value && !selected) /* there it only limits each process */
        read_process_memory(pbs, value);
}

static void write_chunk(const Pbs *pbs, const Chunk *chunk, JobRequest *part) {
    bool takes_something = false;
    for (int i = 0; i < chunk->share.count; i++)
        takes_something |= chunk->share.items[i].amount != 0;
    bool as_tasks = pbs->arrangement == FREE && chunk->count > 1 && takes_something;
    job_set_count(part, as_tasks ? "tasks" : "nodes",
                  pbs->arrangement == FREE && !as_tasks ? 1 : chunk->count);
    job_set_amounts(part, as_tasks ? "per_task" : "per_node", &chunk->share);
    job_add_filters(part, chunk->filters);
}

static void write_chunks(Pbs *pbs) {
    job_add_filters(pbs->request, pbs->filters);
    if (pbs->arrangement == PACK) {
        Chunk packed = {.count = 1};
        for (int i = 0; i < pbs->chunk_count; i++) {
            job_add_amounts(pbs->reader, &packed.share, &pbs->chunks[i].share,
                            pbs->chunks[i].count);
            job_add_filters(pbs->request, pbs->chunks[i].filters);
        }
        write_chunk(pbs, &packed, pbs->request);
    } else if (pbs->chunk_count == 1) {
        write_chunk(pbs, &pbs->chunks[0], pbs->request);
    } else {
        for (int i = 0; i < pbs->chunk_count; i++) {
            JobRequest *part = job_request();
            write_chunk(pbs, &pbs->chunks[i], part);
            job_add_part(pbs->request, part);
        }
        if (pbs->arrangement == FREE)
            job_set_json(pbs->request, "share_nodes", "true");
    }
}

JobRequest *job_read_pbs(JobReader *reader, const char *text) {
    static const char *const durations[] = {"walltime", "max_walltime", "min_walltime"};
    JobWords words = job_directive_words(
        reader, text, (JobSyntax){.prefix = "#PBS", .continues = true, .hash_in_words = true});
    Pbs pbs = {.reader = reader, .request = job_request()};
    JobRequest *first = NULL;

    read_options(&pbs, &words);
    read_chunks(&pbs);
    write_chunks(&pbs);
    for (size_t i = 0; i < NG_LENGTH(durations); i++) {
        const char *value = value_of(&pbs, durations[i]);
        if (!value)
            continue;
        JobRequest *request = job_copy(pbs.request);
        job_set_duration(request, job_pbs_duration(reader, value));
        first = job_or_else(reader, first, request);
    }
    return first ? first : pbs.request;
}
