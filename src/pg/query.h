/* Runs SQL commands with parameters. This is the only module that calls SPI. */
#ifndef NODEGROUP_QUERY_H
#define NODEGROUP_QUERY_H

#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/tuptable.h"
#include "utils/snapshot.h"
#include "utils/tuplestore.h"

#define QUERY_MAX_PARAMETERS 15

typedef struct SqlQuery {
    const char *text;
    Oid types[QUERY_MAX_PARAMETERS + 1]; /* The list ends at the first zero. */
    /* Join only by looking rows up in an index, whatever the statistics say. */
    bool nested_loops;
    struct _SPI_plan *plan;
} SqlQuery;

/* Rows that a command can read as a table of that name. */
typedef struct NamedRows {
    const char *name;
    TupleDesc columns;
    Tuplestorestate *rows;
} NamedRows;

/* How one run goes. Every member is optional. */
typedef struct QueryRun {
    Datum *values;
    const char *nulls; /* As for SPI_execute_plan, an 'n' marks a NULL parameter. */
    /* Without a snapshot, a command takes one as any other would, unless it is read-only. */
    Snapshot snapshot;
    bool read_only;          /* The command reads under the active snapshot. */
    TriggerData *transition; /* The command can read this trigger's transition tables. */
    const NamedRows *named;
} QueryRun;

/* The rows lie in the caller's memory context. */
typedef struct QueryResult {
    uint64 count; /* The rows that were returned or, if none are, those that were written. */
    TupleDesc columns;
    HeapTuple *rows;
} QueryResult;

/* For a static SqlQuery, which keeps one plan for all values and uses an index wherever one serves.
 */
QueryResult query_run(SqlQuery *query, QueryRun run);
/* Plans the command for this run, and keeps nothing. */
QueryResult query_run_once(SqlQuery query, QueryRun run);
/* Makes the next query_run plan anew. */
void query_forget(SqlQuery *query);

/* Hands over each row, deformed, without storing any. `run.snapshot` must not be set. */
typedef void (*RowHandler)(void *state, TupleTableSlot *row);
void query_each_row(SqlQuery query, QueryRun run, RowHandler handler, void *state);
/* The same for a static SqlQuery, which keeps its plan as under query_run. */
void query_stream(SqlQuery *query, QueryRun run, RowHandler handler, void *state);

/* Rows count from 0 and columns from 1. `is_null` may be NULL. */
Datum query_value(const QueryResult *result, uint64 row, int column, bool *is_null);
/* The same value as its type prints it, or NULL. */
char *query_text(const QueryResult *result, uint64 row, int column);

/* The number of the column of that name, or zero if there is none. */
AttrNumber column_named(TupleDesc columns, const char *name);

#endif
