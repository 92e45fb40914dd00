/* The text and binary forms of both timeline types. */
#include "types/timeline_datum.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "core/timeline/timeline_io.h"

/* Ranges are read and written by tstzrange's own functions. */
typedef struct RangeNotation {
    TimelineNotation notation;
    FmgrInfo function;
    MemoryContext scratch;
    struct Node *soft_errors;
} RangeNotation;

/* A soft error goes straight to the caller of the input function, and leaves `error` as it was. */
static bool parse_range(void *state, const char *text, Span *span, NgError *error) {
    RangeNotation *ranges = state;
    MemoryContext caller = MemoryContextSwitchTo(ranges->scratch);
    Datum range;
    bool parsed = true;

#if PG_VERSION_NUM >= 160000
    parsed = InputFunctionCallSafe(&ranges->function, unconstify(char *, text), TSTZRANGEOID, -1,
                                   ranges->soft_errors, &range);
#else
    range = InputFunctionCall(&ranges->function, unconstify(char *, text), TSTZRANGEOID, -1);
#endif
    if (parsed)
        *span = window_from_datum(range);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(ranges->scratch);
    return parsed;
}

static void print_range(void *state, NgText *out, Span span) {
    RangeNotation *ranges = state;
    MemoryContext caller = MemoryContextSwitchTo(ranges->scratch);
    const char *text = OutputFunctionCall(&ranges->function, window_to_datum(span));

    MemoryContextSwitchTo(caller);
    ng_text_append(out, text, strlen(text));
    MemoryContextReset(ranges->scratch);
}

static RangeNotation *begin_ranges(FunctionCallInfo fcinfo, Oid function) {
    RangeNotation *ranges = NG_NEW(RangeNotation, 1);

    ranges->notation = (TimelineNotation){ranges, parse_range, print_range};
    ranges->scratch =
        AllocSetContextCreate(CurrentMemoryContext, "timeline ranges", ALLOCSET_DEFAULT_SIZES);
    ranges->soft_errors = fcinfo->context;
    fmgr_info(function, &ranges->function);
    return ranges;
}

static Datum refuse_input(FunctionCallInfo fcinfo, const NgError *error) {
    return error->code == NG_OK ? (Datum)0 : ng_raise_input(fcinfo, error);
}

PG_FUNCTION_INFO_V1(ng_timeline_in);
Datum ng_timeline_in(PG_FUNCTION_ARGS) {
    RangeNotation *ranges = begin_ranges(fcinfo, F_RANGE_IN);
    Timeline timeline;
    NgError error = {0};
    bool parsed = timeline_parse(PG_GETARG_CSTRING(0), &ranges->notation, &timeline, &error);

    MemoryContextDelete(ranges->scratch);
    return parsed ? timeline_to_datum(&timeline) : refuse_input(fcinfo, &error);
}

PG_FUNCTION_INFO_V1(ng_periodic_timeline_in);
Datum ng_periodic_timeline_in(PG_FUNCTION_ARGS) {
    RangeNotation *ranges = begin_ranges(fcinfo, F_RANGE_IN);
    PeriodicTimeline periodic;
    NgError error = {0};
    bool parsed = periodic_parse(PG_GETARG_CSTRING(0), &ranges->notation, &periodic, &error);

    MemoryContextDelete(ranges->scratch);
    return parsed ? periodic_to_datum(&periodic) : refuse_input(fcinfo, &error);
}

static void write_out(NgText *out, Datum datum, bool is_periodic, bool binary,
                      const TimelineNotation *notation) {
    NgError error = {0};
    bool written;

    if (is_periodic) {
        PeriodicTimeline periodic = periodic_from_datum(datum);
        written = (binary ? periodic_send : periodic_print)(out, &periodic, notation, &error);
    } else {
        Timeline timeline = timeline_from_datum(datum);
        written = (binary ? timeline_send : timeline_print)(out, &timeline, notation, &error);
    }
    if (!written)
        ng_raise(&error);
}

static Datum print(FunctionCallInfo fcinfo, bool is_periodic) {
    RangeNotation *ranges = begin_ranges(fcinfo, F_RANGE_OUT);
    NgText out = {0};

    write_out(&out, PG_GETARG_DATUM(0), is_periodic, false, &ranges->notation);
    MemoryContextDelete(ranges->scratch);
    PG_RETURN_CSTRING(out.data);
}

PG_FUNCTION_INFO_V1(ng_timeline_out);
Datum ng_timeline_out(PG_FUNCTION_ARGS) {
    return print(fcinfo, false);
}

PG_FUNCTION_INFO_V1(ng_periodic_timeline_out);
Datum ng_periodic_timeline_out(PG_FUNCTION_ARGS) {
    return print(fcinfo, true);
}

static Datum send_binary(Datum datum, bool is_periodic) {
    static const char header[VARHDRSZ];
    NgText out = {0};

    ng_text_append(&out, header, sizeof(header));
    write_out(&out, datum, is_periodic, true,
              &(TimelineNotation){.convert_name = pg_server_to_client});
    SET_VARSIZE(out.data, out.length);
    return PointerGetDatum(out.data);
}

PG_FUNCTION_INFO_V1(ng_timeline_send);
Datum ng_timeline_send(PG_FUNCTION_ARGS) {
    return send_binary(PG_GETARG_DATUM(0), false);
}

PG_FUNCTION_INFO_V1(ng_periodic_timeline_send);
Datum ng_periodic_timeline_send(PG_FUNCTION_ARGS) {
    return send_binary(PG_GETARG_DATUM(0), true);
}

static Datum receive_binary(StringInfo message, bool is_periodic) {
    TimelineNotation notation = {.convert_name = pg_client_to_server};
    int length = message->len - message->cursor;
    const char *bytes = pq_getmsgbytes(message, length);
    PeriodicTimeline periodic;
    Timeline timeline;
    NgError error = {0};

    if (is_periodic && periodic_receive(bytes, length, &notation, &periodic, &error))
        return periodic_to_datum(&periodic);
    if (!is_periodic && timeline_receive(bytes, length, &notation, &timeline, &error))
        return timeline_to_datum(&timeline);
    ng_raise(&error);
}

PG_FUNCTION_INFO_V1(ng_timeline_recv);
Datum ng_timeline_recv(PG_FUNCTION_ARGS) {
    return receive_binary((StringInfo)PG_GETARG_POINTER(0), false);
}

PG_FUNCTION_INFO_V1(ng_periodic_timeline_recv);
Datum ng_periodic_timeline_recv(PG_FUNCTION_ARGS) {
    return receive_binary((StringInfo)PG_GETARG_POINTER(0), true);
}
