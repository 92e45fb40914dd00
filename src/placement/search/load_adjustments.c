#include "placement/search/load_adjustments.h"

#include "access/table.h"
#include "storage/bufmgr.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/query.h"
#include "tables/nodes/vocabulary.h"

/* This is the usual case, and the table's size tells it much more cheaply than a query would. */
static bool table_was_never_written(void) {
    Relation table = table_open(extension_relation("load_adjustments"), AccessShareLock);
    bool empty = RelationGetNumberOfBlocks(table) == 0;
    table_close(table, NoLock);
    return empty;
}

static LoadAdjustment read_row(const QueryResult *rows, uint64 at) {
    const char *written = query_text(rows, at, 1);
    const char *metric = written ? ng_copy_lower(written, strlen(written)) : "";
    const TermAlias *alias = vocabulary_alias_as(metric, TERM_METRIC);
    double unit = alias ? quantity_to_double(alias->unit) : 1;

    return (LoadAdjustment){.metric = alias ? pstrdup(alias->term) : metric,
                            .per_cpu = DatumGetFloat8(query_value(rows, at, 2, NULL)) * unit,
                            .decay =
                                DatumGetFloat8(query_value(rows, at, 3, NULL)) * USECS_PER_SEC};
}

LoadAdjustments load_adjustments_read(Snapshot snapshot) {
    static SqlQuery all = {
        .text = "SELECT metric::pg_catalog.text, per_cpu::pg_catalog.float8,"
                " pg_catalog.date_part('epoch', decay) FROM nodegroup.load_adjustments"};
    LoadAdjustments adjustments = {0};

    if (table_was_never_written())
        return adjustments;

    QueryResult rows = query_run(&all, (QueryRun){.snapshot = snapshot, .read_only = true});
    for (uint64 at = 0; at < rows.count; at++)
        NG_PUSH(adjustments.items, adjustments.count, adjustments.capacity, read_row(&rows, at));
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
