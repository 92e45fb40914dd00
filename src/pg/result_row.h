/* The rows that functions return. Both calls raise unless the row type has `count` columns. */
#ifndef NODEGROUP_RESULT_ROW_H
#define NODEGROUP_RESULT_ROW_H

#include "pg/host.h"

#include "funcapi.h"

HeapTuple result_row_form(TupleDesc columns, Datum *values, bool *nulls, int count);

/* Adds one to the result of a function that has called InitMaterializedSRF. */
void result_row_put(ReturnSetInfo *result, Datum *values, bool *nulls, int count);

#endif
