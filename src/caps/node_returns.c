#include "caps/node_returns.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "caps/uses.h"

/* Whether the reservation has the node at any time from now on. */
static bool has_node(Snapshot snapshot, int64 reservation, int64 id) {
    ClaimReader reader;

    claim_reader_open(&reader, snapshot, (Span){clock_now(), INSTANT_MAX});
    ClaimedNode node = claim_reader_node(&reader, id);
    claim_reader_close(&reader);
    NG_FOREACH (claim, node.holder.claims.items, node.holder.claims.count)
        if (claim->reservation == reservation && claim->during.end > clock_now())
            return true;
    return false;
}

/* Only a reservation that would count a former capacity for ever has a return to note. */
static void note_node(const NodeUse *uses, size_t count, Snapshot latest, Snapshot before) {
    NodePast past = node_past_read(latest, uses->node, false);

    for (size_t first = 0, end = 0; past.count && first < count; first = end) {
        int64 reservation = uses[first].reservation;
        Instant since = clock_now();

        for (; end < count && uses[end].reservation == reservation; end++)
            since = Min(since, uses[end].during.start);
        if (node_past_capacity(&past, reservation, (Span){INSTANT_MAX, INSTANT_MAX}) &&
            !has_node(before, reservation, uses->node))
            node_past_note_return(reservation, uses->node, since);
    }
}

void node_returns_note(const Allocations *gained, CommandId first_command) {
    UseReader reader;
    IdList nodes = {0};

    CommandCounterIncrement();
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    SnapshotData before = *latest;
    before.curcid = first_command;
    use_reader_open(&reader, NULL, latest, (Span){clock_now(), INSTANT_MAX});
    NodeUses uses = use_reader_uses(&reader, gained, &(Owned){0});
    use_reader_close(&reader);
    NG_FOREACH (use, uses.items, uses.count)
        id_list_add(&nodes, use->node);
    id_list_sort(&nodes);
    nodes = node_past_resized(latest, &nodes);

    MemoryContext per_node =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup returns", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_node);
    NG_FOREACH (id, nodes.items, nodes.count) {
        size_t first = node_uses_find(&uses, *id), end = node_uses_find(&uses, *id + 1);

        note_node(&uses.items[first], end - first, latest, &before);
        MemoryContextReset(per_node);
        ng_check_interrupts();
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(per_node);
    UnregisterSnapshot(latest);
}
