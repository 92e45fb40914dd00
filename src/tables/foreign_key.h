/* What other triggers may ask about the cascades of the keys in foreign_keys.sql. */
#ifndef NODEGROUP_FOREIGN_KEY_H
#define NODEGROUP_FOREIGN_KEY_H

#include "postgres.h"

/* Whether the running trigger was fired by a cascade's own statement. */
bool foreign_key_is_cascading(void);

/* A cascade runs as the tables' owner. This is the user who set it off, or else the current one. */
Oid foreign_key_initiator(void);

#endif
