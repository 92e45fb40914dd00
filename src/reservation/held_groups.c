#include "reservation/held_groups.h"

#include "lib/qunique.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/numeric.h"

#include "tables/node_tables.h"

/* Equal values give equal keys, as 1 and 1.0 do. What stands for no value gives none. */
static List *add_key(List *keys, const char *property, const JsonbValue *value) {
    const char *text;

    if (value->type == jbvString && value->val.string.len)
        text = pnstrdup(value->val.string.val, (Size)value->val.string.len);
    else if (value->type == jbvNumeric)
        text = numeric_normalize(value->val.numeric);
    else if (value->type == jbvBool)
        text = value->val.boolean ? "true" : "false";
    else
        return keys;
    return lappend(keys, psprintf("%d %zu %s%s", value->type, strlen(property), property, text));
}

static List *add_keys(List *keys, Jsonb *properties, const char *property) {
    const JsonbValue *value =
        properties && JB_ROOT_IS_OBJECT(properties)
            ? getKeyJsonValueFromContainer(&properties->root, property, (int)strlen(property), NULL)
            : NULL;

    CHECK_FOR_INTERRUPTS();
    if (!value || value->type != jbvBinary)
        return value ? add_key(keys, property, value) : keys;

    JsonbContainer *array = value->val.binary.data;
    for (uint32 i = 0; JsonContainerIsArray(array) && i < JsonContainerSize(array); i++)
        keys = add_key(keys, property, getIthJsonbValueFromContainer(array, i));
    return keys;
}

static List *keys_held(const Allocation *holder, const TrueNode *its_node) {
    List *keys = NIL;

    for (int i = 0; i < holder->exclusive_groups.count; i++)
        keys = add_keys(keys, its_node->properties, holder->exclusive_groups.names[i]);
    return keys;
}

static ByteString bytes_of(char *key) {
    return (ByteString){key, strlen(key)};
}

static List *look_up(const HeldGroups *groups, const List *keys) {
    List *found = NIL;
    ListCell *cell;

    foreach (cell, keys) {
        const BytesEntry *entry = bytes_table_lookup(groups->table, bytes_of(lfirst(cell)));
        if (entry)
            found = lappend(found, entry->value);
    }
    return found;
}

List *held_groups_add(HeldGroups *groups, const Allocation *holder, const TrueNode *its_node) {
    List *keys = keys_held(holder, its_node);
    ListCell *cell;

    if (!groups->table)
        groups->table = bytes_table_create(CurrentMemoryContext, 16, NULL);
    for (int i = 0; i < holder->exclusive_groups.count; i++)
        groups->properties = list_append_unique(
            groups->properties, makeString(pstrdup(holder->exclusive_groups.names[i])));
    foreach (cell, keys) {
        bool found;
        BytesEntry *entry = bytes_table_insert(groups->table, bytes_of(lfirst(cell)), &found);
        if (!found)
            entry->value = palloc0(groups->payload_size);
    }
    return look_up(groups, keys);
}

List *held_groups_by(const HeldGroups *groups, const Allocation *holder, const TrueNode *its_node) {
    return groups->table ? look_up(groups, keys_held(holder, its_node)) : NIL;
}

List *held_groups_around(const HeldGroups *groups, Jsonb *properties) {
    List *keys = NIL;
    ListCell *cell;

    foreach (cell, groups->properties)
        keys = add_keys(keys, properties, strVal(lfirst(cell)));
    return look_up(groups, keys);
}

typedef struct Concerned {
    MemoryContext context;
    HeldGroups groups;
    NodeIds ids;
} Concerned;

static void add_if_in_held_group(void *state, TupleTableSlot *row) {
    Concerned *concerned = state;

    if (row->tts_isnull[NODES_COLUMN_PROPERTIES - 1] ||
        !held_groups_around(&concerned->groups,
                            DatumGetJsonbP(row->tts_values[NODES_COLUMN_PROPERTIES - 1])))
        return;
    MemoryContextSwitchTo(concerned->context);
    node_ids_add(&concerned->ids, DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]));
}

static void add_members(Concerned *concerned, const Allocations *allocations) {
    const Allocation *last = NULL;
    Truth truth;

    truth_open(&truth, allocations_range(allocations));
    ALLOCATIONS_FOREACH (row, allocations) {
        if (!row->exclusive_groups.count ||
            (last && last->node_id == row->node_id &&
             term_lists_equal(&last->exclusive_groups, &row->exclusive_groups)))
            continue;
        TrueNode node = truth_node(&truth, row->node_id);
        held_groups_add(&concerned->groups, row, &node);
        last = row;
    }
    rows_read_all(&truth.rows, TABLE_NODES, add_if_in_held_group, concerned);
    truth_close(&truth);
}

static int compare_ids(const void *a, const void *b) {
    int64 left = *(const int64 *)a, right = *(const int64 *)b;
    return (left > right) - (left < right);
}

NodeIds held_groups_nodes_concerned(const Allocations *allocations) {
    Concerned concerned = {CurrentMemoryContext};
    NodeIds *ids = &concerned.ids;

    ALLOCATIONS_FOREACH (row, allocations)
        node_ids_add(ids, row->node_id);
    if (allocations_hold_groups(allocations))
        add_members(&concerned, allocations);
    if (ids->count > 1) {
        qsort(ids->items, ids->count, sizeof(int64), compare_ids);
        ids->count = qunique(ids->items, ids->count, sizeof(int64), compare_ids);
    }
    return *ids;
}
