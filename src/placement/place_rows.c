/* An answer as the rows that pick and reserve return. */
#include "placement/place.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "types/resources_datum.h"
#include "types/window_datum.h"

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
    COLUMNS
};

/* One part's nodes in one window. Neighbours mostly have the very same share. */
static void put_nodes(ReturnSetInfo *result, const PlacedNode *nodes, int count, Datum *values,
                      int first_column) {
    bool nulls[COLUMNS] = {false};

    for (const PlacedNode *node = nodes; node < nodes + count; node++) {
        if (node == nodes || node->share.items != node[-1].share.items ||
            node->share.count != node[-1].share.count)
            values[SHARE] = resources_to_datum(&node->share);
        values[NODE] = CStringGetTextDatum(node->name);
        values[GROUP_KEY] = JsonbPGetDatum(node->group_key);
        values[SCORE] = Float8GetDatum(node->score);
        values[PART] = Int32GetDatum(node->part);
        values[TASKS] = Int32GetDatum(node->tasks);
        nulls[SCORE] = isnan(node->score);
        nulls[TASKS] = !node->tasks;
        tuplestore_putvalues(result->setResult, result->setDesc, values + first_column,
                             nulls + first_column);
        pfree(DatumGetPointer(values[NODE]));
        CHECK_FOR_INTERRUPTS();
    }
}

void place_put_rows(FunctionCallInfo fcinfo, const Answer *answer, int64 reservation) {
    const Placement *placement = &answer->found.placement;
    Datum values[COLUMNS] = {
        [RESERVATION] = Int64GetDatum(reservation), [CHOICE] = Int32GetDatum(answer->choice)};

    InitMaterializedSRF(fcinfo, 0);
    for (int first = 0, end = 0; first < placement->count; first = end) {
        while (end < placement->count && placement->nodes[end].part == placement->nodes[first].part)
            end++;
        for (int i = 0; i < answer->windows.count; i++) {
            Span window = answer->windows.spans[i];
            values[DURING] = answer->looks_at_instant ? window_instant_to_datum(window.start)
                                                      : window_to_datum(window);
            put_nodes((ReturnSetInfo *)fcinfo->resultinfo, &placement->nodes[first], end - first,
                      values, reservation ? RESERVATION : NODE);
        }
    }
}
