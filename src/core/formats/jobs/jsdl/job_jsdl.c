#include "core/formats/jobs/jsdl/job_jsdl.h"

#include "core/formats/jobs/job_options.h"
#include "core/formats/jobs/job_pattern.h"

#define POSIX_NAMESPACE "http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"
#define SPMD_NAMESPACE "http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd"

typedef struct Jsdl {
    JobReader *reader;
    JobRequest *request;
    JobList hosts, host_patterns;
    const JsdlElement *disk;
    Quantity file_system_bytes;
    int64_t wall_seconds, cpu_seconds;
    int64_t processes, processes_per_host, threads;
    int64_t node_cpus; /* This is the least of IndividualCPUCount, or 0. */
    bool has_total_cpus;
} Jsdl;

/* The elements that are an amount to take. */
static const struct {
    const char *element, *key, *term;
} AMOUNTS[] = {
    {"IndividualCPUCount", "per_node", "cpus"},
    {"IndividualPhysicalMemory", "per_node", "memory"},
    {"IndividualVirtualMemory", "per_node", "virtual_memory"},
    {"TotalCPUCount", "total", "cpus"},
    {"TotalPhysicalMemory", "total", "memory"},
    {"TotalVirtualMemory", "total", "virtual_memory"},
    {"TotalDiskSpace", "total", "disk"},
};

/*
 * The elements outside Resources that cannot change what is booked or where, with all that is in
 * them. They are those of JSDL and its POSIX, HPC Profile, SPMD and parameter sweep extensions.
 */
static const JobOption INERT_ELEMENTS[] = {
    {.names = "ApplicationName ApplicationVersion DataStaging Description JobIdentification Sweep",
     .meaning = JOB_INERT},
    {.names = "Argument Environment Error Executable GroupName Input Output SPMDVariation UserName "
              "WorkingDirectory",
     .meaning = JOB_INERT},

    /* These limit each process. */
    {.names =
         "CoreDumpLimit CPUTimeLimit DataSegmentLimit FileSizeLimit LockedMemoryLimit MemoryLimit "
         "OpenDescriptorsLimit PipeSizeLimit ProcessCountLimit StackSizeLimit ThreadCountLimit "
         "VirtualMemoryLimit",
     .meaning = JOB_INERT},
    {0},
};

bool jsdl_is(const JsdlElement *element, const char *name) {
    return job_is(element->name, name) && strcmp(element->uri, JSDL_NAMESPACE) == 0;
}

static void refuse(Jsdl *job, const JsdlElement *element) {
    job->reader->rule = element->name;
    job_refuse(job->reader,
               ng_format("No term or alias gives a meaning to this element of namespace \"%s\".",
                         job_excerpt(element->uri)),
               "Remove the element or, within Resources, make its name an alias of a term.");
}

static const char *text_of(Jsdl *job, const JsdlElement *element) {
    job->reader->rule = element->name;
    if (!*element->text)
        job_bad_value(job->reader, "", "some text in the element");
    return element->text;
}

static void set_range(Jsdl *job, JobRequest *object, TermMeaning term, RangeSet set) {
    NgText text = {0};

    if (job_has(object, term.name))
        job_fail(job->reader, NG_INVALID, "%s is given more than once",
                 job_excerpt(job->reader->rule));
    if (rangeset_is_single(&set)) {
        job_set_amount(object, (JobAmount){term, set.ranges[0].low});
        return;
    }
    rangeset_print(&text, &set, term.is_size);
    job_set_text(object, term.name, text.data);
}

static void take(Jsdl *job, const JsdlElement *element, const char *key, TermMeaning term) {
    bool is_cpus = job_is(term.name, "cpus");
    RangeSet set =
        jsdl_range(job->reader, element, term.unit, is_cpus ? QUANTITY_ONE : 0, term.is_size);

    if (is_cpus && job_is(key, "total"))
        job->has_total_cpus = true;
    else if (is_cpus)
        job->node_cpus = (int64_t)NG_MIN(set.ranges[0].low / QUANTITY_ONE, JOB_MAX_COUNT);
    set_range(job, job_object(job->request, key), term, set);
}

/* A range value about what a node is, not about what the job takes from it. */
static void require_within(Jsdl *job, const JsdlElement *element, TermMeaning term) {
    RangeSet set = jsdl_range(job->reader, element, term.unit, 0, false);
    const char *name = job_quote_term(term.name);
    JobList alternatives = {0};

    for (int i = 0; i < set.count; i++) {
        const char *low = job_amount_text(term, set.ranges[i].low);
        const char *high = job_amount_text(term, set.ranges[i].high);
        job_push(&alternatives,
                 set.ranges[i].high == QUANTITY_MAX ? ng_format("%s >= %s", name, low)
                 : job_is(low, high)                ? ng_format("%s = %s", name, low)
                                     : ng_format("%s >= %s and %s <= %s", name, low, name, high));
    }
    job_add_text(job->request, "filter", job_join(alternatives, " or "));
}

static void read_name(Jsdl *job, const JsdlElement *element, const char *term) {
    const char *name = job->reader->site->value(term, text_of(job, element));
    JobList values = job_list_of(name);

    if (job_is(name, "other"))
        job_refuse(job->reader, "The name \"other\" stands for an extension.",
                   "Write the name itself.");
    if (job_is(term, "arch") && job_is(name, "x86")) {
        job_push(&values, "x86_32");
        job_push(&values, "x86_64");
    }
    job_match(job->reader, job->request, term, values);
}

static void read_platform(Jsdl *job, const JsdlElement *element) {
    if (jsdl_is(element, "CPUArchitectureName") ||
        (jsdl_is(element, "CPUArchitecture") && !element->child))
        read_name(job, element, "arch");
    else if (jsdl_is(element, "OperatingSystemName") ||
             (job_starts(element->name, "OperatingSystem") && !element->child && *element->text &&
              !jsdl_is(element, "OperatingSystemVersion")))
        read_name(job, element, "os");
    else if (jsdl_is(element, "OperatingSystemVersion"))
        read_name(job, element, "os_version");
    else if (!jsdl_is(element, "Description") && !jsdl_is(element, "CPUArchitecture") &&
             !jsdl_is(element, "OperatingSystem") && !jsdl_is(element, "OperatingSystemType"))
        refuse(job, element);
}

/* The name is at most two levels down. */
static void read_platform_tree(Jsdl *job, const JsdlElement *element, int depth) {
    read_platform(job, element);
    for (const JsdlElement *child = element->child; child; child = child->next) {
        if (depth == 2)
            refuse(job, child);
        else
            read_platform_tree(job, child, depth + 1);
    }
}

static void read_hosts(Jsdl *job, const JsdlElement *element) {
    if (!element->child)
        job_bad_value(job->reader, element->text, "at least one HostName");
    for (const JsdlElement *child = element->child; child; child = child->next) {
        if (!jsdl_is(child, "HostName"))
            refuse(job, child);
        const char *name = text_of(job, child);
        if (strpbrk(name, "*?"))
            job_push(&job->host_patterns, job_wildcard_formula(job->reader, "name", name));
        else
            job_push(&job->hosts, name);
    }
}

/* A node that lists no file systems is taken to have the four that JSDL names. */
static void require_file_system(Jsdl *job, const char *term, const char *value, bool well_known) {
    const char *has = job_one_of(job->reader, term, job_list_of(value));
    job_add_text(job->request, "filter",
                 well_known ? ng_format("%s is null or %s", term, has) : has);
}

static void read_file_system(Jsdl *job, const JsdlElement *element) {
    bool well_known = !*element->label || job_among(element->label, "HOME ROOT SCRATCH TMP");

    if (*element->label)
        require_file_system(job, "filesystems", element->label, well_known);
    for (const JsdlElement *child = element->child; child; child = child->next) {
        job->reader->rule = child->name;
        if (jsdl_is(child, "FileSystemType")) {
            require_file_system(job, "filesystem_types", text_of(job, child), well_known);
        } else if (jsdl_is(child, "DiskSpace")) {
            Quantity bytes = jsdl_range(job->reader, child, QUANTITY_ONE, 0, true).ranges[0].low;
            job->file_system_bytes = NG_MIN(job->file_system_bytes + bytes, QUANTITY_MAX);
        } else if (!jsdl_is(child, "Description") && !jsdl_is(child, "MountPoint") &&
                   !jsdl_is(child, "MountSource")) {
            refuse(job, child);
        }
    }
}

/* Takes the most time that the range allows or, if it has no upper bound, its lower one. */
static void read_cpu_time(Jsdl *job, const JsdlElement *element) {
    RangeSet set = jsdl_range(job->reader, element, QUANTITY_ONE, 1, false);
    QuantityRange last = set.ranges[set.count - 1];
    Quantity most = last.high < QUANTITY_MAX ? last.high : last.low;
    Quantity seconds = (most + QUANTITY_ONE - 1) / QUANTITY_ONE;

    job->cpu_seconds =
        NG_MAX(job->cpu_seconds, job_count(job->reader, job_number(seconds * QUANTITY_ONE), 1));
}

static void read_extension(Jsdl *job, const JsdlElement *element) {
    TermMeaning term = job_term(job->reader, element->name);

    /* <property name="matlab" value="9"/> is a rule about the term that it names. */
    if (job_is(element->name, "property") && *element->label && *element->value)
        term = job_term(job->reader, element->label);
    if (!term.aliased && term.kind == TERM_UNDECLARED)
        refuse(job, element);
    else if (term.kind != TERM_RESOURCE && !element->child)
        job_match(job->reader, job->request, term.name,
                  job_list_of(*element->value ? element->value : text_of(job, element)));
    else if (term.kind == TERM_PROPERTY || term.kind == TERM_METRIC)
        require_within(job, element, term);
    else
        take(job, element, "per_node", term);
}

static void read_resource(Jsdl *job, const JsdlElement *element) {
    JobReader *reader = job->reader;

    reader->rule = element->name;
    for (size_t i = 0; i < NG_LENGTH(AMOUNTS); i++) {
        if (jsdl_is(element, AMOUNTS[i].element)) {
            take(job, element, AMOUNTS[i].key, job_term(reader, AMOUNTS[i].term));
            return;
        }
    }
    if (jsdl_is(element, "TotalResourceCount")) {
        set_range(job, job->request, (TermMeaning){.name = "nodes"},
                  jsdl_range(reader, element, QUANTITY_ONE, QUANTITY_ONE, true));
    } else if (jsdl_is(element, "IndividualDiskSpace") && !job->disk) {
        job->disk = element;
    } else if (jsdl_is(element, "IndividualCPUSpeed")) {
        require_within(job, element, job_term(reader, "cpu_speed"));
    } else if (jsdl_is(element, "IndividualNetworkBandwidth")) {
        require_within(job, element, job_term(reader, "network_bandwidth"));
    } else if (jsdl_is(element, "IndividualCPUTime") || jsdl_is(element, "TotalCPUTime")) {
        read_cpu_time(job, element);
    } else if (jsdl_is(element, "CandidateHosts") || jsdl_is(element, "CandidateHost")) {
        read_hosts(job, element);
    } else if (jsdl_is(element, "ExclusiveExecution")) {
        if (job_boolean(reader, element->text))
            job_set_json(job->request, "exclusive", "true");
    } else if (jsdl_is(element, "OperatingSystem") || jsdl_is(element, "CPUArchitecture")) {
        read_platform_tree(job, element, 0);
    } else if (jsdl_is(element, "FileSystem")) {
        read_file_system(job, element);
    } else {
        read_extension(job, element);
    }
}

static void read_application_setting(Jsdl *job, const JsdlElement *element) {
    bool is_spmd = strcmp(element->uri, SPMD_NAMESPACE) == 0;
    int64_t *count = NULL;

    if (job_is(element->name, "WallTimeLimit") && strcmp(element->uri, POSIX_NAMESPACE) == 0)
        count = &job->wall_seconds;
    else if (is_spmd && job_is(element->name, "NumberOfProcesses"))
        count = &job->processes;
    else if (is_spmd && job_is(element->name, "ProcessesPerHost"))
        count = &job->processes_per_host;
    else if (is_spmd && job_is(element->name, "ThreadsPerProcess"))
        count = &job->threads;
    else if (!job_find_option(INERT_ELEMENTS, element->name))
        refuse(job, element);

    /* An empty count of the SPMD extension is nil, and leaves it to Resources. */
    if (count && (*element->text || !is_spmd))
        *count = job_count(job->reader, text_of(job, element), 1);
}

static void read_application(Jsdl *job, const JsdlElement *application) {
    for (const JsdlElement *kind = application->child; kind; kind = kind->next) {
        if (!job_among(kind->name, "POSIXApplication HPCProfileApplication SPMDApplication"))
            read_application_setting(job, kind);
        else
            for (const JsdlElement *setting = kind->child; setting; setting = setting->next)
                read_application_setting(job, setting);
    }
}

/* Where Resources counts no cpus, the processes of a parallel application do, or else it is one. */
static void write_default_cpus(Jsdl *job) {
    int64_t threads = NG_MAX(job->threads, 1);

    if (job->processes > 1 && !job->processes_per_host) {
        job_set_count(job->request, "tasks", job->processes);
        job_set_count(job_object(job->request, "per_task"), "cpus", threads);
        return;
    }
    job_set_count(job_object(job->request, "per_node"), "cpus",
                  NG_MAX(job->processes_per_host, 1) * threads);
    if (job->processes > 1 && !job_has(job->request, "nodes"))
        job_set_count(job->request, "nodes",
                      job_divide_up(job->processes, job->processes_per_host));
}

/* Where Resources counts only the cpus of each node, the processes say how many nodes it takes. */
static void write_default_nodes(Jsdl *job) {
    int64_t per_host = job->processes_per_host;

    if (!per_host)
        per_host = NG_MAX(job->node_cpus / NG_MAX(job->threads, 1), 1);
    if (job->processes > per_host && !job_has(job->request, "nodes"))
        job_set_count(job->request, "nodes", job_divide_up(job->processes, per_host));
}

/* What the file systems need is a minimum, so that a node can also give its share of a total. */
static RangeSet disk_of_each(Jsdl *job) {
    if (job->disk)
        return jsdl_range(job->reader, job->disk, QUANTITY_ONE, job->file_system_bytes, true);
    RangeSet set = rangeset_of(job->file_system_bytes);
    if (job_has(job->request, "total") && job_has(job_object(job->request, "total"), "disk"))
        set.ranges[0].high = QUANTITY_MAX;
    return set;
}

static void write_gathered(Jsdl *job) {
    JobReader *reader = job->reader;

    reader->rule = "IndividualDiskSpace";
    if (job->disk || job->file_system_bytes)
        set_range(job, job_object(job->request, "per_node"), job_term(reader, "disk"),
                  disk_of_each(job));
    if (!job->has_total_cpus && job->node_cpus)
        write_default_nodes(job);
    else if (!job->has_total_cpus)
        write_default_cpus(job);
    if (job->hosts.count && job->host_patterns.count)
        job_push(&job->host_patterns, job_one_of(reader, "name", job->hosts));
    if (job->host_patterns.count)
        job_add_text(job->request, "filter", job_join(job->host_patterns, " or "));
    else if (job->hosts.count)
        job_limit_hosts(job->request, job->hosts);
    if (job->wall_seconds || job->cpu_seconds)
        job_set_duration(job->request, job->wall_seconds ? job->wall_seconds : job->cpu_seconds);
}

const char *jsdl_translate(JobReader *reader, const JsdlElement *description) {
    Jsdl job = {.reader = reader, .request = job_request()};

    for (const JsdlElement *part = description->child; part; part = part->next) {
        if (jsdl_is(part, "Application"))
            read_application(&job, part);
        else if (jsdl_is(part, "Resources"))
            for (const JsdlElement *child = part->child; child && job_ok(reader);
                 child = child->next)
                read_resource(&job, child);
        else if (!job_find_option(INERT_ELEMENTS, part->name))
            refuse(&job, part);
    }
    write_gathered(&job);
    return job_ok(reader) ? job_print(job.request) : NULL;
}
