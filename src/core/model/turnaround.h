/*
 * Turnaround: a booking holds what it held for some time after its end, while the node is wiped.
 * That time is a length in microseconds, and never negative.
 */
#ifndef NODEGROUP_TURNAROUND_H
#define NODEGROUP_TURNAROUND_H

#include "core/base/spans.h"
#include "core/values/quantity.h"

/* An instant or a length, plus a turnaround. What is endless stays so. */
static inline int64_t turnaround_add(int64_t end, int64_t turnaround) {
    return end > INSTANT_MAX - turnaround ? INSTANT_MAX : end + turnaround;
}

/* The window together with its turnaround. */
static inline Span turnaround_span(Span during, int64_t turnaround) {
    return (Span){during.start, turnaround_add(during.end, turnaround)};
}

/* Keeps what lies within a span. If that is only turnaround, the window becomes empty before it. */
void turnaround_cut(Span *during, int64_t *turnaround, Span within);

/* Ends a window as a release at that instant would. False if it holds nothing after that. */
bool turnaround_release(Span *during, int64_t turnaround, Instant at);

/* What one allocation takes of one term on its node. */
typedef struct TermUse {
    int64_t reservation;
    Span during;
    int64_t turnaround;
    Quantity amount;
} TermUse;

/* Starts zeroed. */
typedef struct TermUses {
    size_t count, capacity;
    TermUse *items;
} TermUses;

static inline void term_uses_add(TermUses *uses, TermUse use) {
    NG_PUSH(uses->items, uses->count, uses->capacity, use);
}

/*
 * The amounts that turnaround holds on top of the uses, which this reorders. Turnaround never
 * blocks its own reservation: at any instant, a reservation holds the most that those of its
 * allocations that still hold the node have ever used together.
 */
TermUses turnaround_amounts(TermUses *uses);

#endif
