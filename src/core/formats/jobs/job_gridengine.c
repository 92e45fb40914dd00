/* Grid Engine's #$ directives. */
#include "core/formats/jobs/job_pattern.h"
#include "core/formats/jobs/job_script.h"
#include "core/formats/jobs/job_time.h"

typedef enum GridEngineOption {
    GRIDENGINE_ALLOCATION,
    GRIDENGINE_BINDING,
    GRIDENGINE_CLEAR,
    GRIDENGINE_ENVIRONMENT,
    GRIDENGINE_HARD,
    GRIDENGINE_QUEUES,
    GRIDENGINE_RESOURCES,
    GRIDENGINE_SOFT,
    GRIDENGINE_START,
} GridEngineOption;

/* Every option of qsub. */
static const JobOption OPTIONS[] = {
    {.names = "-a", .meaning = GRIDENGINE_START, .takes_value = true},
    {.names = "-clear", .meaning = GRIDENGINE_CLEAR},
    {.names = "-hard", .meaning = GRIDENGINE_HARD},
    {.names = "-l", .meaning = GRIDENGINE_RESOURCES, .takes_value = true},
    {.names = "-par", .meaning = GRIDENGINE_ALLOCATION, .takes_value = true},
    {.names = "-pe", .meaning = GRIDENGINE_ENVIRONMENT, .takes_value = true},
    {.names = "-q", .meaning = GRIDENGINE_QUEUES, .takes_value = true},
    {.names = "-soft", .meaning = GRIDENGINE_SOFT},

    /* These say who the job is, when it may be considered, or how many such jobs there are. */
    {.names =
         "-A -ac -dc -dept -dl -hold_jid -hold_jid_ad -js -N -now -ot -p -P -r -R -sc -t -tc -u",
     .meaning = JOB_INERT,
     .takes_value = true},
    {.names = "-h", .meaning = JOB_INERT},

    /* These act within the hosts that the job has got. The first has one argument or two. */
    {.names = "-binding", .meaning = GRIDENGINE_BINDING, .takes_value = true},
    {.names =
         "-b -binstance -bsort -bstart -bstop -bstrategy -btype -bunit -c -ckpt -display -e -i "
         "-j -m -M -o -pty -S -shell -suspend_remote -v -wd",
     .meaning = JOB_INERT,
     .takes_value = true},
    {.names = "-cwd -inherit -noshell -nostdin -notify -V -X", .meaning = JOB_INERT},

    /* These concern the command qsub. */
    {.names = "-C -sync -w", .meaning = JOB_INERT, .takes_value = true},
    {.names = "-help -terse -verbose -verify", .meaning = JOB_INERT},

    {.names = "-@ -jc -jsv",
     .meaning = JOB_REFUSED,
     .why = "It brings in options that are not in the script.",
     .advice = "Write those options in its place."},
    {.names = "-ar",
     .meaning = JOB_REFUSED,
     .why = "A request is not placed within another reservation.",
     .advice = "Remove the option, or run the job on that reservation's nodes."},
    {.names = "-bamount -bfilter",
     .meaning = JOB_REFUSED,
     .why = "It takes cores beside the job's slots.",
     .advice = "Remove the option, and ask for a slot for each cpu."},
    {.names = "-masterl -masterq -scope",
     .meaning = JOB_REFUSED,
     .why = "It sets the first host apart from the others.",
     .advice = "Use -l and -q, which bind all the job's hosts."},
    {0},
};

/* The complexes of a new installation that have a shortcut. */
static const char *const SHORTCUTS[][2] = {{"a", "arch"},
                                           {"core", "m_core"},
                                           {"excl", "exclusive"},
                                           {"h", "hostname"},
                                           {"la", "load_avg"},
                                           {"ll", "load_long"},
                                           {"lm", "load_medium"},
                                           {"ls", "load_short"},
                                           {"mf", "mem_free"},
                                           {"mt", "mem_total"},
                                           {"mu", "mem_used"},
                                           {"nla", "np_load_avg"},
                                           {"nll", "np_load_long"},
                                           {"nlm", "np_load_medium"},
                                           {"nls", "np_load_short"},
                                           {"p", "num_proc"},
                                           {"q", "qname"},
                                           {"s", "slots"},
                                           {"sf", "swap_free"},
                                           {"socket", "m_socket"},
                                           {"sr", "swap_rate"},
                                           {"srsv", "swap_rsvd"},
                                           {"st", "swap_total"},
                                           {"su", "swap_used"},
                                           {"thread", "m_thread"},
                                           {"topo", "m_topology"},
                                           {"utopo", "m_topology_inuse"},
                                           {"vf", "virtual_free"},
                                           {"vt", "virtual_total"},
                                           {"vu", "virtual_used"}};

#define MEMORY_PER_SLOT "h_vmem s_vmem h_rss s_rss h_data s_data mem_free m_mem_free virtual_free"
#define PROCESS_LIMITS "h_core s_core h_cpu s_cpu h_fsize s_fsize h_stack s_stack"

/* What -l and -q ask for: the last of each name. The queues are one setting, named -q. */
typedef struct ResourceRequests {
    JobSettings settings;
    NgText queues;
} ResourceRequests;

typedef struct GridEngine {
    JobReader *reader;
    JobWords *words;
    ResourceRequests hard, soft;
    int soft_line; /* A -soft lasts until -hard, or to the end of its line. */
    JobSetting environment, allocation, start;
} GridEngine;

static ResourceRequests *current_requests(GridEngine *job) {
    return job->soft_line == job->reader->line ? &job->soft : &job->hard;
}

static const char *full_name(const char *name) {
    for (size_t i = 0; i < NG_LENGTH(SHORTCUTS); i++)
        if (job_is(name, SHORTCUTS[i][0]))
            return SHORTCUTS[i][1];
    return name;
}

/* Commas and blanks both separate the items, and a name alone is a boolean. */
static void read_resource_list(GridEngine *job, const char *text) {
    JobList items = job_words(job->reader, text, ", \t");
    for (int i = 0; i < items.count && job_ok(job->reader); i++) {
        const char *value, *name = job_cut(items.items[i], '=', &value);
        if (!job_all_of(name, JOB_NAME_BYTES ".-/") || (value && !*value))
            job_bad_value(job->reader, items.items[i], "name=value, with no blank in it");
        job_put_setting(job->reader, &current_requests(job)->settings, full_name(name),
                        value ? value : "true");
    }
}

static void honour(void *state, const JobOption *option, const char *value) {
    GridEngine *job = state;
    JobReader *reader = job->reader;
    JobWords *words = job->words;
    const char *name = reader->rule;
    NgText *queues = &current_requests(job)->queues;

    switch ((GridEngineOption)option->meaning) {
    case GRIDENGINE_ALLOCATION:
        job->allocation = (JobSetting){name, value, reader->line};
        break;
    case GRIDENGINE_BINDING:
        if (job_among(value, "env pe set"))
            job_argument(reader, words);
        break;
    case GRIDENGINE_CLEAR:
        *job = (GridEngine){.reader = reader, .words = words};
        break;
    case GRIDENGINE_ENVIRONMENT:
        job->environment = (JobSetting){value, job_argument(reader, words), reader->line};
        break;
    case GRIDENGINE_HARD:
        job->soft_line = 0;
        break;
    case GRIDENGINE_QUEUES:
        ng_text_printf(queues, "%s%s", queues->data ? "," : "", value);
        job_put_setting(reader, &current_requests(job)->settings, name, queues->data);
        break;
    case GRIDENGINE_RESOURCES:
        read_resource_list(job, value);
        break;
    case GRIDENGINE_SOFT:
        job->soft_line = reader->line;
        if (!job_has_argument(reader, words))
            job_warn_ignored(reader, "it applies only to the rest of its line");
        break;
    case GRIDENGINE_START:
        job->start = (JobSetting){name, value, reader->line};
        break;
    }
}

/* queue, queue@host or *@host, any of which will do. */
static const char *queue_condition(JobReader *reader, const char *text) {
    JobList queues = job_words(reader, text, ", \t");

    for (int i = 0; i < queues.count; i++) {
        const char *host, *queue = job_cut(queues.items[i], '@', &host);
        JobList both = {0};
        if (*queue && !job_is(queue, "*"))
            job_push(&both, job_pattern_formula(reader, job_term(reader, "queue").name, queue));
        if (host && *host == '@')
            job_push(&both,
                     job_pattern_formula(reader, job_term(reader, "hostgroups").name, host + 1));
        else if (host || both.count == 0)
            job_push(&both, job_pattern_formula(reader, "name", host ? host : "*"));
        queues.items[i] =
            both.count == 1 ? both.items[0] : ng_format("(%s)", job_join(both, ") and ("));
    }
    return job_join(queues, " or ");
}

static const char *size_text(JobReader *reader, TermMeaning term, const char *value) {
    return job_amount_text(term, job_term_size(reader, term, value, JOB_GRIDENGINE_UNITS));
}

/* NULL if it is an amount of `term`. */
static const char *condition_of(JobReader *reader, const char *name, const char *value,
                                TermMeaning *term) {
    *term = job_fleet_term(reader, name);
    if (job_among(name, "-q qname"))
        return queue_condition(reader, value);
    if (job_is(name, "hostname"))
        return job_pattern_formula(reader, "name", value);

    /* Unless some node reports it, a formula would take this load value for free cpus. */
    if (job_is(name, "cpu") && job_survey(reader, "cpu").kind != TERM_METRIC)
        job_refuse(reader, "It limits how busy a host is in percent, which no node reports.",
                   "Report the metric \"cpu\", or ask for cpus with -pe.");
    if (job_among(name, "num_proc cpu"))
        return ng_format(job_is(name, "cpu") ? "cpu <= %s" : "num_proc = %s",
                         job_number(job_size(reader, value, JOB_GRIDENGINE_UNITS, QUANTITY_ONE)));
    if (job_is(name, "mem_total"))
        return ng_format("total(memory) >= %s",
                         size_text(reader, job_term(reader, "memory"), value));
    if (job_among(name, "m_socket m_core m_thread"))
        return ng_format("%s >= %d", job_is(name, "m_socket") ? "sockets" : term->name,
                         (int)job_count(reader, value, 0));
    if (job_is(name, "slots"))
        job_refuse(reader, NULL, "Ask for slots with -pe.");

    /* Such a complex is the node's memory, unless the site counts it as a resource of its own. */
    if (job_among(name, MEMORY_PER_SLOT) && !term->aliased)
        *term = job_survey(reader, term->name).kind == TERM_RESOURCE
                    ? (TermMeaning){term->name, TERM_RESOURCE, QUANTITY_ONE, .is_size = true}
                    : job_term(reader, "memory");
    return job_condition(reader, *term, value, JOB_GRIDENGINE_UNITS);
}

static bool asks_for_nothing(const char *name, const char *value) {
    return job_among(name, PROCESS_LIMITS) ||
           (job_among(name, MEMORY_PER_SLOT) && job_is(value, "infinity"));
}

/* What a job takes for each of its slots, and what it takes once on each of its hosts. */
typedef struct SlotAmounts {
    JobAmounts per_slot, per_host;
    JobAmounts pooled_per_slot, pooled; /* These are consumables of the global host. */
} SlotAmounts;

/* An alias of a value of "consumable" says how the site's complex counts it. */
static bool counts_per_slot(JobReader *reader, const char *name) {
    return !job_among(reader->site->value("consumable", job_lower(name)), "per_job per_host");
}

static void read_hard(JobReader *reader, const JobSettings *hard, JobRequest *request,
                      SlotAmounts *amounts) {
    for (int i = 0; i < hard->count && job_ok(reader); i++) {
        const char *name = hard->items[i].name;
        const char *value = job_use(reader, &hard->items[i]);

        if (job_among(name, "h_rt s_rt")) {
            int64_t seconds = job_gridengine_duration(reader, value);
            if (job_is(name, "h_rt") || !job_has(request, "duration"))
                job_set_duration(request, seconds);
        } else if (job_is(name, "exclusive")) {
            if (job_boolean(reader, value))
                job_set_json(request, "exclusive", "true");
        } else if (!asks_for_nothing(name, value)) {
            TermMeaning term = job_term(reader, name);
            bool is_pooled = job_survey(reader, term.name).is_pooled;
            const char *condition = is_pooled ? NULL : condition_of(reader, name, value, &term);
            if (condition) {
                job_add_text(request, "filter", condition);
                continue;
            }
            Quantity size = job_term_size(reader, term, value, JOB_GRIDENGINE_UNITS);
            JobAmounts *each = is_pooled ? &amounts->pooled_per_slot : &amounts->per_slot;
            JobAmounts *once = is_pooled ? &amounts->pooled : &amounts->per_host;
            Quantity *amount =
                job_amount(reader, counts_per_slot(reader, name) ? each : once, term.name);
            *amount = NG_MAX(*amount, size);
        }
    }
}

static void read_soft(JobReader *reader, const JobSettings *soft, JobRequest *request) {
    NgText rank = {0};

    for (int i = 0; i < soft->count && job_ok(reader); i++) {
        const char *name = soft->items[i].name;
        const char *value = job_use(reader, &soft->items[i]);

        /* A soft time sets no limit, and no node is better for it. */
        if (job_is(name, "exclusive")) {
            job_refuse(reader, "A consumable cannot be soft.",
                       "Put -hard before it, or remove it.");
        } else if (!asks_for_nothing(name, value) && !job_among(name, "h_rt s_rt")) {
            TermMeaning term;
            const char *condition = condition_of(reader, name, value, &term);
            if (!condition)
                condition = ng_format("%s >= %s", job_quote_term(term.name),
                                      size_text(reader, term, value));
            ng_text_printf(&rank, "%scoalesce(%s, 0)", rank.data ? " - " : "-", condition);
        }
    }
    if (rank.data)
        job_set_text(request, "rank", rank.data);
}

typedef struct SlotRange {
    int64_t least, most;
} SlotRange;

/* n, n-m, -m or n- */
static SlotRange read_slot_range(JobReader *reader, const char *text) {
    const char *most, *least = job_cut(text, '-', &most);
    SlotRange range;

    if (strchr(text, ','))
        job_refuse(reader, NULL, "Give one number of slots, or one range.");
    range.least = most && !*least ? 1 : job_count(reader, least, 1);
    range.most = !most   ? range.least
                 : *most ? job_count(reader, most, (int)range.least)
                         : JOB_MAX_COUNT;
    return range;
}

/* An allocation rule is a number of slots for each node, or one of these. */
#define ON_ONE_NODE 0
#define ON_ANY_NODES (-1)
#define UNKNOWN_RULE (-2)

/* The slots per node, from -par or else from the site's aliases of the values of "pe". */
static int64_t allocation_rule(const GridEngine *job) {
    JobReader *reader = job->reader;
    const char *environment = job->environment.name;
    size_t length = strlen(environment);

    /* smp* is how scripts ask for any of a site's variants of smp. */
    if (length > 1 && environment[length - 1] == '*')
        environment = ng_copy_text(environment, length - 1);

    const char *given = job_use(reader, &job->allocation);
    const char *rule = given ? given : reader->site->value("pe", environment);
    if (job_is(rule, "$pe_slots"))
        return ON_ONE_NODE;
    if (given ? !job_among(rule, "$fill_up $round_robin")
              : rule != environment && job_all_of(rule, JOB_DIGITS))
        return job_count(reader, rule, 1);
    bool is_for_mpi =
        strstr(job_lower(environment), "mpi") || job_among(environment, "orte mvapich mvapich2");
    return is_for_mpi || job_among(rule, "$fill_up $round_robin") ? ON_ANY_NODES : UNKNOWN_RULE;
}

static JobRequest *with_slots(JobReader *reader, const JobRequest *rules,
                              const SlotAmounts *amounts, int64_t slots, int64_t per_node) {
    JobRequest *request = job_copy(rules);
    JobAmounts share = {0}, pooled = {0};
    bool as_tasks = per_node == ON_ANY_NODES && slots > 1;

    job_add_amounts(reader, &share, &amounts->per_slot,
                    as_tasks       ? 1
                    : per_node > 0 ? per_node
                                   : slots);
    if (!as_tasks)
        job_add_amounts(reader, &share, &amounts->per_host, 1);
    else if (amounts->per_host.count)
        job_set_amounts(request, "per_node", &amounts->per_host);
    job_set_shares(request, as_tasks,
                   as_tasks       ? slots
                   : per_node > 0 ? slots / per_node
                                  : 1,
                   &share);
    job_add_amounts(reader, &pooled, &amounts->pooled_per_slot, slots);
    job_add_amounts(reader, &pooled, &amounts->pooled, 1);
    job_set_pooled(request, &pooled);
    return request;
}

static const char *range_text(int64_t least, int64_t most, bool endless) {
    return endless ? ng_format("[%d,)", (int)least) : ng_format("[%d,%d]", (int)least, (int)most);
}

/* Of a range of slots, the job gets as many as it can. */
static JobRequest *with_environment(GridEngine *job, JobRequest *rules,
                                    const SlotAmounts *amounts) {
    JobReader *reader = job->reader;
    int64_t per_node = allocation_rule(job);

    reader->line = job->environment.line;
    reader->rule = ng_format("-pe %s", job->environment.name);
    SlotRange slots = read_slot_range(reader, job->environment.value);
    bool endless = slots.most == JOB_MAX_COUNT;
    JobRequest *request = NULL;

    /* A job of threads cannot run on several nodes, while any job can run on one that holds it. */
    if (per_node == UNKNOWN_RULE)
        per_node = slots.least * QUANTITY_ONE <= job_survey(reader, "cpus").largest ? ON_ONE_NODE
                                                                                    : ON_ANY_NODES;
    if (per_node > 0) {
        int64_t least = (slots.least - 1) / per_node + 1, most = slots.most / per_node;
        if (least > most)
            job_bad_value(reader, job->environment.value,
                          ng_format("a multiple of %d", (int)per_node));
        request = with_slots(reader, rules, amounts, least * per_node, per_node);
        if (least >= most)
            return request;
        if (amounts->pooled_per_slot.count)
            job_refuse(reader, "What a request takes of the pools does not depend on its size.",
                       "Ask for one number of slots.");
        job_set_text(request, "nodes", range_text(least, most, endless));
    } else if (slots.least < slots.most && amounts->per_slot.count == 1 &&
               !amounts->pooled_per_slot.count && !amounts->pooled.count &&
               !amounts->per_host.count && amounts->per_slot.items[0].amount == QUANTITY_ONE) {
        request = rules;
        job_set_text(job_object(request, per_node == ON_ONE_NODE ? "per_node" : "total"), "cpus",
                     range_text(slots.least, slots.most, endless));
    } else {
        if (slots.most - slots.least >= JOB_MAX_CHOICES)
            job_refuse(reader,
                       ng_format("With resources for each slot, a range can hold only %d "
                                 "counts.",
                                 JOB_MAX_CHOICES),
                       "Give a narrower range.");
        for (int64_t count = slots.most; count >= slots.least && job_ok(reader); count--)
            request =
                job_or_else(reader, request, with_slots(reader, rules, amounts, count, per_node));
        return request;
    }
    job_set_text(request, "prefer", "most");
    return request;
}

JobRequest *job_read_gridengine(JobReader *reader, const char *text) {
    JobWords words =
        job_directive_words(reader, text, (JobSyntax){.prefix = "#$", .anywhere = true});
    GridEngine job = {.reader = reader, .words = &words};
    JobRequest *request = job_request();
    SlotAmounts amounts = {0};

    for (const char *option; (option = job_next_option(reader, &words));)
        job_read_option(reader, &words, job_find_option(OPTIONS, option), NULL, honour, &job);
    *job_amount(reader, &amounts.per_slot, "cpus") = QUANTITY_ONE;

    /* Queues may have fewer slots on a host than it has cpus. */
    JobSurvey slots = job_survey(reader, "slots");
    if (slots.kind == TERM_RESOURCE && slots.is_universal)
        *job_amount(reader, &amounts.per_slot, "slots") = QUANTITY_ONE;
    read_hard(reader, &job.hard.settings, request, &amounts);
    read_soft(reader, &job.soft.settings, request);
    if (job_use(reader, &job.start))
        job_set_not_before(request, job_gridengine_time(reader, job.start.value));
    return job.environment.name ? with_environment(&job, request, &amounts)
                                : with_slots(reader, request, &amounts, 1, ON_ONE_NODE);
}
