/*
 * Writes a batch. The links of vanished rows are marked first, so that a row which comes back
 * under another key takes over its node. Rows whose names are taken wait until vanished nodes
 * are removed and the others renamed.
 */
#include "connect/attach/attach_apply.h"

#include "utils/memutils.h"

#include "connect/attach/attach_attempt.h"
#include "connect/attach/attach_closures.h"
#include "connect/attach/attach_entries.h"
#include "connect/attach/attach_lookup.h"
#include "connect/attach/attach_source.h"
#include "tables/nodes/node_sequence.h"

#define RENAMING_ROUNDS 4

ATTACH_COMMAND(mark_vanished,
               "UPDATE nodegroup._attached_rows l SET copies = 0, error = e.error FROM entries e "
               "WHERE l.key = e.key AND l.source = $1");

/* Waits for those who are booking the nodes, whose allocations the next command then sees. */
ATTACH_COMMAND(lock_vanished,
               "SELECT FROM" ATTACH_LINKED_ENTRIES "JOIN nodegroup.nodes n ON n.id = l.node_id "
               "ORDER BY n.id FOR UPDATE OF n");

/*
 * A closure that is not the mirror's own outlasts its node, in case the row returns. A group's
 * maintenance lets go of a node that is deleted, and so does not keep it.
 */
ATTACH_COMMAND(
    delete_vanished,
    "WITH deleted AS (DELETE FROM nodegroup.nodes n USING" ATTACH_LINKED_ENTRIES
    "WHERE n.id = l.node_id AND NOT EXISTS ("
    "SELECT FROM nodegroup.allocations a WHERE a.node_id = n.id "
    "AND nodegroup._held_until(a.during, a.turnaround) > nodegroup._now() "
    "AND coalesce(upper(a.during), 'infinity') > nodegroup._now() "
    "AND NOT EXISTS (SELECT FROM nodegroup._group_maintenance WHERE reservation = a.reservation)) "
    "RETURNING n.id, n.name, n.available, n.reason, l.key) "
    "INSERT INTO nodegroup._removed_closures "
    "SELECT d.name, $1, d.key, d.reason, c.closers, c.reason_by "
    "FROM deleted d LEFT JOIN nodegroup._closures c ON c.node_id = d.id "
    "WHERE NOT d.available AND c.closers IS DISTINCT FROM '{mirror}' "
    "ON CONFLICT (name) DO UPDATE SET (source, key, reason, closers, reason_by) = "
    "(excluded.source, excluded.key, excluded.reason, excluded.closers, excluded.reason_by)");

ATTACH_COMMAND(unlink_vanished,
               "DELETE FROM nodegroup._attached_rows l USING entries e "
               "WHERE l.key = e.key AND l.source = $1 "
               "AND NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE n.id = l.node_id)");

ATTACH_COMMAND(
    unlink_adopted,
    "DELETE FROM nodegroup._attached_rows l USING entries e WHERE l.node_id = e.node_id");

ATTACH_COMMAND(insert_nodes,
               "INSERT INTO nodegroup.nodes (id, name, properties, capacity, available) "
               "SELECT node_id, name, properties, capacity, available FROM entries e RETURNING id");

/* A command that sets the name takes a stronger lock and prepares more triggers, so most do not. */
ATTACH_COMMAND(update_nodes,
               "UPDATE nodegroup.nodes n SET (properties, capacity) = (" ATTACH_NEW_TERMS
               ") FROM entries e WHERE n.id = e.node_id AND " ATTACH_TERMS_DIFFER);

ATTACH_COMMAND(
    rename_nodes,
    "UPDATE nodegroup.nodes n SET (name, properties, capacity) = (e.name, " ATTACH_NEW_TERMS
    ") FROM entries e WHERE n.id = e.node_id");

ATTACH_COMMAND(merge_metrics, "INSERT INTO nodegroup.metrics AS m (node_id, metrics) "
                              "SELECT node_id, metrics FROM entries e "
                              "ON CONFLICT (node_id) DO UPDATE SET reported_at = nodegroup._now(), "
                              "metrics = " ATTACH_MERGED("m.metrics", "$4", "excluded.metrics"));

#define INSERT_LINKS                                                                               \
    "INSERT INTO nodegroup._attached_rows AS l (key, source, node_id, copies, name, error) "       \
    "SELECT key, $1, nullif(node_id, 0), copies, CASE WHEN error IS NOT NULL THEN name END, "      \
    "error FROM entries e "

ATTACH_COMMAND(insert_links, INSERT_LINKS);

/* An unusable row keeps the node that it had. */
ATTACH_COMMAND(
    write_links, INSERT_LINKS
    "ON CONFLICT (key, source) DO UPDATE "
    "SET (node_id, copies, name, error) = "
    "(coalesce(excluded.node_id, l.node_id), excluded.copies, excluded.name, excluded.error)");

ATTACH_COMMAND(park_nodes, "UPDATE nodegroup.nodes n SET name = 'nodegroup renames node ' || "
                           "n.id FROM" ATTACH_LINKED_ENTRIES "WHERE n.id = l.node_id");

ATTACH_COMMAND(
    write_tags,
    "WITH untagged AS (DELETE FROM nodegroup._attached_via v USING entries e "
    "WHERE v.key = e.key AND v.source = $1 AND e.tags IS NULL) "
    "INSERT INTO nodegroup._attached_via AS v "
    "SELECT key, $1, tags FROM entries e WHERE tags IS NOT NULL "
    "ON CONFLICT (key, source) DO UPDATE SET tags = excluded.tags WHERE v.tags <> excluded.tags");

/* An action with its arguments, as a subtransaction takes it. */
typedef struct AttachStep {
    AttachBatch *batch;
    List *entries;
    AttachAction action;
} AttachStep;

/* The entries of a chunk, sorted by the commands that they need. */
typedef struct ChunkWrites {
    NameTable names; /* These names are taken by earlier entries. */
    List *adopted, *added, *updated, *renamed, *written, *linked, *newly_linked;
    List *closed; /* The node is closed, or is to be. */
} ChunkWrites;

static void run_step(void *argument) {
    const AttachStep *step = argument;
    attach_in_chunks(step->batch, step->entries, step->action);
}

/* A careful batch halves what fails until it has found the entries to blame, and returns those. */
static List *apply_step(AttachBatch *batch, List *entries, AttachAction action) {
    AttachStep step = {.batch = batch, .entries = entries, .action = action};
    int count = list_length(entries);

    if (!batch->careful || count == 0) {
        run_step(&step);
        return NIL;
    }
    const char *failure = attach_attempt(run_step, &step);
    batch->has_no_nodes = false;
    if (failure && count == 1) /* It may have lost a race for its name. */
        failure = attach_attempt(run_step, &step);
    if (!failure)
        return NIL;
    if (count == 1) {
        AttachEntry *entry = linitial(entries);
        entry->failure = failure;
        entry->node_id = 0;
        entry->blocked = false;
        return entries;
    }
    List *failed = apply_step(batch, list_truncate(list_copy(entries), count / 2), action);
    return list_concat(failed, apply_step(batch, list_copy_tail(entries, count / 2), action));
}

/* Writes the links that list failures. If that fails too, only an error can tell of it. */
static void apply_or_raise(AttachBatch *batch, List *entries, AttachAction action) {
    List *failed = apply_step(batch, entries, action);
    if (failed)
        elog(ERROR, "%s", ((AttachEntry *)linitial(failed))->failure);
}

static void mark(AttachBatch *batch, List *entries) {
    attach_run_entries(&mark_vanished, batch, entries);
}

static void tag(AttachBatch *batch, List *entries) {
    attach_run_entries(&write_tags, batch, entries);
}

static void sweep(AttachBatch *batch, List *entries) {
    if (attach_run_entries(&lock_vanished, batch, entries).count)
        attach_attribute_closures(batch, entries);
    attach_run_entries(&delete_vanished, batch, entries);
    if (attach_run_entries(&unlink_vanished, batch, entries).count < (uint64)list_length(entries))
        attach_state_availability(batch, entries);
}

static void link_only(AttachBatch *batch, List *entries) {
    attach_run_entries(&write_links, batch, entries);
}

/* Lists the rows that could not be written, and closes the nodes that they have left stale. */
static void skip(AttachBatch *batch, List *entries) {
    apply_or_raise(batch, entries, link_only);
    apply_step(batch, entries, attach_state_availability);
}

static void park(AttachBatch *batch, List *entries) {
    attach_run_entries(&park_nodes, batch, entries);
}

static void block(const AttachBatch *batch, AttachEntry *entry, Oid holder) {
    const char *row = "another row";

    if (holder != batch->source)
        row = OidIsValid(holder) ? psprintf("a row of %s", attach_name_of(holder)) : "another node";
    entry->blocked = true;
    entry->node_id = 0;
    entry->failure = MemoryContextStrdup(
        batch->context, psprintf("the name \"%s\" belongs to %s", entry->record.name, row));
}

/* Returns false if an earlier entry of the chunk has the name. */
static bool take_name(ChunkWrites *writes, const char *name) {
    int taken = writes->names.count;
    return name_table_intern(&writes->names, name, strlen(name)) == taken;
}

/* An unusable row closes the node that it has, or the one that it would have taken over. */
static void plan_unusable(const AttachBatch *batch, const AttachLookup *lookup, AttachEntry *entry,
                          ChunkWrites *writes) {
    const AttachRecord *record = &entry->record;
    AttachLink link = attach_link_by_key(lookup, batch->source, record->key);
    bool has_node = attach_node_by_id(lookup, link.node_id).id != 0;

    if (!has_node && record->name && *record->key) {
        int64 named = attach_node_named(lookup, record->name).id;
        if (named && attach_link_by_node(lookup, named).copies == 0 &&
            take_name(writes, record->name)) {
            entry->node_id = named;
            writes->adopted = lappend(writes->adopted, entry);
        }
    }
    writes->linked = lappend(writes->linked, entry);
    if (has_node || entry->node_id)
        writes->closed = lappend(writes->closed, entry);
}

static void plan_usable(const AttachBatch *batch, const AttachLookup *lookup, AttachEntry *entry,
                        ChunkWrites *writes) {
    const char *name = entry->record.name;
    AttachLink link = batch->has_no_links
                          ? (AttachLink){0}
                          : attach_link_by_key(lookup, batch->source, entry->record.key);

    /* The next try of the whole statement counts anew. */
    if (entry->is_plain && link.copies != entry->copies_before)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("another writer changed the rows of an attached table with the same key"));

    AttachNode own = attach_node_by_id(lookup, link.node_id);
    bool is_known = batch->has_no_nodes || (own.id && strcmp(own.name, name) == 0);
    AttachNode named = is_known ? own : attach_node_named(lookup, name);
    if (named.id && named.id != own.id) {
        AttachLink holder = attach_link_by_node(lookup, named.id);
        if (own.id || holder.copies > 0) {
            block(batch, entry, holder.copies > 0 ? holder.source : InvalidOid);
            return;
        }
    }
    if (!take_name(writes, name)) {
        block(batch, entry, batch->source);
        return;
    }

    AttachNode node = own.id ? own : named;
    entry->node_id = node.id;
    entry->is_new = !node.id;
    if (!own.id && named.id)
        writes->adopted = lappend(writes->adopted, entry);
    if (named.id)
        writes->updated = lappend(writes->updated, entry);
    else if (own.id)
        writes->renamed = lappend(writes->renamed, entry);
    else
        writes->added = lappend(writes->added, entry);
    writes->written = lappend(writes->written, entry);
    if (!entry->record.available || (node.id && !node.is_open))
        writes->closed = lappend(writes->closed, entry);
    if (!OidIsValid(link.source))
        writes->newly_linked = lappend(writes->newly_linked, entry);
    else if (!own.id || link.has_error || link.copies != entry->added)
        writes->linked = lappend(writes->linked, entry);
}

static void add_nodes(const AttachBatch *batch, List *entries) {
    if (!entries)
        return;
    IdRange ids = node_sequence_take(list_length(entries));
    for (int i = 0; i < list_length(entries); i++)
        ((AttachEntry *)list_nth(entries, i))->node_id = ids.first + i * ids.step;

    QueryResult inserted = attach_run_entries(&insert_nodes, batch, entries);
    if (inserted.count != (uint64)list_length(entries))
        ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
                errmsg("a trigger on nodegroup.nodes skipped the node"));

    /* A site's trigger may have given them other ids. */
    for (int i = 0; i < list_length(entries); i++)
        ((AttachEntry *)list_nth(entries, i))->node_id =
            DatumGetInt64(query_value(&inserted, (uint64)i, 1, NULL));
}

static void write_nodes(AttachBatch *batch, List *entries) {
    const AttachFields *metrics = &batch->mapping->sections[ATTACH_METRICS];
    AttachLookup lookup = attach_lookup_begin();
    ChunkWrites writes = {0};
    ListCell *cell;

    foreach (cell, entries) {
        AttachEntry *entry = lfirst(cell);

        entry->blocked = entry->is_new = false;
        entry->failure = NULL;
        entry->node_id = 0;
        if (entry->record.error)
            plan_unusable(batch, &lookup, entry, &writes);
        else
            plan_usable(batch, &lookup, entry, &writes);
    }
    attach_lookup_end(&lookup);

    attach_run_entries(&unlink_adopted, batch, writes.adopted);
    attach_run_entries(&update_nodes, batch, writes.updated);
    attach_run_entries(&rename_nodes, batch, writes.renamed);
    add_nodes(batch, writes.added);
    if (metrics->whole || metrics->terms)
        attach_run_entries(&merge_metrics, batch, writes.written);
    link_only(batch, writes.linked);

    /* Fails if another writer has brought the same key meanwhile. The next try then sees both. */
    attach_run_entries(&insert_links, batch, writes.newly_linked);

    attach_attribute_closures(batch, writes.closed);
    attach_state_availability(batch, writes.closed);
}

static List *those_blocked(List *entries, bool blocked) {
    List *chosen = NIL;
    ListCell *cell;

    foreach (cell, entries)
        if (((AttachEntry *)lfirst(cell))->blocked == blocked)
            chosen = lappend(chosen, lfirst(cell));
    return chosen;
}

/* Moving all their nodes out of the way lets rows swap names. None may be left parked. */
static void rename_together(void *argument) {
    const AttachStep *step = argument;

    attach_in_chunks(step->batch, step->entries, park);
    attach_in_chunks(step->batch, step->entries, write_nodes);
    if (those_blocked(step->entries, true))
        elog(ERROR, "too many rows exchange their names at once");
}

static void write_blocked(AttachBatch *batch, List *entries) {
    List *failed = apply_step(batch, entries, write_nodes);
    List *blocked = those_blocked(entries, true), *hopeful = blocked;
    const char *failure = NULL;
    ListCell *cell;

    for (int round = 0; round < RENAMING_ROUNDS && list_length(hopeful) > 1; round++) {
        failure =
            attach_attempt(rename_together, &(AttachStep){.batch = batch, .entries = hopeful});
        if (!failure)
            break;
        hopeful = those_blocked(hopeful, false);
    }
    if (failure)
        foreach (cell, hopeful) {
            AttachEntry *entry = lfirst(cell);
            block(batch, entry, batch->source);
        }
    skip(batch, list_concat(failed, those_blocked(blocked, true)));
}

void attach_apply(AttachBatch *batch, List *entries) {
    List *vanished = NIL, *present = NIL;
    ListCell *cell;

    foreach (cell, entries) {
        AttachEntry *entry = lfirst(cell);
        if (entry->added)
            present = lappend(present, entry);
        else
            vanished = lappend(vanished, entry);
    }
    apply_step(batch, vanished, mark);
    skip(batch, apply_step(batch, present, write_nodes));
    batch->has_no_nodes = false;

    List *kept = apply_step(batch, vanished, sweep);
    apply_step(batch, kept, attach_state_availability);
    apply_or_raise(batch, kept, mark);

    write_blocked(batch, those_blocked(present, true));
    attach_reinstate_closures(batch, present);
    if (batch->mapping->routes)
        attach_in_chunks(batch, entries, tag);
}
