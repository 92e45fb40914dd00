/*
 * A cap is a limit or a pool: a holder whose claims are the allocations of some owners on some
 * nodes. Each amount that it names is a quota. src/caps/README.md explains how they are enforced.
 */
#ifndef NODEGROUP_CAP_H
#define NODEGROUP_CAP_H

#include "core/model/request_part.h"

#define CAP_HOUR INT64_C(3600000000)
#define CAP_DAY (24 * CAP_HOUR)

/* A sum over time is an amount times microseconds. It stops here, beyond any quota. */
#define CAP_SATURATED ((Quantity)1 << 104)
#define CAP_MAX_HOURS ((Quantity)1 << 70)

/* The stretches of the UTC calendar in each of which a quota's use is added up. */
typedef enum CapPeriod {
    PERIOD_INSTANT,
    PERIOD_DAY,
    PERIOD_WEEK,
    PERIOD_MONTH,
    PERIOD_EVER,
} CapPeriod;

typedef enum CapScope {
    CAP_TOGETHER,
    CAP_EACH,
    CAP_OTHERS,
} CapScope;

typedef struct Quota {
    const struct Cap *cap;
    int number; /* Among the quotas of all caps. */
    const char *term;
    bool counts_nodes; /* The term stands for the distinct nodes that are used. */
    bool bars_nodes;   /* It allows no node at any instant, so that nothing needs counting. */
    CapPeriod period;
    Quantity most; /* Times microseconds. An instant counts as one. */
} Quota;

typedef struct Cap {
    const char *name;
    int number;
    bool is_pool;
    int account; /* Its number among the accounts, or negative for everybody. */
    CapScope scope;
    int match_count;
    const MatchRule *matches;
    const char *per; /* May be NULL. */
    Span during;
    int quota_count;
    Quota *quotas;
    int64_t max_duration, max_ahead; /* Each may be INSTANT_MAX. */
    bool soft;
} Cap;

/* Only such a cap counts what a reservation takes under the key `pooled`. */
static inline bool cap_has_all_nodes(const Cap *cap) {
    return !cap->match_count && !cap->per;
}

/* Why a cap keeps a booking off its nodes, whatever else is booked. */
typedef enum CapBar {
    BAR_NONE,
    BAR_NODES,
    BAR_DURATION,
    BAR_AHEAD,
} CapBar;

bool cap_may_bar(const Cap *cap);
bool cap_bars_nodes(const Cap *cap);
CapBar cap_bars(const Cap *cap, Span occurrence, Instant now);

/* False if this part of an occurrence is no reason to ask cap_bars about the whole. */
bool cap_may_bar_part(const Cap *cap, Span part, Instant now);

/* The period that contains the instant. */
Span period_at(CapPeriod period, Instant instant);

/* The amount times the length of the span, or CAP_SATURATED. It is zero for an empty span. */
Quantity amount_over(Quantity amount, Span span);

static inline Quantity saturating_sum(Quantity a, Quantity b) {
    return NG_MIN(a + b, CAP_SATURATED);
}

/* For a length that is not negative. The result stops at INSTANT_MAX. */
static inline Instant instant_after(Instant instant, int64_t length) {
    return length == INSTANT_MAX || instant > INSTANT_MAX - length ? INSTANT_MAX : instant + length;
}

#endif
