/* group_usage: the resource-hours that are booked and available in each group of nodes. */
#include "history/node_states.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "core/base/name_table.h"
#include "core/base/sort.h"
#include "pg/clock.h"
#include "pg/result_row.h"
#include "types/window_datum.h"
#include "tables/held_groups.h"
#include "tables/nodes/vocabulary.h"
#include "history/resource_hours.h"
#include "history/usage.h"

#define MAX_PROPERTIES 64

typedef struct GroupHours {
    const char *key;  /* As JSON text. */
    int64 last_state; /* The last that was added. An array may name a group twice. */
    ResourceHours used, offered;
} GroupHours;

typedef struct GroupSums {
    MemoryContext context;
    TermList properties;
    IdList plans;
    bool has_nodes, is_found[MAX_PROPERTIES];
    NameTable keys;
    size_t count, capacity;
    GroupHours *groups; /* One for each key. */
} GroupSums;

/* With `used`, it adds only those amounts of the node, and no more than the node has. */
static void add_node(ResourceHours *sum, const Resources *capacity, const Quantity *used,
                     Span span) {
    resource_hours_add(sum, NODES_TERM, QUANTITY_ONE, span);
    for (int i = 0; i < capacity->count; i++) {
        const ResourceAmount *item = &capacity->items[i];

        if (strcmp(item->term, NODES_TERM) != 0)
            resource_hours_add(sum, item->term, used ? Min(item->amount, used[i]) : item->amount,
                               span);
    }
}

static void add_step(GroupHours *group, const NodeState *node, const Resources *capacity,
                     const OccupancyStep *step, Span within) {
    Span span = span_overlap(step->during, span_overlap(node->during, within));

    if (span_is_empty(span))
        return;
    if (step->uses || step->excluders.count)
        add_node(&group->used, capacity, step->excluders.count ? NULL : step->used, span);
    if (node->holder.available && !step->maintenance)
        add_node(&group->offered, capacity, NULL, span);
}

/* Devices have no history, so those that are not available are missing only from now on. */
static void add_to_group(GroupSums *sums, const NodeState *node, const Occupancy *occupancy,
                         const char *key) {
    Resources ahead = node_devices_available(&node->holder.devices, &node->holder.capacity);
    MemoryContext caller = MemoryContextSwitchTo(sums->context);
    size_t at = (size_t)name_table_intern(&sums->keys, key, strlen(key));

    if (at == sums->count)
        NG_PUSH(sums->groups, sums->count, sums->capacity,
                ((GroupHours){.key = sums->keys.items[at].text}));

    GroupHours *group = &sums->groups[at];
    for (size_t i = 0; i < occupancy->count && group->last_state != node->number; i++) {
        add_step(group, node, &node->holder.capacity, &occupancy->steps[i],
                 (Span){INSTANT_MIN, clock_now()});
        add_step(group, node, &ahead, &occupancy->steps[i], (Span){clock_now(), INSTANT_MAX});
    }
    group->last_state = node->number;
    MemoryContextSwitchTo(caller);
}

/* Adds the node to each group whose key begins with `key`, which has `depth` properties. */
static void add_to_groups(GroupSums *sums, const NodeState *node, const Occupancy *occupancy,
                          const char *key, int depth) {
    CHECK_FOR_INTERRUPTS();
    if (depth == sums->properties.count) {
        add_to_group(sums, node, occupancy, psprintf("{%s}", key));
        return;
    }

    const char *property = sums->properties.names[depth];
    List *values = node_groups_of(node->properties, property);
    ListCell *cell;

    foreach (cell, values) {
        const PropertyValue *value = lfirst(cell);
        const char *text = pnstrdup(value->text, (Size)value->length);
        StringInfo longer = makeStringInfo();

        appendStringInfo(longer, depth ? "%s, " : "%s", key);
        escape_json(longer, property);
        appendStringInfoChar(longer, ':');
        if (value->kind == PROPERTY_STRING)
            escape_json(longer, text);
        else
            appendStringInfoString(longer, text);
        add_to_groups(sums, node, occupancy, longer->data, depth + 1);
    }
}

static void add_state(const NodeState *node, void *state) {
    GroupSums *sums = state;
    Holder holder = node->holder;

    holder.claims = (Claims){0};
    NG_FOREACH (claim, node->holder.claims.items, node->holder.claims.count)
        if (id_list_find(&sums->plans, claim->reservation) < 0)
            claims_add(&holder.claims, *claim);

    Occupancy occupancy = occupancy_of_use(&holder);
    sums->has_nodes = true;
    for (int i = 0; i < sums->properties.count; i++)
        if (!sums->is_found[i])
            sums->is_found[i] = node_groups_of(node->properties, sums->properties.names[i]) != NIL;
    add_to_groups(sums, node, &occupancy, "", 0);
}

/* The names in lower case, with aliases resolved, and each once. */
static TermList read_properties(Datum array) {
    TermList given = term_list_from_array(array), properties = {0, given.names};

    if (given.count > MAX_PROPERTIES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a group may have %d properties at most", MAX_PROPERTIES));
    vocabulary_refresh();
    for (int i = 0; i < given.count; i++) {
        const char *name = vocabulary_property(given.names[i]);
        bool is_new = true;

        NG_FOREACH (earlier, properties.names, properties.count)
            is_new &= strcmp(*earlier, name) != 0;
        if (is_new)
            properties.names[properties.count++] = name;
    }
    return properties;
}

static void check_properties(const GroupSums *sums) {
    for (int i = 0; i < sums->properties.count && sums->has_nodes; i++) {
        const char *name = sums->properties.names[i];

        if (!sums->is_found[i] && vocabulary_kind(name) != TERM_PROPERTY)
            ereport(
                ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unknown property \"%s\"", ng_excerpt(name, strlen(name))),
                errhint("No node has it at that time, and the table terms does not declare it."));
    }
}

static int compare_groups(const void *a, const void *b) {
    return strcmp(((const GroupHours *)a)->key, ((const GroupHours *)b)->key);
}

PG_FUNCTION_INFO_V1(nodegroup_group_usage);
Datum nodegroup_group_usage(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || array_contains_nulls(PG_GETARG_ARRAYTYPE_P(1)))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("during and the properties must not be null"),
                errhint("For the whole fleet as one group, pass '{}'."));

    Span during = window_from_datum(PG_GETARG_DATUM(0));
    if (TIMESTAMP_NOT_FINITE(during.start) || TIMESTAMP_NOT_FINITE(during.end))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("during must have a start and an end"),
                errhint("For the last month, pass tstzrange(now() - interval '1 month', now())."));

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    GroupSums sums = {.context = CurrentMemoryContext,
                      .properties = read_properties(PG_GETARG_DATUM(1)),
                      .plans = usage_plans()};
    node_states_visit(during, NULL, add_state, &sums);
    check_properties(&sums);

    ng_sort(sums.groups, sums.count, sizeof(GroupHours), compare_groups);
    NG_FOREACH (group, sums.groups, sums.count) {
        Datum values[] = {DirectFunctionCall1(jsonb_in, CStringGetDatum(group->key)),
                          resource_hours_datum(&group->used),
                          resource_hours_datum(&group->offered)};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
