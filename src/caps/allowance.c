#include "caps/allowance.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "index/copies/added_bookings.h"
#include "index/scan/overruns.h"
#include "request/request_stored.h"

bool bookings_are_hidden(void) {
    return check_enable_rls(extension_relation("reservations"), InvalidOid, true) == RLS_ENABLED ||
           check_enable_rls(extension_relation("allocations"), InvalidOid, true) == RLS_ENABLED;
}

void allowance_check_visible(const char *owner) {
    Oid role = get_role_oid(owner, true);

    if (bookings_are_hidden() && !(OidIsValid(role) && is_member_of_role(GetUserId(), role)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to ask for another owner"),
                errdetail("Row security may hide what that owner has booked."));
}

static void add_bookings(Supposed *supposed, UseReader *reader, const Scenario *scenario) {
    MemoryContext caller = MemoryContextSwitchTo(supposed->context);

    for (; supposed->booking_count < scenario->added->count; supposed->booking_count++) {
        const AddedBooking *booking = &scenario->added->items[supposed->booking_count];

        if (booking->owner)
            supposed_add(supposed, reader, &booking->rows,
                         &(Owned){caps_owner(reader->caps, booking->owner),
                                  request_stored_pooled(booking->request, booking->choice),
                                  .is_preemptible = request_stored_grace(booking->request,
                                                                         booking->choice) != NULL},
                         &scenario->released);
    }
    MemoryContextSwitchTo(caller);
}

/* A list of added bookings keeps the result, so that a cycle counts each of its decisions once. */
static Supposed *suppose(const Allowance *allowance, const Applicant *applicant,
                         const Scenario *scenario, UseReader *reader) {
    AddedBookings *added = scenario->added;
    bool is_kept = added && added_bookings_keeps(added, scenario) && !applicant->changed;
    Supposed *supposed = NULL, **kept = &supposed;

    if (is_kept) {
        kept = scenario->endings ? &scenario->endings->supposed : &added->supposed;
        supposed = *kept;
        *kept = NULL;
    }
    if (supposed && supposed->version != allowance->counts->version) {
        MemoryContextDelete(supposed->context);
        supposed = NULL;
    }
    if (!supposed) {
        supposed = supposed_create(allowance->counts, reader->claims.range);
        supposed->endings = scenario->endings;
        if (is_kept)
            MemoryContextSetParent(supposed->context, added->context);
        NG_FOREACH (id, scenario->released_nodes.items, scenario->released_nodes.count)
            supposed_read(supposed, reader, *id, &scenario->released);

        Allocations overruns = overruns_read(reader->claims.rows.snapshot, clock_now());
        supposed_add_overruns(supposed, reader, &overruns, &scenario->released);
    }

    IdList ended = endings_follow(scenario->endings, &supposed->endings_seen);
    NG_FOREACH (id, ended.items, ended.count)
        supposed_read(supposed, reader, *id, &scenario->released);
    if (added)
        add_bookings(supposed, reader, scenario);
    supposed_add(supposed, reader, &applicant->staying,
                 &(Owned){allowance->owner, .is_preemptible = applicant->is_preemptible},
                 &scenario->released);
    supposed_count(supposed, reader);
    return *kept = supposed;
}

static void count(Allowance *allowance, Caps *caps, Snapshot snapshot) {
    List *counters = NIL;
    ListCell *cell;

    foreach (cell, allowance->caps) {
        const Cap *cap = lfirst(cell);

        NG_FOREACH (quota, cap->quotas, cap->quota_count) {
            if (quota->bars_nodes)
                continue;
            if (!allowance->counts)
                allowance->counts = counts_at(caps, snapshot);
            counters =
                lappend(counters, counts_counter(allowance->counts, quota, allowance->owner));
        }
    }
    if (counters)
        counts_load(allowance->counts, snapshot);
    foreach (cell, counters)
        counts_settle(allowance->counts, lfirst(cell));
}

static List *heeded_caps(Caps *caps, int owner, const Applicant *applicant, bool is_idle) {
    const List *binding = caps_binding(caps, owner);
    bool heeds_limits =
        applicant->heeds == HEED_ALL_CAPS && (!is_idle || applicant->is_limited_when_idle);
    List *heeded = NIL;
    ListCell *cell;

    foreach (cell, binding) {
        Cap *cap = lfirst(cell);

        if ((cap->is_pool || heeds_limits) && cap_counts(cap, applicant->is_preemptible))
            heeded = lappend(heeded, cap);
    }
    return heeded;
}

static void read_change(Allowance *allowance, Caps *caps, const Applicant *applicant,
                        Snapshot snapshot, Instant now) {
    NodeUses *held = &allowance->held;
    UseReader reader;
    ListCell *cell;

    use_reader_open(&reader, caps, snapshot, (Span){now, INSTANT_MAX});
    allowance->is_change = true;
    allowance->joins_windows = applicant->joins_windows;
    allowance->recurs = applicant->recurs;
    *held = use_reader_reservation(&reader, applicant->changed, allowance->owner);
    allowance->staying =
        use_reader_uses(&reader, &applicant->staying,
                        &(Owned){allowance->owner, .is_preemptible = applicant->is_preemptible});
    allowance->capacities = NG_NEW(const Resources *, held->count);
    NG_FOREACH (use, held->items, allowance->counts ? held->count : 0)
        if (use == held->items || use->node != use[-1].node)
            allowance->capacities[use - held->items] = use_reader_former_capacity(
                &reader, &(UsedNode){.id = use->node}, use->reservation, (Span){now, INSTANT_MAX});
    use_reader_close(&reader);

    uint32 forgone = applicant->forgone_bars;
    foreach (cell, allowance->caps) {
        if (!cap_may_bar(lfirst(cell)) || cap_bars_nodes(lfirst(cell)))
            continue;

        KeptTime *kept = kept_time_read(caps, lfirst(cell), snapshot, applicant->changed,
                                        allowance->owner, &allowance->staying);
        if (kept->is_barred) {
            allowance->barred_count++;
            kept->is_barred = !(forgone & 1);
            forgone >>= 1;
        }
        allowance->kept_times = lappend(allowance->kept_times, kept);
    }
}

const Allowance *allowance_read(const Applicant *given, const Scenario *scenario, Snapshot snapshot,
                                Instant now) {
    Applicant *applicant = &(Applicant){0};
    Caps *caps = given->heeds == HEED_NO_CAPS ? NULL : caps_read();

    if (!caps)
        return NULL;

    Allowance *allowance = NG_NEW(Allowance, 1);
    bool supposes = scenario->released.count || (scenario->added && scenario->added->count) ||
                    (scenario->endings && scenario->endings->changed_nodes.count);
    UseReader reader;

    *applicant = *given;
    Assert(supposes || !applicant->changed);
    if (supposes)
        use_reader_open(&reader, caps, snapshot, (Span){now, INSTANT_MAX});
    if (applicant->keeps_preemptible)
        applicant->is_preemptible = use_reader_owned(&reader, applicant->changed)->is_preemptible;
    allowance->owner =
        applicant->changed
            ? use_reader_owned(&reader, applicant->changed)->owner
            : caps_owner(caps, applicant->owner ? applicant->owner
                                                : GetUserNameFromId(GetUserId(), false));
    if (allowance->owner >= 0)
        allowance->caps = heeded_caps(caps, allowance->owner, applicant, scenario->idle);
    if (!scenario->idle)
        count(allowance, caps, snapshot);
    if (allowance->counts)
        allowance->supposed = supposes ? suppose(allowance, applicant, scenario, &reader)
                                       : supposed_overruns(allowance->counts, snapshot);
    if (allowance->caps && applicant->changed)
        read_change(allowance, caps, applicant, snapshot, now);
    if (supposes)
        use_reader_close(&reader);
    return allowance->caps ? allowance : NULL;
}

const Tally *allowance_tally(const Allowance *allowance, const Quota *quota, const char *key) {
    Counts *counts = allowance->counts;

    return counts ? counts_tally(counts, counts_counter(counts, quota, allowance->owner), key)
                  : NULL;
}

UseProfile allowance_profile(const Allowance *allowance, const Quota *quota, const Tally *tally) {
    if (!tally)
        return (UseProfile){quota, tally_levels(&(Tally){quota, .origin = INSTANT_MIN}, NULL)};
    return (UseProfile){quota, supposed_levels(allowance->supposed, tally),
                        allowance->is_change ? tally_levels(tally, NULL) : (UseLevels){0}};
}

const Resources *allowance_capacity(const Allowance *allowance, int64 node) {
    size_t at = node_uses_find(&allowance->held, node);

    return at < allowance->held.count && allowance->held.items[at].node == node
               ? allowance->capacities[at]
               : NULL;
}

UseRuns allowance_runs(const Allowance *allowance, int64 node) {
    UseRuns counted = allowance->counts
                          ? supposed_runs(allowance->supposed, allowance->counts, node)
                          : (UseRuns){0};
    Spans staying = allowance->kept_times ? node_uses_times(&allowance->staying, node) : (Spans){0};
    UseRuns runs = {0};

    if (!staying.count)
        return counted;
    NG_FOREACH (run, counted.items, counted.count)
        use_runs_add(&runs, *run);
    NG_FOREACH (span, staying.items, staying.count)
        use_runs_add(&runs, (UseRun){NULL, *span, QUANTITY_ONE});
    return runs;
}

const KeptTime *allowance_kept_time(const Allowance *allowance, const Cap *cap) {
    ListCell *cell;

    foreach (cell, allowance->kept_times)
        if (((const KeptTime *)lfirst(cell))->cap == cap)
            return lfirst(cell);
    return NULL;
}
