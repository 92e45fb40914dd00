/* What the two passes over a DAGMan file share: one declares jobs, the other links them. */
#ifndef NODEGROUP_DAGMAN_READER_H
#define NODEGROUP_DAGMAN_READER_H

#include "core/formats/dagman/dagman_syntax.h"
#include "core/formats/dagman/dagman_workflow.h"

typedef struct NumberList {
    int count, capacity;
    int *items;
} NumberList;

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
} DagmanSource;

/* A job as its file declares it. */
typedef struct JobDeclaration {
    const DagmanCommand *command;
    const char *directory;
    int description;
    const char *missing_file;
    bool noop, done;
    bool has_parent, has_child;
    int priority_order; /* of the last PRIORITY that named it */
} JobDeclaration;

typedef struct PendingCommand {
    const DagmanCommand *command;
    const DagmanSource *source;
} PendingCommand;

/* The top file, a splice or a sub-DAG, with what it includes. */
typedef struct DagmanScope {
    const char *prefix; /* of its jobs' names */
    const char *directory;
    int within;
    int first_job;
    NumberList own_jobs;
    int pending_count, pending_capacity;
    PendingCommand *pending;
    Splice outside;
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
    NumberList named_descriptions;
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

/* Carries out the scope's pending commands, now that all its jobs are known. */
bool dagman_link(DagmanReader *reader, DagmanScope *scope);

/* Sorts the edges and keeps one of each, which is weak only if all were. */
void dagman_merge_edges(Dag *dag);

#endif
