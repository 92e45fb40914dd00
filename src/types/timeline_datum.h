/*
 * Timelines as SQL values. To make one from many intervals:
 *
 *     TimelineBuilder builder = {0};
 *     timeline_accumulate(&builder, span, &amount);
 *     ...
 *     return timeline_builder_datum(&builder);
 */
#ifndef NODEGROUP_TIMELINE_DATUM_H
#define NODEGROUP_TIMELINE_DATUM_H

#include "types/resources_datum.h"

#include "datatype/timestamp.h"

#include "core/timeline/timeline_builder.h"
#include "core/timeline/timeline_periodic.h"
#include "types/window_datum.h"

/* Copies what it needs into the current memory context. An empty span adds nothing. */
void timeline_accumulate(TimelineBuilder *builder, Span span, const Resources *amount);
Datum timeline_builder_datum(const TimelineBuilder *builder);

/* A large value stays where it is, and is fetched a page at a time. */
Timeline timeline_from_datum(Datum datum);
PeriodicTimeline periodic_from_datum(Datum datum);

/* Takes over the bytes of a timeline that was just made. */
Datum timeline_to_datum(const Timeline *timeline);
Datum periodic_to_datum(const PeriodicTimeline *periodic);

/* In microseconds, a day being 24 hours; INSTANT_MAX for infinity. Months are an error. */
int64 timeline_interval_length(const Interval *interval, const char *argument);
int64 timeline_finite_length(const Interval *interval, const char *argument);
Instant timeline_require_finite(Instant instant, const char *argument);

#define PG_GETARG_TIMELINE(n) timeline_from_datum(PG_GETARG_DATUM(n))
#define PG_GETARG_PERIODIC(n) periodic_from_datum(PG_GETARG_DATUM(n))
#define PG_GETARG_TIMELINE_SPAN(n) window_from_datum(PG_GETARG_DATUM(n))

#endif
