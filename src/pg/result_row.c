#include "pg/result_row.h"

#include "access/htup_details.h"

HeapTuple result_row_form(TupleDesc columns, Datum *values, bool *nulls, int count) {
    if (columns->natts <= count)
        return heap_form_tuple(columns, values, nulls);

    Datum *all_values = palloc(columns->natts * sizeof(Datum));
    bool *all_nulls = palloc(columns->natts * sizeof(bool));
    for (int i = 0; i < columns->natts; i++) {
        all_values[i] = i < count ? values[i] : 0;
        all_nulls[i] = i >= count || nulls[i];
    }
    HeapTuple row = heap_form_tuple(columns, all_values, all_nulls);
    pfree(all_values);
    pfree(all_nulls);
    return row;
}

void result_row_put(ReturnSetInfo *result, Datum *values, bool *nulls, int count) {
    if (result->setDesc->natts <= count) {
        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
        return;
    }

    HeapTuple row = result_row_form(result->setDesc, values, nulls, count);
    tuplestore_puttuple(result->setResult, row);
    heap_freetuple(row);
}
