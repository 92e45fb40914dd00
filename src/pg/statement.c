#include "pg/statement.h"

#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/resowner.h"

static SPIPlanPtr prepare(Statement *statement, int options) {
    int count = 0;

    while (statement->types[count])
        count++;
    SPIPlanPtr plan = SPI_prepare_cursor(statement->text, count, statement->types, options);
    if (!plan)
        elog(ERROR, "could not prepare \"%s\"", statement->text);
    return plan;
}

/*
 * A scan that suits a small table would be kept while the table grows, until the next ANALYZE.
 * Only the planning is steered, so that triggers plan their own queries freely.
 */
static void plan_with_lookups(SPIPlanPtr plan) {
    int level = NewGUCNestLevel();

    set_config_option("enable_seqscan", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
    set_config_option("jit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    ReleaseCachedPlan(SPI_plan_get_cached_plan(plan), CurrentResourceOwner);
    AtEOXact_GUC(true, level);
}

static uint64 execute(const Statement *statement, Datum *values, const char *nulls,
                      Snapshot snapshot) {
    if (SPI_execute_snapshot(statement->plan, values, nulls, snapshot, InvalidSnapshot, false, true,
                             0) < 0)
        elog(ERROR, "could not run \"%s\"", statement->text);
    return SPI_processed;
}

uint64 statement_run(Statement *statement, Datum *values, const char *nulls, Snapshot snapshot) {
    MemoryContext caller = CurrentMemoryContext;
    bool is_new = !statement->plan;

    if (is_new) {
        SPIPlanPtr plan = prepare(statement, CURSOR_OPT_GENERIC_PLAN);
        SPI_keepplan(plan);
        statement->plan = plan;
    }
    if (is_new || !SPI_plan_is_valid(statement->plan))
        plan_with_lookups(statement->plan);
    uint64 rows = execute(statement, values, nulls, snapshot);
    MemoryContextSwitchTo(caller);
    return rows;
}

uint64 statement_run_once(Statement statement, Datum *values, Snapshot snapshot) {
    MemoryContext caller = CurrentMemoryContext;

    statement.plan = prepare(&statement, 0);
    uint64 rows = execute(&statement, values, NULL, snapshot);
    statement_forget(&statement);
    MemoryContextSwitchTo(caller);
    return rows;
}

void statement_forget(Statement *statement) {
    if (statement->plan)
        SPI_freeplan(statement->plan);
    statement->plan = NULL;
}

Datum statement_result(int column, bool *is_null) {
    bool ignored;
    return SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, column,
                         is_null ? is_null : &ignored);
}
