/* How each property divides the fleet, from which the report chooses its grouping. */
#include "tables/nodes/fleet_labels.h"

#include "utils/builtins.h"

#include "pg/result_row.h"

PG_FUNCTION_INFO_V1(nodegroup_property_counts);
Datum nodegroup_property_counts(PG_FUNCTION_ARGS) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    FleetLabels fleet = fleet_labels_read(false);
    int64 *nodes = NG_NEW(int64, fleet.properties.count);
    int64 *groups = NG_NEW(int64, fleet.properties.count);

    NG_FOREACH (occurrence, fleet.occurrences, fleet.count)
        nodes[fleet.labels[occurrence->label].property]++;
    NG_FOREACH (label, fleet.labels, fleet.label_count)
        groups[label->property]++;
    for (int i = 0; i < fleet.properties.count; i++) {
        Datum values[] = {CStringGetTextDatum(fleet.properties.items[i].text),
                          Int64GetDatum(nodes[i]), Int64GetDatum(groups[i])};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
