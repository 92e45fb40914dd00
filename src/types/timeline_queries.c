/* The SQL functions that read timelines, plain and periodic. */
#include "types/timeline_datum.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/timestamp.h"

#include "pg/result_row.h"

static Datum resources_result(Resources resources) {
    return resources_to_datum(&resources);
}

PG_FUNCTION_INFO_V1(ng_timeline_at);
Datum ng_timeline_at(PG_FUNCTION_ARGS) {
    Timeline timeline = PG_GETARG_TIMELINE(0);
    return resources_result(timeline_at(&timeline, PG_GETARG_TIMESTAMPTZ(1)));
}

PG_FUNCTION_INFO_V1(ng_periodic_at);
Datum ng_periodic_at(PG_FUNCTION_ARGS) {
    PeriodicTimeline periodic = PG_GETARG_PERIODIC(0);
    Instant instant =
        timeline_require_finite(PG_GETARG_TIMESTAMPTZ(1), "an instant of a periodic timeline");
    return resources_result(periodic_at(&periodic, instant));
}

static Datum bound_result(FunctionCallInfo fcinfo, Instant bound) {
    if (!instant_is_finite(bound))
        PG_RETURN_NULL();
    PG_RETURN_TIMESTAMPTZ(bound);
}

PG_FUNCTION_INFO_V1(ng_timeline_earliest_start);
Datum ng_timeline_earliest_start(PG_FUNCTION_ARGS) {
    Timeline timeline = PG_GETARG_TIMELINE(0);
    return bound_result(fcinfo, timeline_extent(&timeline).start);
}

PG_FUNCTION_INFO_V1(ng_timeline_latest_end);
Datum ng_timeline_latest_end(PG_FUNCTION_ARGS) {
    Timeline timeline = PG_GETARG_TIMELINE(0);
    return bound_result(fcinfo, timeline_extent(&timeline).end);
}

PG_FUNCTION_INFO_V1(ng_timeline_is_empty);
Datum ng_timeline_is_empty(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(PG_GETARG_TIMELINE(0).step_count == 0);
}

PG_FUNCTION_INFO_V1(ng_periodic_is_empty);
Datum ng_periodic_is_empty(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(PG_GETARG_PERIODIC(0).cycle.step_count == 0);
}

static Datum extreme(FunctionCallInfo fcinfo, bool is_periodic, TimelineOperator op) {
    Span window = PG_GETARG_TIMELINE_SPAN(1);

    if (window.start >= window.end)
        PG_RETURN_NULL();
    if (!is_periodic) {
        Timeline timeline = PG_GETARG_TIMELINE(0);
        return resources_result(timeline_extreme(&timeline, window, op));
    }

    PeriodicTimeline periodic = PG_GETARG_PERIODIC(0);
    Resources result;
    NgError error = {0};
    if (!periodic_extreme(&periodic, window, op, &result, &error))
        ng_raise(&error);
    return resources_result(result);
}

PG_FUNCTION_INFO_V1(ng_timeline_min);
Datum ng_timeline_min(PG_FUNCTION_ARGS) {
    return extreme(fcinfo, false, TIMELINE_MIN);
}

PG_FUNCTION_INFO_V1(ng_timeline_max);
Datum ng_timeline_max(PG_FUNCTION_ARGS) {
    return extreme(fcinfo, false, TIMELINE_MAX);
}

PG_FUNCTION_INFO_V1(ng_periodic_min);
Datum ng_periodic_min(PG_FUNCTION_ARGS) {
    return extreme(fcinfo, true, TIMELINE_MIN);
}

PG_FUNCTION_INFO_V1(ng_periodic_max);
Datum ng_periodic_max(PG_FUNCTION_ARGS) {
    return extreme(fcinfo, true, TIMELINE_MAX);
}

static Datum sampled_max(FunctionCallInfo fcinfo, bool is_periodic) {
    Instant first = timeline_require_finite(PG_GETARG_TIMESTAMPTZ(1), "first");
    int64 step = timeline_finite_length(PG_GETARG_INTERVAL_P(2), "step");

    if (step <= 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("step must be greater than zero"));
    if (is_periodic) {
        PeriodicTimeline periodic = PG_GETARG_PERIODIC(0);
        return resources_result(periodic_sampled_max(&periodic, first, step));
    }
    Timeline timeline = PG_GETARG_TIMELINE(0);
    return resources_result(timeline_sampled_max(&timeline, (Span){first, INSTANT_MAX}, step));
}

PG_FUNCTION_INFO_V1(ng_timeline_sampled_max);
Datum ng_timeline_sampled_max(PG_FUNCTION_ARGS) {
    return sampled_max(fcinfo, false);
}

PG_FUNCTION_INFO_V1(ng_periodic_sampled_max);
Datum ng_periodic_sampled_max(PG_FUNCTION_ARGS) {
    return sampled_max(fcinfo, true);
}

PG_FUNCTION_INFO_V1(ng_timeline_first_fit);
Datum ng_timeline_first_fit(PG_FUNCTION_ARGS) {
    Timeline timeline = PG_GETARG_TIMELINE(0);
    Resources need = PG_GETARG_RESOURCES(1);
    int64 duration = timeline_interval_length(PG_GETARG_INTERVAL_P(2), "duration");

    if (duration < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("duration cannot be negative"));
    Instant start = timeline_first_fit(&timeline, &need, duration, PG_GETARG_TIMESTAMPTZ(3));
    if (start == INSTANT_MAX)
        PG_RETURN_NULL();
    PG_RETURN_TIMESTAMPTZ(start);
}

typedef struct TimelineStepScan {
    Timeline timeline;
    TimelineCursor cursor;
    Span window; /* what is left to return */
    bool gaps;
} TimelineStepScan;

static TimelineStepScan *begin_steps(FunctionCallInfo fcinfo) {
    TimelineStepScan *steps = NG_NEW(TimelineStepScan, 1);

    if (PG_ARGISNULL(0))
        return steps;
    steps->timeline = PG_GETARG_TIMELINE(0);
    steps->gaps = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1);
    if (!PG_ARGISNULL(2))
        steps->window = PG_GETARG_TIMELINE_SPAN(2);
    else if (steps->timeline.step_count > 0)
        steps->window = timeline_extent(&steps->timeline);
    steps->cursor = timeline_cursor(&steps->timeline, steps->window.start);
    return steps;
}

/* Moves to the next run to return, and gives its part of the window. */
static bool next_step(TimelineStepScan *steps, Span *span) {
    while (steps->window.start < steps->window.end) {
        if (steps->cursor.span.end == steps->window.start)
            timeline_next(&steps->cursor);
        *span = (Span){steps->window.start, Min(steps->cursor.span.end, steps->window.end)};
        steps->window.start = span->end;
        if (steps->gaps || !timeline_run_is_zero(&steps->cursor))
            return true;
    }
    return false;
}

PG_FUNCTION_INFO_V1(ng_timeline_steps);
Datum ng_timeline_steps(PG_FUNCTION_ARGS) {
    FuncCallContext *call = SRF_IS_FIRSTCALL() ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();
    MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);

    if (!call->user_fctx) {
        if (get_call_result_type(fcinfo, NULL, &call->tuple_desc) != TYPEFUNC_COMPOSITE)
            elog(ERROR, "return type must be a row type");
        call->tuple_desc = BlessTupleDesc(call->tuple_desc);
        call->user_fctx = begin_steps(fcinfo);
    }
    TimelineStepScan *steps = call->user_fctx;
    Span span;
    bool found = next_step(steps, &span);
    MemoryContextSwitchTo(caller);
    if (!found)
        SRF_RETURN_DONE(call);

    Datum values[] = {window_to_datum(span), resources_result(timeline_resources(
                                                 &steps->timeline, steps->cursor.amounts))};
    bool nulls[lengthof(values)] = {false};
    HeapTuple row = result_row_form(call->tuple_desc, values, nulls, lengthof(values));
    SRF_RETURN_NEXT(call, HeapTupleGetDatum(row));
}
