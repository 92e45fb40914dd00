#include "placement/load_adjustments.h"

#include "access/table.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/run_as.h"
#include "tables/vocabulary.h"

/* The usual case, and much cheaper to tell than by a query. */
static bool table_was_never_written(void) {
    Relation table = table_open(extension_relation("load_adjustments"), AccessShareLock);
    bool empty = RelationGetNumberOfBlocks(table) == 0;
    table_close(table, NoLock);
    return empty;
}

static SPIPlanPtr query_plan(void) {
    static SPIPlanPtr kept;

    if (!kept) {
        SPIPlanPtr plan =
            SPI_prepare("SELECT metric::pg_catalog.text, per_cpu::pg_catalog.float8,"
                        " pg_catalog.date_part('epoch', decay) FROM nodegroup.load_adjustments",
                        0, NULL);
        if (!plan || SPI_keepplan(plan) != 0)
            elog(ERROR, "could not prepare the query of load_adjustments");
        kept = plan;
    }
    return kept;
}

static LoadAdjustment read_row(HeapTuple row, TupleDesc columns) {
    bool null;
    const char *written = SPI_getvalue(row, columns, 1);
    const char *metric = written ? ng_copy_lower(written, strlen(written)) : "";
    const TermAlias *alias = vocabulary_alias_as(metric, TERM_METRIC);

    return (LoadAdjustment){alias ? pstrdup(alias->term) : metric,
                            DatumGetFloat8(SPI_getbinval(row, columns, 2, &null)) *
                                (alias ? quantity_to_double(alias->unit) : 1),
                            DatumGetFloat8(SPI_getbinval(row, columns, 3, &null)) * USECS_PER_SEC};
}

LoadAdjustments load_adjustments_read(Snapshot snapshot) {
    MemoryContext caller = CurrentMemoryContext;
    LoadAdjustments adjustments = {0};

    if (table_was_never_written())
        return adjustments;
    SPI_connect();
    if (SPI_execute_snapshot(query_plan(), NULL, NULL, snapshot, InvalidSnapshot, true, false, 0) !=
        SPI_OK_SELECT)
        elog(ERROR, "could not read load_adjustments");
    MemoryContextSwitchTo(caller);
    for (uint64 i = 0; i < SPI_processed; i++)
        NG_PUSH(adjustments.items, adjustments.count, adjustments.capacity,
                read_row(SPI_tuptable->vals[i], SPI_tuptable->tupdesc));
    SPI_finish();
    return adjustments;
}

const LoadAdjustment *load_adjustments_find(const LoadAdjustments *adjustments,
                                            const char *metric) {
    for (int i = 0; i < adjustments->count; i++)
        if (strcmp(adjustments->items[i].metric, metric) == 0)
            return &adjustments->items[i];
    return NULL;
}

double load_adjustment_at(const LoadAdjustment *adjustment, const Calendar *calendar, Instant at) {
    double added = 0;

    for (int i = 0; i < calendar->load_count; i++) {
        const CalendarLoad *load = &calendar->loads[i];
        double age = (double)at - (double)load->during.start;
        if (load->during.start <= at && at < load->during.end && age < adjustment->decay)
            added += adjustment->per_cpu * load->cpus * (1 - age / adjustment->decay);
    }
    return added;
}
