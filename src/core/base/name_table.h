/* Numbers strings, such as the names of jobs, in the order in which they are added. */
#ifndef NODEGROUP_NAME_TABLE_H
#define NODEGROUP_NAME_TABLE_H

#include "core/base/key_table.h"

typedef struct TableName {
    const char *text; /* NUL-terminated, and never moved */
    size_t length;
} TableName;

/* Starts zeroed. A name may hold any bytes, and is hashed only once a search needs that. */
typedef struct NameTable {
    int count, capacity;
    TableName *items;

    char *spare;
    size_t spare_bytes;

    /* A name's key is its hash or, if other names have taken that, the next free one after it. */
    KeyTable keys;
} NameTable;

/* Copies a name that is known to be new. */
int name_table_add(NameTable *names, const char *text, size_t length);

/* The name's number, or -1. */
int name_table_find(NameTable *names, const char *text, size_t length);

/* The same, but quicker if the answer is `near` or the next, as for edges written in job order. */
int name_table_find_near(NameTable *names, const char *text, size_t length, int near);

/* Finds or adds. */
int name_table_intern(NameTable *names, const char *text, size_t length);

#endif
