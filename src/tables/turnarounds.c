#include "tables/turnarounds.h"

#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "core/model/turnaround.h"
#include "types/window_datum.h"
#include "tables/later_columns.h"

#define MAX_TURNAROUND_DAYS 366
#define MAX_TURNAROUND (MAX_TURNAROUND_DAYS * USECS_PER_DAY)

static char *setting_text;
static int64 setting;

static int128 length_of(const Interval *interval) {
    return ((int128)interval->month * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY +
           interval->time;
}

static bool is_allowed(const Interval *interval) {
    return length_of(interval) >= 0 && length_of(interval) <= MAX_TURNAROUND;
}

/* Unlike interval_in, this raises no error, which a reload of the settings must not do. */
static bool parse_interval(const char *text, Interval *interval) {
    char *fields[MAXDATEFIELDS], buffer[256];
    int types[MAXDATEFIELDS], count, kind;
    struct pg_itm_in parts = {0};

    return ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &count) == 0 &&
           DecodeInterval(fields, types, count, INTERVAL_FULL_RANGE, &kind, &parts) == 0 &&
           kind == DTK_DELTA && itmin2interval(&parts, interval) == 0;
}

static bool check_setting(char **text, void **extra, GucSource source) {
    Interval interval;

    GUC_check_errdetail("It must be an interval from 0 to %d days.", MAX_TURNAROUND_DAYS);
    return parse_interval(*text, &interval) && is_allowed(&interval);
}

static void assign_setting(const char *text, void *extra) {
    Interval interval;

    setting =
        parse_interval(text, &interval) ? turnaround_from_datum(IntervalPGetDatum(&interval)) : 0;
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
    int128 length = length_of(DatumGetIntervalP(interval));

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
