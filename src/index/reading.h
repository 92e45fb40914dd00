/* One call's way to a fleet that shows the tables as its snapshot does. See README.md. */
#ifndef NODEGROUP_READING_H
#define NODEGROUP_READING_H

#include "index/load.h"
#include "index/mirror.h"
#include "index/view.h"

typedef struct Reading {
    const View *view;
    Tables tables;
    const Frontier *frontier;
    FleetReader read;
    void *state;
} Reading;

extern int heap_cache_size_kb, heap_promotion;

static inline size_t heap_cache_budget(void) {
    return (size_t)heap_cache_size_kb * 1024;
}

/* Rows as `snapshot` shows them. Raises the mirror's horizon to theirs, if one is given. */
Rows reading_rows(const Reading *reading, Snapshot snapshot, Mirror *mirror);

/* A new private mirror, with metrics if the view needs them. */
Mirror *reading_build(const Reading *reading, Snapshot snapshot, unsigned queried);
void reading_load_metrics(const Reading *reading, Snapshot snapshot, Mirror *mirror);

/* Past so many changes, building anew is quicker than applying them. */
size_t reading_change_limit(const Mirror *mirror);

/* Whether the mirror is of these tables, and has all allocations that matter from now on. */
bool reading_can_use(const Reading *reading, const Mirror *mirror);

/* Counts the view's subset as asked for, and says whether it should get its heap now. */
bool reading_wants_heap(const Reading *reading, const Mirror *mirror);
void reading_add_heap(const Reading *reading, Mirror *mirror);

/* False if the shared mirror cannot serve. It may have left a private one to go on from. */
bool read_shared(Reading *reading);

/* From the transaction's own mirror, which stays until the transaction ends. */
void read_private(Reading *reading);
bool read_private_has_mirror(void);
void read_private_adopt(const Reading *reading, Mirror *of_committed_rows);

void read_shared_end_transaction(void);
void read_private_end_transaction(void);

#endif
