#include "caps/counts.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg/clock.h"
#include "index/copies/intents.h"
#include "index/log/own_changes.h"
#include "index/view.h"

/*
 * What has ended stays in memory, so the counts are begun anew after this long. They are at
 * midnight too, when a period may end.
 */
#define MAX_AGE CAP_HOUR

/* Past so many changed nodes, and as many as are counted, it is quicker to count anew. */
#define FEW_CHANGES 2000

static Counts *session;
static uint64 last_version, transactions_ended;

static void on_transaction(XactEvent event, void *unused) {
    transactions_ended += event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE &&
                          event != XACT_EVENT_PARALLEL_PRE_COMMIT;
}

static uint32 find_node(const Counts *counts, int64 id) {
    return key_table_find(&counts->node_keys, (Ref[]){KEY_WORDS(id)});
}

const CountedNode *counts_node(const Counts *counts, int64 id) {
    uint32 number = find_node(counts, id);

    return number == NO_KEY ? NULL : &counts->nodes[number];
}

/* The result is valid until the next call. */
static CountedNode *add_node(Counts *counts, int64 id) {
    size_t count = counts->node_keys.count;
    uint32 number = key_table_add(&counts->node_keys, (Ref[]){KEY_WORDS(id)});

    if (number == count)
        NG_PUSH(counts->nodes, count, counts->node_capacity, (CountedNode){0});
    return &counts->nodes[number];
}

static Counter *find_counter(const Counts *counts, const Quota *quota, int owner) {
    uint32 number =
        key_table_find(&counts->counter_keys,
                       (Ref[]){(Ref)quota->number, quota->cap->scope == CAP_EACH ? (Ref)owner : 0});

    return number == NO_KEY ? NULL : list_nth(counts->counters, (int)number);
}

/* An error between begin_change and end_change leaves the counts marked as invalid. */
typedef struct CountsChange {
    MemoryContext caller;
    bool was_valid;
} CountsChange;

static CountsChange begin_change(Counts *counts) {
    CountsChange change = {MemoryContextSwitchTo(counts->context), counts->is_valid};

    counts->is_valid = false;
    return change;
}

static void end_change(Counts *counts, CountsChange change) {
    counts->is_valid = change.was_valid;
    MemoryContextSwitchTo(change.caller);
}

Counter *counts_counter(Counts *counts, const Quota *quota, int owner) {
    Counter *counter = find_counter(counts, quota, owner);

    if (counter)
        return counter;

    CountsChange change = begin_change(counts);
    counter = NG_NEW(Counter, 1);
    counter->quota = quota;
    counter->owner = quota->cap->scope == CAP_EACH ? owner : 0;
    counter->number =
        (int)key_table_add(&counts->counter_keys, (Ref[]){(Ref)quota->number, (Ref)counter->owner});
    counts->counters = lappend(counts->counters, counter);
    end_change(counts, change);
    return counter;
}

static Tally *find_tally(Counts *counts, Counter *counter, const char *key, bool settles) {
    CountsChange change = begin_change(counts);
    int number = counter->quota->cap->per ? name_table_intern(&counter->keys, key, strlen(key)) : 0;

    if (number == list_length(counter->tallies)) {
        Tally *added = palloc(sizeof(Tally));

        *added =
            (Tally){.quota = counter->quota, .counter = counter->number, .origin = counts->origin};
        counter->tallies = lappend(counter->tallies, added);
    }

    Tally *tally = list_nth(counter->tallies, number);
    if (settles)
        tally_settle(tally);
    end_change(counts, change);
    return tally;
}

Tally *counts_tally(Counts *counts, Counter *counter, const char *key) {
    return find_tally(counts, counter, key, true);
}

void counts_settle(Counts *counts, Counter *counter) {
    CountsChange change = begin_change(counts);
    ListCell *cell;

    foreach (cell, counter->tallies)
        tally_settle(lfirst(cell));
    end_change(counts, change);
}

/* One node while its uses are turned into claims. */
typedef struct UseCounting {
    Counts *counts;
    UseReader *reader;
    UsedNode *node;
    Span span;
    int first_counter;
    CountedClaims claims;
} UseCounting;

static void count_use(UseCounting *counting, const NodeUse *use, const Cap *cap) {
    List *keys = NIL;

    NG_FOREACH (quota, cap->quotas, cap->quota_count) {
        Counter *counter = find_counter(counting->counts, quota, use->owner);
        CountedClaim claim;

        if (!counter || counter->number < counting->first_counter)
            continue;

        Span during = span_overlap(span_overlap(use->during, counting->span),
                                   tally_range(quota, counting->counts->origin));
        if (span_is_empty(during))
            continue;
        keys = keys ? keys : use_reader_keys(counting->reader, counting->node, cap);
        if (!keys)
            return;
        if (!use_reader_count(counting->reader, counting->node, use, quota, &claim))
            continue;
        claim.during = during;
        for (int i = 0; i < list_length(keys); i++) {
            claim.tally = find_tally(counting->counts, counter, list_nth(keys, i), false);
            NG_PUSH(counting->claims.items, counting->claims.count, counting->claims.capacity,
                    claim);
        }
    }
}

void counts_runs_of(Counts *counts, UseReader *reader, UsedNode *node, Span span, int first_counter,
                    UseRuns *runs) {
    UseCounting counting = {counts, reader, node, span, first_counter};

    NG_FOREACH (use, node->uses.items, node->uses.count) {
        const List *binding = caps_binding(counts->caps, use->owner);
        ListCell *cell;

        ng_check_interrupts();
        foreach (cell, binding)
            if (cap_counts(lfirst(cell), use->is_preemptible))
                count_use(&counting, use, lfirst(cell));
    }
    node_use_runs(&counting.claims, runs);
}

static void add_dependent(Counts *counts, int64 id, Dependent dependent) {
    CountedNode *node = add_node(counts, id);
    const Dependent *last =
        node->dependent_count ? &node->dependents[node->dependent_count - 1] : NULL;

    if (!last || memcmp(last, &dependent, sizeof(Dependent)) != 0)
        NG_PUSH(node->dependents, node->dependent_count, node->dependent_capacity, dependent);
}

static void store_runs(Counts *counts, int64 id, const UseRuns *runs) {
    NG_FOREACH (run, runs->items, runs->count) {
        tally_add(run->tally, run->during, run->amount, 1);
        use_runs_add(&add_node(counts, id)->runs, *run);
    }
}

/*
 * One allocation is enough to stand for all that a reservation holds or pools at one time, since
 * nothing changes for the dependent node while that allocation stays.
 */
static void note_dependents(Counts *counts, const UsedNode *node) {
    NG_FOREACH (use, node->uses.items, node->uses.count)
        if (use->source != use->node)
            add_dependent(counts, use->source, (Dependent){use->node, use->during});
}

static bool touches(const UseRun *run, Span span) {
    return run->during.start <= span.end && run->during.end >= span.start;
}

static bool are_same(const UseRuns *a, const UseRuns *b) {
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, a->count * sizeof(UseRun)) == 0);
}

/* Replaces what the node adds within the span. */
static void recount(Counts *counts, UseReader *reader, UsedNode *node, Span span) {
    const CountedNode *known = counts_node(counts, node->id);
    UseRuns old = {0}, fresh = {0};

    for (size_t i = 0; known && i < known->runs.count; i++) {
        UseRun run = known->runs.items[i];

        if (!touches(&run, span))
            continue;
        use_runs_add(&old, run);
        if (run.during.start < span.start)
            use_runs_add(&fresh, (UseRun){run.tally, {run.during.start, span.start}, run.amount});
        if (run.during.end > span.end)
            use_runs_add(&fresh, (UseRun){run.tally, {span.end, run.during.end}, run.amount});
    }
    counts_runs_of(counts, reader, node, span, 0, &fresh);
    use_runs_join(&fresh);
    use_runs_join(&old);

    MemoryContext caller = MemoryContextSwitchTo(counts->context);
    if (!are_same(&old, &fresh)) {
        UseRuns *runs = &add_node(counts, node->id)->runs;
        size_t kept = 0;

        NG_FOREACH (run, runs->items, runs->count)
            if (touches(run, span))
                tally_add(run->tally, run->during, run->amount, -1);
            else
                runs->items[kept++] = *run;
        runs->count = kept;
        store_runs(counts, node->id, &fresh);
    }
    note_dependents(counts, node);
    MemoryContextSwitchTo(caller);
}

void counts_add_dependents(const Counts *counts, int64 id, Span span, IdList *nodes) {
    const CountedNode *node = counts_node(counts, id);

    for (int i = 0; node && i < node->dependent_count; i++)
        if (!span_is_empty(span_overlap(node->dependents[i].during, span)))
            id_list_add(nodes, node->dependents[i].node);
}

/* The dependents are about to be counted again, and each then notes what it still depends on. */
static void forget_dependents(Counts *counts, int64 id, Span span) {
    uint32 number = find_node(counts, id);
    CountedNode *node = number == NO_KEY ? &(CountedNode){0} : &counts->nodes[number];
    int kept = 0;

    NG_FOREACH (dependent, node->dependents, node->dependent_count)
        if (span_is_empty(span_overlap(dependent->during, span)))
            node->dependents[kept++] = *dependent;
    node->dependent_count = kept;
}

/* Counts the nodes again within the span, and then those that depend on them. */
static void recount_nodes(Counts *counts, Snapshot snapshot, IdList *ids, Span span) {
    IdList dependents = {0};
    UseReader reader;

    span.start = Max(span.start, counts->since);
    if (!ids->count || span_is_empty(span))
        return;
    counts->version = ++last_version;
    id_list_sort(ids);
    use_reader_open(&reader, counts->caps, snapshot, span);

    MemoryContext caller = CurrentMemoryContext;
    MemoryContext per_node = AllocSetContextCreate(caller, "nodegroup use", ALLOCSET_DEFAULT_SIZES);
    NG_FOREACH (id, ids->items, ids->count) {
        counts_add_dependents(counts, *id, span, &dependents);
        forget_dependents(counts, *id, span);
    }
    NG_FOREACH (id, ids->items, ids->count) {
        IdList reached = {0};

        MemoryContextSwitchTo(per_node);
        UsedNode node = use_reader_node(&reader, *id);
        recount(counts, &reader, &node, span);
        use_reader_add_reached(&reader, &node, &reached);
        MemoryContextSwitchTo(caller);
        id_list_add_all(&dependents, &reached);
        MemoryContextReset(per_node);
    }
    id_list_sort(&dependents);
    MemoryContextSwitchTo(per_node);
    NG_FOREACH (id, dependents.items, dependents.count) {
        if (id_list_find(ids, *id) >= 0)
            continue;
        UsedNode node = use_reader_node(&reader, *id);
        recount(counts, &reader, &node, span);
        MemoryContextReset(per_node);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(per_node);
    use_reader_close(&reader);
}

/* A change of a node's row may bear on all its allocations, whenever they are. */
static void recount_changes(Counts *counts, Snapshot snapshot, const Changes *changes) {
    IdList of_source[SOURCE_COUNT] = {{0}};

    NG_FOREACH (change, changes->items, changes->count)
        id_list_add(&of_source[change->source], change->id);
    recount_nodes(counts, snapshot, &of_source[TABLE_NODES], ALL_TIME);
    recount_nodes(counts, snapshot, &of_source[TABLE_ALLOCATIONS], changes->during);
}

static void add_changes(Changes *changes, const Changes *more) {
    changes->during = span_hull(changes->during, more->during);
    NG_FOREACH (change, more->items, more->count)
        if (change->source != TABLE_METRICS)
            changes_add(changes, change->id, change->source);
}

/* Notes what the counts show from now on. A transaction's own changes may yet be undone. */
static void stand_at(Counts *counts, const Frontier *frontier, const Changes *own) {
    MemoryContext caller = MemoryContextSwitchTo(counts->context);

    if (counts->transaction != transactions_ended)
        counts->own = (Changes){.capacity = counts->own.capacity, .items = counts->own.items};
    counts->transaction = transactions_ended;
    add_changes(&counts->own, own);
    counts->frontier = ng_realloc(counts->frontier, frontier_size(frontier));
    memcpy(counts->frontier, frontier, frontier_size(frontier));
    MemoryContextSwitchTo(caller);
}

/* False if the counts must be begun anew. */
static bool follow_log(Counts *counts, const Tables *tables, Snapshot snapshot) {
    size_t limit = FEW_CHANGES + counts->node_keys.count;
    Frontier *frontier = frontier_of(snapshot);
    Changes own = {0}, changes = {0};

    counts->is_valid = false;
    if (!own_changes_collect_since_last(FOLLOWER_COUNTS, snapshot->curcid, &own))
        return false;
    add_changes(&changes, &own);
    if (counts->transaction != transactions_ended)
        add_changes(&changes, &counts->own);
    if (changes.count > 2 * limit ||
        !change_log_difference(tables, STREAM_NODES, counts->frontier, frontier, limit, &changes))
        return false;
    recount_changes(counts, snapshot, &changes);
    stand_at(counts, frontier, &own);
    counts->is_valid = true;
    return true;
}

static Counts *begin_anew(Caps *caps, const Tables *tables, Snapshot snapshot) {
    static bool listening;
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup counts", ALLOCSET_DEFAULT_SIZES);
    Counts *counts = MemoryContextAlloc(context, sizeof(Counts));
    Changes own = {0};

    if (!listening)
        RegisterXactCallback(on_transaction, NULL);
    listening = true;
    *counts = (Counts){.context = context,
                       .caps = caps,
                       .caps_version = caps->version,
                       .version = ++last_version,
                       .is_valid = tables->captured && frontier_is_known(snapshot),
                       .origin = clock_now(),
                       .since = INSTANT_MAX,
                       .identity = tables->identity,
                       .counter_keys.width = 2,
                       .node_keys.width = 2};
    if (session)
        session->is_valid = false;
    own_changes_rewind(FOLLOWER_COUNTS);
    own_changes_collect_since_last(FOLLOWER_COUNTS, snapshot->curcid, &own);
    stand_at(counts, frontier_of(snapshot), &own);

    /* A caller further up the stack may still hold the old counts. */
    if (session)
        MemoryContextSetParent(session->context, TopTransactionContext);
    MemoryContextSetParent(context, CacheMemoryContext);
    return session = counts;
}

static bool may_follow(const Counts *counts, const Caps *caps, const Tables *tables) {
    Instant now = clock_now();

    return counts && counts->is_valid && counts->caps_version == caps->version &&
           tables->captured &&
           memcmp(&counts->identity, &tables->identity, sizeof(TablesIdentity)) == 0 &&
           now >= counts->origin && now - counts->origin < MAX_AGE &&
           now < period_at(PERIOD_DAY, counts->origin).end;
}

Counts *counts_at(Caps *caps, Snapshot snapshot) {
    MemoryContext work =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup recount", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);
    Tables tables;

    view_lock_tables(&tables);
    if (!may_follow(session, caps, &tables) || !frontier_is_known(snapshot) ||
        session->loaded_count < list_length(session->counters) ||
        !follow_log(session, &tables, snapshot))
        begin_anew(caps, &tables, snapshot);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(work);
    return session;
}

/* Adds the owners whose uses the counter counts. False if that is everybody, or all but some. */
static bool add_owners(const Caps *caps, const Counter *counter, IdList *owners) {
    const Cap *cap = counter->quota->cap;

    if (cap->scope == CAP_EACH) {
        id_list_add(owners, counter->owner);
        return true;
    }
    if (cap->scope == CAP_OTHERS || cap->account == ACCOUNT_ROOT)
        return false;
    for (int owner = 0; owner < caps->accounts.names.count; owner++)
        if (cap_binds(caps, cap, owner))
            id_list_add(owners, owner);
    return true;
}

static void load_uses(Counts *counts, Snapshot snapshot, Instant since, const IdList *owners,
                      int first_counter) {
    MemoryContext work =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup load", ALLOCSET_DEFAULT_SIZES);
    MemoryContext per_node = AllocSetContextCreate(work, "nodegroup use", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(work);
    UseReader reader;

    use_reader_open(&reader, counts->caps, snapshot, (Span){since, INSTANT_MAX});
    NodeUses uses = use_reader_owners(&reader, owners);
    for (size_t first = 0, end = 0; first < uses.count; first = end) {
        UsedNode node = {.id = uses.items[first].node, .uses.items = &uses.items[first]};
        UseRuns runs = {0};

        while (end < uses.count && uses.items[end].node == node.id)
            end++;
        node.uses.count = end - first;
        MemoryContextSwitchTo(per_node);
        counts_runs_of(counts, &reader, &node, ALL_TIME, first_counter, &runs);
        use_runs_join(&runs);
        MemoryContextSwitchTo(counts->context);
        store_runs(counts, node.id, &runs);
        note_dependents(counts, &node);
        MemoryContextReset(per_node);
    }
    if (!tables_match_snapshot(&reader.claims.tables, snapshot))
        counts->identity = (TablesIdentity){0};
    use_reader_close(&reader);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(work);
}

void counts_load(Counts *counts, Snapshot snapshot) {
    bool was_valid = counts->is_valid, has_owners = true;
    Instant since = INSTANT_MAX;
    IdList owners = {0};

    if (counts->loaded_count == list_length(counts->counters))
        return;
    intents_end_turn();
    counts->is_valid = false;
    for (int i = counts->loaded_count; i < list_length(counts->counters); i++) {
        const Counter *counter = list_nth(counts->counters, i);

        since = Min(since, tally_range(counter->quota, counts->origin).start);
        has_owners &= add_owners(counts->caps, counter, &owners);
    }
    id_list_sort(&owners);
    load_uses(counts, snapshot, since, has_owners ? &owners : NULL, counts->loaded_count);
    counts->since = Min(counts->since, since);
    counts->loaded_count = list_length(counts->counters);
    counts->is_valid = was_valid;
}
