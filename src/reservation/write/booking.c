#include "reservation/write/booking.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/subtransaction.h"
#include "index/claim_reader.h"
#include "index/copies/intents.h"
#include "caps/cap_guard.h"
#include "reservation/write/displace.h"
#include "reservation/write/guard.h"
#include "reservation/write/node_locks.h"

/* After so many decisions that avoid locked nodes, a booker waits for them instead. */
#define MAX_RETRIES 200

/* After so many, it is quicker to look through the table for all nodes that are locked. */
#define RETRIES_BEFORE_SCAN 4

/* The tries that are made under one snapshot. */
typedef struct BookingRound {
    const Booker *booker;
    bool creates_reservation;
    IdList intended; /* The nodes that others have announced. They may never lock them. */
    IdList locked;   /* The nodes that others are known to have locked. */
    BookingChange change;
    Allocations claimed; /* The rows whose nodes must be locked. */
    bool splits;         /* Some are the far ends of rows that are cut in two. */
    LockAttempt locks;
    ItemPointerData busy_row; /* If valid, an allocation of ours that is locked. */
    int64 busy_victim;        /* If not zero, a victim that is locked. */
    LockOutcome outcome;
    CapAttempt caps;
    CapLocks *awaited; /* Those that were waited for, which are held until the round ends. */
} BookingRound;

void booking_give_up_node(BookingChange *change, int64 node, Instant since) {
    Cut *cut = NULL;
    ListCell *cell;

    foreach (cell, change->cuts)
        if (((Cut *)lfirst(cell))->during.start == since)
            cut = lfirst(cell);
    if (!cut) {
        cut = NG_NEW(Cut, 1);
        cut->during = (Span){since, INSTANT_MAX};
        change->cuts = lappend(change->cuts, cut);
    }
    id_list_add(&cut->nodes, node);
}

/* The time in which rows that exist are cut or handed over. It is empty if none is. */
static Span rewritten_span(const BookingChange *change) {
    Span span = {change->past_owner ? INSTANT_MIN : INSTANT_MAX, INSTANT_MAX};
    ListCell *cell;

    foreach (cell, change->cuts)
        span.start = Min(span.start, ((const Cut *)lfirst(cell))->during.start);
    return span;
}

static void claim_all(BookingRound *round, Allocations rows) {
    ALLOCATIONS_FOREACH (row, &rows)
        allocations_add(&round->claimed, *row);
}

/* The guard would let a victim stay past its notice, if only a job's plan awaits its nodes. */
static void check_not_outstaying(const Reservation *reservation, const Allocations *rows) {
    if (!reservation || !reservation->is_displaced)
        return;
    ALLOCATIONS_FOREACH (row, rows)
        if (row->during.end > reservation->during.end)
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("reservation %lld has been displaced, and cannot end any later",
                           (long long)reservation->id),
                    errhint("Make a new reservation."));
}

static void list_claimed(BookingRound *round) {
    BookingChange *change = &round->change;
    int64 reservation = round->booker->reservation ? round->booker->reservation->id : 0;
    ListCell *cell;

    round->claimed = (Allocations){0};
    foreach (cell, change->cuts)
        if (((const Cut *)lfirst(cell))->during.end != INSTANT_MAX)
            claim_all(round, ledger_far_ends(reservation, lfirst(cell)));
    round->splits = round->claimed.count > 0;
    if (change->past_owner)
        claim_all(round, ledger_running_ends(reservation, clock_now()));
    claim_all(round, change->prolonged);
    if (change->added.count)
        claim_reader_set_turnarounds(GetActiveSnapshot(), &change->added);
    claim_all(round, change->added);
    foreach (cell, change->wholes)
        claim_all(round, ((WholeBooking *)lfirst(cell))->rows);
    check_not_outstaying(round->booker->reservation, &round->claimed);
}

static void write_wholes(BookingRound *round) {
    Allocations rows = {0};
    ListCell *cell;

    ledger_put_reservations(round->change.wholes);
    foreach (cell, round->change.wholes) {
        WholeBooking *whole = lfirst(cell);

        ALLOCATIONS_FOREACH (row, &whole->rows) {
            row->reservation = whole->reservation.id;
            allocations_add(&rows, *row);
        }
    }
    ledger_insert_allocations(0, &rows);
    if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
        guard_admit(&rows);
}

/* False if the nodes could not be locked. The steps that may have to wait come before that. */
static bool write_rows(void *state) {
    BookingRound *round = state;
    BookingChange *change = &round->change;
    Reservation *reservation = round->booker->reservation;
    Span rewritten = rewritten_span(change);
    ListCell *cell;

    if (round->creates_reservation)
        reservation->id = ledger_insert_reservation(reservation);
    if (change->new_owner)
        ledger_update_owner(reservation->id, change->new_owner);
    if (change->pooled)
        ledger_update_pooled(reservation->id, change->pooled);
    if (change->sets_grace)
        ledger_update_grace(reservation->id, change->grace);
    if (change->amended)
        ledger_update_request(change->amended);
    if (change->victims.count) {
        round->outcome = displace_try(&change->victims, &round->busy_victim);
        if (round->outcome != LOCKS_TAKEN)
            return false;
    }
    if (rewritten.start < rewritten.end) {
        round->outcome = LOCKS_CONTESTED;
        if (!ledger_try_lock_allocations(reservation->id, rewritten, &round->busy_row))
            return false;
        intents_note_release(clock_now());
    }
    foreach (cell, change->cuts)
        ledger_trim(reservation->id, lfirst(cell));

    round->locks = (LockAttempt){.snapshot = GetActiveSnapshot(),
                                 .minds_bookings = round->booker->chooses_nodes};
    round->outcome =
        round->claimed.count ? node_locks_try(&round->claimed, &round->locks) : LOCKS_TAKEN;
    if (round->outcome != LOCKS_TAKEN)
        return false;
    if (change->wholes)
        write_wholes(round);
    if (!reservation)
        return true;

    foreach (cell, change->cuts)
        if (round->splits)
            ledger_split(reservation->id, lfirst(cell));
    if (change->past_owner)
        ledger_close_past(reservation->id, clock_now(), change->past_owner);
    if (change->prolonged.count)
        ledger_prolong(reservation->id, &change->prolonged);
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

/* Whether a reservation that exists gets new rows. */
static bool may_return(const BookingRound *round) {
    ListCell *cell;

    foreach (cell, round->change.wholes)
        if (((const WholeBooking *)lfirst(cell))->reused)
            return true;
    return round->change.added.count && !round->creates_reservation;
}

static bool write_change(void *state) {
    BookingRound *round = state;

    round->caps.may_return = may_return(round);
    return cap_guard_try(write_rows, round, &round->caps);
}

/* Always false, so that the subtransaction gives up any lock that the wait has brought. */
static bool await_rival(void *state) {
    BookingRound *round = state;

    if (round->busy_victim)
        displace_await(round->busy_victim);
    else if (ItemPointerIsValid(&round->busy_row))
        ledger_lock_allocation(&round->busy_row);
    else
        node_locks_await(round->locks.rival);
    return false;
}

static bool decide_avoiding(BookingRound *round, const IdList *avoided) {
    round->change = (BookingChange){0};
    return round->booker->decide(round->booker->state, avoided, &round->change);
}

/* Intents are heeded only while that is possible, since nobody may be there to wait for. */
static bool decide(BookingRound *round) {
    if (round->intended.count) {
        id_list_add_all(&round->intended, &round->locked);
        if (decide_avoiding(round, &round->intended))
            return true;
        round->intended.count = 0;
    }
    return decide_avoiding(round, &round->locked);
}

/* Pushes the round's snapshot, and makes the first decision under it. False if there is no way. */
static bool begin_round(BookingRound *round) {
    const Booker *booker = round->booker;

    PushCopiedSnapshot(booker->chooses_nodes ? GetTransactionSnapshot() : GetLatestSnapshot());
    UpdateActiveSnapshotCommandId();
    if (booker->chooses_nodes) {
        round->caps = (CapAttempt){GetActiveSnapshot(), caps_version()};
        clock_advance(intents_last_release());
    }
    if (booker->takes_turns)
        round->intended = intents_of_others(IsolationUsesXactSnapshot() ? GetLatestSnapshot()
                                                                        : GetActiveSnapshot());
    return decide(round);
}

/* The snapshot is taken within the turn, so that it shows all whose intents have lapsed. */
static bool begin_round_in_turn(BookingRound *round) {
    volatile bool has_way;

    intents_begin_turn();
    PG_TRY();
    {
        has_way = begin_round(round);
        if (has_way) {
            IdList chosen = allocations_nodes(&round->change.added);
            intents_announce(&chosen);
        }
    }
    PG_FINALLY();
    intents_end_turn();
    PG_END_TRY();
    return has_way;
}

/*
 * Bookers under one cap queue for its lock, and keep it for their next round. Were they only to
 * wait for its holder, all of them would decide again each time that one commits.
 */
static void await_caps(BookingRound *round) {
    CapLocks *awaited = round->awaited;
    size_t size = round->caps.locks.count * sizeof(CapLock);

    cap_locks_release(awaited);
    cap_locks_take(&round->caps.locks, true);
    awaited->items = memcpy(repalloc(awaited->items, size), round->caps.locks.items, size);
    awaited->count = round->caps.locks.count;
    round->outcome = LOCKS_CONTESTED;
}

/* Writes the decision or another as good, or else waits. `round->outcome` says how it ended. */
static void finish_round(BookingRound *round) {
    Rival first_rival = {0};

    for (int retries = 0;; retries++) {
        list_claimed(round);
        subtransaction_try(write_change, round);
        if (round->caps.outcome == CAPS_CONTESTED)
            break;
        if (round->caps.outcome == CAPS_OUTDATED)
            round->outcome = LOCKS_OUTDATED;
        if (round->outcome != LOCKS_CONTESTED)
            return;
        first_rival = retries ? first_rival : round->locks.rival;
        if (!round->booker->chooses_nodes || ItemPointerIsValid(&round->busy_row) ||
            round->change.victims.count || retries == MAX_RETRIES)
            break;
        id_list_add_all(&round->locked, &round->locks.contested_nodes);
        if (retries == RETRIES_BEFORE_SCAN)
            node_locks_list_all(&round->locked);
        if (!decide(round))
            break;
    }
    if (round->caps.outcome == CAPS_CONTESTED) {
        await_caps(round);
    } else {
        cap_locks_release(round->awaited);
        round->locks.rival = first_rival;
        subtransaction_try(await_rival, round);
    }

    /* The wait may have been long, and nothing is booked in the past. */
    if (round->booker->chooses_nodes)
        clock_advance(GetCurrentTimestamp());
}

bool booking_run(const Booker *booker) {
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext context =
        AllocSetContextCreate(caller, "nodegroup booking", ALLOCSET_DEFAULT_SIZES);
    bool creates_reservation = booker->reservation && !booker->reservation->id;
    CapLocks awaited = {.items = palloc(sizeof(CapLock))};

    for (;;) {
        BookingRound round = {
            .booker = booker, .creates_reservation = creates_reservation, .awaited = &awaited};

        CHECK_FOR_INTERRUPTS();
        CommandCounterIncrement();
        MemoryContextSwitchTo(context);
        bool has_way = booker->takes_turns ? begin_round_in_turn(&round) : begin_round(&round);
        if (has_way)
            finish_round(&round);
        PopActiveSnapshot();
        MemoryContextSwitchTo(caller);

        if (round.caps.outcome == CAPS_EXCEEDED && !booker->only_tries)
            cap_excess_raise(&round.caps.excess);
        if (!has_way || round.outcome == LOCKS_TAKEN) {
            cap_locks_release(&awaited);
            return has_way && round.caps.outcome == CAPS_PASSED;
        }
        if (round.outcome == LOCKS_OUTDATED && booker->chooses_nodes && IsolationUsesXactSnapshot())
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("could not serialize access due to a concurrent change of %s",
                           round.caps.outcome == CAPS_OUTDATED ? "what a limit or a pool counts"
                                                               : "the chosen nodes"),
                    errhint("The transaction might succeed if retried."));
        MemoryContextReset(context);
    }
}

bool booking_try(BookingChange change) {
    BookingRound round = {.booker = &(Booker){0}, .change = change};

    list_claimed(&round);
    return subtransaction_try(write_change, &round);
}
