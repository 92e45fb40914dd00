#include "pg/access_level.h"

#include "postgres.h"

void access_level_refuse(const char *table, const char *level) {
    ereport(
        ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
        errmsg("permission denied for table %s", table),
        errhint("That takes the access level \"%s\", which nodegroup.grant_access gives.", level));
}
