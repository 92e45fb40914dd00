/* A hash table from strings of bytes to pointers, for the state of an aggregate. */
#ifndef NODEGROUP_BYTES_TABLE_H
#define NODEGROUP_BYTES_TABLE_H

#include "pg/host.h"

typedef struct ByteString {
    char *data;
    size_t length;
} ByteString;

/* The table keeps the key's pointer, so the caller replaces a new entry's with a lasting copy. */
typedef struct BytesEntry {
    ByteString key;
    void *value;
    uint32 hash;
    char status;
} BytesEntry;

#define SH_PREFIX bytes_table
#define SH_ELEMENT_TYPE BytesEntry
#define SH_KEY_TYPE ByteString
#define SH_SCOPE extern
#define SH_DECLARE
#include "lib/simplehash.h"

#endif
