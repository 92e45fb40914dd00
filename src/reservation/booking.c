#include "reservation/booking.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/subtransaction.h"
#include "reservation/guard.h"
#include "reservation/node_locks.h"

/* Past so many ways round locked nodes, waiting is the better bet. */
#define MAX_DETOURS 200

/* The tries that are made under one snapshot. */
typedef struct BookingRound {
    const Booker *booker;
    bool creates_reservation;
    BookingChange change;
    Allocations claimed; /* The rows whose nodes must be locked. */
    LockAttempt locks;
    LockOutcome outcome;
} BookingRound;

static bool gives_back(const BookingChange *change) {
    return change->given_back.start < change->given_back.end;
}

static void list_claimed(BookingRound *round) {
    const BookingChange *change = &round->change;

    round->claimed = (Allocations){0};
    if (gives_back(change) && change->given_back.end != INSTANT_MAX)
        round->claimed = ledger_far_ends(round->booker->reservation->id, change->given_back);
    ALLOCATIONS_FOREACH (row, &change->prolonged)
        allocations_add(&round->claimed, *row);
    ALLOCATIONS_FOREACH (row, &change->added)
        allocations_add(&round->claimed, *row);
}

/* False if the nodes could not be locked. The steps that may have to wait come before that. */
static bool write_change(void *state) {
    BookingRound *round = state;
    BookingChange *change = &round->change;
    Reservation *reservation = round->booker->reservation;

    if (round->creates_reservation)
        reservation->id = ledger_insert_reservation(reservation);
    if (gives_back(change))
        ledger_trim(reservation->id, change->given_back, &change->given_back_on);

    round->locks = (LockAttempt){.snapshot = GetActiveSnapshot(),
                                 .minds_bookings = round->booker->chooses_nodes};
    round->outcome =
        round->claimed.count ? node_locks_try(&round->claimed, &round->locks) : LOCKS_TAKEN;
    if (round->outcome != LOCKS_TAKEN)
        return false;

    if (round->claimed.count > change->prolonged.count + change->added.count)
        ledger_split(reservation->id, change->given_back);
    if (change->prolonged.count)
        ledger_prolong(reservation->id, change->prolonged.items[0].during);
    if (change->added.count)
        ledger_insert_allocations(reservation->id, &change->added);
    /* In replica mode no trigger has called the guard. */
    if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA) {
        ALLOCATIONS_FOREACH (row, &round->claimed)
            row->reservation = reservation->id;
        guard_admit(&round->claimed);
    }
    /* This update is also what a concurrent change above READ COMMITTED fails to serialize on. */
    if (!round->creates_reservation)
        ledger_update_during(reservation->id);
    return true;
}

/* Always false, so that the subtransaction gives up any lock that the wait has brought. */
static bool await_rival(void *rival) {
    node_locks_await(*(Rival *)rival);
    return false;
}

/* Leaves how it ended in `round->outcome`. False if there is no way. */
static bool run_round(BookingRound *round) {
    const Booker *booker = round->booker;
    IdList avoided = {0};
    Rival first_rival = {0};

    for (int detours = 0; detours <= (booker->chooses_nodes ? MAX_DETOURS : 0); detours++) {
        round->change = (BookingChange){0};
        if (!booker->decide(booker->state, &avoided, &round->change)) {
            if (!detours)
                return false;
            break;
        }
        list_claimed(round);
        if (round->claimed.count)
            subtransaction_try(write_change, round);
        else
            write_change(round);
        if (round->outcome != LOCKS_CONTESTED)
            return true;
        first_rival = detours ? first_rival : round->locks.rival;
        id_list_add_all(&avoided, &round->locks.contested_nodes);
    }
    subtransaction_try(await_rival, &first_rival);
    return true;
}

bool booking_run(const Booker *booker) {
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext context =
        AllocSetContextCreate(caller, "nodegroup booking", ALLOCSET_DEFAULT_SIZES);
    bool creates_reservation = !booker->reservation->id;

    for (;;) {
        BookingRound round = {.booker = booker, .creates_reservation = creates_reservation};

        CHECK_FOR_INTERRUPTS();
        CommandCounterIncrement();
        MemoryContextSwitchTo(context);
        PushCopiedSnapshot(booker->chooses_nodes ? GetTransactionSnapshot() : GetLatestSnapshot());
        UpdateActiveSnapshotCommandId();
        bool has_way = run_round(&round);
        PopActiveSnapshot();
        MemoryContextSwitchTo(caller);

        if (!has_way || round.outcome == LOCKS_TAKEN)
            return has_way;
        if (round.outcome == LOCKS_OUTDATED && booker->chooses_nodes && IsolationUsesXactSnapshot())
            ereport(
                ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access due to a concurrent change of the chosen nodes"),
                errhint("The transaction might succeed if retried."));
        MemoryContextReset(context);
    }
}
