/*
 * Groups under maintenance. Each node in one has ordinary maintenance allocations, which follow
 * the nodes as they join and leave, so nothing that reads allocations knows of groups.
 *
 * There is one lock on all groups. The writers of nodes share it, and whoever makes or changes a
 * group's maintenance has it alone. Both keep it until they commit, so of a node that joins and a
 * change of its group's maintenance, the later one sees the earlier.
 */
#ifndef NODEGROUP_CLOSED_GROUPS_H
#define NODEGROUP_CLOSED_GROUPS_H

#include "pg/host.h"

#include "utils/jsonb.h"
#include "utils/snapshot.h"

#include "core/base/id_list.h"

/* A row of _group_maintenance. */
typedef struct ClosedGroup {
    int64 reservation;
    Jsonb *key;
    Datum during; /* A tstzmultirange. */
} ClosedGroup;

/*
 * A list of each ClosedGroup whose maintenance has not finished. Writers pass SnapshotSelf, which
 * shows the latest commits and takes no predicate locks.
 */
List *closed_groups_read(Snapshot snapshot);

/* Takes the lock on all groups and this group's nodes, and returns those. The rest need that. */
IdList closed_group_lock(const ClosedGroup *group);

void closed_group_insert(const ClosedGroup *group);

/* Changes its times, in `group` too. It leaves the allocations as they are. */
void closed_group_change(ClosedGroup *group, Span added, Span given_back);

/*
 * From now on, closes those of the nodes that are in the group during its stretches, and the others
 * not at all. The second takes in all other nodes that the reservation has allocations on.
 */
void closed_group_follow(const ClosedGroup *group, const IdList *nodes);
void closed_group_follow_all(const ClosedGroup *group, IdList nodes);

#endif
