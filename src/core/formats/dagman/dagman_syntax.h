/* The commands of one DAGMan file, split into words. */
#ifndef NODEGROUP_DAGMAN_SYNTAX_H
#define NODEGROUP_DAGMAN_SYNTAX_H

#include "core/formats/jobs/htcondor/job_htcondor.h"

typedef enum DagmanKeyword {
    DAGMAN_JOB,
    DAGMAN_FINAL,
    DAGMAN_SERVICE,
    DAGMAN_PROVISIONER,
    DAGMAN_SUBDAG,
    DAGMAN_SPLICE,
    DAGMAN_INCLUDE,
    DAGMAN_DESCRIPTION,
    DAGMAN_PARENT,
    DAGMAN_WEAK,
    DAGMAN_PRIORITY,
    DAGMAN_RETRY,
    DAGMAN_CATEGORY,
    DAGMAN_MAXJOBS,
    DAGMAN_VARS,
    DAGMAN_CONFIG,
    DAGMAN_DONE,
    DAGMAN_CONNECT,
    DAGMAN_PIN_IN,
    DAGMAN_PIN_OUT,
    DAGMAN_INERT,
} DagmanKeyword;

/* A command has the words that its keyword needs, without a second keyword such as EXTERNAL. */
typedef struct DagmanCommand {
    DagmanKeyword keyword;
    int line;
    int word_count;
    char **words;
    const char *description; /* an inline submit description, whose opening is the second word */
    int variable_count;      /* VARS has these after its one word. */
    SubmitVariable *variables;
} DagmanCommand;

/* Leaves out comments, and the commands that say nothing of order, priority or resources. */
typedef struct DagmanCommands {
    int count, capacity;
    DagmanCommand *items;
} DagmanCommands;

bool dagman_split(const char *text, size_t length, DagmanCommands *commands, NgError *error);

/* `keyword` is in upper case. The word may be in any case, and may have - in place of _. */
bool dagman_is_keyword(const char *word, const char *keyword);

#endif
