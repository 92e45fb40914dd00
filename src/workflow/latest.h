/*
 * Reads of the workflow tables for the checks that stand in for foreign keys. Like those, they
 * ignore privileges and row security and see the latest committed rows at any isolation level.
 * Whoever changes a DAG's shape first locks its row in dags, so no two such changes miss each
 * other.
 */
#ifndef NODEGROUP_LATEST_H
#define NODEGROUP_LATEST_H

#include "pg/host.h"

#include "access/genam.h"
#include "nodes/lockoptions.h"

#include "pg/trigger_call.h"

#define DAGS_NAME 1
#define JOBS_DAG 1
#define JOBS_NAME 2
#define JOBS_SUBDAG 6
#define JOBS_RESERVATION 9
#define DEPENDENCIES_DAG 1
#define DEPENDENCIES_PARENT 2
#define DEPENDENCIES_CHILD 3

typedef struct LatestRows {
    Relation table;
    Oid index;
    AttrNumber key_columns[2];
    Snapshot snapshot;
    SysScanDesc scan;
    HeapTuple row;
} LatestRows;

/* For searches by the index's first two columns, or by its only one if `second` is 0. */
LatestRows latest_open(const char *table, const char *index, AttrNumber first, AttrNumber second);
void latest_search(LatestRows *rows, const char *first, const char *second);
bool latest_next(LatestRows *rows);
void latest_close(LatestRows *rows);

/* A column of the current row, or NULL. */
char *latest_text(const LatestRows *rows, AttrNumber column);

/* False if there is no such DAG. */
bool latest_lock_dag(const char *dag, LockTupleMode mode);

/* Raises unless the function was called by an AFTER trigger of that table. */
TriggerData *latest_trigger(FunctionCallInfo fcinfo, const char *table);

__attribute__((noreturn)) void latest_raise_no_dag(int sqlstate, const char *dag);
__attribute__((noreturn)) void latest_raise_no_job(int sqlstate, const char *dag, const char *job);

#endif
