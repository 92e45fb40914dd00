/*
 * The forms in which timelines travel. Both list the runs that are not zero.
 *
 * Text:    RANGE RESOURCES; RANGE RESOURCES
 *          repeat RANGE: RANGE RESOURCES; RANGE RESOURCES
 *
 * Binary, high byte first: a version (1 byte); for a periodic timeline its origin and period
 * (8 each); then per run its start and end (8 each), and the length (4) and bytes of its resources.
 */
#ifndef NODEGROUP_TIMELINE_IO_H
#define NODEGROUP_TIMELINE_IO_H

#include "core/values/resources_packed.h"
#include "core/timeline/timeline_periodic.h"

/* What only the host knows. */
typedef struct TimelineNotation {
    void *state;

    /* Text: a range of time, with its brackets. */
    bool (*parse_span)(void *state, const char *text, Span *span, NgError *error);
    void (*print_span)(void *state, NgText *out, Span span);

    /* Binary. */
    NameConverter convert_name;
} TimelineNotation;

/* Runs may come in any order, and add up where they overlap. */
bool timeline_parse(const char *text, const TimelineNotation *notation, Timeline *result,
                    NgError *error);
bool periodic_parse(const char *text, const TimelineNotation *notation, PeriodicTimeline *result,
                    NgError *error);

/* Runs must come in order, and within one cycle from the origin. */
bool timeline_receive(const char *bytes, size_t length, const TimelineNotation *notation,
                      Timeline *result, NgError *error);
bool periodic_receive(const char *bytes, size_t length, const TimelineNotation *notation,
                      PeriodicTimeline *result, NgError *error);

/* These fail past TIMELINE_MAX_BYTES. */
bool timeline_print(NgText *out, const Timeline *timeline, const TimelineNotation *notation,
                    NgError *error);
bool periodic_print(NgText *out, const PeriodicTimeline *periodic, const TimelineNotation *notation,
                    NgError *error);
bool timeline_send(NgText *out, const Timeline *timeline, const TimelineNotation *notation,
                   NgError *error);
bool periodic_send(NgText *out, const PeriodicTimeline *periodic, const TimelineNotation *notation,
                   NgError *error);

#endif
