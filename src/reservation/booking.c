#include "reservation/booking.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "index/frontier.h"
#include "reservation/held_groups.h"
#include "reservation/ledger.h"
#include "reservation/node_locks.h"

/* Past so many ways round locked nodes, waiting is the better bet. */
#define MAX_DETOURS 200

typedef enum Outcome {
    BOOKED,
    NO_WAY,
    LOCKED,   /* others hold some of the nodes */
    OUTDATED, /* what the decision rested on has changed */
} Outcome;

typedef struct Round {
    const Booker *booker;
    Snapshot snapshot;
    Allocations rows;
    NodeIds avoided;
    int64 awaited; /* the first node that was found locked */
} Round;

/* The callee's locks and writes stay only if it returns BOOKED. */
static Outcome in_subtransaction(Outcome (*callee)(void *), void *state) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    volatile Outcome outcome = NO_WAY;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    outcome = callee(state);
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        ErrorData *error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
        MemoryContextSwitchTo(context);
        CurrentResourceOwner = owner;
        ReThrowError(error);
    }
    PG_END_TRY();

    if (outcome == BOOKED)
        ReleaseCurrentSubTransaction();
    else
        RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return outcome;
}

static bool is_any_in_held_group(Truth *truth, const NodeIds *ids) {
    Allocations holders = {0};
    HeldGroups groups = {0};

    truth_group_holders(truth, &holders);
    ALLOCATIONS_FOREACH (holder, &holders) {
        TrueNode its_node = truth_node(truth, holder->node_id);
        held_groups_add(&groups, holder, &its_node);
    }
    for (size_t i = 0; i < ids->count && holders.count; i++)
        if (held_groups_around(&groups, truth_node(truth, ids->items[i]).properties))
            return true;
    return false;
}

/* Whether bookings that the decision did not see have come to bear on the nodes. */
static bool has_news(const Round *round, const NodeIds *ids) {
    Allocations found = {0};
    Truth truth;
    bool news = false;

    truth_open(&truth, allocations_range(&round->rows));
    truth.unseen_by = round->snapshot;
    if (!frontier_equals(frontier_of(round->snapshot), frontier_of(truth.rows.snapshot))) {
        for (size_t i = 0; i < ids->count && !found.count; i++)
            truth_allocations(&truth, ids->items[i], &found);
        news = found.count || is_any_in_held_group(&truth, ids);
    }
    truth_close(&truth);
    return news;
}

static void avoid(Round *round, const NodeIds *ids) {
    for (size_t i = 0; i < ids->count; i++)
        node_ids_add(&round->avoided, ids->items[i]);
}

static Outcome attempt(void *state) {
    Round *round = state;
    NodeIds held = {0};

    if (round->booker->prepare)
        round->booker->prepare(round->booker->state, &round->rows);
    NodeIds ids = held_groups_nodes_concerned(&round->rows);
    if (!node_locks_try(&ids, round->snapshot, &held))
        return OUTDATED;
    if (held.count) {
        round->awaited = round->awaited ? round->awaited : held.items[0];
        avoid(round, allocations_hold_groups(&round->rows) ? &ids : &held);
        return LOCKED;
    }
    if (has_news(round, &ids))
        return OUTDATED;
    ledger_insert_allocations(&round->rows, &ids);
    return BOOKED;
}

static Outcome await_holder(void *state) {
    Round *round = state;

    node_locks_take(&(NodeIds){1, 1, &round->awaited});
    return LOCKED;
}

static Outcome run_round(Round *round) {
    const Booker *booker = round->booker;
    Outcome outcome = NO_WAY;

    for (int detours = 0; detours <= MAX_DETOURS; detours++) {
        round->rows = (Allocations){0};
        if (!booker->decide(booker->state, round->snapshot, &round->avoided, &round->rows))
            break;
        outcome = in_subtransaction(attempt, round);
        if (outcome != LOCKED)
            break;
    }
    return outcome == LOCKED ? in_subtransaction(await_holder, round) : outcome;
}

bool booking_run(const Booker *booker) {
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext context =
        AllocSetContextCreate(caller, "nodegroup booking", ALLOCSET_DEFAULT_SIZES);

    for (;;) {
        CHECK_FOR_INTERRUPTS();
        CommandCounterIncrement();
        MemoryContextSwitchTo(context);
        PushCopiedSnapshot(GetTransactionSnapshot());
        UpdateActiveSnapshotCommandId();
        Outcome outcome = run_round(&(Round){booker, GetActiveSnapshot()});
        PopActiveSnapshot();
        MemoryContextSwitchTo(caller);

        if (outcome == BOOKED || outcome == NO_WAY)
            return outcome == BOOKED;
        if (outcome == OUTDATED && IsolationUsesXactSnapshot())
            ereport(
                ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access due to a concurrent change of the chosen nodes"),
                errhint("The transaction might succeed if retried."));
        MemoryContextReset(context);
    }
}

typedef struct Undone {
    void (*action)(void *state);
    void *state;
} Undone;

static Outcome run_undone(void *state) {
    const Undone *undone = state;

    undone->action(undone->state);
    return NO_WAY;
}

void booking_undone(void (*action)(void *state), void *state) {
    in_subtransaction(run_undone, &(Undone){action, state});
}
