/*
 * Finds a group's nodes, and the allocations that hold it, in the tables. The cost is in proportion
 * to the group, however large the fleet is and however many other groups are held.
 */
#ifndef NODEGROUP_GROUP_READER_H
#define NODEGROUP_GROUP_READER_H

#include "tables/held_groups.h"

#include "index/scan/rows.h"

/* The caller sets the first two members. One reader serves only one of the functions below. */
typedef struct GroupReader {
    Rows *rows;
    MemoryContext context; /* The functions call their RowReader in it. */

    NameTable visited; /* The keys of the groups that have been read. */
    bool has_surveyed;
    List *held_lists;    /* Each is an exclusive_groups whose holders have not all been read. */
    size_t holder_count; /* About how many allocations have those, up to a limit. */
} GroupReader;

/*
 * Hands over the nodes that share one of the named properties with a node, and perhaps a few
 * others. Groups that an earlier call has read are left out.
 */
void group_reader_members(GroupReader *reader, Jsonb *properties, const TermList *names,
                          RowReader read, void *state);

/*
 * Hands over the allocations that hold a group of a node with these properties, and perhaps other
 * holders. Those that an earlier call has handed over may be left out.
 */
void group_reader_holders(GroupReader *reader, Jsonb *properties, RowReader read, void *state);

/* Whether the last function may still find something, for any node. */
bool group_reader_has_holders(GroupReader *reader);

#endif
