#include "tables/nodes/fleet_labels.h"

#include "utils/memutils.h"

#include "pg/query.h"

/* A label's name is this, and then the text of its value. An array is of a kind of its own. */
typedef struct LabelHead {
    int property, kind;
} LabelHead;

#define ARRAY_KIND (-1)

typedef struct LabelReading {
    FleetLabels fleet;
    bool splits_arrays;
    MemoryContext context, per_node;
    StringInfoData name;
} LabelReading;

static void add_label(LabelReading *reading, const JsonbValue *key, const JsonbValue *json) {
    FleetLabels *fleet = &reading->fleet;
    bool is_array = json_is_array(json);
    PropertyValue value = {0};

    if (!is_array && !json_property_value(json, &value))
        return;
    if (is_array) {
        value.text = JsonbToCString(NULL, json->val.binary.data, json->val.binary.len);
        value.length = (int)strlen(value.text);
    }

    MemoryContext caller = MemoryContextSwitchTo(reading->context);
    LabelHead head = {
        name_table_intern(&fleet->properties, key->val.string.val, (size_t)key->val.string.len),
        is_array ? ARRAY_KIND : (int)value.kind};
    resetStringInfo(&reading->name);
    appendBinaryStringInfo(&reading->name, (const char *)&head, sizeof head);
    appendBinaryStringInfo(&reading->name, value.text, value.length);

    int label = name_table_intern(&fleet->names, reading->name.data, (size_t)reading->name.len);
    if ((size_t)label == fleet->label_count)
        NG_PUSH(fleet->labels, fleet->label_count, fleet->label_capacity,
                ((Label){head.property, -1}));
    NG_PUSH(fleet->occurrences, fleet->count, fleet->capacity,
            ((Occurrence){label, (int)fleet->firsts.count - 1, fleet->labels[label].last}));
    fleet->labels[label].last = (int64)fleet->count - 1;
    MemoryContextSwitchTo(caller);
}

static void take_node(void *state, TupleTableSlot *row) {
    LabelReading *reading = state;
    MemoryContext caller = MemoryContextSwitchTo(reading->per_node);
    JsonMembers members = json_members(&DatumGetJsonbP(row->tts_values[0])->root);
    JsonbValue key = {0}, value;

    while (members.has_keys && json_members_next(&members, &key, &value)) {
        if (!reading->splits_arrays || !json_is_array(&value)) {
            add_label(reading, &key, &value);
            continue;
        }
        JsonMembers elements = json_members(value.val.binary.data);
        while (json_members_next(&elements, NULL, &value))
            add_label(reading, &key, &value);
    }
    MemoryContextSwitchTo(reading->context);
    id_list_add(&reading->fleet.firsts, (int64)reading->fleet.count);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(reading->per_node);
}

FleetLabels fleet_labels_read(bool splits_arrays) {
    LabelReading reading = {.splits_arrays = splits_arrays,
                            .context = CurrentMemoryContext,
                            .per_node = AllocSetContextCreate(
                                CurrentMemoryContext, "nodegroup labels", ALLOCSET_DEFAULT_SIZES)};

    initStringInfo(&reading.name);
    id_list_add(&reading.fleet.firsts, 0);
    query_each_row(
        (SqlQuery){"SELECT properties FROM nodegroup.nodes WHERE properties IS NOT NULL"},
        (QueryRun){.read_only = true}, take_node, &reading);
    MemoryContextDelete(reading.per_node);
    return reading.fleet;
}

PropertyValue fleet_labels_value(const FleetLabels *fleet, int label) {
    const TableName *name = &fleet->names.items[label];
    LabelHead head;

    memcpy(&head, name->text, sizeof head);
    Assert(head.kind != ARRAY_KIND);
    return (PropertyValue){(PropertyKind)head.kind, (int)(name->length - sizeof head),
                           name->text + sizeof head};
}
