/* SQL commands with parameters. All of these need an SPI connection. */
#ifndef NODEGROUP_STATEMENT_H
#define NODEGROUP_STATEMENT_H

#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"

#define STATEMENT_MAX_PARAMETERS 10

typedef struct Statement {
    const char *text;
    Oid types[STATEMENT_MAX_PARAMETERS + 1]; /* up to a zero */
    SPIPlanPtr plan;
} Statement;

/*
 * These return the number of rows, and leave the caller's memory context current. `nulls` is as for
 * SPI_execute_plan. With InvalidSnapshot the command takes a snapshot as any other would.
 */

/* For a static Statement, which keeps one plan for all values, by an index where there is one. */
uint64 statement_run(Statement *statement, Datum *values, const char *nulls, Snapshot snapshot);

/* Plans for these values, and keeps nothing. */
uint64 statement_run_once(Statement statement, Datum *values, Snapshot snapshot);

/* The next statement_run plans anew. */
void statement_forget(Statement *statement);

/* A column, from 1, of the first row that the last command returned. `is_null` may be NULL. */
Datum statement_result(int column, bool *is_null);

#endif
