/* A row of the table allocations. */
#ifndef NODEGROUP_ALLOCATION_H
#define NODEGROUP_ALLOCATION_H

#include "tables/booking_tables.h"

#include "executor/tuptable.h"
#include "utils/jsonb.h"

#include "core/model/claim.h"

typedef struct Allocation {
    int64 reservation, node_id;
    const char *node;
    Resources share;
    Span during;
    bool exclusive, maintenance;
    TermList exclusive_groups;
    int part;
    int tasks;              /* 0 for NULL */
    Jsonb *group_key;       /* may be NULL */
    const char *past_owner; /* NULL unless the reservation has been transferred since. */
    int64 turnaround;
    bool is_overrun; /* It is no row of the table, but stands for a job that has overrun. */
    DeviceShares devices;
} Allocation;

static inline Span allocation_held_span(const Allocation *allocation) {
    return turnaround_span(allocation->during, allocation->turnaround);
}

/* Starts zeroed. */
typedef struct Allocations {
    size_t count, capacity;
    Allocation *items;
} Allocations;

static inline void allocations_add(Allocations *allocations, Allocation allocation) {
    NG_PUSH(allocations->items, allocations->count, allocations->capacity, allocation);
}

#define ALLOCATIONS_FOREACH(row, allocations)                                                      \
    for (Allocation * (row) = (allocations)->items;                                                \
         (row) && (row) < (allocations)->items + (allocations)->count; (row)++)

/* Copies all that it needs into the current memory context. */
Allocation allocation_from_columns(TupleDesc columns, const Datum *values, const bool *nulls);

/* The columns that a booking writes: those of the first release, then turnaround and devices. */
#define ALLOCATION_WRITTEN_COLUMNS (ALLOCATIONS_COLUMNS + 2)
void allocation_to_columns(const Allocation *allocation, Datum *values, bool *nulls);

/* The same from a deformed row of the table. */
static inline Allocation allocation_in(const TupleTableSlot *row) {
    return allocation_from_columns(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull);
}

/* What it claims on its own node. The claim's source is the allocation, which must stay in place.
 */
Claim allocation_claim(const Allocation *allocation);

/* Copies all that the row points to into the current memory context. */
Allocation allocation_copy(const Allocation *row);

/* Whether two rows hold the same, whatever their reservations are. */
bool allocation_equals(const Allocation *a, const Allocation *b);

bool allocations_hold_groups(const Allocations *allocations);

/* The nodes that they lie on, in ascending order. */
IdList allocations_nodes(const Allocations *allocations);

/* From the first start to the last end. */
Span allocations_range(const Allocations *allocations);

/* The same, to the end of the last turnaround. */
Span allocations_held_range(const Allocations *allocations);

#endif
