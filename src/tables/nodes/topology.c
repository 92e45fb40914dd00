/* topology: which properties nest. A node that lacks either property says nothing about a pair. */
#include "tables/nodes/fleet_labels.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/base/sort.h"
#include "pg/result_row.h"
#include "tables/nodes/node_values.h"

/* How the values of one property lie within those of another. */
typedef struct Nesting {
    int label, home; /* The last label that met the other property, and the first that it met. */
    bool is_spread;  /* That label has met a second one. */
    int64 values;
    IdList exceptions;
} Nesting;

static int compare_values(const void *left, const void *right) {
    const PropertyValue *a = left, *b = right;
    int order = strcmp(a->text, b->text);

    return order ? order : NG_COMPARE(a->kind, b->kind);
}

static Datum exceptions_datum(const FleetLabels *fleet, const IdList *labels) {
    PropertyValue *values = NG_NEW(PropertyValue, labels->count);
    JsonbParseState *array = NULL;

    for (size_t i = 0; i < labels->count; i++)
        values[i] = fleet_labels_value(fleet, (int)labels->items[i]);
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
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    FleetLabels fleet = fleet_labels_read(true);
    IdList *labels = NG_NEW(IdList, fleet.properties.count);
    Nesting *nestings = NG_NEW(Nesting, fleet.properties.count);
    for (size_t label = 0; label < fleet.label_count; label++)
        id_list_add(&labels[fleet.labels[label].property], (int64)label);

    MemoryContext per_property =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup nestings", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_property);
    for (int property = 0; property < fleet.properties.count; property++) {
        put_property(&fleet, property, &labels[property], nestings,
                     (ReturnSetInfo *)fcinfo->resultinfo);
        MemoryContextReset(per_property);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(per_property);
    return (Datum)0;
}
