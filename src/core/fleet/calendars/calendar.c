#include "core/fleet/calendars/calendar.h"

#include <stdlib.h>

typedef struct BookingEdge {
    Instant at;
    int booking, sign;
} BookingEdge;

/* A calendar while it is being built. */
typedef struct CalendarDraft {
    int step_count, term_count, term_capacity, load_count, hold_count;
    Instant *at;
    uint8_t *flags;
    Ref *terms;
    Quantity *used;
} CalendarDraft;

static int compare_edges(const void *a, const void *b) {
    return NG_COMPARE(((const BookingEdge *)a)->at, ((const BookingEdge *)b)->at);
}

static int draft_term(CalendarDraft *draft, Ref term) {
    for (int i = 0; i < draft->term_count; i++)
        if (draft->terms[i] == term)
            return i;
    NG_PUSH(draft->terms, draft->term_count, draft->term_capacity, term);
    return draft->term_count - 1;
}

static bool closes(const Booking *booking) {
    return booking->maintenance || booking->exclusive;
}

static void add_step(CalendarDraft *draft, Instant at, uint8_t flags, const Quantity *used) {
    size_t terms = (size_t)draft->term_count, step = (size_t)draft->step_count;

    if (step && draft->flags[step - 1] == flags &&
        memcmp(&draft->used[(step - 1) * terms], used, terms * sizeof(Quantity)) == 0)
        return;
    NG_ASSERT(!step || draft->at[step - 1] < at);
    draft->at[step] = at;
    draft->flags[step] = flags;
    memcpy(&draft->used[step * terms], used, terms * sizeof(Quantity));
    draft->step_count++;
}

static void sweep(CalendarDraft *draft, const Booking *bookings, const BookingEdge *edges,
                  int edge_count) {
    Quantity *used = NG_NEW(Quantity, draft->term_count);
    int reserved = 0, closed = 0;

    for (int i = 0; i < edge_count && edges[i].at != INSTANT_MAX; i++) {
        const Booking *booking = &bookings[edges[i].booking];
        reserved += edges[i].sign * !booking->maintenance;
        closed += edges[i].sign * closes(booking);
        for (int k = 0; k < booking->share_count && !closes(booking); k++)
            used[draft_term(draft, booking->share[k].term)] +=
                edges[i].sign * booking->share[k].amount;
        if (i + 1 == edge_count || edges[i + 1].at != edges[i].at)
            add_step(draft, edges[i].at,
                     (reserved ? STEP_RESERVED : 0) | (closed ? STEP_CLOSED : 0), used);
    }
    ng_free(used);
}

void *calendar_allocate(Calendar *calendar, size_t *size) {
    size_t steps = (size_t)calendar->step_count, terms = (size_t)calendar->term_count;
    int32_t counts[] = {calendar->step_count, calendar->term_count, calendar->load_count,
                        calendar->hold_count};

    *size = sizeof(counts) + steps * sizeof(Instant) + calendar_padded(steps) +
            calendar_padded(terms * sizeof(Ref)) + steps * terms * sizeof(Quantity) +
            (size_t)calendar->load_count * sizeof(CalendarLoad) +
            (size_t)calendar->hold_count * sizeof(CalendarHold);
    void *bytes = memcpy(ng_alloc_zero(*size), counts, sizeof(counts));
    *calendar = calendar_open(bytes);
    return bytes;
}

static void *serialize(const CalendarDraft *draft, const Booking *bookings, int count,
                       size_t *size) {
    size_t steps = (size_t)draft->step_count, terms = (size_t)draft->term_count;
    Calendar calendar = {.step_count = draft->step_count,
                         .term_count = draft->term_count,
                         .load_count = draft->load_count,
                         .hold_count = draft->hold_count};
    void *bytes = calendar_allocate(&calendar, size);
    CalendarLoad *load = (CalendarLoad *)calendar.loads;
    CalendarHold *hold = (CalendarHold *)calendar.holds;

    memcpy((void *)calendar.at, draft->at, steps * sizeof(Instant));
    memcpy((void *)calendar.flags, draft->flags, steps);
    if (terms)
        memcpy((void *)calendar.terms, draft->terms, terms * sizeof(Ref));
    memcpy((void *)calendar.used, draft->used, steps * terms * sizeof(Quantity));
    NG_FOREACH (booking, bookings, count) {
        if (booking->cpus > 0)
            *load++ = (CalendarLoad){booking->during, booking->cpus};
        for (int k = 0; k < booking->hold_count; k++)
            *hold++ = (CalendarHold){turnaround_span(booking->during, booking->turnaround),
                                     booking->held_properties[k]};
    }
    return bytes;
}

/* Starts zeroed. */
typedef struct Bookings {
    int count, capacity;
    Booking *items;
} Bookings;

static void add_turnaround_amounts(Bookings *parts, const Booking *bookings, int count, Ref term) {
    TermUses uses = {0};

    NG_FOREACH (booking, bookings, count)
        NG_FOREACH (share, booking->share, booking->share_count)
            if (share->term == term && !closes(booking))
                term_uses_add(&uses, (TermUse){booking->reservation, booking->during,
                                               booking->turnaround, share->amount});

    TermUses held = turnaround_amounts(&uses);
    NG_FOREACH (use, held.items, held.count) {
        TermAmount *amount = NG_NEW(TermAmount, 1);

        *amount = (TermAmount){use->amount, term, 0};
        NG_PUSH(parts->items, parts->count, parts->capacity,
                ((Booking){.during = use->during, .share_count = 1, .share = amount}));
    }
    ng_free(uses.items);
    ng_free(held.items);
}

static void *build(const Booking *bookings, int count, size_t *size) {
    size_t most_steps = 2 * (size_t)count;
    BookingEdge *edges = ng_alloc(most_steps * sizeof(BookingEdge));
    CalendarDraft draft = {0};
    bool ordered = true;
    int edge_count = 0;

    for (int i = 0; i < count; i++) {
        const Booking *booking = &bookings[i];
        ordered &= !i || bookings[i - 1].during.end <= booking->during.start;
        edges[edge_count++] = (BookingEdge){booking->during.start, i, 1};
        edges[edge_count++] = (BookingEdge){booking->during.end, i, -1};
        for (int k = 0; k < booking->share_count && !closes(booking); k++)
            draft_term(&draft, booking->share[k].term);
        draft.load_count += booking->cpus > 0;
        draft.hold_count += booking->hold_count;
    }
    if (!ordered)
        qsort(edges, most_steps, sizeof(BookingEdge), compare_edges);

    draft.at = ng_alloc(most_steps * sizeof(Instant));
    draft.flags = ng_alloc(most_steps);
    draft.used = ng_alloc(most_steps * (size_t)draft.term_count * sizeof(Quantity));
    sweep(&draft, bookings, edges, edge_count);

    void *bytes = serialize(&draft, bookings, count, size);
    ng_free(edges);
    ng_free(draft.at);
    ng_free(draft.flags);
    ng_free(draft.terms);
    ng_free(draft.used);
    return bytes;
}

/* Each turnaround is added as further bookings: one for its flags, and others for its amounts. */
static void *build_with_turnaround(const Booking *bookings, int count, size_t *size) {
    CalendarDraft shared = {0};
    Bookings parts = {0};

    NG_FOREACH (booking, bookings, count) {
        Span held = turnaround_span(booking->during, booking->turnaround);

        NG_PUSH(parts.items, parts.count, parts.capacity, *booking);
        if (held.end > booking->during.end)
            NG_PUSH(parts.items, parts.count, parts.capacity,
                    ((Booking){.during = {booking->during.end, held.end},
                               .exclusive = booking->exclusive}));
        for (int k = 0; k < booking->share_count && !closes(booking); k++)
            draft_term(&shared, booking->share[k].term);
    }

    int first_amount = parts.count;
    NG_FOREACH (term, shared.terms, shared.term_count)
        add_turnaround_amounts(&parts, bookings, count, *term);

    void *bytes = build(parts.items, parts.count, size);
    for (int i = first_amount; i < parts.count; i++)
        ng_free((void *)parts.items[i].share);
    ng_free(parts.items);
    ng_free(shared.terms);
    return bytes;
}

void *calendar_build(const Booking *bookings, int count, size_t *size) {
    NG_FOREACH (booking, bookings, count)
        if (booking->turnaround)
            return build_with_turnaround(bookings, count, size);
    return build(bookings, count, size);
}

static int first_step_in(const Calendar *calendar, Span span) {
    int step = calendar_step_at(calendar, span.start);
    return NG_MAX(step, 0);
}

int calendar_flags_in(const Calendar *calendar, const Span *spans, int span_count,
                      int64_t turnaround) {
    int flags = 0;
    for (int i = 0; i < span_count; i++)
        for (int step = first_step_in(calendar, spans[i]);
             step < calendar->step_count &&
             calendar->at[step] < turnaround_add(spans[i].end, turnaround);
             step++)
            flags |= calendar->flags[step];
    return flags;
}

Quantity calendar_peak_in(const Calendar *calendar, const Span *spans, int span_count,
                          int64_t turnaround, Ref term) {
    int place = calendar_term(calendar, term);
    Quantity peak = 0;
    for (int i = 0; i < span_count && place >= 0; i++)
        for (int step = first_step_in(calendar, spans[i]);
             step < calendar->step_count &&
             calendar->at[step] < turnaround_add(spans[i].end, turnaround);
             step++)
            peak = NG_MAX(peak, calendar_used(calendar, step, place));
    return peak;
}

Instant calendar_next_drop(const Calendar *calendar, int step) {
    int flags = step < 0 ? 0 : calendar->flags[step];

    if (flags & STEP_CLOSED)
        return INSTANT_MAX;
    for (int later = step + 1; later < calendar->step_count; later++) {
        bool drops = (calendar->flags[later] & ~flags) != 0;
        for (int term = 0; term < calendar->term_count; term++)
            drops |= calendar_used(calendar, later, term) > calendar_used(calendar, step, term);
        if (drops)
            return calendar->at[later];
    }
    return INSTANT_MAX;
}

int calendar_join_terms(const Calendar *a, const Calendar *b, Ref *terms) {
    int count = a->term_count;

    for (int i = 0; terms && i < a->term_count; i++)
        terms[i] = a->terms[i];
    for (int i = 0; i < b->term_count; i++) {
        if (calendar_term(a, b->terms[i]) >= 0)
            continue;
        if (terms)
            terms[count] = b->terms[i];
        count++;
    }
    return count;
}
