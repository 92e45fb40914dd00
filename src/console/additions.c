/* The two things that additions_watch.sql cannot find out in SQL. */
#include "postgres.h"

#include "fmgr.h"
#include "tcop/deparse_utility.h"

#include "pg/restore.h"

PG_FUNCTION_INFO_V1(additions_restore_target);
Datum additions_restore_target(PG_FUNCTION_ARGS) {
    PG_RETURN_OID(restore_target());
}

PG_FUNCTION_INFO_V1(additions_enables_row_security);
Datum additions_enables_row_security(PG_FUNCTION_ARGS) {
    const CollectedCommand *command = (CollectedCommand *)PG_GETARG_POINTER(0);
    ListCell *cell;

    if (command->type != SCT_AlterTable)
        PG_RETURN_BOOL(false);
    foreach (cell, command->d.alterTable.subcmds) {
        const CollectedATSubcmd *step = lfirst(cell);

        if (castNode(AlterTableCmd, step->parsetree)->subtype == AT_EnableRowSecurity)
            PG_RETURN_BOOL(true);
    }
    PG_RETURN_BOOL(false);
}
