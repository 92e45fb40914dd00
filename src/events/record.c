#include "events/record.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/base/sort.h"
#include "events/noted_rows.h"

/* What has been noted since the outermost scope began. */
typedef struct NotedChanges {
    SubTransactionId opener; /* Invalid while no scope is open. */
    MemoryContext context;
    size_t count, capacity;
    NotedRow *items;
} NotedChanges;

static NotedChanges noted;

/* The context is a child of the transaction's, and goes with that. */
static void end_transaction(XactEvent event, void *unused) {
    noted = (NotedChanges){0};
}

/* A subtransaction's descendants have higher numbers than it has. */
static void end_subtransaction(SubXactEvent event, SubTransactionId ended, SubTransactionId parent,
                               void *unused) {
    if (event != SUBXACT_EVENT_ABORT_SUB)
        return;
    while (noted.count && noted.items[noted.count - 1].subtransaction >= ended)
        noted.count--;
    if (noted.opener >= ended) {
        MemoryContextDelete(noted.context);
        noted = (NotedChanges){0};
    }
}

EventScope events_begin(void) {
    static bool is_listening;
    EventScope scope = {.first = noted.count, .is_outermost = !noted.opener};

    if (!is_listening) {
        RegisterXactCallback(end_transaction, NULL);
        RegisterSubXactCallback(end_subtransaction, NULL);
        is_listening = true;
    }
    if (scope.is_outermost) {
        noted.context = AllocSetContextCreate(TopTransactionContext, "nodegroup events",
                                              ALLOCSET_DEFAULT_SIZES);
        noted.opener = GetCurrentSubTransactionId();
    }
    return scope;
}

/* Call it in the context of the noted changes. */
static void note(NotedRow change) {
    Assert(noted.opener && CurrentMemoryContext == noted.context);
    change.reservation = change.row ? DatumGetInt64(change.row->values[RESERVATIONS_COLUMN_ID - 1])
                                    : change.allocation.reservation;
    change.action = "sql";
    change.number = noted.count;
    change.subtransaction = GetCurrentSubTransactionId();
    NG_PUSH(noted.items, noted.count, noted.capacity, change);
}

void events_note_reservation(TupleTableSlot *row, bool is_new) {
    MemoryContext caller = MemoryContextSwitchTo(noted.context);

    slot_getallattrs(row);
    note((NotedRow){.is_new = is_new, .row = reservation_row_copy(row)});
    MemoryContextSwitchTo(caller);
}

void events_note_allocation(TupleTableSlot *row, bool is_new) {
    MemoryContext caller = MemoryContextSwitchTo(noted.context);

    slot_getallattrs(row);
    note((NotedRow){.is_new = is_new, .allocation = allocation_in(row)});
    MemoryContextSwitchTo(caller);
}

void events_note_whole(TupleTableSlot *reservation, bool is_new) {
    events_note_reservation(reservation, is_new);

    MemoryContext caller = MemoryContextSwitchTo(noted.context);
    Allocations rows = allocations_read_latest(noted.items[noted.count - 1].reservation);
    ALLOCATIONS_FOREACH (row, &rows)
        note((NotedRow){.is_new = is_new, .allocation = *row});
    MemoryContextSwitchTo(caller);
}

/* Zero if the two belong to one event. */
static int compare_events(const NotedRow *a, const NotedRow *b) {
    return a->reservation != b->reservation ? NG_COMPARE(a->reservation, b->reservation)
                                            : strcmp(a->action, b->action);
}

static int compare_changes(const void *left, const void *right) {
    const NotedRow *a = left, *b = right;
    int order = compare_events(a, b);

    return order ? order : NG_COMPARE(a->number, b->number);
}

/* The scope is closed first, since a site's trigger on events may change reservations in turn. */
static void write_events(void) {
    NotedChanges changes = noted;

    noted = (NotedChanges){0};
    MemoryContextSetParent(changes.context, CurrentMemoryContext);

    MemoryContext per_event =
        AllocSetContextCreate(changes.context, "nodegroup event", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_event);
    ng_sort(changes.items, changes.count, sizeof(NotedRow), compare_changes);
    for (size_t first = 0, end = 0; first < changes.count; first = end) {
        while (end < changes.count && !compare_events(&changes.items[first], &changes.items[end]))
            end++;
        noted_rows_write_event(&changes.items[first], end - first);
        MemoryContextReset(per_event);
        CHECK_FOR_INTERRUPTS();
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(changes.context);
}

static bool belongs_to(const NotedRow *change, int64 reservation) {
    return change->reservation == reservation || reservation == EVERY_RESERVATION;
}

void events_end(EventScope scope, const char *action, int64 reservation) {
    Assert(noted.opener && scope.first <= noted.count);
    for (size_t i = scope.first; action && i < noted.count; i++)
        if (belongs_to(&noted.items[i], reservation))
            noted.items[i].action = action;
    if (scope.is_outermost)
        write_events();
}

void events_discard(EventScope scope) {
    events_discard_of(scope, EVERY_RESERVATION);
}

void events_discard_of(EventScope scope, int64 reservation) {
    size_t kept = scope.first;

    for (size_t i = scope.first; i < noted.count; i++) {
        noted.items[i].number = kept;
        if (!belongs_to(&noted.items[i], reservation))
            noted.items[kept++] = noted.items[i];
    }
    noted.count = kept;
    events_end(scope, NULL, 0);
}
