/*
 * What a booking blocks. A claim is an amount, or exclusive use, of a holder during a window, and
 * this is the one checker of claims. The guard raises the first violation that it finds, conflicts
 * and repair read them all, and the status views and capacity read the holder's occupancy.
 *
 * The index has its own, faster test of where there is room (core/fleet/room.h). Nothing that
 * prevents a double booking relies on that one.
 */
#ifndef NODEGROUP_CLAIM_H
#define NODEGROUP_CLAIM_H

#include "core/model/device_list.h"
#include "core/model/turnaround.h"
#include "core/values/resources.h"

typedef enum ClaimKind {
    CLAIM_SHARE,       /* It uses an amount, and other reservations may use the rest. */
    CLAIM_EXCLUSIVE,   /* It uses an amount, and keeps other reservations out. */
    CLAIM_GROUP,       /* It uses nothing, but holds a group that the holder is in. */
    CLAIM_MAINTENANCE, /* It closes the holder, even over other reservations. */
} ClaimKind;

typedef struct Claim {
    int64_t reservation;
    ClaimKind kind;
    Span during;
    Resources amount;
    const void *source;   /* What the caller made the claim from. */
    int64_t turnaround;   /* For so long after its window it uses nothing, but blocks as before. */
    DeviceShares devices; /* Where the amount lies, for the terms that the holder has as devices. */
} Claim;

static inline Span claim_held_span(const Claim *claim) {
    return turnaround_span(claim->during, claim->turnaround);
}

/* Starts zeroed. */
typedef struct Claims {
    size_t count, capacity;
    Claim *items;
} Claims;

static inline void claims_add(Claims *claims, Claim claim) {
    NG_PUSH(claims->items, claims->count, claims->capacity, claim);
}

typedef struct Holder {
    bool exists, available;
    Resources capacity;
    Claims claims;
    NodeDevices devices;
} Holder;

/* A set of reservations, reduced to what tells whether it has a member other than a given one. */
typedef struct Claimants {
    int count;
    int64_t ids; /* All their ids combined by exclusive or, which for one member is its id. */
} Claimants;

/* A stretch of time in which no claim begins or ends. */
typedef struct OccupancyStep {
    Span during;
    int uses;        /* The shared and exclusive claims within their windows. */
    int exclusions;  /* The same for exclusive claims and those on a group. */
    int maintenance; /* The claims of that kind. */
    /* The rest includes turnaround. */
    Claimants users;     /* The reservations with a shared or exclusive claim. */
    Claimants excluders; /* The reservations with an exclusive claim, or one on a group. */
    /*
     * An amount for each term of the capacity, then the sum of all terms that it lacks, and then an
     * amount for each device of each list.
     */
    Quantity *used;
} OccupancyStep;

/* What a holder's claims add up to. The steps are in order, and cover all time. */
typedef struct Occupancy {
    const Holder *holder;
    size_t count;
    OccupancyStep *steps;
} Occupancy;

/* Takes time in proportion to n log n for n claims. */
Occupancy occupancy_of(const Holder *holder);

/* The same as if no claim had a turnaround, which is nobody's use. */
Occupancy occupancy_of_use(const Holder *holder);

/* What is used of each device in one of the holder's lists. */
const Quantity *occupancy_of_devices(const Occupancy *occupancy, const OccupancyStep *step,
                                     const DeviceList *list);

/* The step that contains the instant. */
const OccupancyStep *occupancy_at(const Occupancy *occupancy, Instant instant);

/* Whether the step leaves nothing for another reservation, whatever the amounts are. */
static inline bool occupancy_is_closed(const OccupancyStep *step) {
    return step->maintenance || step->excluders.count;
}

/* Whether two states of one holder agree throughout the span. Only the second looks at devices. */
bool occupancy_is_same(const Occupancy *a, const Occupancy *b, Span span);
bool occupancy_is_same_with_devices(const Occupancy *a, const Occupancy *b, Span span);

/* In the order in which claims_check reports them for one claim. */
typedef enum ViolationCause {
    VIOLATION_REMOVED,     /* The holder no longer exists. */
    VIOLATION_UNAVAILABLE, /* The holder is drained. */
    VIOLATION_MAINTENANCE, /* The holder is closed. */
    VIOLATION_EXCLUDED,    /* The claim uses what another reservation holds exclusively. */
    VIOLATION_NOT_ALONE,   /* The claim is exclusive, and another reservation uses the holder. */
    VIOLATION_CAPACITY,    /* More of a term that the claim uses is claimed than there is. */
    VIOLATION_NO_DEVICE,   /* A device of the claim is gone or unavailable, or it has too few. */
    VIOLATION_DEVICE_FULL, /* More than all of a device is claimed. */
} ViolationCause;

typedef struct Violation {
    const Claim *claim;
    ViolationCause cause;
    Span during;
    const char *term;   /* Set for VIOLATION_CAPACITY and those after it. */
    const char *device; /* Set for those after it, unless the claim has too few. */
} Violation;

static inline bool violation_is_of_devices(const Violation *violation) {
    return violation->cause == VIOLATION_NO_DEVICE || violation->cause == VIOLATION_DEVICE_FULL;
}

typedef struct Violations {
    size_t count, capacity;
    Violation *items;
} Violations;

/*
 * Every stretch in which one of the `examined` claims is violated, its turnaround included. They
 * must be among the holder's own, or be parts of those. Claims of one reservation never exclude
 * each other, and nothing violates maintenance but the holder's removal.
 */
Violations claims_check(const Occupancy *occupancy, const Claims *examined);

/* Only maintenance and exclusion have particular claims as their cause. Overbooking has none. */
Claims claims_that_may_cause(const Holder *holder, ViolationCause cause);

/* The part of the violation's stretch in which one of those claims causes it. It may be empty. */
Span violation_caused_by(const Violation *violation, const Claim *other);

#endif
