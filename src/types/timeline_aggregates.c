/* timeline_agg and sum(timeline). A worker sorts and sweeps its own rows; the leader merges. */
#include "types/timeline_datum.h"

/* Call in the aggregate's context. */
static TimelineBuilder *state_of(FunctionCallInfo fcinfo) {
    return PG_ARGISNULL(0) ? NG_NEW(TimelineBuilder, 1) : (TimelineBuilder *)PG_GETARG_POINTER(0);
}

PG_FUNCTION_INFO_V1(ng_timeline_agg_step);
Datum ng_timeline_agg_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        return ng_unchanged_state(fcinfo);

    Span span = PG_GETARG_TIMELINE_SPAN(1);
    bytea *amount = PG_GETARG_BYTEA_PP(2);
    MemoryContext caller = MemoryContextSwitchTo(ng_aggregate_context(fcinfo));
    TimelineBuilder *builder = state_of(fcinfo);
    NgError error = {0};

    if (!timeline_builder_add_packed(builder, span, VARDATA_ANY(amount), VARSIZE_ANY_EXHDR(amount),
                                     &error))
        ng_raise(&error);
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(builder);
}

static Datum add_timeline(FunctionCallInfo fcinfo, const Timeline *addend) {
    MemoryContext caller = MemoryContextSwitchTo(ng_aggregate_context(fcinfo));
    TimelineBuilder *builder = state_of(fcinfo);
    NgError error = {0};

    if (!timeline_builder_add_timeline(builder, addend, &error))
        ng_raise(&error);
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(builder);
}

PG_FUNCTION_INFO_V1(ng_timeline_sum_step);
Datum ng_timeline_sum_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);
    Timeline addend = PG_GETARG_TIMELINE(1);
    return add_timeline(fcinfo, &addend);
}

PG_FUNCTION_INFO_V1(ng_timeline_sum_serialize);
Datum ng_timeline_sum_serialize(PG_FUNCTION_ARGS) {
    Timeline sum;
    NgError error = {0};

    if (!timeline_builder_sum((TimelineBuilder *)PG_GETARG_POINTER(0), true, &sum, &error))
        ng_raise(&error);
    return timeline_to_datum(&sum);
}

/* Gives a Timeline, not a builder: only the combine function ever sees it, as its second input. */
PG_FUNCTION_INFO_V1(ng_timeline_sum_deserialize);
Datum ng_timeline_sum_deserialize(PG_FUNCTION_ARGS) {
    Timeline *partial = NG_NEW(Timeline, 1);

    *partial = PG_GETARG_TIMELINE(0);
    PG_RETURN_POINTER(partial);
}

PG_FUNCTION_INFO_V1(ng_timeline_sum_combine);
Datum ng_timeline_sum_combine(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);
    return add_timeline(fcinfo, (Timeline *)PG_GETARG_POINTER(1));
}

PG_FUNCTION_INFO_V1(ng_timeline_sum_final);
Datum ng_timeline_sum_final(PG_FUNCTION_ARGS) {
    return timeline_builder_datum((TimelineBuilder *)PG_GETARG_POINTER(0));
}
