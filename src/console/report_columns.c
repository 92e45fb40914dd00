/* Lays the nodes' calendars over the columns into which the report divides its time. */
#include "console/node_calendar.h"

#include <math.h>

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/base/key_table.h"
#include "pg/result_row.h"
#include "types/timeline_datum.h"
#include "history/past_claims.h"

/* The SQL of the report draws as many. */
#define COLUMNS 240

/* From the first column up to, but without, the end. */
typedef struct ColumnRange {
    int first, end;
} ColumnRange;

typedef struct EntryListing {
    Span shown;
    ReturnSetInfo *result;
} EntryListing;

typedef struct StateTally {
    Span shown;
    MemoryContext context;
    IdList nodes, bands; /* The nodes in ascending order, and the band of each. */
    KeyTable cells;      /* Each is a band, a state and a column. */
    IdList changes;      /* One for each cell. */
} StateTally;

static int nearest_column(Instant instant, Span shown) {
    return (int)rint(((double)instant - (double)shown.start) * COLUMNS /
                     ((double)shown.end - (double)shown.start));
}

/* An entry takes the columns nearest to its times, and at least one. */
static ColumnRange columns_of(const CalendarEntry *entry, Span shown) {
    Span within = span_overlap(entry->during, shown);
    int first = Min(nearest_column(within.start, shown), COLUMNS - 1);

    return (ColumnRange){first, Max(nearest_column(within.end, shown), first + 1)};
}

static void put_entries(const ClaimedNode *node, void *state) {
    const EntryListing *listing = state;
    CalendarEntries entries = node_calendar_entries(node, listing->shown);

    NG_FOREACH (entry, entries.items, entries.count) {
        ColumnRange columns = columns_of(entry, listing->shown);
        Datum values[] = {Int64GetDatum(node->id),
                          Int64GetDatum(entry->reservation),
                          CStringGetTextDatum(entry_state_names[entry->state]),
                          TimestampTzGetDatum(entry->during.start),
                          TimestampTzGetDatum(entry->during.end),
                          Int32GetDatum(columns.first),
                          Int32GetDatum(columns.end)};
        bool nulls[lengthof(values)] = {[4] = entry->during.end == INSTANT_MAX};

        result_row_put(listing->result, values, nulls, lengthof(values));
    }
}

PG_FUNCTION_INFO_V1(nodegroup_report_entries);
Datum nodegroup_report_entries(PG_FUNCTION_ARGS) {
    EntryListing listing = {PG_GETARG_TIMELINE_SPAN(0), (ReturnSetInfo *)fcinfo->resultinfo};

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    past_claims_visit(listing.shown, NULL, put_entries, &listing);
    return (Datum)0;
}

static void add_change(StateTally *tally, int64 band, EntryState state, int column, int change) {
    MemoryContext caller = MemoryContextSwitchTo(tally->context);
    uint32 cell = key_table_add(&tally->cells, (Ref[]){(Ref)band, (Ref)state, (Ref)column});

    if (cell == tally->changes.count)
        id_list_add(&tally->changes, 0);
    tally->changes.items[cell] += change;
    MemoryContextSwitchTo(caller);
}

static void tally_node(const ClaimedNode *node, void *state) {
    StateTally *tally = state;
    ptrdiff_t at = id_list_find(&tally->nodes, node->id);
    uint8 states[COLUMNS +
                 1]; /* An idle column has ENTRY_STATE_COUNT, as has the one after the last. */

    if (at < 0)
        return;

    CalendarEntries entries = node_calendar_entries(node, tally->shown);
    memset(states, ENTRY_STATE_COUNT, sizeof(states));
    NG_FOREACH (entry, entries.items, entries.count) {
        ColumnRange columns = columns_of(entry, tally->shown);

        Assert(columns.first >= 0 && columns.end <= COLUMNS);
        for (int column = columns.first; column < columns.end; column++)
            states[column] = Min(states[column], entry->state);
    }

    EntryState previous = ENTRY_STATE_COUNT;
    for (int column = 0; column <= COLUMNS; previous = states[column++]) {
        if (states[column] == previous)
            continue;
        if (previous != ENTRY_STATE_COUNT)
            add_change(tally, tally->bands.items[at], previous, column, -1);
        if (states[column] != ENTRY_STATE_COUNT)
            add_change(tally, tally->bands.items[at], states[column], column, 1);
    }
}

static IdList read_bigints(ArrayType *array) {
    IdList list = {0};
    Datum *elements;
    int count;

    deconstruct_array(array, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &elements,
                      NULL, &count);
    NG_FOREACH (element, elements, count)
        id_list_add(&list, DatumGetInt64(*element));
    return list;
}

PG_FUNCTION_INFO_V1(nodegroup_report_changes);
Datum nodegroup_report_changes(PG_FUNCTION_ARGS) {
    StateTally tally = {.shown = PG_GETARG_TIMELINE_SPAN(0),
                        .context = CurrentMemoryContext,
                        .nodes = read_bigints(PG_GETARG_ARRAYTYPE_P(1)),
                        .bands = read_bigints(PG_GETARG_ARRAYTYPE_P(2)),
                        .cells.width = 3};

    if (tally.nodes.count != tally.bands.count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("there must be one band for each node"));
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    past_claims_visit(tally.shown, NULL, tally_node, &tally);
    for (uint32 cell = 0; cell < tally.cells.count; cell++) {
        const Ref *key = key_table_key(&tally.cells, cell);
        Datum values[] = {Int64GetDatum(key[0]), CStringGetTextDatum(entry_state_names[key[1]]),
                          Int32GetDatum((int32)key[2]), Int64GetDatum(tally.changes.items[cell])};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
