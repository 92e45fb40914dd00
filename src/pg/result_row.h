/*
 * The rows that functions return. A later release may append columns to a result while sessions
 * still run this library, so the row type can be wider than the values: the rest are NULL.
 */
#ifndef NODEGROUP_RESULT_ROW_H
#define NODEGROUP_RESULT_ROW_H

#include "pg/host.h"

#include "funcapi.h"

HeapTuple result_row_form(TupleDesc columns, Datum *values, bool *nulls, int count);

/* Adds one to the result of a function that has called InitMaterializedSRF. */
void result_row_put(ReturnSetInfo *result, Datum *values, bool *nulls, int count);

#endif
