#include "workflow/cycle/standing_claims.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/query.h"
#include "pg/run_as.h"
#include "index/copies/added_bookings.h"
#include "reservation/reserve.h"

/* An endless job is taken to last so long, and any other endless booking twice as long. */
#define FAR_FUTURE (USECS_PER_DAY * 365 * 1000)

typedef struct EndlessReader {
    StandingClaims *claims;
    const IdList *released;
    Allocations rows;
} EndlessReader;

static void give_end(StandingClaims *claims, Allocation *row, int64 length) {
    if (row->during.end != INSTANT_MAX || row->during.start > END_TIMESTAMP - 2 * length)
        return;
    row->during.end = row->during.start + length;
    claims->has_endless = true;
}

/* The first column after the allocation's says whether it is a job's. */
static void take_row(void *state, TupleTableSlot *slot) {
    EndlessReader *reader = state;
    Scenario *ending = &reader->claims->ending;
    MemoryContext caller = MemoryContextSwitchTo(ending->added->context);
    Allocation row = allocation_in(slot);
    bool is_job = DatumGetBool(slot->tts_values[slot->tts_nvalid - 1]);

    if (id_list_find(reader->released, row.reservation) < 0) {
        give_end(reader->claims, &row, is_job ? FAR_FUTURE : 2 * FAR_FUTURE);
        allocations_add(&reader->rows, row);
        id_list_add(&ending->released, row.reservation);
        id_list_add(&ending->released_nodes, row.node_id);
    }
    MemoryContextSwitchTo(caller);
}

/* Each endless reservation is left out, and added again with an end. */
static void begin_scenario(StandingClaims *claims, const Question *question) {
    static SqlQuery endless = {
        "SELECT a.*, r.overruns_at IS NOT NULL FROM ("
        "  SELECT DISTINCT reservation FROM nodegroup.allocations"
        "  WHERE coalesce(upper(during), 'infinity') = 'infinity' AND NOT maintenance) e"
        " JOIN nodegroup.reservations r ON r.id = e.reservation"
        " JOIN nodegroup.allocations a ON a.reservation = r.id AND a.during && tstzrange($1, NULL)",
        {TIMESTAMPTZOID},
        .nested_loops = true};
    EndlessReader reader = {claims, &question->scenario.released};
    Scenario *ending = &claims->ending;
    MemoryContext caller = MemoryContextSwitchTo(
        AllocSetContextCreate(claims->context, "standing claims", ALLOCSET_DEFAULT_SIZES));

    ending->added = added_bookings_create(&ending->released);
    id_list_add_all(&ending->released, &question->scenario.released);
    id_list_add_all(&ending->released_nodes, &question->scenario.released_nodes);

    RunAs before = run_as_owner();
    query_stream(
        &endless,
        (QueryRun){.values = (Datum[]){TimestampTzGetDatum(question->now)}, .read_only = true},
        take_row, &reader);
    run_as_end(before);
    id_list_sort(&ending->released);
    id_list_sort(&ending->released_nodes);
    added_bookings_append(ending->added, (AddedBooking){.rows = reader.rows});
    MemoryContextSwitchTo(caller);
}

/* The claims of earlier jobs have no owner, and stay endless. */
static void copy_decisions(StandingClaims *claims, const AddedBookings *decided) {
    AddedBookings *copies = claims->ending.added;

    for (; claims->copied < decided->count; claims->copied++) {
        const AddedBooking *booking = &decided->items[claims->copied];

        added_bookings_append(copies, (AddedBooking){.rows = booking->rows});
        ALLOCATIONS_FOREACH (row, &copies->items[copies->count - 1].rows)
            if (booking->owner)
                give_end(claims, row, FAR_FUTURE);
    }
}

void standing_claims_add(StandingClaims *claims, const Question *question) {
    Question supposing = *question;
    WholeBooking booking = {0};

    if (!claims->ending.added)
        begin_scenario(claims, question);
    copy_decisions(claims, question->scenario.added);
    if (!claims->has_endless)
        return;

    supposing.scenario = claims->ending;
    Answer answer = place_request(&supposing);
    if (answer.verdict != VERDICT_FITS || answer.start < question->now + FAR_FUTURE / 2)
        return;
    reserve_take_answer(&supposing, &answer, &booking.reservation, &booking.rows);

    MemoryContext caller = MemoryContextSwitchTo(question->scenario.added->context);
    ALLOCATIONS_FOREACH (row, &booking.rows) {
        *row = allocation_copy(row);
        row->during.end = INSTANT_MAX;
    }
    MemoryContextSwitchTo(caller);
    added_bookings_append(question->scenario.added, (AddedBooking){.rows = booking.rows});
}

void standing_claims_forget_tables(StandingClaims *claims) {
    if (claims->ending.added)
        MemoryContextDelete(claims->ending.added->context);
    *claims = (StandingClaims){claims->context};
}
