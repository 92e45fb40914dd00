/* The columns of later_columns.sql, whose positions differ from site to site. */
#ifndef NODEGROUP_LATER_COLUMNS_H
#define NODEGROUP_LATER_COLUMNS_H

#include "postgres.h"

#include "access/tupdesc.h"
#include "catalog/pg_type.h"

typedef struct LaterColumn {
    const char *name;
    Oid type; /* InvalidOid for one of the extension's own. */
} LaterColumn;

#define LATER_PAST_OWNER ((LaterColumn){"past_owner", TEXTOID})
#define LATER_POOLED ((LaterColumn){"pooled", InvalidOid})
#define LATER_PREEMPTIBLE ((LaterColumn){"preemptible", INTERVALOID})
#define LATER_TURNAROUND ((LaterColumn){"turnaround", INTERVALOID})
#define LATER_DEVICES ((LaterColumn){"devices", JSONBOID})

/* Its index from zero, or -1 if the rows lack it. Such columns lie at the end, so this is quick. */
static inline int later_column(TupleDesc columns, LaterColumn column) {
    int at = columns->natts - 1;

    while (at >= 0 && ((column.type && TupleDescAttr(columns, at)->atttypid != column.type) ||
                       strcmp(NameStr(TupleDescAttr(columns, at)->attname), column.name) != 0))
        at--;
    return at;
}

#endif
