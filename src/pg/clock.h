/* The instant that every call takes for the present. In SQL it is nodegroup._now(). */
#ifndef NODEGROUP_CLOCK_H
#define NODEGROUP_CLOCK_H

#include "pg/host.h"

/*
 * The start of the client's statement. A procedure that commits runs many transactions within one
 * statement, so in each of its later ones this is the time of the first call.
 */
Instant clock_now(void);

/* Moves the present on for the rest of the statement, but not past the system's clock. */
void clock_advance(Instant instant);

#endif
