#include "core/caps/cap.h"

/* Instants count from Saturday, 1 January 2000. The Gregorian calendar repeats every 400 years. */
#define DAYS_SINCE_MONDAY 5
#define DAYS_IN_CYCLE 146097

bool cap_bars_nodes(const Cap *cap) {
    NG_FOREACH (quota, cap->quotas, cap->quota_count)
        if (quota->bars_nodes)
            return true;
    return false;
}

bool cap_may_bar(const Cap *cap) {
    return cap->max_duration != INSTANT_MAX || cap->max_ahead != INSTANT_MAX || cap_bars_nodes(cap);
}

CapBar cap_bars(const Cap *cap, Span occurrence, Instant now) {
    if (NG_MAX(occurrence.start, now) >= cap->during.end ||
        occurrence.end <= NG_MAX(cap->during.start, now) || span_is_empty(cap->during))
        return BAR_NONE;
    if (cap_bars_nodes(cap))
        return BAR_NODES;
    if (occurrence.end > instant_after(occurrence.start, cap->max_duration))
        return BAR_DURATION;
    return occurrence.end > instant_after(now, cap->max_ahead) ? BAR_AHEAD : BAR_NONE;
}

bool cap_may_bar_part(const Cap *cap, Span part, Instant now) {
    return cap->max_duration != INSTANT_MAX || cap->max_ahead != INSTANT_MAX ||
           cap_bars(cap, part, now);
}

static int64_t divide_down(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static Instant start_of_day(int64_t day) {
    return (Instant)NG_MAX(INSTANT_MIN, NG_MIN((Quantity)day * CAP_DAY, INSTANT_MAX));
}

/* Months and days count from January 2000. A year that begins in March has its leap day last. */
static int64_t first_day_of(int64_t month) {
    int64_t year = divide_down(month - 2, 12), since_march = month - 2 - 12 * year;

    return 365 * year + divide_down(year, 4) - divide_down(year, 100) + divide_down(year, 400) +
           (153 * since_march + 2) / 5 + 60;
}

Span period_at(CapPeriod period, Instant instant) {
    int64_t day = divide_down(instant, CAP_DAY);

    if (period == PERIOD_INSTANT)
        return (Span){instant, instant_after(instant, 1)};
    if (period == PERIOD_EVER)
        return ALL_TIME;
    if (period == PERIOD_DAY)
        return (Span){start_of_day(day), start_of_day(day + 1)};
    if (period == PERIOD_WEEK) {
        int64_t monday = 7 * divide_down(day + DAYS_SINCE_MONDAY, 7) - DAYS_SINCE_MONDAY;
        return (Span){start_of_day(monday), start_of_day(monday + 7)};
    }

    int64_t month = divide_down(day * 400 * 12, DAYS_IN_CYCLE) + 1;
    while (first_day_of(month) > day)
        month--;
    NG_ASSERT(first_day_of(month + 1) > day);
    return (Span){start_of_day(first_day_of(month)), start_of_day(first_day_of(month + 1))};
}

Quantity amount_over(Quantity amount, Span span) {
    if (span_is_empty(span) || amount <= 0)
        return 0;

    Quantity length = (Quantity)span.end - span.start;
    if (amount >> 62 && amount > CAP_SATURATED / length)
        return CAP_SATURATED;
    return NG_MIN(amount * length, CAP_SATURATED);
}
