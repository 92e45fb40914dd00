/* Which tables a source depends on. */
#ifndef NODEGROUP_ATTACH_WATCH_H
#define NODEGROUP_ATTACH_WATCH_H

#include "connect/attach/attach_mapping.h"

#include "nodes/bitmapset.h"

typedef struct WatchedTable {
    Oid id;
    List *members;      /* the table, and the partitions or children that are read with it */
    Bitmapset *columns; /* The source depends on these. Zero stands for all. */
    int references;     /* how many times a view names the table */
    List *routes;       /* If there are none, a change means that the whole view is read. */
} WatchedTable;

typedef struct AttachWatch {
    Oid source;
    const AttachMapping *mapping;
    List *tables;
    const char *obstacle; /* why the source cannot follow its tables, or NULL */

    /* These are set for a view that was attached to follow. See the table _followed_views. */
    int number;
    Oid reader;
    const char *reader_name;
} AttachWatch;

/* Works out what must be watched as things are now, and locks it against ALTER and DROP. */
AttachWatch *attach_watch(Relation source, const AttachMapping *mapping);

/* Raises if `via` names a table or a column that the view does not read. */
void attach_check_routes(const AttachWatch *watch);

/* Whether a key of `via` is a name of this table. */
bool attach_names_table(const char *written, Oid schema, const char *table);

#endif
