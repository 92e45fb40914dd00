/* Keeps a new node from inheriting what the tables still hold under its id. */
#ifndef NODEGROUP_NODE_IDS_H
#define NODEGROUP_NODE_IDS_H

#include "postgres.h"

/*
 * For a node that is about to be inserted. Raises if a removed node of another name has history
 * under the id, and deletes a load that belongs to no node. Returns true if neither table has that
 * id or a higher one, so that the statement need not ask about its higher ids.
 */
bool node_id_prepare(int64 id, Datum name);

#endif
