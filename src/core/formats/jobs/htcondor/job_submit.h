/*
 * The syntax of HTCondor's submit descriptions. Macros are expanded only in the commands that are
 * asked for, since the command line or the queue statement often supplies the others.
 */
#ifndef NODEGROUP_JOB_SUBMIT_H
#define NODEGROUP_JOB_SUBMIT_H

#include "core/formats/jobs/job_text.h"

/* Whether a variable is set before the description is read, or after it, and so wins. */
typedef enum SubmitPlacement {
    SUBMIT_BY_DEFAULT,
    SUBMIT_PREPEND,
    SUBMIT_APPEND,
} SubmitPlacement;

typedef struct SubmitVariable {
    const char *key; /* See submit_key. */
    const char *value;
    SubmitPlacement placement;
} SubmitVariable;

typedef struct SubmitNode {
    const char *name;
    const SubmitVariable *const *variables; /* These are in the order of the DAG file. */
    int variable_count;
    bool appends_by_default;
} SubmitNode;

typedef struct SubmitCommand {
    const char *name;      /* "+Name" for "MY.Name" too */
    const char *bare_name; /* This has no + and no _, so a command and its attribute share it. */
    const char *value;
    int line;
    bool varies; /* set under an `if` that cannot be decided, or by the queue statement */
} SubmitCommand;

/* Whether the lines of a branch of an `if` count. Of nested ones, the least decides. */
typedef enum SubmitTruth {
    SUBMIT_FALSE,
    SUBMIT_UNKNOWN,
    SUBMIT_TRUE,
} SubmitTruth;

typedef struct SubmitBranch {
    SubmitTruth is_active; /* This branch counts, and so do those around it. */
    SubmitTruth is_open;   /* No earlier branch of the same `if` was taken. */
} SubmitBranch;

/* The caller sets the first three and zeroes the rest. */
typedef struct SubmitFile {
    JobReader *reader;
    const char *rest;
    bool is_complete; /* No command line adds macros, so one that is not set is undefined. */

    SubmitCommand *commands; /* the last of each name so far */
    int count, capacity;
    NameTable keys; /* The submit_key of each command, in the same order. */

    /* The submit_key of each name that was looked up, whether or not it was found. */
    NameTable keys_read;

    JobList changed; /* The keys that were set since the caller last emptied this. */

    SubmitBranch branches[JOB_MAX_NESTING];
    int depth;
    size_t expanded_bytes;

    /* Of the last queue statement. */
    SubmitCommand queue_count;
    int64_t queue_items; /* This is negative if they are not in the description. */
} SubmitFile;

/* Reads up to the next queue statement. False at the end or after a failure. */
bool submit_read_to_queue(SubmitFile *file);

/* The form of a name in which all its spellings are equal. */
const char *submit_key(const char *name);
const char *submit_bare_name(const char *name);

/* The command of that name, or NULL. The name is noted in `keys_read` either way. */
const SubmitCommand *submit_find(SubmitFile *file, const char *name);

/* Sets what DAGMan sets before the description is read: its own macros, and some variables. */
void submit_begin_node(SubmitFile *file, const SubmitNode *node);

/* Sets those of the node's variables that are `appended`, or those that are not. */
void submit_set_variables(SubmitFile *file, const SubmitNode *node, bool appended);
bool submit_is_appended(const SubmitNode *node, const SubmitVariable *variable);

/* The parenthesis that closes the one at `text`, or NULL. */
const char *submit_closing_parenthesis(const char *text);

/* With its macros expanded. */
const char *submit_value(SubmitFile *file, const SubmitCommand *command);

#endif
