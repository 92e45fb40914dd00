/* An answer as the rows that pick and reserve return. */
#include "placement/place.h"

#include <math.h>

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "types/resources_datum.h"
#include "pg/result_row.h"
#include "types/window_datum.h"
#include "tables/device_json.h"

enum {
    RESERVATION,
    NODE,
    GROUP_KEY,
    SHARE,
    SCORE,
    DURING,
    PART,
    TASKS,
    CHOICE,
    DEVICES,
    COLUMNS
};

/* Shares that differ mostly take a byte or two more or less, so rows come in a few sizes. */
#define ROW_SIZES 4

/* Forming a row costs more than choosing its node, so later rows are written over this one. */
typedef struct FormedRow {
    const PlacedNode *of;
    HeapTuple row;
    struct varlena *node, *share; /* Where these lie in the row. NULL until that is needed. */
} FormedRow;

typedef struct PlacementWriter {
    ReturnSetInfo *result;
    int first_column;
    Datum values[COLUMNS];
} PlacementWriter;

static void form_row(PlacementWriter *writer, FormedRow *formed, const PlacedNode *node) {
    TupleDesc columns = writer->result->setDesc;
    Datum *values = writer->values;
    bool nulls[COLUMNS] = {
        [SCORE] = isnan(node->score), [TASKS] = !node->tasks, [DEVICES] = !node->devices.count};
    int first = writer->first_column;

    values[NODE] = CStringGetTextDatum(node->name);
    values[GROUP_KEY] = JsonbPGetDatum(node->group_key);
    values[SCORE] = Float8GetDatum(node->score);
    values[PART] = Int32GetDatum(node->part);
    values[TASKS] = Int32GetDatum(node->tasks);
    values[DEVICES] = PointerGetDatum(device_shares_to_json(&node->devices));
    ng_free(formed->row);
    *formed =
        (FormedRow){node, result_row_form(columns, values + first, nulls + first, COLUMNS - first)};
    pfree(DatumGetPointer(values[NODE]));
}

static struct varlena *stored_value(const PlacementWriter *writer, HeapTuple row, int column) {
    bool is_null;
    return (struct varlena *)DatumGetPointer(
        heap_getattr(row, column - writer->first_column + 1, writer->result->setDesc, &is_null));
}

/* Succeeds if the node's row differs from the formed one only in the bytes of name and share. */
static bool rewrite_row(const PlacementWriter *writer, FormedRow *formed, const PlacedNode *node) {
    const struct varlena *share = (struct varlena *)DatumGetPointer(writer->values[SHARE]);
    const PlacedNode *before = formed->of;

    if (!before || node->group_key != before->group_key || node->tasks != before->tasks ||
        !device_shares_equal(&node->devices, &before->devices) ||
        !(node->score == before->score || (isnan(node->score) && isnan(before->score))))
        return false;
    if (!formed->node) {
        formed->node = stored_value(writer, formed->row, NODE);
        formed->share = stored_value(writer, formed->row, SHARE);
    }

    size_t length = strlen(node->name);
    if (VARSIZE_ANY_EXHDR(formed->node) != length ||
        VARSIZE_ANY_EXHDR(formed->share) != VARSIZE_ANY_EXHDR(share))
        return false;
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result) */
    memcpy(VARDATA_ANY(formed->node), node->name, length);
    memcpy(VARDATA_ANY(formed->share), VARDATA_ANY(share), VARSIZE_ANY_EXHDR(share));
    return true;
}

/* Writes one part's rows for one window. Neighbouring nodes mostly have the very same share. */
static void put_nodes(PlacementWriter *writer, const PlacedNode *nodes, int count) {
    FormedRow rows[ROW_SIZES] = {0};

    NG_FOREACH (node, nodes, count) {
        if (node == nodes || node->share.items != node[-1].share.items ||
            node->share.count != node[-1].share.count)
            writer->values[SHARE] = resources_to_datum(&node->share);

        FormedRow *formed = &rows[VARSIZE(DatumGetPointer(writer->values[SHARE])) % ROW_SIZES];
        if (!rewrite_row(writer, formed, node))
            form_row(writer, formed, node);
        tuplestore_puttuple(writer->result->setResult, formed->row);
        CHECK_FOR_INTERRUPTS();
    }
    NG_FOREACH (formed, rows, ROW_SIZES)
        ng_free(formed->row);
}

void place_put_rows(FunctionCallInfo fcinfo, const Answer *answer, int64 reservation) {
    const Placement *placement = &answer->found.placement;
    PlacementWriter writer = {
        (ReturnSetInfo *)fcinfo->resultinfo,
        reservation ? RESERVATION : NODE,
        {[RESERVATION] = Int64GetDatum(reservation), [CHOICE] = Int32GetDatum(answer->choice)}};

    InitMaterializedSRF(fcinfo, 0);
    for (int first = 0, end = 0; first < placement->count; first = end) {
        while (end < placement->count && placement->nodes[end].part == placement->nodes[first].part)
            end++;
        for (int i = 0; i < answer->windows.count; i++) {
            Span window = answer->windows.spans[i];
            writer.values[DURING] = answer->looks_at_instant
                                        ? window_closed_to_datum(window.start, window.start)
                                        : window_to_datum(window);
            put_nodes(&writer, &placement->nodes[first], end - first);
        }
    }
}
