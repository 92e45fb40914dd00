#include "index/claim_reader.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/id_list.h"
#include "pg/clock.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "tables/device_json.h"
#include "tables/nodes/node_tables.h"
#include "tables/turnarounds.h"
#include "index/scan/overruns.h"
#include "index/view.h"

#define ENDING_AFTER_QUERY "SELECT * FROM ONLY nodegroup.allocations WHERE " HELD_AFTER_SQL("$1")

/* Adding zero keeps the planner from an index that would lead through all history. */
#define ALL_ALLOCATIONS_QUERY ENDING_AFTER_QUERY " ORDER BY node_id OPERATOR(pg_catalog.+) 0"

#define WANTED_ALLOCATIONS_QUERY                                                                   \
    "SELECT * FROM ONLY nodegroup.allocations WHERE node_id OPERATOR(pg_catalog.=) ANY ($2)"       \
    " AND " HELD_UNTIL_SQL " OPERATOR(pg_catalog.>) $1 ORDER BY node_id"

#define NODES_QUERY                                                                                \
    "SELECT id, properties FROM ONLY nodegroup.nodes"                                              \
    " WHERE $2 IS NULL OR id OPERATOR(pg_catalog.=) ANY ($2)"

/* Looking up so many nodes takes a few milliseconds, which is all that an idle fleet can lose. */
#define FEW_NODES 2000

/* Rows are handed over in a short-lived memory context, so this says where the node belongs. */
typedef struct NodeInProgress {
    ClaimReader *reader;
    MemoryContext context;
    ClaimedNode node;
} NodeInProgress;

void claim_reader_open(ClaimReader *reader, Snapshot snapshot, Span range) {
    *reader = (ClaimReader){.range = range, .context = CurrentMemoryContext};
    view_lock_tables(&reader->tables);
    reader->rows = (Rows){&reader->tables, snapshot, range.start, .horizon = range.end};
    reader->holders = (GroupReader){&reader->rows, reader->context};
}

void claim_reader_close(ClaimReader *reader) {
    rows_close(&reader->rows);
}

static bool starts_in_range(const ClaimReader *reader, const TupleTableSlot *allocation) {
    int during = ALLOCATIONS_COLUMN_DURING - 1;

    return !allocation->tts_isnull[during] &&
           window_from_datum(allocation->tts_values[during]).start < reader->range.end;
}

/* The scans outlast the call, and so must all that they allocate. */
static void read_rows(NodeInProgress *reading, IndexTable table, RowReader take) {
    MemoryContext caller = MemoryContextSwitchTo(reading->reader->context);

    rows_read_node(&reading->reader->rows, table, reading->node.id, take, reading);
    MemoryContextSwitchTo(caller);
}

static void take_node(void *state, TupleTableSlot *row) {
    NodeInProgress *reading = state;
    ClaimedNode *node = &reading->node;
    const Datum *values = row->tts_values;

    if (row->tts_isnull[NODES_COLUMN_NAME - 1] || row->tts_isnull[NODES_COLUMN_CAPACITY - 1])
        return;
    MemoryContext caller = MemoryContextSwitchTo(reading->context);
    node->name = TextDatumGetCString(values[NODES_COLUMN_NAME - 1]);
    if (!row->tts_isnull[NODES_COLUMN_PROPERTIES - 1])
        node->properties = DatumGetJsonbPCopy(values[NODES_COLUMN_PROPERTIES - 1]);
    node->turnaround = turnaround_of_node(row);

    Jsonb *devices = devices_in_row(row);
    if (devices)
        node->holder.devices = node_devices_from_json(devices);
    node->holder.exists = true;
    node->holder.available = DatumGetBool(values[NODES_COLUMN_AVAILABLE - 1]);
    node->holder.capacity = resources_from_datum(
        PointerGetDatum(PG_DETOAST_DATUM_COPY(values[NODES_COLUMN_CAPACITY - 1])));
    MemoryContextSwitchTo(caller);
}

static void take_allocation(void *state, TupleTableSlot *row) {
    NodeInProgress *reading = state;

    if (!starts_in_range(reading->reader, row))
        return;
    MemoryContext caller = MemoryContextSwitchTo(reading->context);
    allocations_add(&reading->node.allocations, allocation_in(row));
    MemoryContextSwitchTo(caller);
}

Jsonb *claim_reader_properties(ClaimReader *reader, int64 id) {
    NodeInProgress reading = {.reader = reader, .context = CurrentMemoryContext, .node.id = id};

    read_rows(&reading, TABLE_NODES, take_node);
    return reading.node.properties;
}

static void take_turnaround(void *turnaround, TupleTableSlot *node) {
    *(int64 *)turnaround = turnaround_of_node(node);
}

void claim_reader_set_turnarounds(Snapshot snapshot, Allocations *rows) {
    int64 node_id = 0, turnaround = 0;
    Tables tables;

    view_lock_tables(&tables);

    Rows nodes = {&tables, snapshot};
    ALLOCATIONS_FOREACH (row, rows) {
        if (row->node_id != node_id &&
            !rows_read_node(&nodes, TABLE_NODES, row->node_id, take_turnaround, &turnaround))
            turnaround = 0;
        node_id = row->node_id;
        row->turnaround = row->maintenance ? 0 : turnaround;
    }
    rows_close(&nodes);
}

static void add_group_holder(ClaimReader *reader, const Allocation *holder) {
    reader->groups = reader->groups ? reader->groups : NG_NEW(HeldGroups, 1);
    held_groups_add(reader->groups, holder, claim_reader_properties(reader, holder->node_id));
}

static void take_group_holder(void *state, TupleTableSlot *row) {
    ClaimReader *reader = state;

    if (!starts_in_range(reader, row))
        return;

    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    Allocation *holder = palloc(sizeof(Allocation));

    *holder = allocation_in(row);
    add_group_holder(reader, holder);
    MemoryContextSwitchTo(caller);
}

static bool shows_to_user(const Allocation *row) {
    SqlQuery query = {"SELECT FROM ONLY nodegroup.allocations WHERE reservation"
                      " OPERATOR(pg_catalog.=) $1 AND node_id OPERATOR(pg_catalog.=) $2 LIMIT 1",
                      {INT8OID, INT8OID}};
    Datum values[] = {Int64GetDatum(row->reservation), Int64GetDatum(row->node_id)};

    return query_run_once(query, (QueryRun){.values = values, .read_only = true}).count;
}

static void read_overruns(ClaimReader *reader, bool is_secured) {
    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    Allocations all = overruns_read(reader->rows.snapshot, clock_now());

    reader->overruns = NG_NEW(Allocations, 1);
    ALLOCATIONS_FOREACH (row, &all) {
        Span within = span_overlap(allocation_held_span(row), reader->range);

        if (within.start < within.end && (!is_secured || shows_to_user(row)))
            allocations_add(reader->overruns, *row);
    }
    ALLOCATIONS_FOREACH (row, reader->overruns)
        if (row->exclusive_groups.count)
            add_group_holder(reader, row);
    MemoryContextSwitchTo(caller);
}

/* Turns the node's allocations, and the groups that are known to be held, into its claims. */
static void list_claims(NodeInProgress *reading) {
    ClaimReader *reader = reading->reader;
    ClaimedNode *node = &reading->node;

    ALLOCATIONS_FOREACH (row, &node->allocations)
        claims_add(&node->holder.claims, allocation_claim(row));
    ALLOCATIONS_FOREACH (row, reader->overruns)
        if (row->node_id == node->id)
            claims_add(&node->holder.claims, allocation_claim(row));
    if (reader->groups)
        held_groups_add_claims(reader->groups, node->properties, &node->holder.claims);
}

ClaimedNode claim_reader_node(ClaimReader *reader, int64 id) {
    NodeInProgress reading = {.reader = reader, .context = CurrentMemoryContext, .node.id = id};

    if (!reader->overruns)
        read_overruns(reader, false);
    read_rows(&reading, TABLE_NODES, take_node);
    read_rows(&reading, TABLE_ALLOCATIONS, take_allocation);
    group_reader_holders(&reader->holders, reading.node.properties, take_group_holder, reader);
    list_claims(&reading);
    return reading.node;
}

typedef struct FleetWalk {
    NodeInProgress reading;
    MemoryContext context;
    IdList visited; /* The nodes with allocations of their own, in ascending order. */
    ClaimedNodeVisitor visit;
    void *state;
} FleetWalk;

/* Hands over the node that was being read, and begins the next. */
static void move_on(FleetWalk *walk, int64 next_id) {
    NodeInProgress *reading = &walk->reading;
    MemoryContext caller = MemoryContextSwitchTo(reading->context);

    if (reading->node.id) {
        read_rows(reading, TABLE_NODES, take_node);
        list_claims(reading);
        if (reading->node.holder.claims.count)
            walk->visit(&reading->node, walk->state);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextReset(reading->context);
    reading->node = (ClaimedNode){.id = next_id};
}

static void walk_allocation(void *state, TupleTableSlot *row) {
    FleetWalk *walk = state;
    int64 id = DatumGetInt64(row->tts_values[ALLOCATIONS_COLUMN_NODE_ID - 1]);

    if (id != walk->reading.node.id) {
        move_on(walk, id);
        MemoryContext caller = MemoryContextSwitchTo(walk->context);
        id_list_add(&walk->visited, id);
        MemoryContextSwitchTo(caller);
    }
    take_allocation(&walk->reading, row);
}

static void walk_group_member(void *state, TupleTableSlot *row) {
    FleetWalk *walk = state;
    int64 id = DatumGetInt64(row->tts_values[0]);

    if (row->tts_isnull[1] || id_list_find(&walk->visited, id) >= 0)
        return;
    MemoryContext caller = MemoryContextSwitchTo(walk->reading.context);
    if (held_groups_contain(walk->reading.reader->groups, DatumGetJsonbP(row->tts_values[1])))
        walk->reading.node.id = id;
    MemoryContextSwitchTo(caller);
    move_on(walk, 0);
}

/* Where a policy hides a node, the extension's own policy hides its allocations too. */
bool claimed_nodes_are_secured(void) {
    Tables tables;

    view_lock_tables(&tables);

    bool hides_allocations = tables_check_access(&tables, TABLE_ALLOCATIONS);
    return tables_check_access(&tables, TABLE_NODES) || hides_allocations;
}

/* Reads the overruns and the held groups that the user may see. */
static void read_visible_holders(ClaimReader *reader, bool is_secured) {
    read_overruns(reader, is_secured);
    query_each_row(
        (SqlQuery){ENDING_AFTER_QUERY " AND exclusive_groups IS NOT NULL", {TIMESTAMPTZOID}},
        (QueryRun){.values = (Datum[]){TimestampTzGetDatum(reader->range.start)},
                   .read_only = true},
        take_group_holder, reader);
}

/* Reads by queries, which honour row security. `wanted` is NULL for all nodes. */
static void walk_nodes(Span range, const IdList *wanted, ClaimedNodeVisitor visit, void *state) {
    Datum values[] = {TimestampTzGetDatum(range.start), wanted ? id_list_to_array(wanted) : 0};
    QueryRun run = {values, wanted ? NULL : " n", .read_only = true};
    ClaimReader reader;
    FleetWalk walk = {
        .reading = {.reader = &reader,
                    .context = AllocSetContextCreate(CurrentMemoryContext, "nodegroup claims",
                                                     ALLOCSET_DEFAULT_SIZES)},
        .context = CurrentMemoryContext,
        .visit = visit,
        .state = state};

    claim_reader_open(&reader, GetActiveSnapshot(), range);
    read_visible_holders(&reader, claimed_nodes_are_secured());

    query_each_row((SqlQuery){wanted ? WANTED_ALLOCATIONS_QUERY : ALL_ALLOCATIONS_QUERY,
                              {TIMESTAMPTZOID, INT8ARRAYOID}},
                   run, walk_allocation, &walk);
    IdList overrun = allocations_nodes(reader.overruns);
    NG_FOREACH (id, overrun.items, overrun.count)
        if (id_list_find(&walk.visited, *id) < 0)
            move_on(&walk, *id);
    move_on(&walk, 0);
    id_list_add_all(&walk.visited, &overrun);
    id_list_sort(&walk.visited);
    if (reader.groups)
        query_each_row((SqlQuery){NODES_QUERY, {TIMESTAMPTZOID, INT8ARRAYOID}}, run,
                       walk_group_member, &walk);
    claim_reader_close(&reader);
    MemoryContextDelete(walk.reading.context);
}

void claimed_nodes_visit(Span range, ClaimedNodeVisitor visit, void *state) {
    walk_nodes(range, NULL, visit, state);
}

void claimed_nodes_visit_wanted(Span range, const IdList *wanted, ClaimedNodeVisitor visit,
                                void *state) {
    bool are_few = wanted && wanted->count <= FEW_NODES;

    if (!are_few || claimed_nodes_are_secured()) {
        walk_nodes(range, are_few ? wanted : NULL, visit, state);
        return;
    }

    MemoryContext per_node =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup claims", ALLOCSET_DEFAULT_SIZES);
    ClaimReader reader;

    claim_reader_open(&reader, GetActiveSnapshot(), range);
    MemoryContextSwitchTo(per_node);
    NG_FOREACH (id, wanted->items, wanted->count) {
        ClaimedNode node = claim_reader_node(&reader, *id);

        if (node.holder.claims.count)
            visit(&node, state);
        MemoryContextReset(per_node);
    }
    MemoryContextSwitchTo(reader.context);
    MemoryContextDelete(per_node);
    claim_reader_close(&reader);
}
