/*
 * Serves a set-returning function that a view calls once for each of its rows, so that a filter on
 * the view limits the work. The first calls read only what they ask for. Once those have cost a
 * fair part of reading everything, everything is read, and kept until the query ends.
 */
#ifndef NODEGROUP_KEYED_ROWS_H
#define NODEGROUP_KEYED_ROWS_H

#include "pg/result_row.h"

/* A reading covers one subject, such as a reservation. A call may ask for one part of it. */
typedef struct RowKey {
    int64 subject, part;
} RowKey;

typedef struct KeyedRows KeyedRows;

typedef struct KeyedSource {
    /* Returns its cost, as the number of nodes that read_all gets through in the same time. */
    size_t (*read_one)(KeyedRows *rows, int64 subject);
    void (*read_all)(KeyedRows *rows);
} KeyedSource;

/* For the readers. It copies the values. */
void keyed_rows_put(KeyedRows *rows, RowKey key, Datum *values, bool *nulls, int count);

/* Makes the rows with this key the function's result. */
void keyed_rows_return(FunctionCallInfo fcinfo, RowKey key, KeyedSource source);

#endif
