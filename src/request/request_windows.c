#include "request/request_windows.h"

#include "common/int.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "request/request_limits.h"

/* An end that no timestamp can hold is no end. */
static Instant end_after(Instant start, int64 duration) {
    Instant end;
    if (duration == INSTANT_MAX || pg_add_s64_overflow(start, duration, &end) ||
        end >= END_TIMESTAMP)
        return INSTANT_MAX;
    return end;
}

/* What a clock in the zone shows, as a timestamp without time zone. */
static Timestamp wall_clock(Instant instant, pg_tz *zone) {
    struct pg_tm tm;
    fsec_t fraction;
    int seconds_west;
    if (timestamp2tm(instant, &seconds_west, &tm, &fraction, NULL, zone) != 0)
        return instant;
    return instant - seconds_west * USECS_PER_SEC;
}

/* A time that the clock skips or shows twice is read as AT TIME ZONE reads it. */
static bool instant_at(Timestamp clock, pg_tz *zone, Instant *instant) {
    struct pg_tm tm;
    fsec_t fraction;
    if (!IS_VALID_TIMESTAMP(clock) || timestamp2tm(clock, NULL, &tm, &fraction, NULL, NULL) != 0)
        return false;
    *instant = clock + DetermineTimeZoneOffset(&tm, zone) * USECS_PER_SEC;
    return true;
}

/* A day that the month lacks becomes its last. */
static bool add_months(Timestamp clock, int64 months, Timestamp *result) {
    struct pg_tm tm;
    fsec_t fraction;
    if (timestamp2tm(clock, NULL, &tm, &fraction, NULL, NULL) != 0)
        return false;
    months += tm.tm_mon - 1;
    if (tm.tm_year + months / MONTHS_PER_YEAR > JULIAN_MAXYEAR)
        return false;
    tm.tm_year += (int)(months / MONTHS_PER_YEAR);
    tm.tm_mon = (int)(months % MONTHS_PER_YEAR) + 1;
    tm.tm_mday = Min(tm.tm_mday, day_tab[isleap(tm.tm_year)][tm.tm_mon - 1]);
    return tm2timestamp(&tm, fraction, NULL, result) == 0;
}

/* Computes origin + k * every on the wall clock. Returns false past the last timestamp. */
static bool advance(Timestamp origin, const Interval *every, int k, Timestamp *clock) {
    int64 shift;
    if (every->month != 0 && !add_months(origin, (int64)every->month * k, &origin))
        return false;
    return !pg_mul_s64_overflow(every->day * USECS_PER_DAY + every->time, k, &shift) &&
           !pg_add_s64_overflow(origin, shift, clock);
}

static bool is_on_days(const RequestTime *time, Instant instant) {
    Timestamp clock = wall_clock(instant, time->zone);
    int64 day = clock / USECS_PER_DAY - (clock % USECS_PER_DAY < 0);

    return time->days & 1 << j2day((int)day + POSTGRES_EPOCH_JDATE);
}

/* Where the clocks change before midnight, or repeat it, this may fall short. It is never zero. */
static int64 time_to_midnight(Instant instant, pg_tz *zone) {
    Timestamp clock = wall_clock(instant, zone);
    int64 left = USECS_PER_DAY - (clock % USECS_PER_DAY + USECS_PER_DAY) % USECS_PER_DAY;
    Instant midnight;

    return instant_at(clock + left, zone, &midnight) && midnight > instant
               ? Min(left, midnight - instant)
               : left;
}

Instant request_next_day(const RequestTime *time, Instant instant) {
    while (time->days && instant < time->until && !is_on_days(time, instant))
        instant += time_to_midnight(instant, time->zone);
    return instant;
}

static int compare_starts(const void *a, const void *b) {
    return NG_COMPARE(((const Span *)a)->start, ((const Span *)b)->start);
}

/* Near a clock change a later reading can be an earlier instant, so the starts need sorting. */
static Windows list_occurrences(const RequestTime *time, Instant first, bool on_any_day) {
    Timestamp origin = wall_clock(first, time->zone), until = wall_clock(time->until, time->zone);
    Timestamp clock = origin;
    Instant start = first;
    Windows windows = {0};
    int capacity = 0;
    bool ascending = true;

    for (int k = 1; start < time->until || clock < until; k++) {
        if (k > REQUEST_MAX_OCCURRENCES)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("request key \"until\" is past the limit of %d occurrences",
                           REQUEST_MAX_OCCURRENCES),
                    errhint("Bring \"until\" closer to \"start\", or lengthen \"every\"."));
        if (start < time->until && (on_any_day || is_on_days(time, start))) {
            ascending &= windows.count == 0 || start >= windows.spans[windows.count - 1].start;
            NG_PUSH(windows.spans, windows.count, capacity,
                    (Span){start, end_after(start, time->duration)});
        }
        if (!advance(origin, &time->every, k, &clock) || !instant_at(clock, time->zone, &start))
            break;
    }
    if (!ascending)
        qsort(windows.spans, windows.count, sizeof(Span), compare_starts);
    return windows;
}

int64 request_delay_to_other_days(const RequestTime *time, Instant start) {
    Windows all = list_occurrences(time, start, true);
    int64 delay = INSTANT_MAX;

    NG_FOREACH (window, all.spans, all.count)
        delay = Min(delay, time_to_midnight(window->start, time->zone));
    ng_free(all.spans);
    return delay;
}

Windows request_windows(const RequestTime *time, Instant start) {
    Windows all;
    if (time->recurs) {
        all = list_occurrences(time, start, !time->days);
    } else {
        all = (Windows){1, palloc(sizeof(Span))};
        all.spans[0] = (Span){start, end_after(start, time->duration)};
    }

    Windows left = {0, all.spans};
    for (int i = 0; i < all.count; i++) {
        Span span = all.spans[i];
        span.start = Max(span.start, time->start);
        if (i + 1 < all.count)
            span.end = Min(span.end, all.spans[i + 1].start);
        if (span.start < span.end)
            left.spans[left.count++] = span;
    }
    return left;
}
