/*
 * Slurm's hostlists: n[01-16],gpu[1-2]-ib. Beyond Slurm, a name in double quotes is taken as
 * written, so that any name can be folded and expanded again.
 */
#ifndef NODEGROUP_HOSTLIST_H
#define NODEGROUP_HOSTLIST_H

#include "core/base/base.h"

#define HOSTLIST_MAX_HOSTS 2000000
#define HOSTLIST_MAX_BYTES (256 << 20) /* of all the names together */
#define HOSTLIST_MAX_DIGITS 18
#define HOSTLIST_MAX_BRACKETS 100 /* in one name */

typedef struct Hostlist {
    int count;
    char **names;

    /* Only from hostlist_expand: where the names of each item, such as n[1-4], end in `names`. */
    int item_count;
    int *item_ends;
} Hostlist;

/* In written order, repeats kept. The size is checked before anything is expanded. */
bool hostlist_expand(const char *text, size_t length, Hostlist *result, NgError *error);

/* Fails for more hosts or bytes than a hostlist may expand to. */
bool hostlist_check_size(uint64_t hosts, uint64_t bytes, NgError *error);

/* Sorted and distinct. */
void hostlist_fold(NgText *out, const Hostlist *hosts);

#endif
