/* The commands of one DAGMan file, split into words. */
#ifndef NODEGROUP_DAGMAN_SYNTAX_H
#define NODEGROUP_DAGMAN_SYNTAX_H

#include "core/base/base.h"

typedef enum DagmanKeyword {
    DAGMAN_JOB,
    DAGMAN_FINAL,
    DAGMAN_SERVICE,
    DAGMAN_SUBDAG,
    DAGMAN_SPLICE,
    DAGMAN_INCLUDE,
    DAGMAN_DESCRIPTION,
    DAGMAN_PARENT,
    DAGMAN_WEAK,
    DAGMAN_PRIORITY,
    DAGMAN_DONE,
    DAGMAN_CONNECT,
    DAGMAN_PIN_IN,
    DAGMAN_PIN_OUT,
    DAGMAN_SKIPPED,
} DagmanKeyword;

/* Its words are as many as the keyword needs. A second keyword, as in SUBDAG EXTERNAL, is gone. */
typedef struct DagmanCommand {
    DagmanKeyword keyword;
    int line;
    int word_count;
    char **words;
    const char *description; /* an inline submit description, whose opening is the second word */
} DagmanCommand;

/* Without comments and the commands that say nothing of order, priority or resources. */
typedef struct DagmanCommands {
    int count, capacity;
    DagmanCommand *items;
} DagmanCommands;

bool dagman_split(const char *text, size_t length, DagmanCommands *commands, NgError *error);

/* Keywords, given in upper case, ignore case and take - for _. */
bool dagman_is_keyword(const char *word, const char *keyword);

#endif
