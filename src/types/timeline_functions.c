/* The SQL functions that make timelines, plain and periodic. */
#include "types/timeline_datum.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

static __attribute__((noreturn)) void raise_at(NgError *error, Instant below_zero) {
    if (below_zero != INSTANT_MAX)
        error->detail = ng_format("This happens at %s.", timestamptz_to_str(below_zero));
    ng_raise(error);
}

static Datum merge(const Timeline *timelines, int count, TimelineOperator op, Span window) {
    TimelineMerge how = {op, window, INSTANT_MAX};
    Timeline result;
    NgError error = {0};

    if (!timeline_merge(timelines, count, &how, &result, &error))
        raise_at(&error, how.below_zero);
    return timeline_to_datum(&result);
}

static Datum merge_arguments(FunctionCallInfo fcinfo, TimelineOperator op, Span window) {
    return merge((Timeline[]){PG_GETARG_TIMELINE(0), PG_GETARG_TIMELINE(1)}, 2, op, window);
}

/* A range and, in the next argument, resources. */
static Timeline interval_argument(FunctionCallInfo fcinfo, int first, int sign) {
    Resources amount = PG_GETARG_RESOURCES(first + 1);
    Timeline interval;
    NgError error = {0};

    for (int i = 0; i < amount.count; i++)
        amount.items[i].amount *= sign;
    if (!timeline_of_interval(PG_GETARG_TIMELINE_SPAN(first), &amount, &interval, &error))
        ng_raise(&error);
    return interval;
}

PG_FUNCTION_INFO_V1(ng_timeline_of_interval);
Datum ng_timeline_of_interval(PG_FUNCTION_ARGS) {
    Timeline interval = interval_argument(fcinfo, 0, 1);
    return timeline_to_datum(&interval);
}

static Datum add_interval(FunctionCallInfo fcinfo, int sign) {
    return merge((Timeline[]){PG_GETARG_TIMELINE(0), interval_argument(fcinfo, 1, sign)}, 2,
                 TIMELINE_ADD, ALL_TIME);
}

PG_FUNCTION_INFO_V1(ng_timeline_add_interval);
Datum ng_timeline_add_interval(PG_FUNCTION_ARGS) {
    return add_interval(fcinfo, 1);
}

PG_FUNCTION_INFO_V1(ng_timeline_remove_interval);
Datum ng_timeline_remove_interval(PG_FUNCTION_ARGS) {
    return add_interval(fcinfo, -1);
}

PG_FUNCTION_INFO_V1(ng_timeline_add);
Datum ng_timeline_add(PG_FUNCTION_ARGS) {
    return merge_arguments(fcinfo, TIMELINE_ADD, ALL_TIME);
}

PG_FUNCTION_INFO_V1(ng_timeline_subtract);
Datum ng_timeline_subtract(PG_FUNCTION_ARGS) {
    return merge_arguments(fcinfo, TIMELINE_SUBTRACT, ALL_TIME);
}

static TimelineOperator operator_named(const char *name) {
    static const char *const names[] = {[TIMELINE_ADD] = "add",
                                        [TIMELINE_SUBTRACT] = "subtract",
                                        [TIMELINE_MIN] = "min",
                                        [TIMELINE_MAX] = "max",
                                        [TIMELINE_SUBTRACT_NONNEGATIVE] = "subtract_nonnegative"};
    NgError error = {.hint = "The operators are add, subtract, subtract_nonnegative, min and max."};

    for (size_t op = 0; op < lengthof(names); op++)
        if (pg_strcasecmp(name, names[op]) == 0)
            return (TimelineOperator)op;
    ng_fail(&error, NG_INVALID, "unknown timeline operator \"%s\"", ng_excerpt(name, strlen(name)));
    ng_raise(&error);
}

PG_FUNCTION_INFO_V1(ng_timeline_combine);
Datum ng_timeline_combine(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
        PG_RETURN_NULL();
    return merge_arguments(fcinfo, operator_named(text_to_cstring(PG_GETARG_TEXT_PP(2))),
                           PG_ARGISNULL(3) ? ALL_TIME : PG_GETARG_TIMELINE_SPAN(3));
}

PG_FUNCTION_INFO_V1(ng_timeline_slice);
Datum ng_timeline_slice(PG_FUNCTION_ARGS) {
    return merge((Timeline[]){PG_GETARG_TIMELINE(0)}, 1, TIMELINE_ADD, PG_GETARG_TIMELINE_SPAN(1));
}

PG_FUNCTION_INFO_V1(ng_timeline_shift);
Datum ng_timeline_shift(PG_FUNCTION_ARGS) {
    Timeline timeline = PG_GETARG_TIMELINE(0), result;
    NgError error = {0};

    if (!timeline_shift(&timeline, timeline_finite_length(PG_GETARG_INTERVAL_P(1), "a shift"),
                        &result, &error))
        ng_raise(&error);
    return timeline_to_datum(&result);
}

PG_FUNCTION_INFO_V1(ng_periodic);
Datum ng_periodic(PG_FUNCTION_ARGS) {
    Timeline timeline = PG_GETARG_TIMELINE(0);
    int64 period = timeline_finite_length(PG_GETARG_INTERVAL_P(2), "period");
    PeriodicTimeline result;
    NgError error = {0};

    if (!periodic_fold(&timeline, PG_GETARG_TIMESTAMPTZ(1), period, &result, &error))
        ng_raise(&error);
    return periodic_to_datum(&result);
}

static Datum add_wrapped_interval(FunctionCallInfo fcinfo, int sign) {
    PeriodicTimeline periodic = PG_GETARG_PERIODIC(0), result;
    Timeline interval = interval_argument(fcinfo, 1, sign);
    Instant below_zero = INSTANT_MAX;
    NgError error = {0};

    if (!periodic_add(&periodic, &interval, &below_zero, &result, &error))
        raise_at(&error, below_zero);
    return periodic_to_datum(&result);
}

PG_FUNCTION_INFO_V1(ng_periodic_add_interval);
Datum ng_periodic_add_interval(PG_FUNCTION_ARGS) {
    return add_wrapped_interval(fcinfo, 1);
}

PG_FUNCTION_INFO_V1(ng_periodic_remove_interval);
Datum ng_periodic_remove_interval(PG_FUNCTION_ARGS) {
    return add_wrapped_interval(fcinfo, -1);
}

PG_FUNCTION_INFO_V1(ng_periodic_slice);
Datum ng_periodic_slice(PG_FUNCTION_ARGS) {
    PeriodicTimeline periodic = PG_GETARG_PERIODIC(0);
    Timeline result;
    NgError error = {0};

    if (!periodic_slice(&periodic, PG_GETARG_TIMELINE_SPAN(1), &result, &error))
        ng_raise(&error);
    return timeline_to_datum(&result);
}

PG_FUNCTION_INFO_V1(ng_periodic_shift);
Datum ng_periodic_shift(PG_FUNCTION_ARGS) {
    PeriodicTimeline periodic = PG_GETARG_PERIODIC(0), result;
    NgError error = {0};

    if (!periodic_shift(&periodic, timeline_finite_length(PG_GETARG_INTERVAL_P(1), "a shift"),
                        &result, &error))
        ng_raise(&error);
    return periodic_to_datum(&result);
}
