/* Moving the start of a request, whose occurrences follow the wall clock and the calendar. */
#ifndef NODEGROUP_SERIES_SHIFT_H
#define NODEGROUP_SERIES_SHIFT_H

#include "request/request.h"

/*
 * Given that no start before start + delay could serve if all windows simply moved along with it:
 * the next start worth trying. That is earlier where a clock change or a month's end makes the
 * occurrences jump. INSTANT_MAX for none.
 */
Instant series_shift(const RequestTime *time, Instant start, int64 delay);

/*
 * Whether the series meets the span whenever it starts before the span's end: the span is longer
 * than any pause between occurrences, and the series does not end too soon.
 */
bool series_cannot_avoid(const RequestTime *time, Span span);

#endif
