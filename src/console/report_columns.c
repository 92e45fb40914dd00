/* Lays the nodes' calendars over the columns into which the report divides its time. */
#include "console/node_calendar.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/base/key_table.h"
#include "core/base/sort.h"
#include "pg/result_row.h"
#include "types/timeline_datum.h"
#include "history/past_claims.h"

/* The SQL of the report draws as many. */
#define COLUMNS 240

/* The state of a column that has no entry. */
#define IDLE ENTRY_STATE_COUNT

/* From the first column up to, but without, the end. */
typedef struct ColumnRange {
    int first, end;
} ColumnRange;

typedef struct EntryListing {
    Span shown;
    ReturnSetInfo *result;
} EntryListing;

typedef struct BandMember {
    int64 node_id, band;
} BandMember;

typedef struct StateTally {
    Span shown;
    MemoryContext context;
    size_t member_count;
    BandMember *members; /* In the order of their nodes. */
    KeyTable cells;      /* Each is a band, a state and a column. */
    IdList changes;      /* One for each cell. */
} StateTally;

/* The instants are subtracted as integers, since a double cannot tell two late ones apart. */
static int nearest_column(Instant instant, Span shown) {
    uint64 passed = (uint64)instant - (uint64)shown.start;
    uint64 length = (uint64)shown.end - (uint64)shown.start;

    Assert(length > 0 && passed <= length);
    return (int)rint((double)passed * COLUMNS / (double)length);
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
    if (state == IDLE)
        return;

    MemoryContext caller = MemoryContextSwitchTo(tally->context);
    uint32 cell = key_table_add(&tally->cells, (Ref[]){(Ref)band, (Ref)state, (Ref)column});

    if (cell == tally->changes.count)
        id_list_add(&tally->changes, 0);
    tally->changes.items[cell] += change;
    MemoryContextSwitchTo(caller);
}

static int compare_members(const void *left, const void *right) {
    return NG_COMPARE(((const BandMember *)left)->node_id, ((const BandMember *)right)->node_id);
}

static void tally_node(const ClaimedNode *node, void *state) {
    StateTally *tally = state;
    const BandMember *member = bsearch(&(BandMember){node->id}, tally->members, tally->member_count,
                                       sizeof(BandMember), compare_members);
    uint8 states[COLUMNS + 1];
    IdList edges = {0};

    if (!member)
        return;

    /* The states that hide others are painted last. */
    CalendarEntries entries = node_calendar_entries(node, tally->shown);
    memset(states, IDLE, sizeof(states));
    for (int painted = ENTRY_STATE_COUNT - 1; painted >= 0; painted--) {
        NG_FOREACH (entry, entries.items, entries.count) {
            if ((int)entry->state != painted)
                continue;

            ColumnRange columns = columns_of(entry, tally->shown);
            Assert(columns.first >= 0 && columns.end <= COLUMNS);
            memset(states + columns.first, painted, (size_t)(columns.end - columns.first));
            id_list_add(&edges, columns.first);
            id_list_add(&edges, columns.end);
        }
    }
    id_list_sort(&edges);
    NG_FOREACH (edge, edges.items, edges.count) {
        EntryState before = *edge ? states[*edge - 1] : IDLE;

        if (states[*edge] == before)
            continue;
        add_change(tally, member->band, before, (int)*edge, -1);
        add_change(tally, member->band, states[*edge], (int)*edge, 1);
    }
}

static void read_members(StateTally *tally, IdList nodes, IdList bands) {
    if (nodes.count != bands.count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("there must be one band for each node"));
    tally->member_count = nodes.count;
    tally->members = NG_NEW(BandMember, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        tally->members[i] = (BandMember){nodes.items[i], bands.items[i]};
    ng_sort(tally->members, tally->member_count, sizeof(BandMember), compare_members);
}

PG_FUNCTION_INFO_V1(nodegroup_report_changes);
Datum nodegroup_report_changes(PG_FUNCTION_ARGS) {
    StateTally tally = {
        .shown = PG_GETARG_TIMELINE_SPAN(0), .context = CurrentMemoryContext, .cells.width = 3};

    read_members(&tally, id_list_from_array(PG_GETARG_DATUM(1)),
                 id_list_from_array(PG_GETARG_DATUM(2)));
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    past_claims_visit(tally.shown, NULL, tally_node, &tally);
    for (uint32 cell = 0; cell < tally.cells.count; cell++) {
        const Ref *key = key_table_key(&tally.cells, cell);
        Datum values[] = {Int64GetDatum(key[0]), CStringGetTextDatum(entry_state_names[key[1]]),
                          Int32GetDatum((int32)key[2]),
                          Int32GetDatum((int32)tally.changes.items[cell])};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
