#include "history/node_states.h"

#include "access/htup_details.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "pg/run_as.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "tables/device_json.h"
#include "tables/held_groups.h"
#include "tables/nodes/node_values.h"
#include "tables/turnarounds.h"
#include "tables/nodes/vocabulary.h"
#include "index/copies/index_copy.h"
#include "index/copies/load.h"
#include "index/view.h"

/* These queries keep the user's search_path, as row security may need it, and so qualify all. */
/* clang-format off */
/* $1 and $2 are the range's start and end. $3 has the nodes and $4 the states, or NULL for all. */
#define STATES_WITH_ALLOCATIONS(condition)                                                         \
    "SELECT number, node_id, node, during, properties, capacity, available, ARRAY("                \
    "  SELECT a FROM ONLY nodegroup.allocations a"                                                 \
    "  WHERE " HELD_UNTIL_SQL " OPERATOR(pg_catalog.>) greatest($1, pg_catalog.lower(s.during))"   \
    "  AND pg_catalog.lower(a.during) OPERATOR(pg_catalog.<) least($2, pg_catalog.upper(s.during))" \
    "  AND a.node_id OPERATOR(pg_catalog.=) s.node_id" condition "),"  \
    " CASE WHEN least($2, pg_catalog.upper(s.during)) OPERATOR(pg_catalog.>) nodegroup._now() THEN" \
    "  (SELECT devices FROM ONLY nodegroup.nodes WHERE id OPERATOR(pg_catalog.=) s.node_id) END"   \
    " FROM (SELECT * FROM nodegroup._node_states($1, $3)"                                          \
    "  WHERE $4 IS NULL OR number OPERATOR(pg_catalog.=) ANY ($4) OFFSET 0) s"

#define HOLDS_GROUP " AND a.exclusive_groups IS NOT NULL"
/* clang-format on */

enum StateColumn {
    STATE_NUMBER,
    STATE_NODE_ID,
    STATE_NAME,
    STATE_DURING,
    STATE_PROPERTIES,
    STATE_CAPACITY,
    STATE_AVAILABLE,
    STATE_ALLOCATIONS,
    STATE_DEVICES,
};

typedef struct StateWalk {
    Span range;
    MemoryContext context, per_state;
    HeldGroups groups;
    IdList nodes;          /* Those whose states are read next. */
    const IdList *numbers; /* If set, only the states of these numbers are read. */
    NodeStateVisitor visit;
    void *state;
} StateWalk;

bool node_states_differ_since(Instant instant) {
    static SqlQuery query = {"SELECT FROM nodegroup._past_nodes WHERE until > $1 LIMIT 1",
                             {TIMESTAMPTZOID}};
    Datum value = TimestampTzGetDatum(instant);

    return query_run_as_owner(&query, (QueryRun){.values = &value, .read_only = true}).count;
}

/* A new alias rewrites the nodes but not their past, and questions are put in the new words. */
PG_FUNCTION_INFO_V1(node_states_apply_aliases);
Datum node_states_apply_aliases(PG_FUNCTION_ARGS) {
    Jsonb *properties = PG_GETARG_JSONB_P(0);

    vocabulary_refresh();
    if (!node_normalize_document(&properties, DOCUMENT_PROPERTIES, NULL, &(NgError){0}))
        PG_RETURN_DATUM(PG_GETARG_DATUM(0));
    PG_RETURN_JSONB_P(properties);
}

static Allocations allocations_in_array(Datum array) {
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
    Allocations allocations = {0};
    Datum element;
    bool is_null;

    while (array_iterate(iterator, &element, &is_null)) {
        HeapTupleHeader row = DatumGetHeapTupleHeader(element);
        HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
        TupleDesc columns = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), -1);
        Datum values[MaxHeapAttributeNumber];
        bool nulls[MaxHeapAttributeNumber];

        heap_deform_tuple(&tuple, columns, values, nulls);
        allocations_add(&allocations, allocation_from_columns(columns, values, nulls));
        ReleaseTupleDesc(columns);
    }
    return allocations;
}

/* An allocation holds the groups that its node is in, for as long as the node is in them. */
static void take_held_groups(void *state, TupleTableSlot *row) {
    StateWalk *walk = state;
    MemoryContext caller = MemoryContextSwitchTo(walk->context);
    Span during = window_from_datum(row->tts_values[STATE_DURING]);
    Allocations holders = allocations_in_array(row->tts_values[STATE_ALLOCATIONS]);

    ALLOCATIONS_FOREACH (holder, &holders) {
        for (int i = 0; i < holder->exclusive_groups.count; i++)
            holder->exclusive_groups.names[i] =
                vocabulary_property(holder->exclusive_groups.names[i]);
        turnaround_cut(&holder->during, &holder->turnaround, during);
        held_groups_add(&walk->groups, holder, DatumGetJsonbP(row->tts_values[STATE_PROPERTIES]));
    }
    MemoryContextSwitchTo(caller);
}

static void take_state(void *state, TupleTableSlot *row) {
    StateWalk *walk = state;
    MemoryContext caller = MemoryContextSwitchTo(walk->per_state);
    const Datum *values = row->tts_values;
    Allocations allocations = allocations_in_array(values[STATE_ALLOCATIONS]);
    NodeState node = {.number = DatumGetInt64(values[STATE_NUMBER]),
                      .node_id = DatumGetInt64(values[STATE_NODE_ID]),
                      .name = TextDatumGetCString(values[STATE_NAME]),
                      .during = span_overlap(window_from_datum(values[STATE_DURING]), walk->range),
                      .properties = DatumGetJsonbP(values[STATE_PROPERTIES]),
                      .holder = {.exists = true,
                                 .available = DatumGetBool(values[STATE_AVAILABLE]),
                                 .capacity = resources_from_datum(values[STATE_CAPACITY])}};

    if (!row->tts_isnull[STATE_DEVICES])
        node.holder.devices = node_devices_from_json(DatumGetJsonbP(values[STATE_DEVICES]));
    ALLOCATIONS_FOREACH (allocation, &allocations)
        claims_add(&node.holder.claims, allocation_claim(allocation));
    held_groups_add_claims(&walk->groups, node.properties, &node.holder.claims);
    if (node.during.start < node.during.end)
        walk->visit(&node, walk->state);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(walk->per_state);
}

static void take_node(void *state, TupleTableSlot *row) {
    StateWalk *walk = state;
    MemoryContext caller = MemoryContextSwitchTo(walk->context);

    id_list_add(&walk->nodes, DatumGetInt64(row->tts_values[0]));
    MemoryContextSwitchTo(caller);
}

static void take_group_member(void *state, TupleTableSlot *row) {
    StateWalk *walk = state;
    MemoryContext caller = MemoryContextSwitchTo(walk->per_state);

    if (held_groups_contain(&walk->groups, DatumGetJsonbP(row->tts_values[1])))
        take_node(walk, row);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(walk->per_state);
}

/* `nodes` is NULL for all. */
static void run_query(StateWalk *walk, const char *text, const IdList *nodes, RowHandler handler) {
    const IdList *numbers = walk->numbers;
    char nulls[] = {' ', ' ', nodes ? ' ' : 'n', numbers ? ' ' : 'n'};
    Datum values[] = {TimestampTzGetDatum(walk->range.start), TimestampTzGetDatum(walk->range.end),
                      nodes ? id_list_to_array(nodes) : 0, numbers ? id_list_to_array(numbers) : 0};

    if (!nodes || nodes->count)
        query_each_row(
            (SqlQuery){text, {TIMESTAMPTZOID, TIMESTAMPTZOID, INT8ARRAYOID, INT8ARRAYOID}},
            (QueryRun){values, nulls, .read_only = true}, handler, walk);
}

static void walk_states(Span range, const IdList *numbers, bool only_in_held_groups,
                        NodeStateVisitor visit, void *state) {
    StateWalk walk = {.range = range,
                      .context = CurrentMemoryContext,
                      .per_state = AllocSetContextCreate(CurrentMemoryContext, "nodegroup state",
                                                         ALLOCSET_DEFAULT_SIZES),
                      .visit = visit,
                      .state = state};
    Tables tables;

    view_lock_tables(&tables);
    vocabulary_refresh();
    run_query(&walk,
              "SELECT DISTINCT node_id FROM ONLY nodegroup.allocations a"
              " WHERE " HELD_AFTER_SQL("$1") HOLDS_GROUP,
              NULL, take_node);
    run_query(&walk, STATES_WITH_ALLOCATIONS(HOLDS_GROUP), &walk.nodes, take_held_groups);
    if (only_in_held_groups) {
        walk.nodes.count = 0;
        run_query(&walk, "SELECT node_id, properties FROM nodegroup._node_states($1)", NULL,
                  take_group_member);
    }
    walk.numbers = numbers;
    run_query(&walk, STATES_WITH_ALLOCATIONS(""), only_in_held_groups ? &walk.nodes : NULL,
              take_state);
    MemoryContextDelete(walk.per_state);
}

void node_states_visit(Span range, const IdList *numbers, NodeStateVisitor visit, void *state) {
    walk_states(range, numbers, false, visit, state);
}

void node_states_visit_held(Span range, NodeStateVisitor visit, void *state) {
    walk_states(range, NULL, true, visit, state);
}

void node_states_read_fleet(const View *view, Instant since, FleetReader read, void *state) {
    static const char *const queries[SOURCE_COUNT] = {
        [TABLE_NODES] = "SELECT number, node, s.properties, s.capacity, load_scaling, s.available"
                        " FROM nodegroup._node_states($1) s"
                        " LEFT JOIN nodegroup.nodes ON id OPERATOR(pg_catalog.=) node_id",
        [TABLE_ALLOCATIONS] = "SELECT WHERE false",
        [TABLE_METRICS] = "SELECT number, reported_at, metrics FROM nodegroup._node_states($1) s"
                          " JOIN nodegroup.metrics m ON m.node_id OPERATOR(pg_catalog.=) s.node_id",
    };
    IndexCopy *copy = index_copy_create(view->now);
    Tables tables;

    view_lock_tables(&tables);
    Rows rows = {&tables, view->snapshot, .cutoff = since, .queried = ~0U, .queries = queries};
    load_all_nodes(&copy->fleet, &rows);
    if (view->metrics)
        load_all_metrics(&copy->fleet, &rows);
    read(&copy->fleet, state);
    index_copy_free(copy);
}
