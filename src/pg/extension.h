/* The extension's own objects in the catalogs. They are found without regard to privileges. */
#ifndef NODEGROUP_EXTENSION_H
#define NODEGROUP_EXTENSION_H

#include "postgres.h"

/*
 * Whether the extension is installed in this library's version. It is not between the installation
 * of a release's files and ALTER EXTENSION UPDATE, nor afterwards in a session that has kept the
 * old library. A true answer is cached until the next invalidation of a relation.
 */
bool extension_is_current(void);

/* Raises if the extension is installed in another version. */
void extension_check_version(void);

/* The table or index of that name. Checks the version, raises if there is none, takes no lock. */
Oid extension_relation(const char *name);

/* The owner of any relation. Takes no lock. */
Oid relation_owner(Oid relation);

#endif
