/* Grid Engine's #$ directives. */
#include "core/formats/jobs/job_script.h"

#define IGNORED_WITH_VALUE                                                                         \
    "-A -ac -b -bamount -bfilter -binstance -bsort -bstart -bstop -bstrategy -btype -bunit -c -C " \
    "-ckpt -dc -dept -display -dl -e -hold_jid -hold_jid_ad -i -j -js -jsv -m -M -N -now -o -ot "  \
    "-p -P -pty -r -R -S -sc -shell -suspend_remote -sync -t -tc -v -w -wd"
#define IGNORED_FLAGS                                                                              \
    "-cwd -h -help -inherit -noshell -nostdin -notify -terse -V -verbose -verify -X"
#define REFUSED "-@ -ar -jc -masterl -masterq -scope"

#define MEMORY_PER_SLOT                                                                            \
    "h_vmem s_vmem h_rss s_rss h_data s_data mem_free mf m_mem_free virtual_free vf"
#define PROCESS_LIMITS "h_core s_core h_cpu s_cpu h_fsize s_fsize h_stack s_stack"

/* What -l and -q ask for: the last of each name. The queues are one setting, named -q. */
typedef struct Wishes {
    JobSettings settings;
    NgText queues;
} Wishes;

typedef struct GridEngine {
    JobReader *reader;
    Wishes hard, soft;
    int soft_line; /* -soft lasts until -hard or the end of its line */
    JobSetting environment, allocation, start;
} GridEngine;

static Wishes *current_wishes(GridEngine *job) {
    return job->soft_line == job->reader->line ? &job->soft : &job->hard;
}

static void read_resource_list(GridEngine *job, const char *text) {
    JobList items = job_split(job->reader, text, ",");
    for (int i = 0; i < items.count && job_ok(job->reader); i++) {
        const char *value, *name = job_cut(items.items[i], '=', &value);
        job_put_setting(job->reader, &current_wishes(job)->settings, name, value ? value : "true");
    }
}

static void read_option(GridEngine *job, JobWords *words, const char *option) {
    JobReader *reader = job->reader;

    if (strcmp(option, "-l") == 0) {
        read_resource_list(job, job_argument(reader, words));
    } else if (strcmp(option, "-q") == 0) {
        NgText *queues = &current_wishes(job)->queues;
        ng_text_printf(queues, "%s%s", queues->data ? "," : "", job_argument(reader, words));
        job_put_setting(job->reader, &current_wishes(job)->settings, option, queues->data);
    } else if (strcmp(option, "-a") == 0) {
        job->start = (JobSetting){option, job_argument(reader, words), reader->line};
    } else if (job_is(option, "-pe")) {
        const char *name = job_argument(reader, words);
        job->environment = (JobSetting){name, job_argument(reader, words), reader->line};
    } else if (job_among(option, "-soft -hard")) {
        job->soft_line = job_is(option, "-soft") ? reader->line : 0;
        if (job->soft_line && !job_has_argument(reader, words))
            job_pass_over(reader, "it applies only to the rest of its line");
    } else if (job_is(option, "-par")) {
        job->allocation = (JobSetting){option, job_argument(reader, words), reader->line};
    } else if (job_is(option, "-clear")) {
        *job = (GridEngine){.reader = reader};
    } else if (job_is(option, "-binding")) {
        if (job_among(job_argument(reader, words), "env pe set"))
            job_argument(reader, words);
    } else if (job_among(option, REFUSED)) {
        job_refuse(reader, "A request has nothing like this option.");
    } else if (job_among(option, IGNORED_WITH_VALUE) && strcmp(option, "-V") != 0) {
        job_argument(reader, words);
    } else if (!job_among(option, IGNORED_FLAGS)) {
        job_unknown_option(reader);
    }
}

/* queue, queue@host or *@host, any of which will do. */
static const char *queue_condition(JobReader *reader, const char *text) {
    JobList queues = job_split(reader, text, ",");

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

static const char *full_name(const char *name) {
    static const char *const shortcuts[][2] = {
        {"a", "arch"},           {"h", "hostname"},      {"p", "num_proc"},
        {"q", "qname"},          {"s", "slots"},         {"la", "load_avg"},
        {"nla", "np_load_avg"},  {"mt", "mem_total"},    {"mu", "mem_used"},
        {"sf", "swap_free"},     {"st", "swap_total"},   {"su", "swap_used"},
        {"vt", "virtual_total"}, {"vu", "virtual_used"}, {"excl", "exclusive"},
        {"core", "m_core"},      {"socket", "m_socket"}};
    for (size_t i = 0; i < NG_LENGTH(shortcuts); i++)
        if (job_is(name, shortcuts[i][0]))
            return shortcuts[i][1];
    return name;
}

static const char *size_text(JobReader *reader, TermMeaning term, const char *value) {
    return job_amount_text(term, job_term_size(reader, term, value, JOB_GRIDENGINE_UNITS));
}

/* NULL if it is an amount of `term`. */
static const char *condition_of(JobReader *reader, const char *name, const char *value,
                                TermMeaning *term) {
    *term = job_term(reader, name);
    if (job_among(name, "-q qname"))
        return queue_condition(reader, value);
    if (job_is(name, "hostname"))
        return job_pattern_formula(reader, "name", value);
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
        job_refuse(reader, "Ask for slots with -pe.");
    if (job_among(name, MEMORY_PER_SLOT) && !term->aliased)
        *term = job_term(reader, "memory");
    return job_condition(reader, *term, value, JOB_GRIDENGINE_UNITS);
}

static bool asks_for_nothing(const char *name, const char *value) {
    return job_among(name, PROCESS_LIMITS) ||
           (job_among(name, MEMORY_PER_SLOT) && job_is(value, "infinity"));
}

static void read_hard(JobReader *reader, const JobSettings *hard, JobRequest *request,
                      JobAmounts *per_slot) {
    for (int i = 0; i < hard->count && job_ok(reader); i++) {
        const char *name = full_name(hard->items[i].name);
        const char *value = job_use(reader, &hard->items[i]);

        if (job_among(name, "h_rt s_rt")) {
            int64_t seconds = job_gridengine_duration(reader, value);
            if (job_is(name, "h_rt") || !job_has(request, "duration"))
                job_set_duration(request, seconds);
        } else if (job_is(name, "exclusive")) {
            if (job_boolean(reader, value))
                job_set_json(request, "exclusive", "true");
        } else if (!asks_for_nothing(name, value)) {
            TermMeaning term;
            const char *condition = condition_of(reader, name, value, &term);
            if (condition) {
                job_add_text(request, "filter", condition);
                continue;
            }
            Quantity size = job_term_size(reader, term, value, JOB_GRIDENGINE_UNITS);
            Quantity *amount = job_amount(reader, per_slot, term.name);
            *amount = NG_MAX(*amount, size);
        }
    }
}

static void read_soft(JobReader *reader, const JobSettings *soft, JobRequest *request) {
    NgText rank = {0};

    for (int i = 0; i < soft->count && job_ok(reader); i++) {
        const char *name = full_name(soft->items[i].name);
        const char *value = job_use(reader, &soft->items[i]);

        if (job_among(name, "h_rt s_rt exclusive")) {
            job_pass_over(reader, "it is soft, and no node is better for it");
        } else if (!asks_for_nothing(name, value)) {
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
        job_refuse(reader, "Give one number of slots, or one range.");
    range.least = most && !*least ? 1 : job_count(reader, least, 1);
    range.most = !most   ? range.least
                 : *most ? job_count(reader, most, (int)range.least)
                         : JOB_MAX_COUNT;
    return range;
}

#define ON_ONE_NODE 0
#define ON_ANY_NODES (-1)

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
    return ON_ANY_NODES;
}

static JobRequest *with_slots(JobReader *reader, const JobRequest *rules,
                              const JobAmounts *per_slot, int64_t slots, int64_t per_node) {
    JobRequest *request = job_copy(rules);
    JobAmounts share = {0};
    bool as_tasks = per_node == ON_ANY_NODES && slots > 1;

    job_add_amounts(reader, &share, per_slot, as_tasks ? 1 : per_node > 0 ? per_node : slots);
    job_set_count(request, as_tasks ? "tasks" : "nodes",
                  as_tasks       ? slots
                  : per_node > 0 ? slots / per_node
                                 : 1);
    job_set_amounts(request, as_tasks ? "per_task" : "per_node", &share);
    return request;
}

static const char *range_text(int64_t least, int64_t most, bool endless) {
    return endless ? ng_format("[%d,)", (int)least) : ng_format("[%d,%d]", (int)least, (int)most);
}

/* Of a range of slots, the job gets as many as it can. */
static JobRequest *with_environment(GridEngine *job, JobRequest *rules, JobAmounts *per_slot) {
    JobReader *reader = job->reader;
    int64_t per_node = allocation_rule(job);

    reader->line = job->environment.line;
    reader->rule = ng_format("-pe %s", job->environment.name);
    SlotRange slots = read_slot_range(reader, job->environment.value);
    bool endless = slots.most == JOB_MAX_COUNT;
    JobRequest *request = NULL;

    if (per_node > 0) {
        int64_t least = (slots.least - 1) / per_node + 1, most = slots.most / per_node;
        if (least > most)
            job_bad_value(reader, job->environment.value,
                          ng_format("a multiple of %d", (int)per_node));
        request = with_slots(reader, rules, per_slot, least * per_node, per_node);
        if (least >= most)
            return request;
        job_set_text(request, "nodes", range_text(least, most, endless));
    } else if (slots.least < slots.most && per_slot->count == 1 &&
               per_slot->items[0].amount == QUANTITY_ONE) {
        request = rules;
        job_set_text(job_object(request, per_node == ON_ONE_NODE ? "per_node" : "total"), "cpus",
                     range_text(slots.least, slots.most, endless));
    } else {
        if (slots.most - slots.least >= JOB_MAX_CHOICES)
            job_refuse(reader, ng_format("With resources for each slot, a range can hold only %d "
                                         "counts.",
                                         JOB_MAX_CHOICES));
        for (int64_t count = slots.most; count >= slots.least && job_ok(reader); count--)
            request =
                job_or_else(reader, request, with_slots(reader, rules, per_slot, count, per_node));
        return request;
    }
    job_set_text(request, "prefer", "most");
    return request;
}

JobRequest *job_read_gridengine(JobReader *reader, const char *text) {
    JobWords words =
        job_directive_words(reader, text, (JobSyntax){.prefix = "#$", .anywhere = true});
    GridEngine job = {.reader = reader};
    JobRequest *request = job_request();
    JobAmounts per_slot = {0};

    for (const char *option; (option = job_next_option(reader, &words));)
        read_option(&job, &words, option);
    *job_amount(reader, &per_slot, "cpus") = QUANTITY_ONE;
    read_hard(reader, &job.hard.settings, request, &per_slot);
    read_soft(reader, &job.soft.settings, request);
    if (job_use(reader, &job.start))
        job_set_not_before(request, job_gridengine_time(reader, job.start.value));
    return job.environment.name ? with_environment(&job, request, &per_slot)
                                : with_slots(reader, request, &per_slot, 1, ON_ONE_NODE);
}
