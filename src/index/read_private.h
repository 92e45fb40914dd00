/* Reads a copy of the index that belongs to this transaction and includes its own writes. */
#ifndef NODEGROUP_READ_PRIVATE_H
#define NODEGROUP_READ_PRIVATE_H

#include "index/reading.h"

/* Builds the copy or brings it up to date, and calls the reader. The transaction keeps the copy. */
void read_private(IndexReading *reading);

bool read_private_has_copy(void);

/* Makes a copy that lacks this transaction's writes the one that read_private goes on from. */
void read_private_adopt(const IndexReading *reading, IndexCopy *of_committed_rows);

void read_private_end_transaction(void);

#endif
