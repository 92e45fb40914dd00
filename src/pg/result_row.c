#include "pg/result_row.h"

#include "access/htup_details.h"

#include "pg/extension.h"

static void check_width(TupleDesc columns, int count) {
    if (likely(columns->natts == count))
        return;
    extension_check_version();
    ereport(
        ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
        errmsg("the function's result type has %d columns instead of %d", columns->natts, count));
}

HeapTuple result_row_form(TupleDesc columns, Datum *values, bool *nulls, int count) {
    check_width(columns, count);
    return heap_form_tuple(columns, values, nulls);
}

void result_row_put(ReturnSetInfo *result, Datum *values, bool *nulls, int count) {
    check_width(result->setDesc, count);
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}
