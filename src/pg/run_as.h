/* Runs SQL as a given role, on a search_path that nobody else can plant objects in. */
#ifndef NODEGROUP_RUN_AS_H
#define NODEGROUP_RUN_AS_H

#include "postgres.h"

#include "executor/spi.h"

typedef struct RunAs {
    Oid user;
    int security_context;
    int guc_level;
} RunAs;

/* `flags` are SECURITY_ bits to add. An abort undoes it all, so errors need no run_as_end. */
RunAs run_as_begin(Oid user, int flags);
void run_as_end(RunAs before);

/* A table or index of the extension, found without regard to privileges. */
Oid run_as_relation(const char *name);

/* Takes no lock. */
Oid run_as_owner_of(const char *table);

/* Hands over each row of a query, deformed, without storing any. Needs an SPI connection. */
typedef void (*RowHandler)(void *state, TupleTableSlot *row);
void run_for_each_row(const char *query, SPIExecuteOptions options, RowHandler handler,
                      void *state);

/* Lets the queries of this SPI connection read `rows` as a table. */
void run_with_rows(const char *name, TupleDesc columns, Tuplestorestate *rows);

/*
 * Runs the action in a subtransaction, in the current memory context. Returns NULL, or the error
 * that undid it. A cancellation is raised again.
 */
ErrorData *run_caught(void (*action)(void *), void *argument);

#endif
