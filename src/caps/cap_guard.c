#include "caps/cap_guard.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "index/scan/overruns.h"
#include "caps/barred_uses.h"
#include "caps/cap_claims.h"
#include "caps/node_returns.h"
#include "caps/supposed.h"

typedef struct CapCheck {
    const Allocations *gained;
    CommandId first_command; /* The change is what this transaction has written from here on. */
    Caps *caps;
    List *claims;

    /* The rest is for one snapshot. What is `before` is read only if something is exceeded. */
    SnapshotData snapshot, before_snapshot;
    Counts *counts;
    Supposed *before, *after;
} CapCheck;

/* Triggers cannot be given arguments, so cap_guard_try leaves its list of rows here. */
static struct GainedRows {
    MemoryContext context;
    bool may_return;
    Allocations rows;
} * gathered;

/* A constraint would be compiled for every booking, though few of them pool anything. */
static void refuse_negative_pooled(const NodeUse *use) {
    NG_FOREACH (item, use->share.items, is_pooled_node(use->node) ? use->share.count : 0)
        if (item->amount < 0)
            ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                    errmsg("reservation %lld has a negative amount of \"%s\" in pooled",
                           (long long)use->reservation, item->term),
                    errhint("Amounts are zero or more."));
}

static void find_claims(CapCheck *check) {
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    UseReader reader;

    use_reader_open(&reader, check->caps, latest, allocations_range(check->gained));
    NodeUses uses = use_reader_uses(&reader, check->gained, NULL);
    NG_FOREACH (use, uses.items, uses.count)
        refuse_negative_pooled(use);
    check->claims = cap_claims_of(&reader, &uses);
    use_reader_close(&reader);
    UnregisterSnapshot(latest);
}

static CapLocks locks_for(const CapCheck *check) {
    CapLocks locks = {0};
    ListCell *cell;

    foreach (cell, check->claims) {
        const CapClaim *claim = lfirst(cell);

        if (claim->quota)
            cap_locks_add(&locks, claim->cap, caps_owner_name(check->caps, claim->owner),
                          claim->key);
    }
    cap_locks_order(&locks);
    return locks;
}

/* The counts as they were before the change, which can differ only where its reservations lie. */
static Supposed *count_before(CapCheck *check) {
    Snapshot snapshots[] = {&check->snapshot, &check->before_snapshot};
    IdList reservations = {0}, nodes = {0};
    Allocations overruns = overruns_read(&check->before_snapshot, clock_now());
    Span range = overruns.count ? allocations_range(&overruns) : (Span){0};
    UseReader reader;

    ALLOCATIONS_FOREACH (row, check->gained)
        id_list_add(&reservations, row->reservation);
    id_list_sort(&reservations);
    NG_FOREACH (snapshot, snapshots, lengthof(snapshots)) {
        use_reader_open(&reader, check->caps, *snapshot, ALL_TIME);
        NG_FOREACH (id, reservations.items, reservations.count) {
            Allocations rows = use_reader_allocations(&reader, *id);

            ALLOCATIONS_FOREACH (row, &rows) {
                id_list_add(&nodes, row->node_id);
                range = span_hull(range, row->during);
            }
        }
        use_reader_close(&reader);
    }
    id_list_sort(&nodes);

    Supposed *before = supposed_create(check->counts, range);
    use_reader_open(&reader, check->caps, &check->before_snapshot, range);
    NG_FOREACH (id, nodes.items, nodes.count)
        supposed_read(before, &reader, *id, &(IdList){0});
    supposed_add_overruns(before, &reader, &overruns, &(IdList){0});
    supposed_count(before, &reader);
    use_reader_close(&reader);
    return before;
}

static CapExcess judge_quota(CapCheck *check, const CapClaim *claim) {
    const Tally *tally = cap_claim_tally(check->counts, claim);
    UseProfile profile = {claim->quota, supposed_levels(check->after, tally)};

    if (!cap_claim_excess(claim, &profile, clock_now()).count)
        return (CapExcess){0};
    if (!check->before)
        check->before = count_before(check);
    profile.before = supposed_levels(check->before, tally);

    Spans excess = cap_claim_excess(claim, &profile, clock_now());
    if (!excess.count)
        return (CapExcess){0};

    Span period =
        span_overlap(period_at(claim->quota->period, excess.items->start), claim->cap->during);
    Quantity used = profile_used(&(UseProfile){claim->quota, profile.before}, period);
    return (CapExcess){.cap = claim->cap,
                       .quota = claim->quota,
                       .key = claim->key,
                       .period = period,
                       .used = used,
                       .wanted = profile_used(&profile, period) - used};
}

/* A bar is judged once for all that one owner has in one reservation. */
static CapExcess judge_bars(CapCheck *check, const CapClaim *claim) {
    const NodeUse *judged = NULL;
    ListCell *cell;

    foreach (cell, claim->uses) {
        const NodeUse *use = lfirst(cell);

        if ((judged && judged->reservation == use->reservation && judged->owner == use->owner) ||
            !cap_may_bar_part(claim->cap, use->during, clock_now()))
            continue;
        judged = use;

        BarredUses after =
            barred_uses(check->caps, claim->cap, &check->snapshot, use->reservation, use->owner);
        if (!after.bar)
            continue;

        BarredUses before = barred_uses(check->caps, claim->cap, &check->before_snapshot,
                                        use->reservation, use->owner);
        if (barred_uses_grow(claim->cap, &before, &after))
            return (CapExcess){claim->cap, after.bar};
    }
    return (CapExcess){0};
}

/* Judges the change as if only those others had committed that the snapshot sees. */
static CapExcess judge(CapCheck *check, Snapshot others) {
    CapExcess excess = {0};
    ListCell *cell;

    PushCopiedSnapshot(others);
    UpdateActiveSnapshotCommandId();
    check->snapshot = check->before_snapshot = *GetActiveSnapshot();
    check->before_snapshot.curcid = check->first_command;
    check->counts = NULL;
    check->before = NULL;
    foreach (cell, check->claims) {
        const CapClaim *claim = lfirst(cell);

        if (claim->quota && !check->counts) {
            check->counts = cap_claims_count(check->caps, check->claims, GetActiveSnapshot());
            check->after = supposed_overruns(check->counts, GetActiveSnapshot());
        }
        excess = claim->quota ? judge_quota(check, claim) : judge_bars(check, claim);
        if (excess.cap)
            break;
    }
    PopActiveSnapshot();
    return excess;
}

/* Whoever held the locks before has committed by the time that the latest snapshot is taken. */
static void check_change(CapCheck *check, CapAttempt *attempt, bool waits) {
    if (attempt->may_return)
        node_returns_note(check->gained, check->first_command);
    CommandCounterIncrement();
    do {
        check->caps = caps_read();
        if (!check->caps)
            return;
        find_claims(check);
        attempt->locks = locks_for(check);
        if (!cap_locks_take(&attempt->locks, waits)) {
            attempt->outcome = CAPS_CONTESTED;
            return;
        }
    } while (waits && caps_read() != check->caps);
    if (check->claims)
        attempt->excess = judge(check, GetLatestSnapshot());
    if (attempt->excess.cap)
        attempt->outcome = attempt->snapshot && (attempt->version != check->caps->version ||
                                                 !judge(check, attempt->snapshot).cap)
                               ? CAPS_OUTDATED
                               : CAPS_EXCEEDED;
}

void cap_guard_admit(const Allocations *gained) {
    if (gathered && (gathered->may_return || caps_read())) {
        MemoryContext caller = MemoryContextSwitchTo(gathered->context);

        ALLOCATIONS_FOREACH (row, gained)
            allocations_add(&gathered->rows, allocation_copy(row));
        MemoryContextSwitchTo(caller);
    } else if (!gathered && gained->count) {
        CapAttempt attempt = {.may_return = true};

        check_change(&(CapCheck){gained, GetActiveSnapshot()->curcid}, &attempt, true);
        if (attempt.outcome != CAPS_PASSED)
            cap_excess_raise(&attempt.excess);
    }
}

bool cap_guard_try(bool (*write)(void *), void *state, CapAttempt *attempt) {
    struct GainedRows gained = {CurrentMemoryContext, attempt->may_return}, *outer = gathered;
    volatile bool is_written;

    attempt->outcome = CAPS_PASSED;
    attempt->excess = (CapExcess){0};
    CommandCounterIncrement();
    CapCheck check = {&gained.rows, GetCurrentCommandId(false)};
    gathered = &gained;
    PG_TRY();
    is_written = write(state);
    PG_FINALLY();
    gathered = outer;
    PG_END_TRY();
    if (is_written && gained.rows.count)
        check_change(&check, attempt, false);
    return is_written && attempt->outcome == CAPS_PASSED;
}

bool cap_guard_is_trying(void) {
    return gathered != NULL;
}
