/*
 * The syntax of HTCondor's submit descriptions. Macros are expanded only in the commands that are
 * asked for, since a DAG or the queue statement often supplies the others.
 */
#ifndef NODEGROUP_JOB_SUBMIT_H
#define NODEGROUP_JOB_SUBMIT_H

#include "core/formats/jobs/job_text.h"

typedef struct SubmitCommand {
    const char *name; /* "+Name" for "MY.Name" too */
    const char *value;
    int line;
    bool varies; /* set under an `if`, or by the queue statement */
} SubmitCommand;

/* The caller sets the first two and zeroes the rest. */
typedef struct SubmitFile {
    JobReader *reader;
    const char *rest;
    SubmitCommand *commands; /* the last of each name so far */
    int count, capacity;
    int open_conditions;
    size_t expanded_bytes;
} SubmitFile;

/* Reads up to the next queue statement. False at the end or after a failure. */
bool submit_read_to_queue(SubmitFile *file);

SubmitCommand *submit_find(const SubmitFile *file, const char *name);

/* With its macros expanded. */
const char *submit_value(SubmitFile *file, const SubmitCommand *command);

#endif
