/* The checker of claims agrees with a test of every instant against every pair of claims. */
#include "core/model/claim.h"

#include "unit.h"

#define TICKS 12
#define CAUSES (VIOLATION_CAPACITY + 1)

static const char *const terms[] = {"cpus", "gpus", "tape"};

/* Some of the first so many terms. */
static Resources random_amounts(int term_count, int most) {
    Resources amounts = {0, NG_NEW(ResourceAmount, term_count)};

    for (int i = 0; i < term_count; i++)
        if (unit_random(3))
            amounts.items[amounts.count++] = (ResourceAmount){terms[i], 1 + unit_random(most)};
    return amounts;
}

static Holder random_holder(void) {
    static const ClaimKind kinds[] = {CLAIM_SHARE,     CLAIM_SHARE, CLAIM_SHARE,
                                      CLAIM_EXCLUSIVE, CLAIM_GROUP, CLAIM_MAINTENANCE};
    Holder holder = {.exists = unit_random(20) > 0,
                     .available = unit_random(10) > 0,
                     .capacity = random_amounts(2, 8)};
    bool turns_around = unit_random(2);

    for (uint64_t left = unit_random(7); left > 0; left--) {
        Claim claim = {.reservation = (int64_t)unit_random(4),
                       .kind = kinds[unit_random(NG_LENGTH(kinds))],
                       .during.start = (Instant)unit_random(TICKS)};
        claim.during.end =
            unit_random(8) ? claim.during.start + (Instant)unit_random(6) : INSTANT_MAX;
        if (claim.kind <= CLAIM_EXCLUSIVE)
            claim.amount = random_amounts(unit_random(8) ? 2 : 3, 4);
        if (turns_around && claim.kind != CLAIM_MAINTENANCE &&
            claim.during.start < claim.during.end)
            claim.turnaround = (int64_t)unit_random(5);
        claims_add(&holder.claims, claim);
    }
    return holder;
}

static bool covers(Span span, Instant at) {
    return span.start <= at && at < span.end;
}

static bool holds(const Claim *claim, Instant at) {
    return claim->during.start <= at && at - claim->turnaround < claim->during.end;
}

/* The most that the reservation's claims that hold at the instant have used together. */
static Quantity held_by(const Holder *holder, int64_t reservation, const char *term, Instant at) {
    Quantity most = 0;

    for (Instant then = 0; then <= at; then++) {
        Quantity sum = 0;

        NG_FOREACH (claim, holder->claims.items, holder->claims.count)
            if (claim->reservation == reservation && holds(claim, at) &&
                covers(claim->during, then))
                sum += resources_amount(&claim->amount, term);
        most = NG_MAX(most, sum);
    }
    return most;
}

static bool is_overbooked(const Holder *holder, const char *term, Instant at) {
    Quantity sum = 0;

    for (int64_t reservation = 0; reservation < 4; reservation++)
        sum += held_by(holder, reservation, term, at);
    return sum > resources_amount(&holder->capacity, term);
}

/* A bit for each cause that holds of the claim at the instant. */
static unsigned expected_causes(const Holder *holder, const Claim *claim, Instant at) {
    bool uses = claim->kind == CLAIM_SHARE || claim->kind == CLAIM_EXCLUSIVE;
    bool excludes = claim->kind == CLAIM_EXCLUSIVE || claim->kind == CLAIM_GROUP;
    bool is_within = covers(claim->during, at);
    unsigned causes = (uses && is_within && !holder->available) << VIOLATION_UNAVAILABLE;

    if (!holds(claim, at))
        return 0;
    if (!holder->exists)
        return (unsigned)is_within << VIOLATION_REMOVED;
    NG_FOREACH (other, holder->claims.items, holder->claims.count) {
        bool is_rival = other->reservation != claim->reservation;
        if (!holds(other, at))
            continue;
        if (uses && other->kind == CLAIM_MAINTENANCE)
            causes |= 1U << VIOLATION_MAINTENANCE;
        if (uses && is_rival && (other->kind == CLAIM_EXCLUSIVE || other->kind == CLAIM_GROUP))
            causes |= 1U << VIOLATION_EXCLUDED;
        if (excludes && is_rival && (other->kind == CLAIM_SHARE || other->kind == CLAIM_EXCLUSIVE))
            causes |= 1U << VIOLATION_NOT_ALONE;
    }
    NG_FOREACH (item, claim->amount.items, claim->amount.count)
        if ((is_within || resources_amount(&holder->capacity, item->term)) &&
            is_overbooked(holder, item->term, at))
            causes |= 1U << VIOLATION_CAPACITY;
    return causes;
}

static unsigned found_causes(const Violations *found, const Claim *claim, Instant at) {
    unsigned causes = 0;

    NG_FOREACH (violation, found->items, found->count)
        if (violation->claim == claim && covers(violation->during, at))
            causes |= 1U << violation->cause;
    return causes;
}

static void finds_exactly_the_violations(void) {
    int wrong = 0, seen[CAUSES] = {0};

    for (int round = 0; round < 20000; round++) {
        Holder holder = random_holder();
        Occupancy occupancy = occupancy_of(&holder);
        Violations found = claims_check(&occupancy, &holder.claims);

        NG_FOREACH (claim, holder.claims.items, holder.claims.count)
            for (Instant at = -1; at < 2 * TICKS; at++)
                wrong += found_causes(&found, claim, at) != expected_causes(&holder, claim, at);
        NG_FOREACH (violation, found.items, found.count)
            seen[violation->cause]++;
        unit_free_all();
    }
    CHECK(wrong == 0);
    for (int cause = 0; cause < CAUSES; cause++)
        CHECK(seen[cause] > 500);
}

/* Whether the violation would be there at the instant if the holder had only those two claims. */
static bool suffices(const Holder *holder, const Violation *violation, Claim other, Instant at) {
    Holder pair = *holder;

    pair.claims = (Claims){.count = 2, .items = (Claim[]){*violation->claim, other}};
    return expected_causes(&pair, violation->claim, at) & 1U << violation->cause;
}

static void names_exactly_the_claims_in_the_way(void) {
    int wrong = 0, seen = 0;

    for (int round = 0; round < 5000; round++) {
        Holder holder = random_holder();
        Occupancy occupancy = occupancy_of(&holder);
        Violations found = claims_check(&occupancy, &holder.claims);

        NG_FOREACH (violation, found.items, found.count) {
            Claims suspects = claims_that_may_cause(&holder, violation->cause);
            bool has_culprits = violation->cause >= VIOLATION_MAINTENANCE &&
                                violation->cause <= VIOLATION_NOT_ALONE;

            for (Instant at = 0; at < 2 * TICKS; at++) {
                unsigned expected = 0, named = 0;

                NG_FOREACH (other, holder.claims.items, holder.claims.count)
                    if (has_culprits && covers(violation->during, at) &&
                        suffices(&holder, violation, *other, at))
                        expected |= 1U << other->reservation;
                NG_FOREACH (other, suspects.items, suspects.count)
                    if (covers(violation_caused_by(violation, other), at))
                        named |= 1U << other->reservation;
                wrong += named != expected;
                seen += named != 0;
            }
        }
        unit_free_all();
    }
    CHECK(wrong == 0);
    CHECK(seen > 5000);
}

static void a_hole_changes_only_the_hole(void) {
    ResourceAmount four = {"cpus", 4}, tape = {"tape", 1};
    Holder whole = {.exists = true, .capacity = {1, &four}}, cut = whole, grown = whole;
    Claim claim = {.reservation = 7, .during = {0, 9}, .amount = {1, &four}};

    claims_add(&whole.claims, claim);
    claim.during = (Span){0, 3};
    claims_add(&cut.claims, claim);
    claim.during = (Span){5, 9};
    claims_add(&cut.claims, claim);
    claim.amount = (Resources){2, (ResourceAmount[]){four, tape}};
    claims_add(&grown.claims, claim);

    Occupancy before = occupancy_of(&whole), after = occupancy_of(&cut);
    Occupancy with_tape = occupancy_of(&grown);
    CHECK(occupancy_is_same(&before, &after, (Span){5, INSTANT_MAX}));
    CHECK(occupancy_is_same(&before, &after, (Span){INSTANT_MIN, 3}));
    CHECK(!occupancy_is_same(&before, &after, (Span){0, 4}));
    CHECK(!occupancy_is_same(&before, &with_tape, (Span){5, 9}));
}

/* Were each claim compared with each step, this would report 200 million violations. */
static void many_overlapping_claims_give_one_violation_each(void) {
    ResourceAmount one = {"cpus", 1};
    Holder holder = {.exists = true, .available = true, .capacity = {1, &one}};

    for (int i = 0; i < 20000; i++)
        claims_add(&holder.claims,
                   (Claim){.reservation = i, .during = {i, 20000 + i}, .amount = {1, &one}});

    Occupancy occupancy = occupancy_of(&holder);
    CHECK(claims_check(&occupancy, &holder.claims).count == 20000);
}

int main(void) {
    RUN(finds_exactly_the_violations);
    RUN(names_exactly_the_claims_in_the_way);
    RUN(a_hole_changes_only_the_hole);
    RUN(many_overlapping_claims_give_one_violation_each);
    return unit_finish();
}
