/*
 * The triggers on a view's tables only note which values of its columns may lead to changed rows.
 * When the writer commits, those rows are read again and the difference is applied.
 *
 * Two writers may change different tables of one row, and neither would see the other's change.
 * So the commits take turns on a lock, and each reads what the others have committed. Its holder
 * never waits for a node: if one is busy it lets go, waits, and reads again. A booking therefore
 * holds up only the writers of its own nodes, and cannot deadlock with them on that lock.
 */
#include "connect/attach/attach_follow.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "connect/attach/attach_apply.h"
#include "connect/attach/attach_attempt.h"
#include "connect/attach/attach_compare.h"
#include "connect/attach/attach_lookup.h"
#include "connect/attach/attach_run.h"
#include "connect/attach/attach_source.h"
#include "connect/attach/attach_triggers.h"
#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/subtransaction.h"
#include "pg/trigger_call.h"

/* Past this many values, reading the whole view is about as quick. */
#define MAX_NOTED_VALUES 100000

typedef struct NotedColumn {
    const char *name;
    NameTable values;
} NotedColumn;

/* What a transaction has done to the tables of one view. Work that it has undone may remain here.
 */
typedef struct ViewChanges {
    int number;
    List *columns; /* of NotedColumn */
    bool is_whole, was_truncated, was_loaded;
} ViewChanges;

typedef struct ViewSync {
    Oid source, reader;
    const AttachMapping *mapping;
    const ViewChanges *changes; /* A refresh has none. */
    bool careful, is_whole;
    bool is_blocked; /* Another node has the name of one of the rows. */
    void *awaited;   /* The last try needed these nodes. */
    AttachBatch *batch;
} ViewSync;

static List *pending;             /* of ViewChanges, in the order of their numbers */
static SubTransactionId armed_in; /* where the trigger for the commit was queued, if it is */

/* A row whose name was taken is tried again, since the name may have come free. */
static SqlQuery find_keys = {
    .text = "SELECT key FROM nodegroup._attached_via WHERE tags && $2 AND source = $1 UNION ALL "
            "SELECT key FROM nodegroup._attached_rows "
            "WHERE source = $1 AND error LIKE 'the name \"%'",
    .types = {REGCLASSOID, TEXTARRAYOID}};

static SqlQuery find_source = {
    .text = "SELECT source, EXISTS (SELECT FROM nodegroup._attach_faults f "
            "WHERE f.source = v.source) FROM nodegroup._followed_views v WHERE number = $1",
    .types = {INT4OID}};

static SqlQuery defer_trigger = {.text = "SET CONSTRAINTS nodegroup.follow_views DEFERRED"};
static SqlQuery fire_trigger = {.text = "SET CONSTRAINTS nodegroup.follow_views IMMEDIATE"};
static SqlQuery queue_trigger = {.text = "INSERT INTO nodegroup._commit_queue VALUES ($1)",
                                 .types = {BOOLOID}};

static int place_of(const AttachMapping *mapping, const char *column) {
    for (int i = 0; i < list_length(mapping->columns); i++)
        if (strcmp(list_nth(mapping->columns, i), column) == 0)
            return i;
    elog(ERROR, "a trigger names the column \"%s\", which is not mapped", column);
}

static void add_key(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    attach_batch_entry(batch, attach_batch_key(batch, row, columns));
}

/* Adds an empty entry for each row that has one of the noted values, or had when it was last read.
 */
static void add_changed_keys(const ViewSync *sync, Snapshot snapshot) {
    AttachBatch *batch = sync->batch;
    List *tags = NIL;
    ListCell *cell;

    foreach (cell, sync->changes->columns) {
        const NotedColumn *noted = lfirst(cell);
        AttachFilter filter = {.column = place_of(batch->mapping, noted->name)};
        bool is_key = filter.column == batch->mapping->key->column;

        for (int i = 0; i < noted->values.count; i++) {
            const char *value = noted->values.items[i].text;
            filter.values = lappend(filter.values, (char *)value);
            tags = lappend(tags, attach_tag(noted->name, value));
            if (is_key)
                attach_batch_entry(batch, value);
        }
        if (!is_key)
            attach_query(batch, sync->reader, snapshot, &filter, add_key);
    }
    QueryResult found = attach_run_query(
        &find_keys, (Datum[]){ObjectIdGetDatum(batch->source), attach_text_array(tags)});
    for (uint64 i = 0; i < found.count; i++)
        attach_batch_entry(batch, query_text(&found, i, 1));
}

static void read_rows(const ViewSync *sync) {
    AttachBatch *batch = sync->batch;
    Snapshot snapshot = attach_register_snapshot();
    AttachFilter keys = {.column = batch->mapping->key->column};
    ListCell *cell;

    if (sync->changes && !sync->is_whole)
        add_changed_keys(sync, snapshot);

    /* Rows that have no key cannot be looked up. */
    if (sync->is_whole || attach_batch_find(batch, "")) {
        attach_query(batch, sync->reader, snapshot, NULL, attach_batch_add);
        List *missing = attach_missing_entries(batch, snapshot);
        if (!sync->changes || !sync->changes->was_truncated)
            attach_refuse_unloaded(batch, missing);
    } else if (batch->entries) {
        foreach (cell, batch->entries)
            keys.values = lappend(keys.values, (char *)((AttachEntry *)lfirst(cell))->record.key);
        attach_query(batch, sync->reader, snapshot, &keys, attach_batch_add);
    }
    UnregisterSnapshot(snapshot);
}

/* Returns false if a node is busy, and so gives up its locks. */
static bool try_sync(void *argument) {
    ViewSync *sync = argument;
    ListCell *cell;

    if (sync->awaited)
        attach_lock_nodes(sync->awaited);
    LockDatabaseObject(extension_relation("_followed_views"), sync->source, 0, ExclusiveLock);

    AttachBatch *batch = attach_batch_create(sync->source, sync->mapping, sync->careful);
    batch->is_unattended = sync->changes != NULL;
    batch->applies_all = !sync->changes; /* A refresh counts as a report of every row's metrics. */
    sync->batch = batch;
    read_rows(sync);
    attach_compare(batch, batch->entries);
    if (!attach_try_lock_nodes(DatumGetPointer(makeArrayResult(batch->node_ids, batch->context))))
        return false;
    attach_apply(batch, batch->applies_all ? batch->entries : batch->differing);
    foreach (cell, batch->differing)
        sync->is_blocked |= ((AttachEntry *)lfirst(cell))->blocked;
    return true;
}

static void synchronize(ViewSync *sync) {
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext context = AllocSetContextCreate(caller, "attached view", ALLOCSET_DEFAULT_SIZES);
    RunAs before = attach_as_owner();

    sync->awaited = NULL;
    MemoryContextSwitchTo(context);
    while (!subtransaction_try(try_sync, sync)) {
        CHECK_FOR_INTERRUPTS();
        sync->awaited = DatumGetPointer(makeArrayResult(sync->batch->node_ids, caller));
        MemoryContextReset(context);
    }
    MemoryContextSwitchTo(caller);
    run_as_end(before);
}

AttachBatch *attach_refresh_by_query(const AttachWatch *watch, Oid reader) {
    ViewSync sync = {.source = watch->source,
                     .reader = reader,
                     .mapping = watch->mapping,
                     .careful = true,
                     .is_whole = true};

    synchronize(&sync);
    return sync.batch;
}

/* A careful try reads the whole view, in case a noted value did not suit the view's column. */
static void follow(void *argument) {
    ViewSync *sync = argument;
    Relation view = try_relation_open(sync->source, AccessShareLock);
    Jsonb *stored = view ? attach_stored_mapping(sync->source) : NULL;

    if (stored) {
        sync->mapping = attach_mapping_parse(stored);
        const AttachWatch *watch = attach_watch(view, sync->mapping);
        if (watch->obstacle)
            elog(ERROR, "%s", watch->obstacle);
        if (!attach_is_signed(watch, stored))
            elog(ERROR, "a trigger is missing or has another mapping");
        sync->reader = watch->reader;
        sync->is_whole |= sync->careful;
        synchronize(sync);
        if (sync->is_whole)
            attach_run("DELETE FROM nodegroup._attach_faults WHERE source = $1", sync->source,
                       NULL);
    }
    if (view)
        relation_close(view, NoLock);
}

/*
 * After changes were missed, only the whole view can make up for them. Returns whether a row found
 * its name taken.
 */
static bool follow_or_list(const ViewChanges *changes) {
    QueryResult found = attach_run_query(&find_source, (Datum[]){Int32GetDatum(changes->number)});

    if (!found.count)
        return false;
    ViewSync sync = {.source = DatumGetObjectId(query_value(&found, 0, 1, NULL)),
                     .changes = changes,
                     .is_whole =
                         changes->is_whole || DatumGetBool(query_value(&found, 0, 2, NULL))};
    attach_mirror_or_list(sync.source, changes->was_loaded, follow, &sync, &sync.careful);
    return sync.is_blocked;
}

/*
 * A restricted operation, such as a subscriber's write, may queue no deferred trigger, lest its
 * code run later with the session's rights. This trigger chooses its roles itself.
 */
static void arm(bool is_last) {
    RunAs before = attach_as_owner();
    Oid owner;
    int context;

    GetUserIdAndSecContext(&owner, &context);
    SetUserIdAndSecContext(owner, context & ~SECURITY_RESTRICTED_OPERATION);
    query_run(&defer_trigger, (QueryRun){0});
    query_run(&queue_trigger, (QueryRun){.values = (Datum[]){BoolGetDatum(is_last)}});
    run_as_end(before);
}

/*
 * The first call queues a second, behind the writer's own deferred checks. Those may wait for
 * another writer, which they must not do while this one holds the view's lock.
 */
PG_FUNCTION_INFO_V1(attach_follow_views);
Datum attach_follow_views(PG_FUNCTION_ARGS) {
    const TriggerData *data = trigger_call_on(fcinfo, extension_relation("_commit_queue"));
    bool is_null, is_last = DatumGetBool(slot_getattr(data->tg_trigslot, 1, &is_null));
    ListCell *cell;

    CommandCounterIncrement();
    simple_table_tuple_delete(data->tg_relation, &data->tg_trigtuple->t_self, GetActiveSnapshot());
    if (!is_last) {
        arm(true);
        return PointerGetDatum(NULL);
    }
    armed_in = InvalidSubTransactionId;
    RunAs before = attach_as_owner();
    List *views = list_copy(pending), *blocked = NIL;
    foreach (cell, views)
        if (follow_or_list(lfirst(cell)) && lnext(views, cell))
            blocked = lappend(blocked, lfirst(cell));

    /* A row that has come from a later view finds its name free only now. */
    foreach (cell, blocked)
        follow_or_list(lfirst(cell));
    run_as_end(before);
    return PointerGetDatum(NULL);
}

static void end_transaction(XactEvent event, void *argument) {
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE) {
        pending = NIL;
        armed_in = InvalidSubTransactionId;
    }
}

static void end_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
                               SubTransactionId parent, void *argument) {
    if (event == SUBXACT_EVENT_ABORT_SUB && armed_in >= subtransaction)
        armed_in = InvalidSubTransactionId;
}

static bool drops_extension(const Node *command) {
    const DropStmt *drop = (const DropStmt *)command;

    return IsA(command, DropStmt) &&
           (drop->removeType == OBJECT_EXTENSION || drop->removeType == OBJECT_SCHEMA) &&
           list_member(drop->objects, makeString("nodegroup"));
}

static ProcessUtility_hook_type next_utility;

/* The queue cannot be dropped while a trigger on it is pending, so both calls are made first. */
static void run_utility(PlannedStmt *statement, const char *text, bool is_read_only,
                        ProcessUtilityContext context, ParamListInfo parameters,
                        QueryEnvironment *environment, DestReceiver *receiver,
                        QueryCompletion *completion) {
    if (attach_has_pending_views() && drops_extension(statement->utilityStmt)) {
        RunAs before = run_as_owner();
        query_run(&fire_trigger, (QueryRun){0});
        query_run(&fire_trigger, (QueryRun){0});
        run_as_end(before);
    }
    next_utility(statement, text, is_read_only, context, parameters, environment, receiver,
                 completion);
}

/* Returns the view's entry in `pending`, and makes sure that the commit will look at it. */
static ViewChanges *changes_to(int number) {
    static bool is_registered;
    int place = 0;

    if (!is_registered) {
        RegisterXactCallback(end_transaction, NULL);
        RegisterSubXactCallback(end_subtransaction, NULL);
        next_utility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
        ProcessUtility_hook = run_utility;
        is_registered = true;
    }
    if (armed_in == InvalidSubTransactionId) {
        arm(false);
        armed_in = GetCurrentSubTransactionId();
    }
    for (; place < list_length(pending); place++) {
        ViewChanges *changes = list_nth(pending, place);
        if (changes->number == number)
            return changes;
        if (changes->number > number)
            break;
    }
    MemoryContext before = MemoryContextSwitchTo(TopTransactionContext);
    ViewChanges *changes = NG_NEW(ViewChanges, 1);
    changes->number = number;
    pending = list_insert_nth(pending, place, changes);
    MemoryContextSwitchTo(before);
    return changes;
}

void attach_note_view(int number) {
    changes_to(number)->is_whole = true;
}

bool attach_has_pending_views(void) {
    return armed_in != InvalidSubTransactionId;
}

static NotedColumn *noted_column(ViewChanges *changes, const char *name) {
    ListCell *cell;

    foreach (cell, changes->columns)
        if (strcmp(((NotedColumn *)lfirst(cell))->name, name) == 0)
            return lfirst(cell);
    NotedColumn *noted = NG_NEW(NotedColumn, 1);
    noted->name = pstrdup(name);
    changes->columns = lappend(changes->columns, noted);
    return noted;
}

/* A route is the name of the table's column, and then that of the view's. */
static void note_value(ViewChanges *changes, TupleTableSlot *row, char *const *route) {
    AttrNumber column = column_named(row->tts_tupleDescriptor, route[0]);
    const char *value = column && !changes->is_whole ? attach_cell_text(row, column) : NULL;

    if (!value) {
        changes->is_whole = true;
        return;
    }
    MemoryContext before = MemoryContextSwitchTo(TopTransactionContext);
    NameTable *values = &noted_column(changes, route[1])->values;
    changes->is_whole = name_table_intern(values, value, strlen(value)) >= MAX_NOTED_VALUES;
    MemoryContextSwitchTo(before);
}

PG_FUNCTION_INFO_V1(attach_mirror_view);
Datum attach_mirror_view(PG_FUNCTION_ARGS) {
    const TriggerData *data = (TriggerData *)fcinfo->context;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event) ||
        data->tg_trigger->tgnargs <= ARGUMENT_VIEW)
        trigger_call_refuse();
    char *const *arguments = data->tg_trigger->tgargs;
    int number = pg_strtoint32(arguments[ARGUMENT_VIEW]), count = data->tg_trigger->tgnargs;
    bool for_row = TRIGGER_FIRED_FOR_ROW(data->tg_event) && count >= ARGUMENT_ROUTES;
    int routes = for_row ? pg_strtoint32(arguments[ARGUMENT_ROUTE_COUNT]) : 0;

    if (routes < 0 || routes > Max(count - ARGUMENT_ROUTES, 0) / 2)
        trigger_call_refuse();
    if ((for_row && attach_is_idle_update(fcinfo, ARGUMENT_ROUTES + 2 * routes)) ||
        attach_is_paused() || attach_is_being_restored(data->tg_relation, number))
        return PointerGetDatum(NULL);

    ViewChanges *changes = changes_to(number);
    changes->is_whole |= !routes;
    changes->was_truncated |= !for_row;
    changes->was_loaded |= restore_is_loading();
    for (int i = ARGUMENT_ROUTES; i < ARGUMENT_ROUTES + 2 * routes; i += 2) {
        note_value(changes, data->tg_trigslot, &arguments[i]);
        if (TRIGGER_FIRED_BY_UPDATE(data->tg_event))
            note_value(changes, data->tg_newslot, &arguments[i]);
    }
    return PointerGetDatum(NULL);
}
