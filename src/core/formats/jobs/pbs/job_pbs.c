/* Reads the chunks of a PBS job: OpenPBS's select and place, and Torque's nodes and ppn. */
#include "core/formats/jobs/pbs/job_pbs.h"

#define MAX_CHUNKS 1000
#define GPU_MODES "default exclusive exclusive_process exclusive_thread prohibited reseterr shared"

static const char *value_of(Pbs *pbs, const char *name) {
    const JobSetting *setting = job_find_setting(&pbs->settings, name);
    return setting ? job_use(pbs->reader, setting) : NULL;
}

static PbsChunk *add_chunk(Pbs *pbs, int64_t count) {
    if (pbs->chunk_count == MAX_CHUNKS)
        job_too_many(pbs->reader, "different chunks", MAX_CHUNKS);
    NG_PUSH(pbs->chunks, pbs->chunk_count, pbs->chunk_capacity, (PbsChunk){.count = count});
    PbsChunk *chunk = &pbs->chunks[pbs->chunk_count - 1];
    *job_amount(pbs->reader, &chunk->share, "cpus") = QUANTITY_ONE;
    return chunk;
}

/* False if name=value is an amount, not a rule. */
static bool add_rule(JobReader *reader, JobList *filters, const char *name, const char *value) {
    TermMeaning term = job_fleet_term(reader, name);

    if (job_among(name, "host vnode")) {
        bool by_host = job_is(name, "host") && job_fleet_has(reader, "host", NULL);
        job_push(filters, job_one_of(reader, by_host ? "host" : "name", job_list_of(value)));
        return true;
    }
    if (job_is(term.name, "arch") && job_among(value, "linux windows"))
        term.name = "os"; /* PBS reports the operating system as the architecture. */
    const char *condition = job_condition(reader, term, value, JOB_PBS_UNITS);
    if (condition)
        job_push(filters, condition);
    return condition != NULL;
}

static void add_resource(JobReader *reader, PbsChunk *chunk, const char *name, const char *value) {
    reader->rule = name;

    int meaning = pbs_resource_meaning(reader, name);
    if (meaning >= 0 && meaning != PBS_TERM && meaning != PBS_NODE_NAME && meaning != PBS_STORAGE &&
        job_fail(reader, NG_INVALID, "%s cannot be inside a chunk", job_excerpt(name)))
        ng_hint(&reader->error, "Put a comma before it, not a colon.");
    if (meaning < 0 || add_rule(reader, &chunk->filters, name, value))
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
        PbsChunk *chunk = add_chunk(pbs, counted ? job_count(reader, fields.items[0], 1) : 1);
        for (int k = counted; k < fields.count && job_ok(reader); k++) {
            const char *value, *name = job_cut(fields.items[k], '=', &value);
            if (value ? *value : job_fleet_term(reader, name).kind == TERM_PROPERTY)
                add_resource(reader, chunk, name, value ? value : "true");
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
    PbsChunk *chunk = add_chunk(pbs, counted ? job_count(reader, fields.items[0], 1) : 1);
    int64_t processes = 1;

    for (int i = counted; i < fields.count && job_ok(reader); i++) {
        const char *value, *name = job_cut(fields.items[i], '=', &value);
        if (value && job_is(name, "ppn")) {
            reader->rule = name;
            processes = job_count(reader, value, 1);
        } else if (value) {
            add_resource(reader, chunk, job_is(name, "cpp") ? "ncpus" : name, value);
        } else if (i == 0) { /* Only the server knows whether this is a host or a feature. */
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

    pbs->arrangement = PBS_SCATTER;
    for (int i = 0; i < suffixes.count; i++) {
        if (job_is(suffixes.items[i], "excl"))
            pbs->sharing = PBS_EXCLHOST;
        else if (!job_is(suffixes.items[i], "shared"))
            job_push(&pbs->filters, has_feature(reader, suffixes.items[i]));
    }
    for (int i = 0; i < kinds.count && job_ok(reader); i++)
        read_node_kind(pbs, kinds.items[i]);
}

/* Torque's tasks=count[:lprocs=n][:memory=size]... gives tasks that may share a node. */
static void read_task_list(Pbs *pbs, const JobSetting *setting) {
    JobReader *reader = pbs->reader;
    JobList fields = job_split(reader, job_use(reader, setting), ":");
    PbsChunk *chunk = add_chunk(pbs, 1);

    for (int i = 0; i < fields.count && job_ok(reader); i++) {
        const char *value, *name = job_cut(fields.items[i], '=', &value);

        reader->rule = ng_format("-L %s", fields.items[i]);
        if (value && job_is(name, "tasks")) {
            chunk->count = job_count(reader, value, 1);
        } else if (value && job_is(name, "feature")) {
            job_push(&chunk->filters, job_features_formula(reader, value));
        } else if (value && job_among(name, "lprocs memory disk gpus mics") &&
                   !job_is(value, "all")) {
            add_resource(reader, chunk, job_is(name, "lprocs") ? "cpus" : name, value);
        } else if (value && job_is(name, "swap")) {
            if (job_survey(reader, "virtual_memory").kind == TERM_RESOURCE)
                add_resource(reader, chunk, "virtual_memory", value);
            else if (!*job_amount(reader, &chunk->share, "memory")) /* It includes the memory. */
                add_resource(reader, chunk, "memory", value);
        } else if (!job_among(fields.items[i], "allowthreads usethreads place=thread " GPU_MODES)) {
            job_refuse(reader,
                       "A request counts a task's cpus, and does not place them within a node.",
                       "Give lprocs a number, or use -l nodes with ppn.");
        }
    }
}

static void read_place(Pbs *pbs, const char *text) {
    JobList fields = job_split(pbs->reader, text, ":");

    for (int i = 0; i < fields.count; i++) {
        const char *field = fields.items[i];
        if (job_among(field, "excl exclhost"))
            pbs->sharing = NG_MAX(pbs->sharing, job_is(field, "excl") ? PBS_EXCL : PBS_EXCLHOST);
        else if (job_is(field, "shared"))
            pbs->sharing = pbs->sharing == PBS_SHARING_UNSAID ? PBS_SHARED : pbs->sharing;
        else if (job_is(field, "pack") ||
                 (job_is(field, "group=host") && !pbs_has_vnodes(pbs->reader)))
            pbs->arrangement = PBS_PACK;
        else if (job_among(field, "scatter vscatter"))
            pbs->arrangement = job_is(field, "scatter") ? PBS_SCATTER : PBS_VSCATTER;
        else if (job_starts(field, "group="))
            job_add_text(pbs->request, "same",
                         job_term(pbs->reader, field + strlen("group=")).name);
        else if (!job_is(field, "free"))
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

static void read_process_memory(Pbs *pbs, const char *term, const char *value) {
    Quantity each = job_term_size(pbs->reader, job_term(pbs->reader, term), value, JOB_PBS_UNITS);
    for (int i = 0; i < pbs->chunk_count; i++) {
        JobAmounts *share = &pbs->chunks[i].share;
        Quantity cpus = *job_amount(pbs->reader, share, "cpus") / QUANTITY_ONE;
        Quantity *memory = job_amount(pbs->reader, share, term);
        Quantity needed = job_times(pbs->reader, each, (int64_t)NG_MIN(cpus, INT64_MAX));
        *memory = NG_MAX(*memory, needed);
    }
}

static void read_job_wide_term(Pbs *pbs, const char *name, const char *value, bool selected) {
    JobReader *reader = pbs->reader;
    TermMeaning term = job_fleet_term(reader, name);

    if (job_survey(reader, term.name).is_pooled) {
        *job_amount(reader, &pbs->pooled, term.name) =
            job_term_size(reader, term, value, JOB_PBS_UNITS);
    } else if (term.kind == TERM_UNDECLARED && !job_among(name, "host vnode")) {
        job_refuse(reader, "It is asked of the whole job, and is no term of any node.",
                   "Remove it, or give the nodes or a pool that term.");
    } else if (!add_rule(reader, &pbs->filters, name, value)) {
        if (selected)
            job_fail(reader, NG_INVALID, "%s must be inside the chunks of select",
                     job_excerpt(name));
        share_out(pbs, name, value);
    }
}

/* Torque takes `file` from each node's disk, if nodes count it. In PBS it is only a limit. */
static void read_file_size(Pbs *pbs, const char *value, bool selected) {
    JobReader *reader = pbs->reader;

    if (job_term(reader, "file").kind != TERM_UNDECLARED)
        read_job_wide_term(pbs, "file", value, selected);
    else if (!selected && job_survey(reader, "disk").kind == TERM_RESOURCE)
        NG_FOREACH (chunk, pbs->chunks, pbs->chunk_count)
            add_resource(reader, chunk, "disk", value);
}

static void read_job_wide(Pbs *pbs, const JobSetting *setting, bool selected) {
    JobReader *reader = pbs->reader;
    const char *name = setting->name, *value = job_use(pbs->reader, setting);

    switch (pbs_resource_meaning(reader, name)) {
    case PBS_FEATURE:
        job_push(&pbs->filters,
                 job_features_formula(reader, job_join(job_split(reader, value, ":"), "&")));
        break;
    case PBS_FILE:
        read_file_size(pbs, value, selected);
        break;
    case PBS_LICENCES:
        job_add_licences(reader, &pbs->pooled, value, ":+");
        break;
    case PBS_NODE_ACCESS:
        if (job_is(value, "singlejob"))
            pbs->sharing = PBS_EXCLHOST;
        else if (!job_is(value, "shared"))
            job_refuse(reader, "A node is held by one reservation or open to all.",
                       "Write singlejob or shared.");
        break;
    case PBS_STORAGE: /* Some sites list here the project folders to mount, on whichever node. */
        if (!strchr(value, '/') || job_fleet_term(reader, name).kind != TERM_UNDECLARED)
            read_job_wide_term(pbs, name, value, selected);
        break;
    case PBS_NODE_NAME:
    case PBS_TERM:
        read_job_wide_term(pbs, name, value, selected);
        break;
    default:
        break;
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
            job_refuse(pbs->reader, NULL, "Give only one of select, nodes and procs.");
        else if (value && torque)
            add_chunk(pbs, job_count(pbs->reader, value, 1));
        else if (value)
            read_nodes(pbs, value);
    }
    if (pbs->task_list_count && pbs->chunk_count && job_use(pbs->reader, pbs->task_lists))
        job_refuse(pbs->reader, NULL, "Give -L without select, nodes and procs.");
    NG_FOREACH (setting, pbs->task_lists, pbs->task_list_count)
        read_task_list(pbs, setting);
    if (pbs->chunk_count == 0)
        add_chunk(pbs, 1);
    value = value_of(pbs, "place");
    if (value)
        read_place(pbs, value);
    for (int i = 0; i < pbs->settings.count && job_ok(pbs->reader); i++)
        read_job_wide(pbs, &pbs->settings.items[i], selected);

    /* Beside select, these only limit each process. */
    value = selected ? NULL : value_of(pbs, "pmem");
    if (value)
        read_process_memory(pbs, "memory", value);
    value = selected ? NULL : value_of(pbs, "pvmem");
    if (value && job_survey(pbs->reader, "virtual_memory").kind == TERM_RESOURCE)
        read_process_memory(pbs, "virtual_memory", value);
}

JobRequest *job_read_pbs(JobReader *reader, const char *text) {
    static const char *const durations[] = {"walltime", "max_walltime", "min_walltime"};
    JobWords words = job_directive_words(
        reader, text,
        (JobSyntax){
            .prefix = "#PBS", .continues = true, .may_indent = true, .hash_in_words = true});
    Pbs pbs = {.reader = reader, .request = job_request(), .sharing = PBS_SHARING_UNSAID};
    JobRequest *first = NULL;
    JobList times = {0};

    pbs_read_options(&pbs, &words);
    read_chunks(&pbs);
    PbsPlacements placements = pbs_place(&pbs);
    for (size_t i = 0; i < NG_LENGTH(durations); i++)
        if (job_find_setting(&pbs.settings, durations[i]))
            job_push(&times, durations[i]);
    for (int i = 0; i < NG_MAX(times.count, 1); i++) {
        for (int k = 0; k < placements.count; k++) {
            JobRequest *request = job_copy(placements.items[k]);
            if (times.count)
                job_set_duration(request, job_pbs_duration(reader, value_of(&pbs, times.items[i])));
            first = job_or_else(reader, first, request);
        }
    }
    if (first)
        job_set_pooled(first, &pbs.pooled);
    return first;
}
