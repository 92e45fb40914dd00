#include "core/timeline/timeline_io.h"

#include "core/base/chars.h"
#include "core/base/text_scan.h"
#include "core/timeline/timeline_builder.h"

#define WIRE_VERSION 1
#define CYCLE_WORD "repeat"

typedef void (*RunWriter)(NgText *out, bool first, Span span, Resources *amount,
                          const TimelineNotation *notation);

typedef struct TimelineReader {
    TextScan scan;
    const char *text, *type;
    const TimelineNotation *notation;
    NgError *error;
} TimelineReader;

static Span cycle_span(const PeriodicTimeline *periodic) {
    return (Span){periodic->origin, periodic->origin + periodic->period};
}

static bool fail_syntax(const TimelineReader *reader, const char *expected) {
    const TextScan *scan = &reader->scan;
    bool periodic = strcmp(reader->type, "timeline") != 0;

    ng_fail(reader->error, NG_SYNTAX, "invalid input syntax for type %s: \"%s\"", reader->type,
            ng_excerpt(reader->text, scan->end - reader->text));
    reader->error->detail = text_rest(scan) ? ng_format("Expected %s at \"%s\".", expected,
                                                        ng_excerpt(scan->at, text_rest(scan)))
                                            : ng_format("Expected %s at the end.", expected);
    return ng_hint(reader->error, "Write %s[start,end) cpus=8; [start,end) cpus=4.",
                   periodic ? CYCLE_WORD " [start,end): " : "");
}

static bool parse_span(TimelineReader *reader, Span *span) {
    TextScan *scan = &reader->scan;

    text_skip_space(scan);
    size_t length = strcspn(scan->at, ")]") + 1;
    if ((*scan->at != '[' && *scan->at != '(') || length > text_rest(scan))
        return fail_syntax(reader, "a range of time");
    char *range = ng_copy_text(scan->at, length);
    scan->at += length;
    bool parsed = reader->notation->parse_span(reader->notation->state, range, span, reader->error);
    ng_free(range);
    return parsed;
}

/* A semicolon may be part of a term's name, so only one that follows an amount ends the run. */
static const char *end_of_resources(const TextScan *scan) {
    bool quoted = false, in_amount = false;
    const char *at = scan->at;

    for (; at < scan->end && !(*at == ';' && in_amount); at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (!quoted && (*at == '=' || *at == ','))
            in_amount = *at == '=';
    }
    return at;
}

static bool parse_runs(TimelineReader *reader, Timeline *result) {
    TextScan *scan = &reader->scan;
    TimelineBuilder builder = {0};

    for (text_skip_space(scan); text_rest(scan); text_skip_space(scan)) {
        Span span;
        Resources amount;

        ng_check_interrupts();
        if (!parse_span(reader, &span))
            return false;
        text_skip_space(scan);
        const char *end = end_of_resources(scan);
        if (end == scan->at || (scan->at[0] == ';' && text_is_space(scan->at[1])))
            return fail_syntax(reader, "resources");
        if (!resources_parse(scan->at, end - scan->at, &amount, reader->error) ||
            !timeline_builder_add(&builder, span, &amount, reader->error))
            return false;
        ng_free(amount.items);
        scan->at = end;
        text_take(scan, ';');
    }
    return timeline_builder_sum(&builder, false, result, reader->error);
}

bool timeline_parse(const char *text, const TimelineNotation *notation, Timeline *result,
                    NgError *error) {
    TimelineReader reader = {{text, text + strlen(text)}, text, "timeline", notation, error};
    return parse_runs(&reader, result);
}

bool periodic_parse(const char *text, const TimelineNotation *notation, PeriodicTimeline *result,
                    NgError *error) {
    TimelineReader reader = {
        {text, text + strlen(text)}, text, "periodic_timeline", notation, error};
    Span cycle = {0};
    Timeline runs;
    int64_t period;

    text_skip_space(&reader.scan);
    if (!chars_take_prefix(&(Chars){reader.scan.at, text_rest(&reader.scan)}, CYCLE_WORD))
        return fail_syntax(&reader, "\"" CYCLE_WORD "\"");
    reader.scan.at += strlen(CYCLE_WORD);
    if (!parse_span(&reader, &cycle))
        return false;
    if (!instant_is_finite(cycle.start) || !instant_is_finite(cycle.end))
        return ng_fail(error, NG_INVALID, "the cycle of a periodic timeline cannot be unbounded");
    if (__builtin_sub_overflow(cycle.end, cycle.start, &period))
        period = INT64_MAX;
    text_skip_space(&reader.scan);
    if (!text_take(&reader.scan, ':') && text_rest(&reader.scan))
        return fail_syntax(&reader, "a colon");
    return parse_runs(&reader, &runs) && periodic_fold(&runs, cycle.start, period, result, error);
}

static bool write_runs(NgText *out, const Timeline *timeline, RunWriter write,
                       const TimelineNotation *notation, NgError *error) {
    TimelineCursor cursor = timeline_cursor(timeline, INSTANT_MIN);
    bool first = true;

    do {
        if (timeline_run_is_zero(&cursor))
            continue;
        Resources amount = timeline_resources(timeline, cursor.amounts);
        write(out, first, cursor.span, &amount, notation);
        ng_free(amount.items);
        first = false;
        if (out->length > TIMELINE_MAX_BYTES) {
            ng_fail(error, NG_LIMIT, "timeline is too large to write out");
            return ng_hint(error, "Read it with steps() or slice().");
        }
    } while (timeline_next(&cursor));
    return true;
}

static void print_run(NgText *out, bool first, Span span, Resources *amount,
                      const TimelineNotation *notation) {
    if (!first)
        ng_text_append(out, "; ", 2);
    notation->print_span(notation->state, out, span);
    ng_text_append(out, " ", 1);
    resources_print(out, amount);
}

bool timeline_print(NgText *out, const Timeline *timeline, const TimelineNotation *notation,
                    NgError *error) {
    ng_text_append(out, "", 0);
    return write_runs(out, timeline, print_run, notation, error);
}

bool periodic_print(NgText *out, const PeriodicTimeline *periodic, const TimelineNotation *notation,
                    NgError *error) {
    Timeline runs;

    ng_text_printf(out, CYCLE_WORD " ");
    notation->print_span(notation->state, out, cycle_span(periodic));
    if (periodic->cycle.step_count > 0)
        ng_text_append(out, ": ", 2);
    return periodic_slice(periodic, cycle_span(periodic), &runs, error) &&
           timeline_print(out, &runs, notation, error);
}

static void put_number(char *bytes, uint64_t value, int width) {
    for (; width > 0; value >>= 8)
        bytes[--width] = (char)value;
}

static void send_number(NgText *out, uint64_t value, int width) {
    char bytes[sizeof(value)];
    put_number(bytes, value, width);
    ng_text_append(out, bytes, width);
}

static void send_run(NgText *out, bool first, Span span, Resources *amount,
                     const TimelineNotation *notation) {
    (void)first;
    send_number(out, span.start, 8);
    send_number(out, span.end, 8);
    send_number(out, 0, 4);
    size_t start = out->length;
    resources_convert_names(amount, notation->convert_name);
    resources_pack(out, amount);
    put_number(out->data + start - 4, out->length - start, 4);
}

bool timeline_send(NgText *out, const Timeline *timeline, const TimelineNotation *notation,
                   NgError *error) {
    send_number(out, WIRE_VERSION, 1);
    return write_runs(out, timeline, send_run, notation, error);
}

bool periodic_send(NgText *out, const PeriodicTimeline *periodic, const TimelineNotation *notation,
                   NgError *error) {
    Timeline runs;

    send_number(out, WIRE_VERSION, 1);
    send_number(out, periodic->origin, 8);
    send_number(out, periodic->period, 8);
    return periodic_slice(periodic, cycle_span(periodic), &runs, error) &&
           write_runs(out, &runs, send_run, notation, error);
}

static bool fail_binary(const TimelineReader *reader, const char *detail) {
    reader->error->detail = detail;
    reader->error->hint = NULL;
    return ng_fail(reader->error, NG_BAD_BINARY, "invalid binary data for type %s", reader->type);
}

static bool receive_number(TimelineReader *reader, size_t width, int64_t *number) {
    uint64_t value = 0;

    if (text_rest(&reader->scan) < width)
        return fail_binary(reader, "It ends too soon.");
    while (width-- > 0)
        value = value << 8 | (uint8_t)*reader->scan.at++;
    *number = (int64_t)value;
    return true;
}

static bool receive_version(TimelineReader *reader) {
    int64_t version = 0;
    return receive_number(reader, 1, &version) &&
           (version == WIRE_VERSION ||
            ng_fail(reader->error, NG_BAD_BINARY, "unsupported format version %d of type %s",
                    (int)version, reader->type));
}

static bool receive_span(TimelineReader *reader, Span within, Span *span) {
    if (!receive_number(reader, 8, &span->start) || !receive_number(reader, 8, &span->end))
        return false;
    if ((span->start != INSTANT_MIN && !instant_is_valid(span->start)) ||
        (span->end != INSTANT_MAX && !instant_is_valid(span->end)))
        return fail_binary(reader, "A timestamp is out of range.");
    return (within.start <= span->start && span->start < span->end && span->end <= within.end) ||
           fail_binary(reader, "A run is empty or out of place.");
}

static bool receive_resources(TimelineReader *reader, Resources *amount) {
    int64_t length = 0;

    if (!receive_number(reader, 4, &length))
        return false;
    if ((size_t)length > text_rest(&reader->scan))
        return fail_binary(reader, "It ends too soon.");
    if (!resources_unpack(reader->scan.at, length, amount, reader->error))
        return false;
    reader->scan.at += length;
    resources_convert_names(amount, reader->notation->convert_name);
    return resources_normalize(amount, reader->error) ||
           fail_binary(reader, "A run's resources are not valid.");
}

static bool receive_runs(TimelineReader *reader, Span within, Timeline *result) {
    TimelineBuilder builder = {0};

    while (text_rest(&reader->scan)) {
        Span span = {0};
        Resources amount = {0};

        ng_check_interrupts();
        if (!receive_span(reader, within, &span) || !receive_resources(reader, &amount) ||
            !timeline_builder_add(&builder, span, &amount, reader->error))
            return false;
        ng_free(amount.items);
        within.start = span.end;
    }
    return timeline_builder_sum(&builder, false, result, reader->error);
}

bool timeline_receive(const char *bytes, size_t length, const TimelineNotation *notation,
                      Timeline *result, NgError *error) {
    TimelineReader reader = {{bytes, bytes + length}, bytes, "timeline", notation, error};
    return receive_version(&reader) && receive_runs(&reader, ALL_TIME, result);
}

bool periodic_receive(const char *bytes, size_t length, const TimelineNotation *notation,
                      PeriodicTimeline *result, NgError *error) {
    TimelineReader reader = {{bytes, bytes + length}, bytes, "periodic_timeline", notation, error};
    Instant origin = 0;
    int64_t period = 0;
    Timeline runs;

    if (!receive_version(&reader) || !receive_number(&reader, 8, &origin) ||
        !receive_number(&reader, 8, &period))
        return false;
    if (period <= 0 || !instant_is_valid(origin) || !instant_is_valid((__int128)origin + period))
        return fail_binary(&reader, "Its cycle is empty or out of range.");
    return receive_runs(&reader, (Span){origin, origin + period}, &runs) &&
           periodic_fold(&runs, origin, period, result, error);
}
