#include "connect/attach/attach_closures.h"

#include "access/table.h"
#include "storage/bufmgr.h"

#include "connect/attach/attach_entries.h"
#include "pg/extension.h"

ATTACH_COMMAND(
    state_availability,
    "SELECT nodegroup._state_availability('mirror', jsonb_agg(jsonb_build_object("
    "'id', l.node_id, 'available', e.available, 'reason', e.reason, 'is_new', e.is_new))) "
    "FROM" ATTACH_LINKED_ENTRIES);

/* What a row said before it changed tells whose a closure of unknown origin is. */
ATTACH_COMMAND(attribute_closures,
               "INSERT INTO nodegroup._closures "
               "SELECT n.id, CASE WHEN e.was_available THEN '{}' ELSE ARRAY['mirror'] END "
               "FROM" ATTACH_LINKED_ENTRIES "JOIN nodegroup.nodes n ON n.id = l.node_id "
               "WHERE e.was_available IS NOT NULL AND NOT n.available AND n.reason IS NULL "
               "ON CONFLICT DO NOTHING");

/* A row that returns is the one that had its name or, failing that, its key. */
#define BY_NAME " nodegroup._removed_closures r JOIN entries e ON r.name = e.name "
#define BY_KEY " nodegroup._removed_closures r JOIN entries e ON r.key = e.key AND r.source = $1 "
#define CLOSE_AGAIN(match)                                                                         \
    "UPDATE nodegroup.nodes n SET available = false, reason = r.reason FROM" match                 \
    "WHERE n.id = e.node_id"
#define RECORD_AGAIN(match)                                                                        \
    "UPDATE nodegroup._closures c SET closers = r.closers, reason_by = r.reason_by FROM" match     \
    "WHERE c.node_id = e.node_id"

ATTACH_COMMAND(close_by_name, CLOSE_AGAIN(BY_NAME));
ATTACH_COMMAND(close_by_key, CLOSE_AGAIN(BY_KEY));
ATTACH_COMMAND(record_by_name, "WITH used AS (DELETE FROM nodegroup._removed_closures r "
                               "USING entries e WHERE r.name = e.name) " RECORD_AGAIN(BY_NAME));

/* A source may number its rows anew when it is loaded, so the closure still waits for its name. */
ATTACH_COMMAND(record_by_key,
               "WITH used AS (UPDATE nodegroup._removed_closures r SET key = NULL "
               "FROM entries e WHERE r.key = e.key AND r.source = $1) " RECORD_AGAIN(BY_KEY));

void attach_state_availability(AttachBatch *batch, List *entries) {
    attach_run_entries(&state_availability, batch, entries);
}

void attach_attribute_closures(AttachBatch *batch, List *entries) {
    attach_run_entries(&attribute_closures, batch, entries);
}

static void reinstate_by_name(AttachBatch *batch, List *entries) {
    if (!attach_run_entries(&close_by_name, batch, entries).count)
        return;
    attach_run_entries(&record_by_name, batch, entries);
    attach_state_availability(batch, entries);
}

static void reinstate_by_key(AttachBatch *batch, List *entries) {
    if (!attach_run_entries(&close_by_key, batch, entries).count)
        return;
    attach_run_entries(&record_by_key, batch, entries);
    attach_state_availability(batch, entries);
}

void attach_reinstate_closures(AttachBatch *batch, List *entries) {
    List *added = NIL;
    ListCell *cell;

    foreach (cell, entries) {
        AttachEntry *entry = lfirst(cell);
        if (entry->is_new && entry->node_id)
            added = lappend(added, entry);
        entry->is_new = false;
    }
    if (!added)
        return;

    /* Most sites have never had such a closure, and their writers are spared the commands. */
    Relation removed = table_open(extension_relation("_removed_closures"), AccessShareLock);
    bool is_empty = RelationGetNumberOfBlocks(removed) == 0;
    table_close(removed, NoLock);
    if (!is_empty) {
        attach_in_chunks(batch, added, reinstate_by_name);
        attach_in_chunks(batch, added, reinstate_by_key);
    }
}
