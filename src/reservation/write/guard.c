#include "reservation/write/guard.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "index/claim_reader.h"
#include "caps/cap_guard.h"
#include "reservation/write/device_filling.h"
#include "reservation/write/node_locks.h"
#include "reservation/write/row_security.h"

typedef struct Guard {
    ClaimReader after, before; /* The tables with and without the running statement's writes. */
    SnapshotData before_snapshot;
    HeldGroups groups; /* Those that the added rows hold. */
    IdList unfilled;   /* The nodes on which added rows lack devices. */
} Guard;

static const char *reason_for(const Violation *violation) {
    switch (violation->cause) {
    case VIOLATION_UNAVAILABLE:
        return "It is not available.";
    case VIOLATION_CAPACITY:
        return psprintf("More %s would be booked than the node has.", violation->term);
    case VIOLATION_NO_DEVICE:
        return psprintf("Its device \"%s\" of %s does not exist or is not available.",
                        violation->device, violation->term);
    case VIOLATION_DEVICE_FULL:
        return psprintf("More than all of its device \"%s\" of %s would be booked.",
                        violation->device, violation->term);
    default:
        return violation->claim->kind == CLAIM_GROUP
                   ? "Another reservation uses a group that it would hold exclusively."
               : violation->claim->kind == CLAIM_EXCLUSIVE
                   ? "It cannot be held exclusively: it is booked or closed at that time."
                   : "It is closed for maintenance or held exclusively at that time.";
    }
}

/* Names a reservation that has a part in the violation, if the caller may see one. */
static const char *obstacle_to(const Holder *holder, const Violation *violation) {
    Claims suspects =
        violation->cause == VIOLATION_CAPACITY || violation->cause == VIOLATION_DEVICE_FULL
            ? holder->claims
            : claims_that_may_cause(holder, violation->cause);

    NG_FOREACH (other, suspects.items, suspects.count) {
        Span during = violation_caused_by(violation, other);

        if (during.start >= during.end ||
            (violation->term && resources_amount(&other->amount, violation->term) <= 0) ||
            (violation->device &&
             !device_shares_amount(&other->devices,
                                   &(DeviceShare){violation->term, violation->device})))
            continue;

        const char *name = row_security_describe(other->source);
        if (!name)
            continue;
        if (during.start >= other->during.end)
            return psprintf("\nIn the way: the turnaround of %s, until %s.", name,
                            timestamptz_to_str(claim_held_span(other).end));
        return psprintf("\nIn the way: %s, from %s.%s", name,
                        timestamptz_to_str(other->during.start),
                        during.start >= violation->claim->during.end
                            ? " The node's turnaround must be over by then."
                            : "");
    }
    return "";
}

static __attribute__((noreturn)) void refuse(const Holder *holder, const Violation *violation) {
    const Allocation *row = violation->claim->source;

    if (violation->cause == VIOLATION_REMOVED)
        ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
                errmsg("there is no node \"%s\" with id %lld", row->node, (long long)row->node_id),
                errhint("Leave node_id out, and it is looked up."));

    const char *obstacle = obstacle_to(holder, violation);
    ereport(ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("node \"%s\" has no room for reservation %lld from %s", row->node,
                   (long long)row->reservation, timestamptz_to_str(row->during.start)),
            errdetail("%s%s", reason_for(violation), obstacle),
            errhint("nodegroup.reserve finds nodes and times that have room."));
}

/* History may lie on a node that is now gone, renamed or drained, or whose devices have changed. */
static bool is_only_history(const Violation *violation) {
    return (violation->cause == VIOLATION_REMOVED || violation->cause == VIOLATION_UNAVAILABLE ||
            violation_is_of_devices(violation)) &&
           violation->during.end <= clock_now();
}

/* Raises the first violation that the running statement has brought about. */
static void refuse_if_new(Guard *guard, int64 node_id, const Occupancy *after,
                          const Violations *violations) {
    if (!guard->before.context) {
        MemoryContext caller = MemoryContextSwitchTo(guard->after.context);
        guard->before_snapshot = *guard->after.rows.snapshot;
        guard->before_snapshot.curcid = GetActiveSnapshot()->curcid;
        claim_reader_open(&guard->before, &guard->before_snapshot, guard->after.range);
        MemoryContextSwitchTo(caller);
    }

    ClaimedNode node = claim_reader_node(&guard->before, node_id);
    node.holder.capacity = after->holder->capacity;
    node.holder.devices = after->holder->devices;

    Occupancy before = occupancy_of(&node.holder);
    NG_FOREACH (violation, violations->items, violations->count) {
        bool is_of_devices = violation_is_of_devices(violation);

        if (is_only_history(violation) ||
            (is_of_devices ? occupancy_is_same_with_devices : occupancy_is_same)(&before, after,
                                                                                 violation->during))
            continue;
        if (!is_of_devices || violation->device)
            refuse(after->holder, violation);

        MemoryContext caller = MemoryContextSwitchTo(guard->after.context);
        id_list_add(&guard->unfilled, node_id);
        MemoryContextSwitchTo(caller);
    }
}

/* `rows` are the added ones that lie on the node. There are none if it is only in their group. */
static void check_node(Guard *guard, int64 id, const Allocation *rows, size_t count) {
    ClaimedNode node = claim_reader_node(&guard->after, id);
    Claims examined = {0};

    if (!node.allocations.count)
        return;
    NG_FOREACH (row, rows, count) {
        claims_add(&examined, allocation_claim(row));
        if (node.name && strcmp(node.name, row->node) != 0 && row->during.end > clock_now())
            node.holder.exists = false;
    }
    held_groups_add_claims(&guard->groups, node.properties, &examined);

    Occupancy occupancy = occupancy_of(&node.holder);
    Violations violations = claims_check(&occupancy, &examined);
    if (violations.count)
        refuse_if_new(guard, id, &occupancy, &violations);
}

static int compare_by_node(const void *left, const void *right) {
    const Allocation *a = left, *b = right;

    if (a->node_id != b->node_id)
        return a->node_id > b->node_id ? 1 : -1;
    return (a->reservation > b->reservation) - (a->reservation < b->reservation);
}

void guard_admit(Allocations *added) {
    Guard guard = {0};
    size_t next = 0;

    if (!added->count)
        return;
    ng_sort(added->items, added->count, sizeof(Allocation), compare_by_node);

    /* Whoever booked these nodes before has now committed, so a new snapshot sees it all. */
    IdList locked = node_locks_take(added);
    CommandCounterIncrement();
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    claim_reader_open(&guard.after, latest, allocations_held_range(added));
    ALLOCATIONS_FOREACH (row, added)
        if (row->exclusive_groups.count)
            held_groups_add(&guard.groups, row,
                            claim_reader_properties(&guard.after, row->node_id));

    MemoryContext per_node =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup guard", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_node);
    NG_FOREACH (id, locked.items, locked.count) {
        size_t first = next;

        while (next < added->count && added->items[next].node_id == *id)
            next++;
        check_node(&guard, *id, &added->items[first], next - first);
        MemoryContextReset(per_node);
    }
    Assert(next == added->count);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(per_node);

    if (guard.before.context)
        claim_reader_close(&guard.before);
    claim_reader_close(&guard.after);
    UnregisterSnapshot(latest);

    /* The update that gives them devices comes through here again. */
    id_list_sort(&guard.unfilled);
    NG_FOREACH (id, guard.unfilled.items, guard.unfilled.count)
        devices_fill_node(*id, false);
    cap_guard_admit(added);
}
