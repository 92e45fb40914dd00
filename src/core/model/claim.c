#include "core/model/claim.h"

#include "core/base/id_list.h"
#include "core/base/sort.h"

/* The start or the end of a claim's window, of its hold, or of an amount that turnaround holds. */
typedef struct ClaimEdge {
    Instant at;
    int sign;
    bool of_window, of_hold;
    const Claim *claim; /* NULL for an amount. */
    int place;
    Quantity amount;
} ClaimEdge;

/* Starts zeroed. */
typedef struct ClaimEdges {
    size_t count, capacity;
    ClaimEdge *items;
} ClaimEdges;

/* How many claims of one reservation are in force at the sweep's instant. */
typedef struct ClaimCounts {
    int using, excluding;
} ClaimCounts;

static bool uses(const Claim *claim) {
    return claim->kind == CLAIM_SHARE || claim->kind == CLAIM_EXCLUSIVE;
}

static bool excludes(const Claim *claim) {
    return claim->kind == CLAIM_EXCLUSIVE || claim->kind == CLAIM_GROUP;
}

/* The term's place in OccupancyStep.used. */
static int place_of(const Resources *capacity, const char *term) {
    int place = 0;

    while (place < capacity->count && strcmp(capacity->items[place].term, term) != 0)
        place++;
    return place;
}

/* The place of a list's first device. For NULL, it is the number of all places. */
static int place_of_list(const Holder *holder, const DeviceList *list) {
    int place = holder->capacity.count + 1;

    for (int i = 0; i < holder->devices.count && holder->devices.items[i].list != list; i++)
        place += holder->devices.items[i].list->count;
    return place;
}

/* It is -1 if the holder has no such device. */
static int place_of_device(const Holder *holder, const DeviceShare *share) {
    const DeviceList *list = node_devices_find(&holder->devices, share->term);
    int device = list ? device_list_find(list, share->device) : -1;

    return device < 0 ? -1 : place_of_list(holder, list) + device;
}

static void count_claimant(Claimants *claimants, int *claims, const ClaimEdge *edge) {
    *claims += edge->sign;
    NG_ASSERT(*claims >= 0);
    if (*claims == (edge->sign > 0 ? 1 : 0)) {
        claimants->count += edge->sign;
        claimants->ids ^= edge->claim->reservation;
    }
}

static void apply_edge(OccupancyStep *step, const Holder *holder, ClaimCounts *counts,
                       const ClaimEdge *edge) {
    const Claim *claim = edge->claim;

    if (edge->of_window && claim->kind == CLAIM_MAINTENANCE)
        step->maintenance += edge->sign;
    if (edge->of_hold && excludes(claim))
        count_claimant(&step->excluders, &counts->excluding, edge);
    if (edge->of_hold && uses(claim))
        count_claimant(&step->users, &counts->using, edge);
    if (edge->of_window && excludes(claim))
        step->exclusions += edge->sign;
    if (!edge->of_window || !uses(claim))
        return;
    step->uses += edge->sign;
    NG_FOREACH (item, claim->amount.items, claim->amount.count)
        step->used[place_of(&holder->capacity, item->term)] += edge->sign * NG_MAX(item->amount, 0);
    NG_FOREACH (share, claim->devices.items, claim->devices.count) {
        int place = place_of_device(holder, share);

        if (place >= 0)
            step->used[place] += (Quantity)edge->sign * share->amount;
    }
}

static int compare_edges(const void *a, const void *b) {
    return NG_COMPARE(((const ClaimEdge *)a)->at, ((const ClaimEdge *)b)->at);
}

static void add_edges(ClaimEdges *edges, Span span, ClaimEdge edge) {
    for (edge.sign = 1; edge.sign >= -1 && span.start < span.end; edge.sign -= 2) {
        edge.at = edge.sign > 0 ? span.start : span.end;
        if (edge.at != INSTANT_MAX)
            NG_PUSH(edges->items, edges->count, edges->capacity, edge);
    }
}

static void add_turnaround_amounts(ClaimEdges *edges, const Holder *holder) {
    int width = place_of_list(holder, NULL);
    TermUses *of_place = NG_NEW(TermUses, width);

    NG_FOREACH (claim, holder->claims.items, holder->claims.count)
        NG_FOREACH (item, claim->amount.items, claim->amount.count)
            if (uses(claim) && item->amount > 0 && claim->during.start < claim->during.end)
                term_uses_add(
                    &of_place[place_of(&holder->capacity, item->term)],
                    (TermUse){claim->reservation, claim->during, claim->turnaround, item->amount});
    NG_FOREACH (claim, holder->claims.items, holder->claims.count) {
        NG_FOREACH (share, claim->devices.items, claim->devices.count) {
            int place = place_of_device(holder, share);

            if (place >= 0 && uses(claim) && claim->during.start < claim->during.end)
                term_uses_add(&of_place[place], (TermUse){claim->reservation, claim->during,
                                                          claim->turnaround, share->amount});
        }
    }
    for (int place = 0; place < width; place++) {
        TermUses held = turnaround_amounts(&of_place[place]);

        NG_FOREACH (use, held.items, held.count)
            add_edges(edges, use->during, (ClaimEdge){.place = place, .amount = use->amount});
    }
}

static ClaimEdges edges_of(const Holder *holder, bool with_turnaround) {
    ClaimEdges edges = {.capacity = 2 * holder->claims.count,
                        .items = ng_alloc(2 * holder->claims.count * sizeof(ClaimEdge))};
    bool has_turnaround = false;

    NG_FOREACH (claim, holder->claims.items, holder->claims.count) {
        bool lingers = with_turnaround && claim->turnaround;

        add_edges(&edges, claim->during,
                  (ClaimEdge){.claim = claim, .of_window = true, .of_hold = !lingers});
        if (lingers)
            add_edges(&edges, claim_held_span(claim), (ClaimEdge){.claim = claim, .of_hold = true});
        has_turnaround |= lingers;
    }
    if (has_turnaround)
        add_turnaround_amounts(&edges, holder);
    return edges;
}

static Occupancy sweep_edges(const Holder *holder, ClaimEdges all) {
    size_t width = (size_t)place_of_list(holder, NULL), edge_count = all.count;
    ClaimEdge *edges = all.items;
    IdList reservations = {0};

    NG_FOREACH (claim, holder->claims.items, holder->claims.count)
        id_list_add(&reservations, claim->reservation);
    id_list_sort(&reservations);
    ng_sort(edges, edge_count, sizeof(ClaimEdge), compare_edges);

    ClaimCounts *counts = NG_NEW(ClaimCounts, reservations.count);
    OccupancyStep *steps = ng_alloc((edge_count + 1) * sizeof(OccupancyStep)), *step = steps;

    *step = (OccupancyStep){.during = {INSTANT_MIN, INSTANT_MAX},
                            .used = NG_NEW(Quantity, (edge_count + 1) * width)};
    NG_FOREACH (edge, edges, edge_count) {
        if (edge->at > step->during.start) {
            step[1] = *step;
            step[1].used = memcpy(step->used + width, step->used, width * sizeof(Quantity));
            step->during.end = step[1].during.start = edge->at;
            step++;
        }
        if (edge->claim)
            apply_edge(step, holder, &counts[id_list_find(&reservations, edge->claim->reservation)],
                       edge);
        else
            step->used[edge->place] += edge->sign * edge->amount;
    }
    return (Occupancy){.holder = holder, .count = (size_t)(step - steps) + 1, .steps = steps};
}

Occupancy occupancy_of(const Holder *holder) {
    return sweep_edges(holder, edges_of(holder, true));
}

Occupancy occupancy_of_use(const Holder *holder) {
    return sweep_edges(holder, edges_of(holder, false));
}

const Quantity *occupancy_of_devices(const Occupancy *occupancy, const OccupancyStep *step,
                                     const DeviceList *list) {
    return step->used + place_of_list(occupancy->holder, list);
}

const OccupancyStep *occupancy_at(const Occupancy *occupancy, Instant instant) {
    size_t low = 0, high = occupancy->count - 1;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (occupancy->steps[middle].during.end <= instant)
            low = middle + 1;
        else
            high = middle;
    }
    return &occupancy->steps[low];
}

static bool are_same_claimants(Claimants a, Claimants b) {
    return a.count == b.count && a.ids == b.ids;
}

static bool agree(const Occupancy *a, const Occupancy *b, Span span, int places) {
    size_t used_size = (size_t)places * sizeof(Quantity);

    NG_ASSERT(place_of_list(a->holder, NULL) == place_of_list(b->holder, NULL));
    for (Instant at = span.start; at < span.end;) {
        const OccupancyStep *x = occupancy_at(a, at), *y = occupancy_at(b, at);

        if (x->uses != y->uses || !x->exclusions != !y->exclusions ||
            x->maintenance != y->maintenance || !are_same_claimants(x->users, y->users) ||
            !are_same_claimants(x->excluders, y->excluders) ||
            memcmp(x->used, y->used, used_size) != 0)
            return false;
        at = NG_MIN(x->during.end, y->during.end);
    }
    return true;
}

bool occupancy_is_same(const Occupancy *a, const Occupancy *b, Span span) {
    return agree(a, b, span, a->holder->capacity.count + 1);
}

bool occupancy_is_same_with_devices(const Occupancy *a, const Occupancy *b, Span span) {
    return agree(a, b, span, place_of_list(a->holder, NULL));
}

/*
 * The times at which something is amiss on a holder. They are gathered once and then looked up for
 * each claim, so that many overlapping claims do not take quadratic time.
 */
typedef struct Troubles {
    Spans maintenance;
    Spans *overbooked; /* One list for each place of OccupancyStep.used. */
    /* One reservation excludes while another uses. Each span's first step tells who they are. */
    Spans contested;
} Troubles;

static bool has_other_than(Claimants claimants, int64_t reservation) {
    return claimants.count > 1 || (claimants.count == 1 && claimants.ids != reservation);
}

static bool is_contested(const OccupancyStep *step) {
    return step->users.count && step->excluders.count &&
           (step->users.count > 1 || has_other_than(step->excluders, step->users.ids));
}

/* Whether has_other_than gives the same answers for both. */
static bool are_alike(Claimants a, Claimants b) {
    return (a.count > 1 && b.count > 1) || are_same_claimants(a, b);
}

static void append_span(Spans *spans, Span span, bool may_join) {
    if (may_join && spans->count && spans->items[spans->count - 1].end == span.start)
        spans->items[spans->count - 1].end = span.end;
    else
        spans_add(spans, span);
}

static Troubles troubles_of(const Occupancy *occupancy) {
    const Resources *capacity = &occupancy->holder->capacity;
    int width = place_of_list(occupancy->holder, NULL);
    Troubles troubles = {.overbooked = NG_NEW(Spans, width)};

    NG_FOREACH (step, occupancy->steps, occupancy->count) {
        if (step->maintenance)
            append_span(&troubles.maintenance, step->during, true);
        if (is_contested(step))
            append_span(&troubles.contested, step->during,
                        step > occupancy->steps && are_alike(step->users, step[-1].users) &&
                            are_alike(step->excluders, step[-1].excluders));
        for (int i = 0; i < capacity->count; i++)
            if (step->used[i] > capacity->items[i].amount)
                append_span(&troubles.overbooked[i], step->during, true);
        for (int i = capacity->count + 1; i < width; i++)
            if (step->used[i] > QUANTITY_ONE)
                append_span(&troubles.overbooked[i], step->during, true);
    }
    return troubles;
}

static void add_violation(Violations *found, Violation violation) {
    if (violation.during.start < violation.during.end)
        NG_PUSH(found->items, found->count, found->capacity, violation);
}

/* Whether a claim that lies in a contested step is itself violated there. */
static bool is_party_to(const OccupancyStep *step, const Violation *violation) {
    return has_other_than(violation->cause == VIOLATION_EXCLUDED ? step->excluders : step->users,
                          violation->claim->reservation);
}

/* Adds the violation for each part of its claim's window that lies in the spans. */
static void add_within(Violations *found, const Occupancy *occupancy, const Spans *spans,
                       Violation violation) {
    Span window = claim_held_span(violation.claim);
    bool is_exclusion =
        violation.cause == VIOLATION_EXCLUDED || violation.cause == VIOLATION_NOT_ALONE;

    for (const Span *span = spans_ending_after(spans, window.start);
         span && span < spans->items + spans->count && span->start < window.end; span++) {
        violation.during = (Span){NG_MAX(span->start, window.start), NG_MIN(span->end, window.end)};
        if (!is_exclusion || is_party_to(occupancy_at(occupancy, span->start), &violation))
            add_violation(found, violation);
    }
}

static void check_use(Violations *found, const Occupancy *occupancy, const Troubles *troubles,
                      const Claim *claim) {
    if (!occupancy->holder->available)
        add_violation(found, (Violation){claim, VIOLATION_UNAVAILABLE, claim->during, NULL, NULL});
    add_within(found, occupancy, &troubles->maintenance,
               (Violation){.claim = claim, .cause = VIOLATION_MAINTENANCE});
    add_within(found, occupancy, &troubles->contested,
               (Violation){.claim = claim, .cause = VIOLATION_EXCLUDED});
}

static void check_amounts(Violations *found, const Occupancy *occupancy, const Troubles *troubles,
                          const Claim *claim) {
    const Resources *capacity = &occupancy->holder->capacity;

    NG_FOREACH (item, claim->amount.items, claim->amount.count) {
        Violation violation = {claim, VIOLATION_CAPACITY, claim->during, item->term, NULL};
        int place = place_of(capacity, item->term);

        if (item->amount > 0 && place == capacity->count)
            add_violation(found, violation);
        else if (item->amount > 0)
            add_within(found, occupancy, &troubles->overbooked[place], violation);
    }
}

static void check_devices(Violations *found, const Occupancy *occupancy, const Troubles *troubles,
                          const Claim *claim) {
    const Holder *holder = occupancy->holder;

    NG_FOREACH (share, claim->devices.items, claim->devices.count) {
        Violation violation = {claim, VIOLATION_NO_DEVICE, claim->during, share->term,
                               share->device};
        const DeviceList *list = node_devices_find(&holder->devices, share->term);
        int device = list ? device_list_find(list, share->device) : -1;

        if (device < 0 || device_set_has(&list->unavailable, device))
            add_violation(found, violation);
        violation.cause = VIOLATION_DEVICE_FULL;
        if (device >= 0)
            add_within(found, occupancy,
                       &troubles->overbooked[place_of_list(holder, list) + device], violation);
    }
    NG_FOREACH (devices, holder->devices.items, holder->devices.count)
        if (device_shares_sum(&claim->devices, devices->term) <
            resources_amount(&claim->amount, devices->term))
            add_violation(
                found, (Violation){claim, VIOLATION_NO_DEVICE, claim->during, devices->term, NULL});
}

Violations claims_check(const Occupancy *occupancy, const Claims *examined) {
    Troubles troubles = troubles_of(occupancy);
    Violations found = {0};

    NG_FOREACH (claim, examined->items, examined->count) {
        ng_check_interrupts();
        if (claim->during.start >= claim_held_span(claim).end)
            continue;
        if (!occupancy->holder->exists) {
            add_violation(&found, (Violation){claim, VIOLATION_REMOVED, claim->during, NULL, NULL});
            continue;
        }
        if (uses(claim))
            check_use(&found, occupancy, &troubles, claim);
        if (excludes(claim))
            add_within(&found, occupancy, &troubles.contested,
                       (Violation){.claim = claim, .cause = VIOLATION_NOT_ALONE});
        if (uses(claim)) {
            check_amounts(&found, occupancy, &troubles, claim);
            check_devices(&found, occupancy, &troubles, claim);
        }
    }
    return found;
}

Claims claims_that_may_cause(const Holder *holder, ViolationCause cause) {
    Claims found = {0};

    NG_FOREACH (claim, holder->claims.items, holder->claims.count)
        if ((cause == VIOLATION_MAINTENANCE && claim->kind == CLAIM_MAINTENANCE) ||
            (cause == VIOLATION_EXCLUDED && excludes(claim)) ||
            (cause == VIOLATION_NOT_ALONE && uses(claim)))
            claims_add(&found, *claim);
    return found;
}

Span violation_caused_by(const Violation *violation, const Claim *other) {
    if (violation->cause != VIOLATION_MAINTENANCE &&
        other->reservation == violation->claim->reservation)
        return (Span){0};
    return span_overlap(violation->during, claim_held_span(other));
}
