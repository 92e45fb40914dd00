/* Other systems' job descriptions, translated into requests. */
#ifndef NODEGROUP_JOB_H
#define NODEGROUP_JOB_H

#include "core/base/name_table.h"
#include "core/values/term.h"

#define JOB_MAX_BYTES (8 << 20)
#define JOB_MAX_RULE_BYTES (1 << 20) /* of all directives */
#define JOB_MAX_ITEMS 10000          /* words, entries of a list, hosts to exclude */
#define JOB_MAX_NESTING 50
#define JOB_MAX_CHOICES 64 /* a request and its fallbacks */

/* Starts zeroed. */
typedef struct JobList {
    int count, capacity;
    const char **items;
} JobList;

/* What the site's nodes have under one name. */
typedef struct JobSurvey {
    TermKind kind;     /* TERM_UNDECLARED if no node has it. */
    bool is_pooled;    /* No node has it, but a pool offers it. */
    int node_count;    /* How many nodes have it as a property. */
    bool is_universal; /* Every node has it, as a property or else as a resource. */
    JobList values;    /* The property's distinct values as text, with arrays taken apart. */
    Quantity largest;  /* The most that one node has of it as a resource. */

    /* job_spellings fills these in: the values in lower case, and the spellings of each. */
    NameTable folded;
    JobList *spellings;
} JobSurvey;

/* No term has this name. The values of its survey are the names of the nodes. */
#define JOB_NODE_NAMES ""

/* What a reader needs from its surroundings. */
typedef struct JobSite {
    TermLookup term;
    /* The canonical spelling of a term's value. */
    const char *(*value)(const char *term, const char *value);
    JobSurvey (*survey)(const char *term);

    /* Seconds since 1970: `local_now` as the wall clock shows them, as if it were in UTC. */
    int64_t now, local_now;
    const char *(*timestamp)(int64_t seconds, bool local);

    void (*warn)(int line, const char *message);
} JobSite;

/* Only the first failure is kept, so a reader may carry on with a harmless value after one. */
typedef struct JobReader {
    const JobSite *site;
    NgError error;
    bool impossible; /* The error is that no amount at all would do. */
    int line;
    const char *rule; /* This is what is being read, as the user wrote it. */

    /* The surveys that were made so far, numbered like their terms. */
    NameTable surveyed;
    JobSurvey *surveys;
    int survey_count, survey_capacity;
    JobList *names_with_capitals; /* These are the nodes' names that have any, once it is known. */
} JobReader;

typedef struct JobRequest JobRequest;
typedef JobRequest *(*JobScriptReader)(JobReader *reader, const char *text);

JobRequest *job_read_slurm(JobReader *reader, const char *text);
JobRequest *job_read_pbs(JobReader *reader, const char *text);
JobRequest *job_read_gridengine(JobReader *reader, const char *text);
JobRequest *job_read_htcondor(JobReader *reader, const char *text);

typedef struct JobDialect {
    const char *name;
    const char *prefix;   /* of its directives, if it is a shell script */
    JobScriptReader read; /* NULL for JSDL, which the host must parse first */
} JobDialect;

#define JOB_DIALECT_COUNT 5
extern const JobDialect JOB_DIALECTS[JOB_DIALECT_COUNT];

/* Copies a job's text and ends it with a NUL, as the readers need it. Fails if it is too long. */
const char *job_text(JobReader *reader, const char *text, size_t length);

/* These return NULL with reader->error set. The request is JSON. */
const JobDialect *job_detect(JobReader *reader, const char *text);
const char *job_translate(JobReader *reader, JobScriptReader read, const char *text);

#endif
