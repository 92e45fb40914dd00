/* topology: which properties nest. A node that lacks either property says nothing about a pair. */
#include "pg/query.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/base/id_list.h"
#include "core/base/name_table.h"
#include "core/base/sort.h"
#include "pg/json_value.h"
#include "pg/result_row.h"
#include "tables/node_values.h"

/* A label is one value of one property. */
typedef struct Label {
    int property;
    int64 last; /* Its last occurrence. */
} Label;

typedef struct Occurrence {
    int label, node;
    int64 previous; /* That of the same label, or -1. */
} Occurrence;

typedef struct FleetLabels {
    MemoryContext context, per_node;
    NameTable properties;
    NameTable names; /* A label's name is a LabelHead, and then the text of its value. */
    StringInfoData name;
    size_t label_count, label_capacity, count, capacity;
    Label *labels;
    Occurrence *occurrences; /* Those of one node lie together. */
    IdList firsts;           /* Where each node's occurrences begin, and then their end. */
} FleetLabels;

typedef struct LabelHead {
    int property;
    PropertyKind kind;
} LabelHead;

/* How the values of one property lie within those of another. */
typedef struct Nesting {
    int label, home; /* The last label that met the other property, and the first that it met. */
    bool is_spread;  /* That label has met a second one. */
    int64 values;
    IdList exceptions;
} Nesting;

static void add_label(FleetLabels *fleet, int property, const JsonbValue *json) {
    PropertyValue value;

    if (!json_property_value(json, &value))
        return;

    MemoryContext caller = MemoryContextSwitchTo(fleet->context);
    LabelHead head = {property, value.kind};
    resetStringInfo(&fleet->name);
    appendBinaryStringInfo(&fleet->name, (const char *)&head, sizeof head);
    appendBinaryStringInfo(&fleet->name, value.text, value.length);

    int label = name_table_intern(&fleet->names, fleet->name.data, (size_t)fleet->name.len);
    if ((size_t)label == fleet->label_count)
        NG_PUSH(fleet->labels, fleet->label_count, fleet->label_capacity, ((Label){property, -1}));
    NG_PUSH(fleet->occurrences, fleet->count, fleet->capacity,
            ((Occurrence){label, (int)fleet->firsts.count - 1, fleet->labels[label].last}));
    fleet->labels[label].last = (int64)fleet->count - 1;
    MemoryContextSwitchTo(caller);
}

static void take_node(void *state, TupleTableSlot *row) {
    FleetLabels *fleet = state;
    MemoryContext caller = MemoryContextSwitchTo(fleet->per_node);
    JsonMembers members = json_members(&DatumGetJsonbP(row->tts_values[0])->root);
    JsonbValue key, value, element;

    while (json_members_next(&members, &key, &value)) {
        MemoryContextSwitchTo(fleet->context);
        size_t length = (size_t)key.val.string.len;
        int property = name_table_intern(&fleet->properties, key.val.string.val, length);
        MemoryContextSwitchTo(fleet->per_node);
        if (!json_is_array(&value)) {
            add_label(fleet, property, &value);
            continue;
        }
        JsonMembers elements = json_members(value.val.binary.data);
        while (json_members_next(&elements, &key, &element))
            add_label(fleet, property, &element);
    }
    MemoryContextSwitchTo(fleet->context);
    id_list_add(&fleet->firsts, (int64)fleet->count);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(fleet->per_node);
}

static PropertyValue value_named(const TableName *name) {
    LabelHead head;

    memcpy(&head, name->text, sizeof head);
    return (PropertyValue){head.kind, (int)(name->length - sizeof head), name->text + sizeof head};
}

static int compare_values(const void *left, const void *right) {
    const PropertyValue *a = left, *b = right;
    int order = strcmp(a->text, b->text);

    return order ? order : NG_COMPARE(a->kind, b->kind);
}

static Datum exceptions_datum(const FleetLabels *fleet, const IdList *labels) {
    PropertyValue *values = NG_NEW(PropertyValue, labels->count);
    JsonbParseState *array = NULL;

    for (size_t i = 0; i < labels->count; i++)
        values[i] = value_named(&fleet->names.items[labels->items[i]]);
    ng_sort(values, labels->count, sizeof(PropertyValue), compare_values);
    pushJsonbValue(&array, WJB_BEGIN_ARRAY, NULL);
    NG_FOREACH (value, values, labels->count) {
        JsonbValue json = node_property_json(value);
        pushJsonbValue(&array, WJB_ELEM, &json);
    }
    return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&array, WJB_END_ARRAY, NULL)));
}

/* Notes, for each other property, whether the label's nodes have one value of it or several. */
static void meet_others(const FleetLabels *fleet, int label, Nesting *nestings, IdList *met) {
    for (int64 at = fleet->labels[label].last; at >= 0; at = fleet->occurrences[at].previous) {
        const int64 *first = &fleet->firsts.items[fleet->occurrences[at].node];

        CHECK_FOR_INTERRUPTS();
        for (int64 i = first[0]; i < first[1]; i++) {
            int other = fleet->occurrences[i].label, within = fleet->labels[other].property;
            Nesting *nesting = &nestings[within];

            if (within == fleet->labels[label].property)
                continue;
            if (!nesting->values)
                id_list_add(met, within);
            if (!nesting->values || nesting->label != label) {
                *nesting = (Nesting){label, other, false, nesting->values + 1, nesting->exceptions};
            } else if (nesting->home != other && !nesting->is_spread) {
                nesting->is_spread = true;
                id_list_add(&nesting->exceptions, label);
            }
        }
    }
}

/* `nestings` has one for each property. They are zeroed before the call, and after it. */
static void put_property(const FleetLabels *fleet, int property, const IdList *labels,
                         Nesting *nestings, ReturnSetInfo *result) {
    IdList met = {0};

    NG_FOREACH (label, labels->items, labels->count)
        meet_others(fleet, (int)*label, nestings, &met);
    NG_FOREACH (within, met.items, met.count) {
        Nesting *nesting = &nestings[*within];

        if ((int64)nesting->exceptions.count * 2 < nesting->values) {
            Datum values[] = {CStringGetTextDatum(fleet->properties.items[property].text),
                              CStringGetTextDatum(fleet->properties.items[*within].text),
                              exceptions_datum(fleet, &nesting->exceptions)};
            bool nulls[lengthof(values)] = {false};

            result_row_put(result, values, nulls, lengthof(values));
        }
        *nesting = (Nesting){0};
    }
}

PG_FUNCTION_INFO_V1(nodegroup_nestings);
Datum nodegroup_nestings(PG_FUNCTION_ARGS) {
    FleetLabels fleet = {.context = CurrentMemoryContext,
                         .per_node = AllocSetContextCreate(CurrentMemoryContext, "nodegroup labels",
                                                           ALLOCSET_DEFAULT_SIZES)};

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    initStringInfo(&fleet.name);
    id_list_add(&fleet.firsts, 0);
    query_each_row((SqlQuery){"SELECT properties FROM nodegroup.nodes"},
                   (QueryRun){.read_only = true}, take_node, &fleet);

    IdList *labels = NG_NEW(IdList, fleet.properties.count);
    Nesting *nestings = NG_NEW(Nesting, fleet.properties.count);
    for (size_t label = 0; label < fleet.label_count; label++)
        id_list_add(&labels[fleet.labels[label].property], (int64)label);
    MemoryContextSwitchTo(fleet.per_node);
    for (int property = 0; property < fleet.properties.count; property++) {
        put_property(&fleet, property, &labels[property], nestings,
                     (ReturnSetInfo *)fcinfo->resultinfo);
        MemoryContextReset(fleet.per_node);
    }
    MemoryContextSwitchTo(fleet.context);
    return (Datum)0;
}
