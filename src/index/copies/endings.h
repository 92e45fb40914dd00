/*
 * The reservations that a scenario ends early, each at its own instant. They leave their
 * turnaround. The search for victims changes a few of them between one question and the next, so
 * the nodes concerned are logged, and a reader that keeps its work need only read those again.
 */
#ifndef NODEGROUP_ENDINGS_H
#define NODEGROUP_ENDINGS_H

#include "pg/host.h"

#include "core/base/id_list.h"
#include "core/base/key_table.h"
#include "core/base/spans.h"

typedef struct Endings {
    MemoryContext context;
    KeyTable reservations;
    IdList instants;           /* One for each of `reservations`. */
    IdList changed_nodes;      /* This is only ever appended to. */
    struct Supposed *supposed; /* As in AddedBookings, for the questions with these endings. */
} Endings;

/* It lives in the current memory context. */
Endings *endings_create(void);

/* `nodes` are those that the reservation holds. INSTANT_MAX gives it back its own end. */
void endings_set(Endings *endings, int64 reservation, Instant at, const IdList *nodes);

/* INSTANT_MAX if the reservation keeps its own end. `endings` may be NULL here and below. */
Instant endings_at(const Endings *endings, int64 reservation);

/* Shortens a window of the reservation. False if that leaves nothing of it. */
static inline bool endings_cut(const Endings *endings, int64 reservation, Span *during) {
    Instant at = endings ? endings_at(endings, reservation) : INSTANT_MAX;

    during->end = Min(during->end, at);
    return during->start < at;
}

/*
 * The nodes that were logged from place `*seen` on, in ascending order. `*seen` moves to the end.
 */
IdList endings_follow(const Endings *endings, size_t *seen);

#endif
