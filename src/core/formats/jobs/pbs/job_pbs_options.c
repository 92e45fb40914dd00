/* The options of qsub in OpenPBS and Torque, with the names that -W and -l take. */
#include "core/formats/jobs/pbs/job_pbs.h"

typedef enum PbsOption {
    PBS_OPTION_ATTRIBUTES,
    PBS_OPTION_EXCLUSIVE,
    PBS_OPTION_EXTENSIONS,
    PBS_OPTION_QUEUE,
    PBS_OPTION_RESOURCES,
    PBS_OPTION_START,
    PBS_OPTION_TASKS,
} PbsOption;

static const JobOption OPTIONS[] = {
    {.names = "-a", .meaning = PBS_OPTION_START, .takes_value = true},
    {.names = "-l", .meaning = PBS_OPTION_RESOURCES, .takes_value = true},
    {.names = "-L", .meaning = PBS_OPTION_TASKS, .takes_value = true},
    {.names = "-n", .meaning = PBS_OPTION_EXCLUSIVE},
    {.names = "-q", .meaning = PBS_OPTION_QUEUE, .takes_value = true},
    {.names = "-W", .meaning = PBS_OPTION_ATTRIBUTES, .takes_value = true},

    /* These say who the job is, when it may be considered, or how many such jobs there are. */
    {.names = "-A -J -N -p -P -r -t -u", .meaning = JOB_INERT, .takes_value = true},
    {.names = "-h", .meaning = JOB_INERT},

    /* These act within the nodes that the job has got, or concern the command qsub. */
    {.names = "-b -c -C -d -D -e -F -i -j -k -K -m -M -o -R -S -T -v -w",
     .meaning = JOB_INERT,
     .takes_value = true},
    {.names = "-E -f -G -I -V -x -X -z", .meaning = JOB_INERT},
    {0},
};

/* The attributes of -W. */
static const JobOption ATTRIBUTES[] = {
    {.names = "node_exclusive", .meaning = PBS_OPTION_EXCLUSIVE},
    {.names = "x", .meaning = PBS_OPTION_EXTENSIONS},
    {.names = "block create_resv_from_job cred depend group_list job_radix max_run_subjobs pwd "
              "release_nodes_on_stageout run_count sandbox stagein stageout "
              "suppress_email tolerate_node_failures umask",
     .meaning = JOB_INERT},
    {0},
};

/* The built-in resources of -l that are no term of a node. */
static const JobOption RESOURCES[] = {
    {.names = "feature", .meaning = PBS_FEATURE},
    {.names = "file", .meaning = PBS_FILE},
    {.names = "host vnode", .meaning = PBS_NODE_NAME},
    {.names = "max_walltime min_walltime nodes place procs select walltime",
     .meaning = PBS_STRUCTURE},
    {.names = "naccesspolicy", .meaning = PBS_NODE_ACCESS},
    {.names = "pmem pvmem", .meaning = PBS_PER_PROCESS},
    {.names = "storage", .meaning = PBS_STORAGE},

    /* These limit or launch the job's processes, or are notes for the scheduler's own queue. */
    {.names =
         "cpuclock cput depend epilogue jgroup loglevel minpreempttime mpiprocs nice ompthreads "
         "pcput preempt_targets prologue qos queuejob retrycc retrycount signal site "
         "soft_walltime spriority termsig trig var wcrequeue wd",
     .meaning = JOB_INERT},

    {.names = "advres",
     .meaning = JOB_REFUSED,
     .why = "A request is not placed within another reservation.",
     .advice = "Remove it, or run the job on that reservation's nodes."},
    {.names =
         "geometry hostlist mppdepth mppnodes mppnppn mppwidth nchunk nodect nodeset size tpn trl",
     .meaning = JOB_REFUSED,
     .advice = "Describe the job's nodes with select or nodes."},
    {.names = "gres software", .meaning = PBS_LICENCES},
    {0},
};

/* A site's own term of the same name wins over a refusal, and over a list of licences. */
int pbs_resource_meaning(JobReader *reader, const char *name) {
    const JobOption *option = job_find_option(RESOURCES, name);

    if (!option || ((option->meaning == JOB_REFUSED || option->meaning == PBS_LICENCES) &&
                    job_fleet_term(reader, name).kind != TERM_UNDECLARED))
        return PBS_TERM;
    return job_accept_option(reader, option);
}

/* A name alone is a boolean. */
static void add_setting(Pbs *pbs, const char *item, char separator) {
    const char *value, *name = job_cut(item, separator, &value);

    if (value ? *value : job_all_of(name, JOB_NAME_BYTES "-"))
        job_put_setting(pbs->reader, &pbs->settings, name, value ? value : "true");
    else
        job_bad_value(pbs->reader, item, "resource=value");
}

/* The quotes of name="a,b" are gone by now. So b belongs to it if some node has that value. */
static void read_resource_list(Pbs *pbs, const char *text) {
    JobReader *reader = pbs->reader;
    JobList items = job_words(reader, text, ",");

    for (int i = 0; i < items.count && job_ok(reader); i++) {
        const char *value, *name = job_lower(job_cut(items.items[i], '=', &value));
        JobList members = job_list_of(items.items[i]);

        while (value && i + 1 < items.count && !strchr(items.items[i + 1], '=') &&
               job_fleet_has(reader, name, items.items[i + 1]))
            job_push(&members, items.items[++i]);
        add_setting(pbs, job_join(members, ","), '=');
    }
}

/* After x= come Moab's extensions, name:value;..., which mean what they do after -l. */
static void read_attributes(Pbs *pbs, const char *text) {
    JobReader *reader = pbs->reader;
    JobList items = job_words(reader, text, ",;");
    int meaning = JOB_REFUSED;

    for (int i = 0; i < items.count && job_ok(reader); i++) {
        const char *item = items.items[i], *value, *name = job_cut(item, '=', &value);
        const JobOption *option = value ? job_find_option(ATTRIBUTES, name) : NULL;

        /* Any other item goes on with the list that the attribute before it began. */
        if (option) {
            meaning = option->meaning;
            item = value;
        } else if (meaning != PBS_OPTION_EXTENSIONS && (value || meaning != JOB_INERT)) {
            reader->rule = ng_format("-W %s", name);
            job_unknown_option(reader);
        }
        if (meaning == PBS_OPTION_EXTENSIONS)
            add_setting(pbs, item, item[strcspn(item, ":=")] == ':' ? ':' : '=');
        else if (meaning == PBS_OPTION_EXCLUSIVE && job_boolean(reader, item))
            pbs->sharing = PBS_EXCLHOST;
    }
}

static void honour(void *state, const JobOption *option, const char *value) {
    Pbs *pbs = state;
    int meaning = option->meaning;
    const char *server;

    if (meaning == PBS_OPTION_ATTRIBUTES)
        read_attributes(pbs, value);
    else if (meaning == PBS_OPTION_EXCLUSIVE)
        pbs->sharing = PBS_EXCLHOST;
    else if (meaning == PBS_OPTION_QUEUE)
        pbs->queue = job_cut(value, '@', &server);
    else if (meaning == PBS_OPTION_RESOURCES)
        read_resource_list(pbs, value);
    else if (meaning == PBS_OPTION_START)
        job_set_not_before(pbs->request, job_pbs_time(pbs->reader, value));
    else if (meaning == PBS_OPTION_TASKS)
        NG_PUSH(pbs->task_lists, pbs->task_list_count, pbs->task_list_capacity,
                (JobSetting){"-L", value, pbs->reader->line});
}

void pbs_read_options(Pbs *pbs, JobWords *words) {
    for (const char *word; (word = job_next_option(pbs->reader, words));)
        job_read_letters(pbs->reader, words, OPTIONS, word, honour, pbs);
}
