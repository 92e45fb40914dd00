/* Reads the shared copy of the index, and brings it up to date on the way. */
#ifndef NODEGROUP_READ_SHARED_H
#define NODEGROUP_READ_SHARED_H

#include "index/reading.h"

/*
 * Calls the reader and returns true, unless the shared copy cannot serve this snapshot. The caller
 * then goes on with read_private, for which this may have left a copy.
 */
bool read_shared(IndexReading *reading);

void read_shared_end_transaction(void);

#endif
