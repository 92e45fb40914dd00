/*
 * How bookers keep out of each other's way. Left alone, all would choose the same best nodes, and
 * learn of it only at the row locks. So they take turns to choose, and each announces its choice
 * for the next to avoid. Intents are hints: one that is lost or stale costs time, and nothing else.
 */
#ifndef NODEGROUP_INTENTS_H
#define NODEGROUP_INTENTS_H

#include "pg/host.h"

#include "utils/snapshot.h"

#include "core/base/id_list.h"

/*
 * Whoever begins a turn must end it, after an error too. Ending it twice is harmless, and the index
 * ends it before any work that may take long.
 */
void intents_begin_turn(void);
void intents_end_turn(void);

/* The nodes that were chosen by other transactions which the snapshot takes as open. */
IdList intents_of_others(Snapshot snapshot);
void intents_announce(const IdList *nodes);

/*
 * A release keeps history up to its own present, which may be later than that of a booker who sees
 * the release. That booker must move on to this instant, or it would find the node still busy.
 */
void intents_note_release(Instant now);
Instant intents_last_release(void);

#endif
