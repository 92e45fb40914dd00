/* Writes a row of the table events. */
#ifndef NODEGROUP_EVENT_H
#define NODEGROUP_EVENT_H

#include "pg/host.h"

#include "utils/jsonb.h"

typedef struct EventNode {
    int64 id;
    const char *name;
} EventNode;

typedef struct Event {
    const char *action;
    const int64 *reservation; /* This and the next two may be NULL. */
    const char *owner;
    Jsonb *labels;
    Span during; /* It is stored only with a reservation. */
    size_t node_count, node_capacity;
    EventNode *nodes;        /* In any order, and with repeats. */
    JsonbParseState *detail; /* An open object, to which the caller adds members. */
} Event;

void event_define_settings(void);

Event event_new(const char *action);
void event_add_node(Event *event, int64 id, const char *name);

/* Adds a member to the innermost open object of the detail. */
void event_add_detail(Event *event, const char *key, JsonbValue value);

/* Writes it in the caller's transaction, and holds no lock that another writer needs. */
void event_write(Event *event);

#endif
