/* The extension's own objects in the catalogs. They are found without regard to privileges. */
#ifndef NODEGROUP_EXTENSION_H
#define NODEGROUP_EXTENSION_H

#include "postgres.h"

/* The table or index of that name. Raises if there is none, and takes no lock. */
Oid extension_relation(const char *name);

/* The owner of any relation. Takes no lock. */
Oid relation_owner(Oid relation);

#endif
