/*
 * Writes a batch. The links of vanished rows are marked first, so that a row which comes back
 * under another key takes over its node. Rows whose names are taken wait until vanished nodes
 * are removed and the others renamed.
 */
#include "connect/attach/attach_links.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "connect/attach/node_numbers.h"

#define CHUNK_ENTRIES 2000
#define RENAMING_ROUNDS 4

#define REMOVED "'removed from its inventory'"
#define MERGED(stored, terms, given) "coalesce(" stored " - " terms ", '{}') || " given

static const char mark_vanished[] =
    "UPDATE nodegroup._attached_rows l SET copies = 0, error = e.error FROM" ATTACH_ENTRIES
    "WHERE l.key = e.key AND l.source = $1";

/* Waits for those who are booking the nodes, whose allocations the next command then sees. */
static const char lock_vanished[] =
    "SELECT FROM" ATTACH_LINKED_ENTRIES "JOIN nodegroup.nodes n ON n.id = l.node_id "
    "ORDER BY n.id FOR UPDATE OF n";

static const char delete_vanished[] =
    "DELETE FROM nodegroup.nodes n USING" ATTACH_LINKED_ENTRIES
    "WHERE n.id = l.node_id AND NOT EXISTS ("
    "SELECT FROM nodegroup.allocations a WHERE a.node_id = n.id "
    "AND coalesce(upper(a.during), 'infinity') > nodegroup._now())";

static const char retire_vanished[] =
    "UPDATE nodegroup.nodes n SET available = false, reason = " REMOVED
    " FROM" ATTACH_LINKED_ENTRIES "WHERE n.id = l.node_id AND n.available";

static const char unlink_vanished[] =
    "DELETE FROM nodegroup._attached_rows l USING" ATTACH_ENTRIES
    "WHERE l.key = e.key AND l.source = $1 "
    "AND NOT EXISTS (SELECT FROM nodegroup.nodes n WHERE n.id = l.node_id)";

static const char unlink_adopted[] =
    "DELETE FROM nodegroup._attached_rows l USING" ATTACH_ENTRIES "WHERE l.node_id = e.node_id";

static const char insert_nodes[] =
    "INSERT INTO nodegroup.nodes (id, name, properties, capacity, available) "
    "OVERRIDING SYSTEM VALUE "
    "SELECT node_id, name, properties, capacity, available FROM" ATTACH_ENTRIES "RETURNING id";

/* Each %s is the new value of `available`. Merging in SQL loses no concurrent update. */
#define NEW_PROPERTIES MERGED("n.properties", "$11", "e.properties")
#define NEW_CAPACITY MERGED("n.capacity::jsonb", "$12", "e.capacity::jsonb")
#define NEW_REASON                                                                                 \
    "CASE WHEN n.reason = " REMOVED " OR (%s AND NOT n.available) THEN NULL ELSE n.reason END"
#define NEW_FIELDS "(e.name, " NEW_PROPERTIES ", " NEW_CAPACITY ", %s, " NEW_REASON ")"
#define UPDATE_NODES                                                                               \
    "UPDATE nodegroup.nodes n SET (name, properties, capacity, available, reason) = " NEW_FIELDS   \
    " FROM" ATTACH_ENTRIES "WHERE n.id = e.node_id "                                               \
    "AND (n.name, n.properties, n.capacity::jsonb, n.available, n.reason) IS DISTINCT "            \
    "FROM " NEW_FIELDS

static const char merge_metrics[] =
    "INSERT INTO nodegroup.metrics AS m (node_id, metrics) "
    "SELECT node_id, metrics FROM" ATTACH_ENTRIES
    "ON CONFLICT (node_id) DO UPDATE SET reported_at = nodegroup._now(), "
    "metrics = " MERGED("m.metrics", "$13", "excluded.metrics");

#define INSERT_LINKS                                                                               \
    "INSERT INTO nodegroup._attached_rows AS l (key, source, node_id, copies, name, error) "       \
    "SELECT key, $1, nullif(node_id, 0), copies, CASE WHEN error IS NOT NULL THEN name END, "      \
    "error "                                                                                       \
    "FROM" ATTACH_ENTRIES

/* An unusable row keeps the node that it had. */
static const char write_links[] = INSERT_LINKS
    "ON CONFLICT (key, source) DO UPDATE "
    "SET (node_id, copies, name, error) = "
    "(coalesce(excluded.node_id, l.node_id), excluded.copies, excluded.name, excluded.error)";

static const char park_nodes[] = "UPDATE nodegroup.nodes n SET name = 'nodegroup renames node ' || "
                                 "n.id FROM" ATTACH_LINKED_ENTRIES "WHERE n.id = l.node_id";

typedef void (*ChunkAction)(AttachBatch *batch, List *entries);

typedef struct Work {
    AttachBatch *batch;
    List *entries;
    ChunkAction action;
} Work;

/* What writing a chunk takes. */
typedef struct Writes {
    NameTable claimed;
    List *adopted, *added, *updated, *written, *linked, *newly_linked;
} Writes;

static List *part_of(List *entries, int start, int end) {
    List *part = NIL;
    for (int i = start; i < end; i++)
        part = lappend(part, list_nth(entries, i));
    return part;
}

static void do_work(void *argument) {
    const Work *work = argument;
    AttachBatch *batch = work->batch;
    int count = list_length(work->entries);

    for (int start = 0; start < count; start += CHUNK_ENTRIES) {
        MemoryContext before = MemoryContextSwitchTo(batch->scratch);
        CHECK_FOR_INTERRUPTS();
        work->action(batch, part_of(work->entries, start, Min(count, start + CHUNK_ENTRIES)));
        MemoryContextSwitchTo(before);
        MemoryContextReset(batch->scratch);
    }
}

/* A careful batch halves what fails until the entries to blame are found, and lists those. */
static List *work_on(AttachBatch *batch, List *entries, ChunkAction action) {
    Work work = {batch, entries, action};
    int count = list_length(entries);

    if (!batch->careful || count == 0) {
        do_work(&work);
        return NIL;
    }
    const char *failure = attach_attempt(do_work, &work);
    if (failure && count == 1) /* it may have lost a race for its name */
        failure = attach_attempt(do_work, &work);
    if (!failure)
        return NIL;
    if (count == 1) {
        AttachEntry *entry = linitial(entries);
        entry->failure = failure;
        entry->node_id = 0;
        entry->blocked = false;
        return entries;
    }
    List *failed = work_on(batch, part_of(entries, 0, count / 2), action);
    return list_concat(failed, work_on(batch, part_of(entries, count / 2, count), action));
}

/* For the links that list failures. If they fail too, only an error can tell of it. */
static void work_or_raise(AttachBatch *batch, List *entries, ChunkAction action) {
    List *failed = work_on(batch, entries, action);
    if (failed)
        elog(ERROR, "%s", ((AttachEntry *)linitial(failed))->failure);
}

static void mark(AttachBatch *batch, List *entries) {
    attach_run_entries(mark_vanished, batch, entries);
}

static void retire(AttachBatch *batch, List *entries) {
    attach_run_entries(retire_vanished, batch, entries);
}

static void sweep(AttachBatch *batch, List *entries) {
    attach_run_entries(lock_vanished, batch, entries);
    attach_run_entries(delete_vanished, batch, entries);
    retire(batch, entries);
    attach_run_entries(unlink_vanished, batch, entries);
}

static void link_only(AttachBatch *batch, List *entries) {
    attach_run_entries(write_links, batch, entries);
}

static void park(AttachBatch *batch, List *entries) {
    attach_run_entries(park_nodes, batch, entries);
}

static void block(const AttachBatch *batch, AttachEntry *entry, Oid holder) {
    const char *row = "another row";

    if (holder != batch->source)
        row = OidIsValid(holder)
                  ? psprintf("a row of %s", DatumGetCString(DirectFunctionCall1(
                                                regclassout, ObjectIdGetDatum(holder))))
                  : "another node";
    entry->blocked = true;
    entry->node_id = 0;
    entry->failure = MemoryContextStrdup(
        batch->context, psprintf("the name \"%s\" belongs to %s", entry->record.name, row));
}

static void plan_entry(const AttachBatch *batch, const AttachLookup *lookup, AttachEntry *entry,
                       Writes *writes) {
    const char *name = entry->record.name;

    entry->blocked = false;
    entry->failure = NULL;
    entry->node_id = 0;
    if (entry->record.error) {
        writes->linked = lappend(writes->linked, entry);
        return;
    }

    AttachLink link = attach_link_by_key(lookup, batch->source, entry->record.key);
    if (entry->is_plain && link.copies != entry->copies_before) /* the next try counts anew */
        elog(ERROR, "another writer changed the rows with this key; call refresh");
    int64 named = attach_node_named(lookup, name);
    bool is_own = named && named == link.node_id;
    bool has_node = is_own || attach_node_exists(lookup, link.node_id);
    if (named && !is_own) {
        AttachLink holder = attach_link_by_node(lookup, named);
        if (has_node || holder.copies > 0) {
            block(batch, entry, holder.copies > 0 ? holder.source : InvalidOid);
            return;
        }
    }
    int claimed = writes->claimed.count;
    if (name_table_intern(&writes->claimed, name, strlen(name)) < claimed) {
        block(batch, entry, batch->source);
        return;
    }

    entry->node_id = has_node ? link.node_id : named;
    if (!has_node && named)
        writes->adopted = lappend(writes->adopted, entry);
    if (entry->node_id)
        writes->updated = lappend(writes->updated, entry);
    else
        writes->added = lappend(writes->added, entry);
    writes->written = lappend(writes->written, entry);
    if (!OidIsValid(link.source))
        writes->newly_linked = lappend(writes->newly_linked, entry);
    else if (!has_node || link.has_error || link.copies != entry->added)
        writes->linked = lappend(writes->linked, entry);
}

static void add_nodes(const AttachBatch *batch, List *entries) {
    bool is_null;

    if (!entries)
        return;
    NodeNumbers ids = node_numbers_take(list_length(entries));
    for (int i = 0; i < list_length(entries); i++)
        ((AttachEntry *)list_nth(entries, i))->node_id = ids.first + i * ids.step;

    attach_run_entries(insert_nodes, batch, entries);
    if (SPI_processed != (uint64)list_length(entries))
        ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
                errmsg("a trigger on nodegroup.nodes skipped the node"));

    /* A site's trigger may have given them other ids. */
    for (int i = 0; i < list_length(entries); i++)
        ((AttachEntry *)list_nth(entries, i))->node_id =
            DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &is_null));
}

static void write_nodes(AttachBatch *batch, List *entries) {
    const AttachFields *metrics = &batch->mapping->sections[ATTACH_METRICS];
    const char *available = batch->mapping->available
                                ? "e.available"
                                : "(n.available OR n.reason IS NOT DISTINCT FROM " REMOVED ")";
    AttachLookup lookup = attach_lookup_begin();
    Writes writes = {0};
    ListCell *cell;

    foreach (cell, entries)
        plan_entry(batch, &lookup, lfirst(cell), &writes);
    attach_lookup_end(&lookup);

    attach_run_entries(unlink_adopted, batch, writes.adopted);
    attach_run_entries(psprintf(UPDATE_NODES, available, available, available, available), batch,
                       writes.updated);
    add_nodes(batch, writes.added);
    if (metrics->whole || metrics->terms)
        attach_run_entries(merge_metrics, batch, writes.written);
    link_only(batch, writes.linked);

    /* Fails if another writer has brought the same key meanwhile. The next try then sees both. */
    attach_run_entries(INSERT_LINKS, batch, writes.newly_linked);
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
    const Work *work = argument;

    do_work(&(Work){work->batch, work->entries, park});
    do_work(&(Work){work->batch, work->entries, write_nodes});
    if (those_blocked(work->entries, true))
        elog(ERROR, "too many rows exchange their names at once");
}

static void write_blocked(AttachBatch *batch, List *entries) {
    List *failed = work_on(batch, entries, write_nodes);
    List *blocked = those_blocked(entries, true), *hopeful = blocked;
    const char *failure = NULL;
    ListCell *cell;

    for (int round = 0; round < RENAMING_ROUNDS && list_length(hopeful) > 1; round++) {
        failure = attach_attempt(rename_together, &(Work){batch, hopeful, NULL});
        if (!failure)
            break;
        hopeful = those_blocked(hopeful, false);
    }
    if (failure)
        foreach (cell, hopeful) {
            AttachEntry *entry = lfirst(cell);
            block(batch, entry, batch->source);
        }
    work_or_raise(batch, list_concat(failed, those_blocked(blocked, true)), link_only);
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
    work_on(batch, vanished, mark);
    work_or_raise(batch, work_on(batch, present, write_nodes), link_only);

    List *kept = work_on(batch, vanished, sweep);
    work_on(batch, kept, retire);
    work_or_raise(batch, kept, mark);

    write_blocked(batch, those_blocked(present, true));
}
