/* The triggers that bring every change to the record, except the rows that a restore loads. */
#include "events/record.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/foreign_key.h"
#include "tables/nodes/node_tables.h"
#include "index/scan/rows.h"
#include "index/view.h"
#include "events/event.h"
#include "events/noted_rows.h"

/* A change in whether, or why, a node is closed. A reason may be NULL. */
typedef struct NodeClosure {
    EventNode node;
    bool was_available, is_available;
    const char *old_reason, *reason;
} NodeClosure;

/* NULL if there is nothing to record. The table is checked once for each statement. */
static TriggerData *trigger_on(FunctionCallInfo fcinfo, const char *table) {
    if (!fcinfo->flinfo->fn_extra)
        fcinfo->flinfo->fn_extra = trigger_call_on(fcinfo, extension_relation(table));
    return restore_or_replication_is_loading() ? NULL : (TriggerData *)fcinfo->context;
}

/* The same for a table of the index, which raises if its columns have been altered. */
static TriggerData *trigger_on_indexed(FunctionCallInfo fcinfo, IndexTable table) {
    Tables tables;

    view_lock_tables(&tables);
    TriggerData *trigger = trigger_call_on(fcinfo, tables.identity.tables[table]);
    return restore_or_replication_is_loading() ? NULL : trigger;
}

static bool column_differs(const TupleTableSlot *old, const TupleTableSlot *new, int column) {
    return !row_has_value(old, column, new->tts_values[column - 1], new->tts_isnull[column - 1]);
}

static bool differs_beyond(TupleTableSlot *old, TupleTableSlot *new, int ignored_column) {
    slot_getallattrs(old);
    slot_getallattrs(new);
    for (int column = 1; column <= old->tts_nvalid; column++)
        if (column != ignored_column && column_differs(old, new, column))
            return true;
    return false;
}

/* As a row's trigger, this fires before the foreign key takes a deleted one's allocations away. */
PG_FUNCTION_INFO_V1(nodegroup_record_reservations);
Datum nodegroup_record_reservations(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, "reservations");

    if (!trigger)
        return PointerGetDatum(NULL);
    if (!TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
        trigger_call_refuse();

    EventScope scope = events_begin();
    TupleTableSlot *row = trigger->tg_trigslot;
    if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event)) {
        events_note_reservation(row, true);
    } else if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event)) {
        events_note_whole(row, false);
    } else if (differs_beyond(row, trigger->tg_newslot, RESERVATIONS_COLUMN_HOLDS_NAME)) {
        events_note_reservation(row, false);
        events_note_reservation(trigger->tg_newslot, true);
    }
    events_end(scope, NULL, 0);
    return PointerGetDatum(NULL);
}

/* The renaming of a node changes no reservation. */
static void note_updated_allocations(const TriggerData *trigger) {
    TransitionRows before = trigger_call_rows(trigger, trigger->tg_oldtable);
    TransitionRows after = trigger_call_rows(trigger, trigger->tg_newtable);

    while (trigger_call_next_row(&before) && trigger_call_next_row(&after)) {
        if (differs_beyond(before.row, after.row, ALLOCATIONS_COLUMN_NODE)) {
            events_note_allocation(before.row, false);
            events_note_allocation(after.row, true);
        }
    }
    trigger_call_next_row(&after);
}

PG_FUNCTION_INFO_V1(nodegroup_record_allocations);
Datum nodegroup_record_allocations(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on_indexed(fcinfo, TABLE_ALLOCATIONS);

    /* The event of a deleted reservation already has the allocations that follow it. */
    if (!trigger || foreign_key_is_cascading())
        return PointerGetDatum(NULL);

    EventScope scope = events_begin();
    bool inserts = TRIGGER_FIRED_BY_INSERT(trigger->tg_event);
    if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
        note_updated_allocations(trigger);
    else
        for (TransitionRows rows =
                 trigger_call_rows(trigger, inserts ? trigger->tg_newtable : trigger->tg_oldtable);
             trigger_call_next_row(&rows);)
            events_note_allocation(rows.row, inserts);
    events_end(scope, NULL, 0);
    return PointerGetDatum(NULL);
}

static const char *text_in(const TupleTableSlot *row, int column) {
    return row->tts_isnull[column - 1] ? NULL : TextDatumGetCString(row->tts_values[column - 1]);
}

static bool is_available(const TupleTableSlot *node) {
    return DatumGetBool(node->tts_values[NODES_COLUMN_AVAILABLE - 1]);
}

static int compare_reasons(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : NG_COMPARE(a != NULL, b != NULL);
}

/* Zero if the two belong to one event. */
static int compare_closures(const void *left, const void *right) {
    const NodeClosure *a = left, *b = right;
    int order = NG_COMPARE(a->is_available, b->is_available);

    order = order ? order : NG_COMPARE(a->was_available, b->was_available);
    order = order ? order : compare_reasons(a->reason, b->reason);
    return order ? order : compare_reasons(a->old_reason, b->old_reason);
}

static Event closure_event(const NodeClosure *closure) {
    Event event = event_new(closure->is_available ? "undrain" : "drain");

    if (closure->reason)
        event_add_detail(&event, "reason", json_string(closure->reason));
    json_push_string(&event.detail, WJB_KEY, "before");
    pushJsonbValue(&event.detail, WJB_BEGIN_OBJECT, NULL);
    event_add_detail(&event, "available",
                     (JsonbValue){.type = jbvBool, .val.boolean = closure->was_available});
    if (closure->old_reason)
        event_add_detail(&event, "reason", json_string(closure->old_reason));
    pushJsonbValue(&event.detail, WJB_END_OBJECT, NULL);
    return event;
}

PG_FUNCTION_INFO_V1(nodegroup_record_closures);
Datum nodegroup_record_closures(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on_indexed(fcinfo, TABLE_NODES);
    NodeClosure *closures = NULL;
    size_t count = 0, capacity = 0;

    if (!trigger)
        return PointerGetDatum(NULL);

    TransitionRows before = trigger_call_rows(trigger, trigger->tg_oldtable);
    TransitionRows after = trigger_call_rows(trigger, trigger->tg_newtable);
    while (trigger_call_next_row(&before) && trigger_call_next_row(&after)) {
        const TupleTableSlot *old = before.row, *node = after.row;

        if (is_available(old) == is_available(node) &&
            (is_available(node) || !column_differs(old, node, NODES_COLUMN_REASON)))
            continue;
        NodeClosure closure = {.node = {DatumGetInt64(node->tts_values[NODES_COLUMN_ID - 1]),
                                        text_in(node, NODES_COLUMN_NAME)},
                               .was_available = is_available(old),
                               .is_available = is_available(node),
                               .old_reason = text_in(old, NODES_COLUMN_REASON),
                               .reason = text_in(node, NODES_COLUMN_REASON)};
        NG_PUSH(closures, count, capacity, closure);
    }
    trigger_call_next_row(&after);

    ng_sort(closures, count, sizeof(NodeClosure), compare_closures);
    for (size_t first = 0, end = 0; first < count; first = end) {
        Event event = closure_event(&closures[first]);

        for (; end < count && compare_closures(&closures[first], &closures[end]) == 0; end++)
            event_add_node(&event, closures[end].node.id, closures[end].node.name);
        event_write(&event);
    }
    return PointerGetDatum(NULL);
}

static void note_truncated_allocation(void *unused, TupleTableSlot *row) {
    events_note_allocation(row, false);
}

/* Keeps the unfinished allocations, which a truncation of reservations takes away too. */
static void record_truncation(const char *table) {
    Event event = event_new("sql");
    Tables tables;

    event_add_detail(&event, "truncated", json_string(table));
    event_write(&event);
    view_lock_tables(&tables);

    EventScope scope = events_begin();
    Rows unfinished = {&tables, RegisterSnapshot(GetLatestSnapshot()), clock_now()};
    rows_read_all(&unfinished, TABLE_ALLOCATIONS, note_truncated_allocation, NULL);
    rows_close(&unfinished);
    UnregisterSnapshot(unfinished.snapshot);
    events_end(scope, NULL, 0);
}

/* After RESTART IDENTITY, row security would judge old events by others that have their ids. */
static void forget_ids(void) {
    SqlQuery forget = {
        .text = "UPDATE nodegroup.events SET node_ids = NULL WHERE node_ids IS NOT NULL"};
    RunAs before = run_as_owner();

    CommandCounterIncrement();
    query_run_once(forget, (QueryRun){.snapshot = GetLatestSnapshot()});
    run_as_end(before);
}

PG_FUNCTION_INFO_V1(nodegroup_record_truncation);
Datum nodegroup_record_truncation(PG_FUNCTION_ARGS) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        trigger_call_refuse();

    const char *table = RelationGetRelationName(((TriggerData *)fcinfo->context)->tg_relation);
    if (!trigger_on(fcinfo, table))
        return PointerGetDatum(NULL);
    if (strcmp(table, "nodes") != 0)
        record_truncation(table);
    if (strcmp(table, "allocations") != 0)
        forget_ids();
    return PointerGetDatum(NULL);
}
