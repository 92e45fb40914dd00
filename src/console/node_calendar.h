/* What is on a node over time, as the function calendar lists it and the report draws it. */
#ifndef NODEGROUP_NODE_CALENDAR_H
#define NODEGROUP_NODE_CALENDAR_H

#include "index/claim_reader.h"

/* Where they coincide, the report shows the earlier one. */
typedef enum EntryState {
    ENTRY_MAINTENANCE,
    ENTRY_EXCLUSIVE,
    ENTRY_SHARED,
    ENTRY_CLEANING,
    ENTRY_STATE_COUNT,
} EntryState;

extern const char *const entry_state_names[ENTRY_STATE_COUNT];

/* A stretch in which one reservation holds the node in one way. */
typedef struct CalendarEntry {
    int64 reservation;
    EntryState state;
    Span during;
    const char *past_owner; /* May be NULL. */
} CalendarEntry;

typedef struct CalendarEntries {
    size_t count, capacity;
    CalendarEntry *items;
} CalendarEntries;

/* Those that overlap the range, uncut. This reorders the node's claims. */
CalendarEntries node_calendar_entries(const ClaimedNode *node, Span range);

#endif
