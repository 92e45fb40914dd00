/* Slurm's hostlists: n[01-16],gpu[1-2]-ib. */
#ifndef NODEGROUP_HOSTLIST_H
#define NODEGROUP_HOSTLIST_H

#include "core/base.h"

#define HOSTLIST_MAX_HOSTS 2000000

typedef struct Hostlist {
    int count;
    char **names;
} Hostlist;

/* In written order, repeats kept. The size is checked before anything is expanded. */
bool hostlist_expand(const char *text, size_t length, Hostlist *result, NgError *error);

/* Sorted and distinct. Reorders the names. */
void hostlist_fold(NgText *out, Hostlist *hosts);

#endif
