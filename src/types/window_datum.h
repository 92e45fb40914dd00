/* A span of time as a tstzrange. */
#ifndef NODEGROUP_WINDOW_DATUM_H
#define NODEGROUP_WINDOW_DATUM_H

#include "pg/host.h"

/* Read as [). Unbounded ends are INSTANT_MIN and INSTANT_MAX, and an empty range is {0, 0}. */
Span window_from_datum(Datum range);
Datum window_to_datum(Span window);

/* The range that includes both of these instants, which may be the same. */
Datum window_closed_to_datum(Instant first, Instant last);

#endif
