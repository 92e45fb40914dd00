#include "index/scan/keyed_rows.h"

#include "catalog/pg_class.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/base/sort.h"
#include "pg/extension.h"

typedef struct KeyedRow {
    RowKey key;
    HeapTuple tuple;
} KeyedRow;

struct KeyedRows {
    MemoryContext context;
    TupleDesc columns;
    double budget; /* What further readings of single subjects may cost. */
    bool has_all, has_subject;
    int64 subject;
    size_t count, capacity;
    KeyedRow *items; /* In the order of their keys, once they are read. */
};

static int compare_keys(const void *left, const void *right) {
    const RowKey *a = left, *b = right;

    return a->subject != b->subject ? NG_COMPARE(a->subject, b->subject)
                                    : NG_COMPARE(a->part, b->part);
}

static double estimated_nodes(void) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(extension_relation("nodes")));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "the table nodes is not in the catalog");

    double count = ((Form_pg_class)GETSTRUCT(row))->reltuples;
    ReleaseSysCache(row);
    return Max(count, 0);
}

static KeyedRows *rows_of_call_site(FunctionCallInfo fcinfo) {
    if (fcinfo->flinfo->fn_extra)
        return fcinfo->flinfo->fn_extra;

    MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
    KeyedRows *rows = NG_NEW(KeyedRows, 1);

    rows->context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup keyed rows", ALLOCSET_DEFAULT_SIZES);
    rows->columns = CreateTupleDescCopy(((ReturnSetInfo *)fcinfo->resultinfo)->setDesc);
    rows->budget = 200 + estimated_nodes() / 4;
    MemoryContextSwitchTo(caller);
    return fcinfo->flinfo->fn_extra = rows;
}

void keyed_rows_put(KeyedRows *rows, RowKey key, Datum *values, bool *nulls, int count) {
    MemoryContext caller = MemoryContextSwitchTo(rows->context);
    KeyedRow row = {key, result_row_form(rows->columns, values, nulls, count)};

    NG_PUSH(rows->items, rows->count, rows->capacity, row);
    MemoryContextSwitchTo(caller);
}

static void read_anew(KeyedRows *rows, int64 subject, KeyedSource source) {
    MemoryContextReset(rows->context);
    *rows = (KeyedRows){rows->context, rows->columns, rows->budget, .subject = subject};
    if (rows->budget > 0) {
        rows->budget -= (double)source.read_one(rows, subject);
        rows->has_subject = true;
    } else {
        source.read_all(rows);
        rows->has_all = true;
    }
    ng_sort(rows->items, rows->count, sizeof(KeyedRow), compare_keys);
}

void keyed_rows_return(FunctionCallInfo fcinfo, RowKey key, KeyedSource source) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    KeyedRows *rows = rows_of_call_site(fcinfo);
    if (!rows->has_all && !(rows->has_subject && rows->subject == key.subject))
        read_anew(rows, key.subject, source);

    size_t first = 0;
    for (size_t end = rows->count; first < end;) {
        size_t middle = first + (end - first) / 2;

        if (compare_keys(&rows->items[middle].key, &key) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < rows->count && compare_keys(&rows->items[first].key, &key) == 0; first++)
        tuplestore_puttuple(((ReturnSetInfo *)fcinfo->resultinfo)->setResult,
                            rows->items[first].tuple);
}
