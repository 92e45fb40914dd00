/* An inverted index of hostlists: for each name, the numbers of the lines that list it. */
#ifndef NODEGROUP_NAME_LINKS_H
#define NODEGROUP_NAME_LINKS_H

#include "core/base/id_list.h"
#include "core/base/name_table.h"
#include "core/values/hostlist.h"

/* Starts zeroed. Names are numbered in the order in which they are first listed. */
typedef struct NameLinks {
    NameTable names;
    IdList *listers; /* for each name */
    int count, capacity;
    uint64_t total, total_bytes;
} NameLinks;

/* Fails once all lines together list too many names. */
bool name_links_add(NameLinks *links, Hostlist names, int lister, NgError *error);

#endif
