/* For the timeline tests and fuzz targets: ranges written in plain numbers, as in [3,7) or [3,). */
#ifndef NODEGROUP_TIMELINE_TICKS_H
#define NODEGROUP_TIMELINE_TICKS_H

#include <stdlib.h>

#include "core/timeline/timeline_io.h"

static inline bool parse_tick(const char **text, char end, Instant none, Instant *tick) {
    char *rest;
    *tick = strtoll(*text, &rest, 10);
    bool valid = rest == *text || instant_is_valid(*tick);
    if (rest == *text)
        *tick = none;
    *text = rest + 1;
    return valid && *rest == end;
}

static inline bool parse_ticks(void *state, const char *text, Span *span, NgError *error) {
    (void)state;
    text++;
    return (parse_tick(&text, ',', INSTANT_MIN, &span->start) &&
            parse_tick(&text, ')', INSTANT_MAX, &span->end)) ||
           ng_fail(error, NG_SYNTAX, "malformed range");
}

static inline void print_ticks(void *state, NgText *out, Span span) {
    (void)state;
    ng_text_printf(out, "[%s,%s)",
                   span.start == INSTANT_MIN ? "" : ng_format("%lld", (long long)span.start),
                   span.end == INSTANT_MAX ? "" : ng_format("%lld", (long long)span.end));
}

static inline char *same_name(const char *name, int length) {
    return ng_copy_text(name, length);
}

static const TimelineNotation ticks = {
    .parse_span = parse_ticks, .print_span = print_ticks, .convert_name = same_name};

static inline bool same_bytes(TimelineSource a, TimelineSource b) {
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

/* Whether both the text and the binary form give the value back. */
static inline bool timeline_survives(const Timeline *timeline) {
    NgText text = {0}, binary = {0};
    Timeline parsed, received;
    NgError error = {0};

    return timeline_print(&text, timeline, &ticks, &error) &&
           timeline_parse(text.data, &ticks, &parsed, &error) &&
           timeline_send(&binary, timeline, &ticks, &error) &&
           timeline_receive(binary.data, binary.length, &ticks, &received, &error) &&
           same_bytes(timeline->source, parsed.source) &&
           same_bytes(timeline->source, received.source);
}

static inline bool periodic_survives(const PeriodicTimeline *periodic) {
    NgText text = {0}, binary = {0};
    PeriodicTimeline parsed, received;
    NgError error = {0};

    return periodic_print(&text, periodic, &ticks, &error) &&
           periodic_parse(text.data, &ticks, &parsed, &error) &&
           periodic_send(&binary, periodic, &ticks, &error) &&
           periodic_receive(binary.data, binary.length, &ticks, &received, &error) &&
           same_bytes(periodic_store(periodic), periodic_store(&parsed)) &&
           same_bytes(periodic_store(periodic), periodic_store(&received));
}

#endif
