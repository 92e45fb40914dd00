#include "caps/uses.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/extension.h"
#include "pg/run_as.h"
#include "types/resources_datum.h"
#include "tables/later_columns.h"
#include "tables/nodes/node_tables.h"
#include "tables/nodes/vocabulary.h"

/* The last three columns are the reservation's. */
#define USES_QUERY(condition)                                                                      \
    "SELECT a.*, r.preemptible, r.owner, r.pooled FROM ONLY nodegroup.allocations a"               \
    " JOIN ONLY nodegroup.reservations r ON r.id = a.reservation"                                  \
    " WHERE coalesce(upper(a.during), 'infinity') > $1 AND NOT a.maintenance" condition

/* The width of the keys that is_first_use makes. */
#define SEEN_WIDTH 7

static int compare_nodes(const void *left, const void *right) {
    const NodeUse *a = left, *b = right;

    return a->node != b->node ? NG_COMPARE(a->node, b->node)
                              : NG_COMPARE(a->reservation, b->reservation);
}

static void node_uses_sort(NodeUses *uses) {
    ng_sort(uses->items, uses->count, sizeof(NodeUse), compare_nodes);
}

size_t node_uses_find(const NodeUses *uses, int64 node) {
    size_t at = 0;

    for (size_t end = uses->count; at < end;) {
        size_t middle = (at + end) / 2;
        if (uses->items[middle].node < node)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

Spans node_uses_times(const NodeUses *uses, int64 node) {
    Spans times = {0};

    for (size_t at = node ? node_uses_find(uses, node) : 0;
         at < uses->count && (!node || uses->items[at].node == node); at++)
        spans_add(&times, uses->items[at].during);
    spans_merge(&times);
    return times;
}

void use_reader_open(UseReader *reader, Caps *caps, Snapshot snapshot, Span range) {
    *reader = (UseReader){.caps = caps, .reservations.width = 2, .reached.width = SEEN_WIDTH};
    claim_reader_open(&reader->claims, snapshot, range);
}

void use_reader_close(UseReader *reader) {
    claim_reader_close(&reader->claims);
}

/* Starts on the rows whose first column, which is also that of the primary key, has the value. */
static SysScanDesc scan_by_key(const UseReader *reader, const char *table_name, const char *index,
                               int64 id) {
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
    return systable_beginscan(table_open(extension_relation(table_name), AccessShareLock),
                              extension_relation(index), true, reader->claims.rows.snapshot, 1,
                              &key);
}

static void end_scan(SysScanDesc scan) {
    Relation table = scan->heap_rel;

    systable_endscan(scan);
    table_close(table, NoLock);
}

static Owned read_owned(UseReader *reader, int64 reservation) {
    SysScanDesc scan = scan_by_key(reader, "reservations", "reservations_pkey", reservation);
    TupleDesc columns = RelationGetDescr(scan->heap_rel);
    HeapTuple row = systable_getnext(scan);
    Owned owned = {.owner = -1};
    bool is_null;

    if (row) {
        Datum owner = heap_getattr(row, RESERVATIONS_COLUMN_OWNER, columns, &is_null);
        Datum pooled =
            heap_getattr(row, later_column(columns, LATER_POOLED) + 1, columns, &is_null);

        owned.owner = caps_owner(reader->caps, TextDatumGetCString(owner));
        owned.pooled = is_null ? owned.pooled : resources_copy_from_datum(pooled);
        owned.is_preemptible =
            !heap_attisnull(row, later_column(columns, LATER_PREEMPTIBLE) + 1, columns);
        owned.recurs = !heap_attisnull(row, RESERVATIONS_COLUMN_SERIES_START, columns);
    }
    end_scan(scan);
    return owned;
}

const Owned *use_reader_owned(UseReader *reader, int64 reservation) {
    MemoryContext caller = MemoryContextSwitchTo(reader->claims.context);
    int number = (int)key_table_add(&reader->reservations, (Ref[]){KEY_WORDS(reservation)});

    if (number == list_length(reader->owned)) {
        Owned *owned = palloc(sizeof(Owned));

        *owned = read_owned(reader, reservation);
        reader->owned = lappend(reader->owned, owned);
    }
    MemoryContextSwitchTo(caller);
    return list_nth(reader->owned, number);
}

Allocations use_reader_allocations(UseReader *reader, int64 reservation) {
    SysScanDesc scan = scan_by_key(reader, "allocations", "allocations_pkey", reservation);
    Allocations rows = {0};

    while (systable_getnext(scan)) {
        slot_getallattrs(scan->slot);

        Allocation row = allocation_in(scan->slot);
        if (!row.maintenance)
            allocations_add(&rows, row);
        ng_check_interrupts();
    }
    end_scan(scan);
    return rows;
}

/* The allocation's use of its own node. False if it is nobody's, or outside the range. */
static bool own_use(UseReader *reader, const Allocation *row, const Owned *owned, NodeUse *use) {
    Span within = span_overlap(row->during, reader->claims.range);

    if (row->maintenance || row->is_overrun || row->node_id <= 0 || span_is_empty(within))
        return false;
    owned = owned ? owned : use_reader_owned(reader, row->reservation);
    *use = (NodeUse){.node = row->node_id,
                     .source = row->node_id,
                     .reservation = row->reservation,
                     .owner = row->past_owner && reader->caps
                                  ? caps_owner(reader->caps, row->past_owner)
                                  : owned->owner,
                     .is_alone = row->exclusive || row->exclusive_groups.count,
                     .is_preemptible = owned->is_preemptible,
                     .during = row->during,
                     .share = row->share};
    return use->owner >= 0;
}

static NodeUse group_use(NodeUse use, int64 member) {
    use.node = member;
    use.share = (Resources){0};
    return use;
}

/* However many allocations there are at one time, the amounts count once, as a capacity does. */
static NodeUse pooled_use(NodeUse use, const Owned *owned) {
    use.node = POOLED_NODES + use.reservation;
    use.is_alone = true;
    use.share = resources_from_datum(resources_to_datum(&owned->pooled));
    return use;
}

/* The use that a claim on a node stands for. False if it is nobody's, or outside the range. */
static bool claim_use(UseReader *reader, int64 node, const Claim *claim, NodeUse *use) {
    if (!own_use(reader, claim->source, NULL, use))
        return false;
    if (claim->kind == CLAIM_GROUP)
        *use = group_use(*use, node);
    return true;
}

UsedNode use_reader_node(UseReader *reader, int64 id) {
    UsedNode node = {.id = id, .has_row = true};
    NodeUse use;

    if (is_pooled_node(id)) {
        const Owned *owned = use_reader_owned(reader, id - POOLED_NODES);
        Allocations rows = use_reader_allocations(reader, id - POOLED_NODES);

        ALLOCATIONS_FOREACH (row, &rows)
            if (owned->pooled.count && own_use(reader, row, owned, &use))
                node_uses_add(&node.uses, pooled_use(use, owned));
        return node;
    }

    ClaimedNode claimed = claim_reader_node(&reader->claims, id);
    node.exists = claimed.holder.exists;
    node.allocations = claimed.allocations;
    node.properties = claimed.properties;
    node.capacity = claimed.holder.capacity;
    NG_FOREACH (claim, claimed.holder.claims.items, claimed.holder.claims.count)
        if (claim_use(reader, id, claim, &use))
            node_uses_add(&node.uses, use);
    return node;
}

typedef struct NodeInContext {
    UsedNode *node;
    MemoryContext context;
} NodeInContext;

static void take_node(void *state, TupleTableSlot *row) {
    const NodeInContext *into = state;
    MemoryContext caller = MemoryContextSwitchTo(into->context);

    if (!row->tts_isnull[NODES_COLUMN_PROPERTIES - 1])
        into->node->properties = DatumGetJsonbPCopy(row->tts_values[NODES_COLUMN_PROPERTIES - 1]);
    if (!row->tts_isnull[NODES_COLUMN_CAPACITY - 1])
        into->node->capacity =
            resources_copy_from_datum(row->tts_values[NODES_COLUMN_CAPACITY - 1]);
    MemoryContextSwitchTo(caller);
}

static void read_row(UseReader *reader, UsedNode *node) {
    if (node->has_row)
        return;

    NodeInContext into = {node, MemoryContextSwitchTo(reader->claims.context)};
    node->exists = rows_read_node(&reader->claims.rows, TABLE_NODES, node->id, take_node, &into);
    node->has_row = true;
    MemoryContextSwitchTo(into.context);
}

static const NodePast *past_of(const UseReader *reader, UsedNode *node) {
    if (!node->has_past)
        node->past = node_past_read(reader->claims.rows.snapshot, node->id, !node->exists);
    node->has_past = true;
    return &node->past;
}

List *use_reader_keys(UseReader *reader, UsedNode *node, const Cap *cap) {
    if (cap_has_all_nodes(cap) || is_pooled_node(node->id))
        return cap_keys_of(cap, NULL);
    read_row(reader, node);
    return cap_keys_of(cap,
                       node->exists ? node->properties : past_of(reader, node)->last_properties);
}

const Resources *use_reader_former_capacity(UseReader *reader, UsedNode *node, int64 reservation,
                                            Span during) {
    read_row(reader, node);
    return node_past_capacity(past_of(reader, node), reservation, during);
}

/* The capacity with which a use that is alone on the node counts. */
static const Resources *capacity_for(UseReader *reader, UsedNode *node, const NodeUse *use) {
    if (is_pooled_node(node->id))
        return &use->share;

    const Resources *former =
        use_reader_former_capacity(reader, node, use->reservation, use->during);
    return former ? former : &node->capacity;
}

Quantity amount_under_any_name(const Resources *amounts, const char *term) {
    Quantity sum = 0;

    NG_FOREACH (item, amounts->items, amounts->count) {
        bool is_term = strcmp(item->term, term) == 0;
        const TermAlias *alias = is_term ? NULL : vocabulary_alias_as(item->term, TERM_RESOURCE);
        Quantity amount = Max(item->amount, 0);

        if (!is_term && !(alias && strcmp(alias->term, term) == 0))
            continue;
        if (alias && !quantity_multiply(amount, alias->unit, &amount, &(NgError){0}))
            amount = QUANTITY_MAX;
        sum = Min(sum + amount, QUANTITY_MAX);
    }
    return sum;
}

bool use_reader_count(UseReader *reader, UsedNode *node, const NodeUse *use, const Quota *quota,
                      CountedClaim *claim) {
    bool is_pooled = is_pooled_node(use->node);

    *claim = (CountedClaim){.during = use->during};
    if (quota->counts_nodes)
        return !is_pooled;
    claim->share = amount_under_any_name(&use->share, quota->term);
    claim->is_alone = use->is_alone && (is_pooled || !quota->cap->is_pool);
    if (claim->is_alone)
        claim->capacity = amount_under_any_name(capacity_for(reader, node, use), quota->term);
    return claim->share > 0 || claim->capacity > 0;
}

typedef struct MemberSearch {
    HeldGroups groups;
    IdList *members;
} MemberSearch;

static void take_member(void *state, TupleTableSlot *row) {
    MemberSearch *search = state;
    int column = NODES_COLUMN_PROPERTIES - 1;

    if (!row->tts_isnull[column] &&
        held_groups_contain(&search->groups, DatumGetJsonbP(row->tts_values[column])))
        id_list_add(search->members, DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]));
}

/* The number of the set of nodes that the allocation holds through its groups. */
static int find_members(UseReader *reader, const Allocation *row) {
    Jsonb *properties = claim_reader_properties(&reader->claims, row->node_id);
    NgText key = {0};

    ng_text_append(&key, "", 0);
    NG_FOREACH (name, row->exclusive_groups.names, row->exclusive_groups.count) {
        List *values = node_groups_of(properties, *name);

        for (int i = 0; i < list_length(values); i++) {
            const char *group = node_group_key(*name, list_nth(values, i));
            ng_text_append(&key, group, strlen(group) + 1);
        }
    }

    int number = name_table_intern(&reader->groups, key.data, key.length);
    if (number == list_length(reader->members)) {
        MemberSearch search = {.members = NG_NEW(IdList, 1)};

        held_groups_add(&search.groups, row, properties);
        group_reader_members(&(GroupReader){&reader->claims.rows, CurrentMemoryContext}, properties,
                             &row->exclusive_groups, take_member, &search);
        id_list_sort(search.members);
        reader->members = lappend(reader->members, search.members);
    }
    return number;
}

/* `what` is a set of members or, if it is negative, an owner of what is pooled. */
static bool is_first_use(KeyTable *seen, const NodeUse *use, int what) {
    uint32 known = seen->count;

    return key_table_add(seen, (Ref[]){(Ref)what, KEY_WORDS(use->reservation),
                                       KEY_WORDS(use->during.start), KEY_WORDS(use->during.end)}) ==
           known;
}

/* Many allocations of one reservation may hold the same group, so `seen` keeps out the repeats. */
static void add_uses(UseReader *reader, const Allocation *row, const Owned *owned, KeyTable *seen,
                     NodeUses *uses) {
    NodeUse use;

    if (!own_use(reader, row, owned, &use))
        return;
    owned = owned ? owned : use_reader_owned(reader, row->reservation);
    node_uses_add(uses, use);
    if (!owned->pooled.count && !row->exclusive_groups.count)
        return;

    MemoryContext caller = MemoryContextSwitchTo(reader->claims.context);
    bool is_pooled = owned->pooled.count && is_first_use(seen, &use, -1 - use.owner);
    int groups = row->exclusive_groups.count ? find_members(reader, row) : -1;
    const IdList *members = groups >= 0 && is_first_use(seen, &use, groups)
                                ? list_nth(reader->members, groups)
                                : &(IdList){0};

    MemoryContextSwitchTo(caller);
    if (is_pooled)
        node_uses_add(uses, pooled_use(use, owned));
    NG_FOREACH (member, members->items, members->count)
        node_uses_add(uses, group_use(use, *member));
}

NodeUses use_reader_uses(UseReader *reader, const Allocations *rows, const Owned *owned) {
    KeyTable seen = {.width = SEEN_WIDTH};
    NodeUses uses = {0};

    ALLOCATIONS_FOREACH (row, rows)
        add_uses(reader, row, owned, &seen, &uses);
    node_uses_sort(&uses);
    return uses;
}

void use_reader_add_reached(UseReader *reader, const UsedNode *node, IdList *nodes) {
    NodeUses uses = {0};

    ALLOCATIONS_FOREACH (row, &node->allocations)
        add_uses(reader, row, NULL, &reader->reached, &uses);
    NG_FOREACH (use, uses.items, uses.count)
        if (use->node != node->id)
            id_list_add(nodes, use->node);
}

NodeUses use_reader_reservation(UseReader *reader, int64 reservation, int owner) {
    Allocations rows = use_reader_allocations(reader, reservation);
    NodeUses all = use_reader_uses(reader, &rows, NULL), own = {0};

    NG_FOREACH (use, all.items, all.count)
        if (use->owner == owner && !is_pooled_node(use->node))
            node_uses_add(&own, *use);
    return own;
}

typedef struct OwnersReading {
    UseReader *reader;
    KeyTable seen;
    NodeUses uses;
} OwnersReading;

static void take_use(void *state, TupleTableSlot *slot) {
    OwnersReading *reading = state;
    MemoryContext caller = MemoryContextSwitchTo(reading->reader->claims.context);
    int pooled = slot->tts_tupleDescriptor->natts - 1;
    Allocation row = allocation_in(slot);
    Owned owned = {.owner = caps_owner(reading->reader->caps,
                                       TextDatumGetCString(slot->tts_values[pooled - 1])),
                   .is_preemptible = !slot->tts_isnull[pooled - 2]};

    if (!slot->tts_isnull[pooled])
        owned.pooled = resources_copy_from_datum(slot->tts_values[pooled]);
    add_uses(reading->reader, &row, &owned, &reading->seen, &reading->uses);
    MemoryContextSwitchTo(caller);
}

NodeUses use_reader_owners(UseReader *reader, const IdList *owners) {
    OwnersReading reading = {reader, .seen.width = SEEN_WIDTH};
    TermList names = {0, NG_NEW(const char *, owners ? owners->count : 0)};

    for (; owners && (size_t)names.count < owners->count; names.count++)
        names.names[names.count] = caps_owner_name(reader->caps, (int)owners->items[names.count]);

    Datum values[] = {TimestampTzGetDatum(reader->claims.range.start), term_list_to_array(&names)};
    RunAs before = run_as_owner();
    PushActiveSnapshot(reader->claims.rows.snapshot);
    query_each_row(
        (SqlQuery){owners
                       ? USES_QUERY(" AND r.owner = ANY ($2) AND a.past_owner IS NULL UNION ALL ")
                             USES_QUERY(" AND a.past_owner = ANY ($2)")
                       : USES_QUERY(" ORDER BY a.node_id + 0"),
                   {TIMESTAMPTZOID, TEXTARRAYOID}},
        (QueryRun){.values = values, .read_only = true}, take_use, &reading);
    PopActiveSnapshot();
    run_as_end(before);
    node_uses_sort(&reading.uses);
    return reading.uses;
}
