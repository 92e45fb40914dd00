/* A calendar that is spliced or added to many times still says what its bookings say, tick by tick.
 */
#include "core/fleet/calendars/calendar_splice.h"
#include "core/fleet/calendars/calendar_sum.h"

#include "unit.h"

#define TICKS 40
#define TERMS 3
#define PLACES 12

static Booking random_booking(void) {
    static const Ref held[] = {7};
    Instant start = (Instant)unit_random(TICKS);
    TermAmount *share = NG_NEW(TermAmount, 1);

    *share = (TermAmount){.amount = (Quantity)(1 + unit_random(3)),
                          .term = (Ref)(1 + unit_random(TERMS))};
    return (Booking){
        .during = {start, unit_random(20) ? start + 1 + (Instant)unit_random(6) : INSTANT_MAX},
        .maintenance = !unit_random(8),
        .exclusive = !unit_random(6),
        .cpus = (double)unit_random(3),
        .share_count = 1,
        .hold_count = !unit_random(4),
        .share = share,
        .held_properties = held};
}

static Calendar calendar_within(const Booking *bookings, Span span) {
    Booking *chosen = NG_NEW(Booking, PLACES);
    int count = 0;
    size_t size;

    NG_FOREACH (booking, bookings, PLACES)
        if (booking->during.start < span.end && booking->during.end > span.start)
            chosen[count++] = *booking;
    return count ? calendar_open(calendar_build(chosen, count, &size)) : (Calendar){0};
}

static bool contains(Span span, Instant tick) {
    return span.start <= tick && tick < span.end;
}

static bool agrees_at(const Calendar *calendar, const Booking *bookings, Instant tick) {
    int step = calendar_step_at(calendar, tick), flags = 0, holds = 0;
    Quantity used[TERMS + 1] = {0};
    double cpus = 0;

    NG_FOREACH (booking, bookings, PLACES) {
        bool closes = booking->maintenance || booking->exclusive;

        if (!contains(booking->during, tick))
            continue;
        flags |= (booking->maintenance ? 0 : STEP_RESERVED) | (closes ? STEP_CLOSED : 0);
        used[booking->share->term] += closes ? 0 : booking->share->amount;
        cpus += booking->cpus;
        holds += booking->hold_count;
    }
    NG_FOREACH (load, calendar->loads, calendar->load_count)
        cpus -= contains(load->during, tick) ? load->cpus : 0;
    NG_FOREACH (hold, calendar->holds, calendar->hold_count)
        holds -= contains(hold->during, tick);
    for (Ref term = 1; term <= TERMS; term++)
        if (calendar_used(calendar, step, calendar_term(calendar, term)) != used[term])
            return false;
    return (step < 0 ? 0 : calendar->flags[step]) == flags && cpus == 0 && !holds;
}

static bool has_no_idle_step(const Calendar *calendar) {
    for (int step = 0; step < calendar->step_count; step++) {
        bool differs = calendar->flags[step] != (step ? calendar->flags[step - 1] : 0);

        for (int term = 0; term < calendar->term_count; term++)
            differs |=
                calendar_used(calendar, step, term) != calendar_used(calendar, step - 1, term);
        if (!differs || (step && calendar->at[step] <= calendar->at[step - 1]))
            return false;
    }
    return true;
}

static void splices_agree_with_the_bookings(void) {
    for (int trial = 0; trial < 2000; trial++) {
        Booking bookings[PLACES] = {0};
        Calendar calendar = {0};

        for (Instant change = 0; change < 30; change++) {
            Booking *booking = &bookings[unit_random(PLACES)], before = *booking;
            Instant cutoff = change / 3;
            size_t size;

            *booking = unit_random(4) ? random_booking() : (Booking){0};

            Span stretch = {NG_MAX(NG_MIN(before.during.start, booking->during.start), cutoff),
                            NG_MAX(before.during.end, booking->during.end)};
            if (stretch.start >= stretch.end)
                continue;

            Calendar patch = calendar_within(bookings, stretch);
            const void *bytes = calendar_splice(&calendar, &patch, stretch, cutoff, &size);
            calendar = bytes ? calendar_open(bytes) : (Calendar){0};
            for (Instant tick = cutoff; tick < TICKS + 8; tick++)
                if (!CHECK(agrees_at(&calendar, bookings, tick)))
                    return;
            if (!CHECK(has_no_idle_step(&calendar)))
                return;
        }
        unit_free_all();
    }
}

static void sums_agree_with_the_bookings(void) {
    for (int trial = 0; trial < 2000; trial++) {
        Booking bookings[PLACES] = {0};
        Calendar calendar = {0};

        for (int first = 0; first < PLACES; first += 2) {
            size_t size;

            bookings[first] = random_booking();
            bookings[first + 1] = random_booking();

            Calendar more = calendar_open(calendar_build(&bookings[first], 2, &size));
            calendar = calendar_open(calendar_sum(&calendar, &more, &size));
            for (Instant tick = 0; tick < TICKS + 8; tick++)
                if (!CHECK(agrees_at(&calendar, bookings, tick)))
                    return;
            if (!CHECK(has_no_idle_step(&calendar)))
                return;
        }
        unit_free_all();
    }
}

int main(void) {
    RUN(sums_agree_with_the_bookings);
    RUN(splices_agree_with_the_bookings);
    return unit_finish();
}
