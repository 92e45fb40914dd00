/* Runs SQL as a given role, on a search_path that nobody else can plant objects in. */
#ifndef NODEGROUP_RUN_AS_H
#define NODEGROUP_RUN_AS_H

#include "postgres.h"

#include "pg/query.h"

typedef struct RunAs {
    Oid user;
    int security_context;
    int guc_level;
} RunAs;

/* `flags` are SECURITY_ bits to add. An abort undoes it all, so errors need no run_as_end. */
RunAs run_as_begin(Oid user, int flags);
/* Becomes the owner of the extension's tables, whom no row security binds. */
RunAs run_as_owner(void);
void run_as_end(RunAs before);

/* One query_run as that owner. */
QueryResult query_run_as_owner(SqlQuery *query, QueryRun run);

#endif
