/* Moves the start of a recurring request, whose occurrences follow the wall clock and calendar. */
#ifndef NODEGROUP_SERIES_SHIFT_H
#define NODEGROUP_SERIES_SHIFT_H

#include "request/request.h"

/*
 * Returns the next start that is worth trying, or INSTANT_MAX. The caller has ruled out all starts
 * before start + delay, supposing that every occurrence moves by as much as the start does. Where a
 * change of the clocks or the end of a month makes an occurrence jump, the result is earlier.
 */
Instant series_shift(const RequestTime *time, Instant start, int64 delay);

/*
 * Whether the series meets the span whenever it starts before the span's end: the span is longer
 * than any pause between occurrences, and the series neither ends too soon nor leaves out days.
 */
bool series_cannot_avoid(const RequestTime *time, Span span);

#endif
