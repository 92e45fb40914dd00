/* Which nodes have which values of which properties, as the user may see them. */
#ifndef NODEGROUP_FLEET_LABELS_H
#define NODEGROUP_FLEET_LABELS_H

#include "pg/json_value.h"

#include "core/base/id_list.h"
#include "core/base/name_table.h"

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
    NameTable properties;
    NameTable names; /* One for each label. */
    size_t label_count, label_capacity, count, capacity;
    Label *labels;
    Occurrence *occurrences; /* Those of one node lie together. */
    IdList firsts;           /* Where each node's occurrences begin, and then their end. */
} FleetLabels;

/* Each element of an array is a label if it `splits_arrays`. Otherwise the array's text is one. */
FleetLabels fleet_labels_read(bool splits_arrays);

/* Its text is NUL-terminated. */
PropertyValue fleet_labels_value(const FleetLabels *fleet, int label);

#endif
