/* When a request is for, and the stretches of time that it covers. */
#ifndef NODEGROUP_REQUEST_WINDOWS_H
#define NODEGROUP_REQUEST_WINDOWS_H

#include "pg/host.h"

#include "datatype/timestamp.h"
#include "pgtime.h"

typedef struct RequestTime {
    bool earliest;
    Instant start;      /* Never before now. With `earliest`, it is the first start allowed. */
    Instant deadline;   /* The last end allowed, or INSTANT_MAX. */
    Instant last_start; /* The latest that `max_wait` allows, or INSTANT_MAX. */
    bool has_duration;
    bool has_end;   /* The duration was written as an end. */
    int64 duration; /* INSTANT_MAX if endless, and 1 for a look at one instant. */

    /*
     * A past start moves to now and keeps its end, so `start` and `duration` stay as written
     * in `origin` and here, and the first window is cut.
     */
    Instant origin;

    bool recurs;
    Interval every;
    Instant until;
    uint8 days; /* A bit for each day that an occurrence may start on, from Sunday. Zero for all. */
    pg_tz *zone;

    /* It will likely have to wait. This changes no answer, only the way in which that is found. */
    bool is_queued;
} RequestTime;

/* The spans are ascending and disjoint, and none starts before now. */
typedef struct Windows {
    int count;
    Span *spans;
} Windows;

/*
 * The occurrences when the first starts at `start`: `origin` for a fixed request, a candidate
 * for an earliest one. What lies before time->start is cut off. An end past the last timestamp
 * is INSTANT_MAX. A candidate may leave no window, or a last one that ends after the deadline:
 * the caller checks both.
 */
Windows request_windows(const RequestTime *time, Instant start);

/* The first instant from this one on that lies on one of the request's days. */
Instant request_next_day(const RequestTime *time, Instant instant);

/*
 * How far a series with `days` can move from `start` before an occurrence, left out or not, passes
 * midnight. Until then it keeps the same occurrences.
 */
int64 request_delay_to_other_days(const RequestTime *time, Instant start);

#endif
