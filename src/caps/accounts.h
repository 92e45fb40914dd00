/* The table accounts, which puts owners in a tree. */
#ifndef NODEGROUP_ACCOUNTS_H
#define NODEGROUP_ACCOUNTS_H

#include "pg/host.h"

#include "utils/snapshot.h"

#include "core/base/name_table.h"

#define ACCOUNT_ROOT (-1)

typedef struct Account {
    int parent; /* Its number, or ACCOUNT_ROOT. */
    double shares;
} Account;

/* Starts zeroed. An account's number is that of its name. */
typedef struct Accounts {
    NameTable names;
    int capacity;
    Account *items;
} Accounts;

/*
 * Reads the whole tree, without regard to privileges or row security. A parent that has no row is
 * in it too. A cycle that was written with the triggers off is cut, so every path ends at the root.
 */
Accounts accounts_read(Snapshot snapshot);

/* The owner's number. One that is not in the tree yet is hung from the root, with one share. */
int accounts_intern(Accounts *accounts, const char *owner);

#endif
