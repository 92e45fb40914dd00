#include "tables/turnarounds.h"

#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "core/model/turnaround.h"
#include "pg/interval_setting.h"
#include "types/window_datum.h"
#include "tables/later_columns.h"

#define MAX_TURNAROUND_DAYS 366
#define MAX_TURNAROUND (MAX_TURNAROUND_DAYS * USECS_PER_DAY)

static char *setting_text;
static int64 setting;

static bool is_allowed(const Interval *interval) {
    return interval_length(interval) >= 0 && interval_length(interval) <= MAX_TURNAROUND;
}

static bool check_setting(char **text, void **extra, GucSource source) {
    GUC_check_errdetail("It must be an interval from 0 to %d days.", MAX_TURNAROUND_DAYS);
    return interval_setting_length(*text, MAX_TURNAROUND, &(int64){0});
}

static void assign_setting(const char *text, void *extra) {
    interval_setting_length(text, MAX_TURNAROUND, &setting);
}

void turnaround_define_setting(void) {
    DefineCustomStringVariable(
        "nodegroup.turnaround", "The time to wipe a node that has no turnaround of its own.", NULL,
        &setting_text, "0", PGC_SUSET, 0, check_setting, assign_setting, NULL);
}

int64 turnaround_setting(void) {
    return setting;
}

/* A row that was written with the triggers off may hold any interval. */
int64 turnaround_from_datum(Datum interval) {
    int128 length = interval_length(DatumGetIntervalP(interval));

    return (int64)Max(0, Min(length, MAX_TURNAROUND));
}

Datum turnaround_to_datum(int64 turnaround) {
    Interval *interval = palloc0(sizeof(Interval));

    interval->time = turnaround;
    return IntervalPGetDatum(interval);
}

static const Datum *column_in(const TupleTableSlot *row) {
    int at = later_column(row->tts_tupleDescriptor, LATER_TURNAROUND);

    return at < 0 || row->tts_isnull[at] ? NULL : &row->tts_values[at];
}

bool turnaround_in_row(const TupleTableSlot *row, int64 *turnaround) {
    const Datum *value = column_in(row);

    *turnaround = value ? turnaround_from_datum(*value) : 0;
    return value != NULL;
}

int64 turnaround_of_node(const TupleTableSlot *node) {
    int64 own;

    return turnaround_in_row(node, &own) ? own : setting;
}

void turnaround_check_row(const TupleTableSlot *row) {
    const Datum *value = column_in(row);

    if (value && !is_allowed(DatumGetIntervalP(*value)))
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("turnaround must be from 0 to %d days, but is %s", MAX_TURNAROUND_DAYS,
                       DatumGetCString(DirectFunctionCall1(interval_out, *value))),
                errhint("NULL stands for the default."));
}

PG_FUNCTION_INFO_V1(nodegroup_held_until);
Datum nodegroup_held_until(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    Instant until = turnaround_add(window_from_datum(PG_GETARG_DATUM(0)).end,
                                   PG_ARGISNULL(1) ? 0 : turnaround_from_datum(PG_GETARG_DATUM(1)));
    PG_RETURN_TIMESTAMPTZ(until < END_TIMESTAMP ? until : INSTANT_MAX);
}
