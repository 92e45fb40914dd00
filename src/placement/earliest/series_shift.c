#include "placement/earliest/series_shift.h"

#include "common/int.h"

/* The most that an occurrence can jump: by two clock changes, and by the end of a month. */
#define CLOCK_JUMP (4 * USECS_PER_HOUR)
#define MONTH_JUMP (4 * USECS_PER_DAY)

/* Two jumps that cancel each other lie further apart than this, so such steps miss no jump. */
#define STRIDE (30 * USECS_PER_MINUTE)

static int64 largest_jump(const RequestTime *time) {
    long offset;
    if (!time->recurs)
        return 0;
    return (pg_get_timezone_offset(time->zone, &offset) ? 0 : CLOCK_JUMP) +
           (time->every.month ? MONTH_JUMP : 0);
}

static bool moved_along(const RequestTime *time, const Windows *before, Instant start, Instant to) {
    Windows after = request_windows(time, to);
    bool along = after.count == before->count;

    for (int i = 0; i < after.count && along; i++)
        along = after.spans[i].start - before->spans[i].start == to - start;
    ng_free(after.spans);
    return along;
}

/* The first instant after `start` at which the occurrences jump, or else `limit`. */
static Instant first_jump(const RequestTime *time, Instant start, Instant limit) {
    Windows before = request_windows(time, start);
    Instant low = start, high = start;

    while (high < limit && low == high) {
        ng_check_interrupts();
        high = Min(low + STRIDE, limit);
        if (moved_along(time, &before, start, high))
            low = high;
    }
    while (high - low > 1) {
        Instant middle = low + (high - low) / 2;
        if (moved_along(time, &before, start, middle))
            low = middle;
        else
            high = middle;
    }
    ng_free(before.spans);
    return high;
}

Instant series_shift(const RequestTime *time, Instant start, int64 delay) {
    int64 jump = largest_jump(time);
    Instant target;

    if (delay == INSTANT_MAX || pg_add_s64_overflow(start, delay, &target) ||
        target >= END_TIMESTAMP)
        return INSTANT_MAX;
    if (!jump)
        return target;
    if (delay <= 2 * jump)
        return first_jump(time, start, target);

    /* A start that is more than one jump from both ends of the stretch is ruled out in any case. */
    Instant early = first_jump(time, start, start + jump);
    return early < start + jump ? early : target - jump;
}

bool series_cannot_avoid(const RequestTime *time, Span span) {
    const Interval *every = &time->every;
    int64 jump = largest_jump(time);
    int128 period = ((int128)every->month * 31 + every->day) * USECS_PER_DAY + every->time + jump;
    int128 pause = period - Max(time->duration - jump, 0);

    return !time->days && (int128)span.end - span.start > pause &&
           span.start + period < time->until;
}
