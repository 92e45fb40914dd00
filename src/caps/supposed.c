#include "caps/supposed.h"

#include "utils/memutils.h"

#include "pg/clock.h"
#include "index/scan/overruns.h"

Supposed *supposed_create(Counts *counts, Span span) {
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup supposed", ALLOCSET_DEFAULT_SIZES);
    Supposed *supposed = MemoryContextAlloc(context, sizeof(Supposed));

    *supposed = (Supposed){.context = context,
                           .counts = counts,
                           .version = counts->version,
                           .span = span,
                           .counter_count = counts->loaded_count,
                           .node_keys.width = 2,
                           .tally_keys.width = 2};
    return supposed;
}

static void mark_stale(Supposed *supposed, SupposedNode *node) {
    if (!node->is_stale)
        supposed->stale = lappend(supposed->stale, node);
    node->is_stale = true;
}

/* Until its runs are worked out, a node has those of the counts. */
static void copy_runs(const Supposed *supposed, SupposedNode *node, int first_counter) {
    const CountedNode *counted = counts_node(supposed->counts, node->node.id);

    for (size_t i = 0; counted && i < counted->runs.count; i++) {
        UseRun run = counted->runs.items[i];

        run.during = span_overlap(run.during, supposed->span);
        if (run.during.start < run.during.end && run.tally->counter >= first_counter &&
            run.tally->counter < supposed->counter_count)
            use_runs_add(&node->runs, run);
    }
}

static SupposedNode *take_node(Supposed *supposed, UseReader *reader, int64 id,
                               const IdList *released) {
    int number = (int)key_table_add(&supposed->node_keys, (Ref[]){KEY_WORDS(id)});

    if (number < list_length(supposed->nodes)) {
        mark_stale(supposed, list_nth(supposed->nodes, number));
        return list_nth(supposed->nodes, number);
    }

    SupposedNode *node = NG_NEW(SupposedNode, 1);
    NodeUses *uses = &node->node.uses;
    size_t kept = 0;

    node->node = use_reader_node(reader, id);
    NG_FOREACH (use, uses->items, uses->count)
        if (id_list_find(released, use->reservation) < 0)
            uses->items[kept++] = *use;
    uses->count = kept;
    copy_runs(supposed, node, 0);
    mark_stale(supposed, node);
    supposed->nodes = lappend(supposed->nodes, node);
    return node;
}

void supposed_read(Supposed *supposed, UseReader *reader, int64 id, const IdList *released) {
    MemoryContext caller = MemoryContextSwitchTo(supposed->context);
    IdList others = {0};

    use_reader_add_reached(reader, &take_node(supposed, reader, id, released)->node, &others);
    counts_add_dependents(supposed->counts, id, supposed->span, &others);
    NG_FOREACH (other, others.items, others.count)
        take_node(supposed, reader, *other, released);
    MemoryContextSwitchTo(caller);
}

void supposed_add(Supposed *supposed, UseReader *reader, const Allocations *rows,
                  const Owned *owned, const IdList *released) {
    MemoryContext caller = MemoryContextSwitchTo(supposed->context);
    NodeUses uses = use_reader_uses(reader, rows, owned);

    NG_FOREACH (use, uses.items, uses.count)
        node_uses_add(&take_node(supposed, reader, use->node, released)->node.uses, *use);
    MemoryContextSwitchTo(caller);
}

void supposed_add_overruns(Supposed *supposed, UseReader *reader, const Allocations *overruns,
                           const IdList *released) {
    MemoryContext caller = MemoryContextSwitchTo(supposed->context);
    Allocations rows = {0};

    ALLOCATIONS_FOREACH (overrun, overruns) {
        Allocation row = allocation_copy(overrun);

        row.is_overrun = false;
        row.during.start = Max(row.during.start, clock_now());
        if (id_list_find(released, row.reservation) < 0)
            allocations_add(&rows, row);
    }
    supposed_add(supposed, reader, &rows, NULL, released);
    MemoryContextSwitchTo(caller);
}

Supposed *supposed_overruns(Counts *counts, Snapshot snapshot) {
    Allocations overruns = overruns_read(snapshot, clock_now());
    UseReader reader;

    if (!overruns.count)
        return NULL;

    Supposed *supposed = supposed_create(counts, (Span){clock_now(), INSTANT_MAX});
    use_reader_open(&reader, counts->caps, snapshot, supposed->span);
    supposed_add_overruns(supposed, &reader, &overruns, &(IdList){0});
    supposed_count(supposed, &reader);
    use_reader_close(&reader);
    return supposed;
}

UseLevels supposed_levels(const Supposed *supposed, const Tally *tally) {
    uint32 number =
        supposed ? key_table_find(&supposed->tally_keys, (Ref[]){KEY_WORDS((uintptr_t)tally)})
                 : NO_KEY;

    return tally_levels(tally,
                        number == NO_KEY ? NULL : list_nth(supposed->differences, (int)number));
}

static void add_runs(Supposed *supposed, const UseRun *runs, size_t count, int sign) {
    NG_FOREACH (run, runs, count) {
        int number =
            (int)key_table_add(&supposed->tally_keys, (Ref[]){KEY_WORDS((uintptr_t)run->tally)});

        if (number == list_length(supposed->differences)) {
            Tally *added = palloc(sizeof(Tally));

            *added = (Tally){.quota = run->tally->quota, .origin = run->tally->origin};
            supposed->differences = lappend(supposed->differences, added);
        }
        tally_add(list_nth(supposed->differences, number), run->during, run->amount, sign);
    }
}

/* Replaces the runs from the index `first` on, which are those of the counters from that number. */
static void recount(Supposed *supposed, UseReader *reader, SupposedNode *node, size_t first,
                    int first_counter) {
    UseRuns *runs = &node->runs;
    NodeUses whole = node->node.uses, left = {0};

    if (runs->count > first)
        add_runs(supposed, runs->items + first, runs->count - first, -1);
    runs->count = first;
    NG_FOREACH (use, whole.items, whole.count) {
        NodeUse cut = *use;

        if (endings_cut(supposed->endings, cut.reservation, &cut.during) &&
            cut.during.end > supposed->span.start)
            node_uses_add(&left, cut);
    }
    node->node.uses = left;
    counts_runs_of(supposed->counts, reader, &node->node, supposed->span, first_counter, runs);
    node->node.uses = whole;
    ng_free(left.items);
    if (runs->count > first)
        add_runs(supposed, runs->items + first, runs->count - first, 1);
}

void supposed_count(Supposed *supposed, UseReader *reader) {
    MemoryContext caller = MemoryContextSwitchTo(supposed->context);
    int known = supposed->counter_count;
    ListCell *cell;

    supposed->counter_count = supposed->counts->loaded_count;
    foreach (cell, known < supposed->counter_count ? supposed->nodes : NIL) {
        SupposedNode *node = lfirst(cell);
        size_t first = node->runs.count;

        copy_runs(supposed, node, known);
        if (!node->is_stale)
            recount(supposed, reader, node, first, known);
    }
    foreach (cell, supposed->stale) {
        recount(supposed, reader, lfirst(cell), 0, 0);
        ((SupposedNode *)lfirst(cell))->is_stale = false;
    }
    supposed->stale = list_truncate(supposed->stale, 0);
    foreach (cell, supposed->differences)
        tally_settle(lfirst(cell));
    MemoryContextSwitchTo(caller);
}

UseRuns supposed_runs(const Supposed *supposed, const Counts *counts, int64 id) {
    uint32 number =
        supposed ? key_table_find(&supposed->node_keys, (Ref[]){KEY_WORDS(id)}) : NO_KEY;

    if (number != NO_KEY)
        return ((const SupposedNode *)list_nth(supposed->nodes, (int)number))->runs;

    const CountedNode *counted = counts_node(counts, id);
    return counted ? counted->runs : (UseRuns){0};
}
