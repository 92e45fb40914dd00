/* What the two passes over a DAGMan file share: one declares jobs, the other links them. */
#ifndef NODEGROUP_DAGMAN_READER_H
#define NODEGROUP_DAGMAN_READER_H

#include "core/formats/dagman/dagman_syntax.h"
#include "core/formats/dagman/dagman_workflow.h"

typedef struct NumberList {
    int count, capacity;
    int *items;
} NumberList;

static inline void number_list_add(NumberList *list, int number) {
    NG_PUSH(list->items, list->count, list->capacity, number);
}

typedef struct Pin {
    int64_t number;
    int job;
} Pin;

typedef struct PinList {
    int count, capacity;
    Pin *items;
} PinList;

/* What a splice shows to the file that holds it. */
typedef struct Splice {
    NumberList initial, terminal;
    PinList pins_in, pins_out; /* by number */
} Splice;

typedef struct DagmanSource {
    DagmanFile file;
    bool is_split, is_open;
    DagmanCommands commands;
    int description; /* its number if a job names it as its submit file, or -1 */

    /* Some command names it by its whole path, or a file of its name under a directory. */
    bool is_named;
    const char *stands_for; /* It was read in place of the file at this path, which is not given. */

    bool is_config, appends_by_default; /* It was read as a CONFIG file, and says so of VARS. */
} DagmanSource;

/* What the top file or a sub-DAG shares with its splices. */
typedef struct DagSettings {
    int provisioner; /* This is a job, or -1. */
    bool appends_by_default;
} DagSettings;

/* The submit description that a name stands for, and how deep the file that declared it lies. */
typedef struct NamedDescription {
    int description, depth;
} NamedDescription;

/* A job as its file declares it. */
typedef struct JobDeclaration {
    const DagmanCommand *command;
    const char *directory;
    const char *prefix; /* This and the settings are its scope's. */
    const DagSettings *settings;
    int description;
    const char *missing_file;
    bool noop, done;
    bool has_parent, has_child;
    int retries;
    const char *unless_exit, *category;
    int variable_count, variable_capacity;
    const SubmitVariable **variables;
} JobDeclaration;

typedef struct PendingCommand {
    const DagmanCommand *command;
    const DagmanSource *source;
} PendingCommand;

/* The top file, a splice or a sub-DAG, with what it includes. */
typedef struct DagmanScope {
    const char *prefix; /* of its jobs' names */
    const char *directory;
    int within; /* This is the job that stands for its sub-DAG, or -1. */
    int depth;  /* So many files lie around it. */
    int first_job;
    NumberList own_jobs;
    int pending_count, pending_capacity;
    PendingCommand *pending;
    Splice outside;
    DagSettings *settings;
} DagmanScope;

typedef struct DagmanReader {
    DagmanWorkflow *workflow;
    Dag *dag;
    NgError *error;

    NameTable paths;
    DagmanSource *sources;

    int declaration_count, declaration_capacity;
    JobDeclaration *declarations;

    NameTable splice_names;
    int splice_count, splice_capacity;
    Splice *splices;

    NameTable description_names;
    int named_count, named_capacity;
    NamedDescription *named;
    NameTable inline_texts;
    NumberList inline_numbers;
    int description_capacity;

    int depth, file_uses;
    size_t bytes;
    NgText name; /* the last result of dagman_qualify */
} DagmanReader;

/* Sets reader->name to the scope's prefix and the word. */
void dagman_qualify(DagmanReader *reader, const DagmanScope *scope, const char *word);

/* Says where the error lies, unless a file further in already did. Returns false. */
bool dagman_locate(NgError *error, const DagmanSource *source, int line);

/* Counts bytes towards DAGMAN_MAX_BYTES. */
bool dagman_spend_bytes(DagmanReader *reader, size_t bytes);

/* The result has no empty, "." or needless ".." steps, so that one file has one path. */
char *dagman_join_path(const char *directory, const char *path);

bool dagman_list_sources(DagmanReader *reader, const DagmanFile *files, int file_count);

/* Finds a DAG file under the directory, or as it is written. NULL after a failure. */
DagmanSource *dagman_find_source(DagmanReader *reader, const char *directory, const char *path);

bool dagman_declare_description(DagmanReader *reader, const DagmanScope *scope,
                                const DagmanCommand *command);

/* Reads what a CONFIG file says of VARS, if the file is given. */
void dagman_read_config(DagmanReader *reader, const DagmanScope *scope, const char *path);

/* Gives each job its submit description or the path of the missing file, once all are declared. */
bool dagman_find_descriptions(DagmanReader *reader);

/* Makes the jobs of each DAG that has a provisioner wait for it. */
bool dagman_link_provisioners(DagmanReader *reader);

/* Carries out the scope's pending commands, now that all its jobs are known. */
bool dagman_link(DagmanReader *reader, DagmanScope *scope);

/* Sorts the edges and keeps one of each, which is weak only if all were. */
void dagman_merge_edges(Dag *dag);

#endif
