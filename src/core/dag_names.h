/* Numbers job names in the order in which they are added. */
#ifndef NODEGROUP_DAG_NAMES_H
#define NODEGROUP_DAG_NAMES_H

#include "core/base.h"

typedef struct DagName {
    const char *text; /* NUL-terminated, and never moved */
    size_t length;
} DagName;

/* Starts zeroed. Names are hashed only once a search needs them. */
typedef struct DagNames {
    int count, capacity;
    DagName *items;

    char *spare;
    size_t spare_bytes;

    int hashed;
    size_t slot_count;
    struct DagSlot *slots;
} DagNames;

/* Copies a name that is known to be new. */
int dag_names_add(DagNames *names, const char *text, size_t length);

/* The name's number, or -1. */
int dag_names_find(DagNames *names, const char *text, size_t length);

/* The same, but quicker if the answer is `near` or the next, as for edges written in job order. */
int dag_names_find_near(DagNames *names, const char *text, size_t length, int near);

/* Finds or adds. */
int dag_names_intern(DagNames *names, const char *text, size_t length);

#endif
