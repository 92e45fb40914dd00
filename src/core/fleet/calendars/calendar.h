/* What is booked on one node over time, as an immutable string of bytes. */
#ifndef NODEGROUP_CALENDAR_H
#define NODEGROUP_CALENDAR_H

#include "core/base/arena.h"
#include "core/model/turnaround.h"

typedef struct TermAmount {
    Quantity amount;
    Ref term;
    uint32_t zero; /* no padding: these are compared as bytes */
} TermAmount;

typedef struct Booking {
    Span during;
    bool maintenance, exclusive;
    double cpus;
    int share_count, hold_count;
    const TermAmount *share;
    const Ref *held_properties; /* properties whose groups it holds exclusively */
    int64_t reservation, turnaround;
} Booking;

#define STEP_RESERVED 1 /* by anything but maintenance */
#define STEP_CLOSED 2   /* by maintenance or an exclusive reservation */

/* The cpus that a booking takes, from which load adjustments are worked out. */
typedef struct CalendarLoad {
    Span during;
    double cpus;
} CalendarLoad;

/* A booking's exclusive hold on the node's group of a property. */
typedef struct CalendarHold {
    Span during;
    uint64_t property;
} CalendarHold;

/* Step i lasts from at[i] to at[i + 1], the last for ever. Before the first, nothing is booked. */
typedef struct Calendar {
    int step_count, term_count, load_count, hold_count;
    const Instant *at;
    const uint8_t *flags;
    const Ref *terms;
    const Quantity *used; /* term_count for each step; exclusive bookings do not count */
    const CalendarLoad *loads;
    const CalendarHold *holds;
} Calendar;

/* The bytes are in local memory. Steps and holds include turnaround, and loads do not. */
void *calendar_build(const Booking *bookings, int count, size_t *size);

/* Returns zeroed bytes for a calendar of these counts, and points its other members into them. */
void *calendar_allocate(Calendar *calendar, size_t *size);

/* Counts the terms of both calendars, and unless `terms` is NULL lists them, those of `a` first. */
int calendar_join_terms(const Calendar *a, const Calendar *b, Ref *terms);

static inline size_t calendar_padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

static inline Calendar calendar_open(const void *bytes) {
    const int32_t *counts = bytes;
    Calendar calendar = {.step_count = counts[0],
                         .term_count = counts[1],
                         .load_count = counts[2],
                         .hold_count = counts[3]};
    size_t steps = (size_t)calendar.step_count, terms = (size_t)calendar.term_count;

    calendar.at = (const Instant *)(counts + 4);
    calendar.flags = (const uint8_t *)(calendar.at + steps);
    calendar.terms = (const Ref *)(calendar.flags + calendar_padded(steps));
    calendar.used = (const Quantity *)(calendar.terms + terms + terms % 2);
    calendar.loads = (const CalendarLoad *)(calendar.used + steps * terms);
    calendar.holds = (const CalendarHold *)(calendar.loads + calendar.load_count);
    return calendar;
}

/* -1 before the first step. */
static inline int calendar_step_at(const Calendar *calendar, Instant instant) {
    int low = 0, high = calendar->step_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (calendar->at[middle] <= instant)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

static inline Instant calendar_step_end(const Calendar *calendar, int step) {
    return calendar->step_count && step + 1 < calendar->step_count ? calendar->at[step + 1]
                                                                   : INSTANT_MAX;
}

/* The term's place in `terms`, or -1 if nothing of it is ever booked. */
static inline int calendar_term(const Calendar *calendar, Ref term) {
    for (int i = 0; i < calendar->term_count; i++)
        if (calendar->terms[i] == term)
            return i;
    return -1;
}

static inline Quantity calendar_used(const Calendar *calendar, int step, int term) {
    NG_ASSERT(step < calendar->step_count && term < calendar->term_count);
    return step < 0 || term < 0 ? 0 : calendar->used[step * calendar->term_count + term];
}

/*
 * All flags that are set at some time in the spans, and the most of a term that is used in them.
 * Each span is followed by the turnaround.
 */
int calendar_flags_in(const Calendar *calendar, const Span *spans, int span_count,
                      int64_t turnaround);
Quantity calendar_peak_in(const Calendar *calendar, const Span *spans, int span_count,
                          int64_t turnaround, Ref term);

/* When the node first has less to offer, in any respect, than in this step. */
Instant calendar_next_drop(const Calendar *calendar, int step);

#endif
