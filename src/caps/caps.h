/*
 * The tables limits, pools and accounts, cached in each session. Like the vocabulary, they are read
 * as of the latest commit, whatever the caller's snapshot.
 */
#ifndef NODEGROUP_CAPS_H
#define NODEGROUP_CAPS_H

#include "caps/accounts.h"

#include "access/htup.h"
#include "access/tupdesc.h"
#include "utils/jsonb.h"

#include "core/caps/cap.h"

typedef struct Caps {
    MemoryContext context;
    uint64 version; /* It differs after each new reading. */
    int count, quota_count;
    Cap **items; /* The pools and then the limits, each by name. */
    Accounts accounts;
    List *bindings; /* For each owner, NULL or what caps_binding has worked out. */
} Caps;

/* Returns NULL if there is no limit and no pool. The result lasts as long as the transaction. */
Caps *caps_read(void);

/* The version of what caps_read gives, also if that is nothing. */
uint64 caps_version(void);

/* The owner's number among the accounts. */
int caps_owner(Caps *caps, const char *owner);

static inline const char *caps_owner_name(const Caps *caps, int owner) {
    return caps->accounts.names.items[owner].text;
}

/* Whether a cap counts the owner's reservations, and the list of all that do. */
bool cap_binds(const Caps *caps, const Cap *cap, int owner);
const List *caps_binding(Caps *caps, int owner);

/* Whether the cap counts such a reservation. Nothing else looks at `soft`. */
static inline bool cap_counts(const Cap *cap, bool is_preemptible) {
    return !(cap->soft && is_preemptible);
}

/*
 * The keys of the tallies that a node with these properties counts in: none if it does not meet the
 * cap's `match`, and otherwise "" or, with `per`, those of its groups. The properties may be NULL.
 */
List *cap_keys_of(const Cap *cap, Jsonb *properties);

/* Whether a pool offers the term to the request key `pooled`. `caps` may be NULL. */
bool caps_offer(const Caps *caps, const char *term);
void caps_check_offer(const char *term); /* Raises 22023 if none does. */

/* Reads a row of either table, and raises if it is senseless. `account` is left as everybody. */
Cap *cap_from_row(HeapTuple row, TupleDesc columns, bool is_pool, bool is_new);

/* Returns a phrase such as: limit "ml". */
const char *cap_title(const Cap *cap);
void cap_name_in_error(void *cap); /* For an ErrorContextCallback. */

#endif
