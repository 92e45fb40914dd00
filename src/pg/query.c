#include "pg/query.h"

#include "executor/spi.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/resowner.h"

typedef struct RowReceiver {
    DestReceiver base;
    RowHandler handler;
    void *state;
} RowReceiver;

static int parameter_count(const SqlQuery *query) {
    int count = 0;

    while (query->types[count])
        count++;
    return count;
}

static void connect_for(const QueryRun *run) {
    SPI_connect();
    if (run->transition)
        SPI_register_trigger_data(run->transition);
    if (!run->named)
        return;

    EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));
    relation->md.name = pstrdup(run->named->name);
    relation->md.tupdesc = run->named->columns;
    relation->md.enrtype = ENR_NAMED_TUPLESTORE;
    relation->md.enrtuples = (double)tuplestore_tuple_count(run->named->rows);
    relation->reldata = run->named->rows;
    SPI_register_relation(relation);
}

static SPIPlanPtr prepare(SqlQuery *query, bool generic) {
    SPIPlanPtr plan = SPI_prepare_cursor(query->text, parameter_count(query), query->types,
                                         generic ? CURSOR_OPT_GENERIC_PLAN : 0);

    if (!plan)
        elog(ERROR, "could not prepare \"%s\"", query->text);
    return plan;
}

/* It stays off until the present nesting level of settings ends. */
static void turn_off(const char *setting) {
    set_config_option(setting, "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * A scan that suits a small table would be kept while the table grows, until the next ANALYZE.
 * Only the planning is steered, so that triggers plan their own queries freely.
 */
static void plan_with_lookups(const SqlQuery *query, ResourceOwner owner) {
    static const char *const settings[] = {"jit", "enable_seqscan", "enable_hashjoin",
                                           "enable_mergejoin"};
    int level = NewGUCNestLevel();

    for (int i = 0; i < (query->nested_loops ? 4 : 2); i++)
        turn_off(settings[i]);
    ReleaseCachedPlan(SPI_plan_get_cached_plan(query->plan), owner);
    AtEOXact_GUC(true, level);
}

/* Runs the plan, copies its rows into the caller's memory context and disconnects. */
static QueryResult execute(const SqlQuery *query, const QueryRun *run, MemoryContext caller) {
    if (SPI_execute_snapshot(query->plan, run->values, run->nulls, run->snapshot, InvalidSnapshot,
                             run->read_only, true, 0) < 0)
        elog(ERROR, "could not run \"%s\"", query->text);

    QueryResult result = {.count = SPI_processed};
    if (SPI_tuptable && result.count) {
        MemoryContextSwitchTo(caller);
        result.columns = CreateTupleDescCopy(SPI_tuptable->tupdesc);
        result.rows = MemoryContextAllocHuge(caller, result.count * sizeof(HeapTuple));
        for (uint64 i = 0; i < result.count; i++)
            result.rows[i] = heap_copytuple(SPI_tuptable->vals[i]);
    }
    SPI_finish();
    return result;
}

static void keep_plan(SqlQuery *query) {
    bool is_new = !query->plan;

    if (is_new) {
        SPIPlanPtr plan = prepare(query, true);
        SPI_keepplan(plan);
        query->plan = plan;
    }
    if (is_new || !SPI_plan_is_valid(query->plan))
        plan_with_lookups(query, CurrentResourceOwner);
}

QueryResult query_run(SqlQuery *query, QueryRun run) {
    MemoryContext caller = CurrentMemoryContext;

    connect_for(&run);
    keep_plan(query);
    return execute(query, &run, caller);
}

QueryResult query_run_once(SqlQuery query, QueryRun run) {
    MemoryContext caller = CurrentMemoryContext;

    connect_for(&run);
    query.plan = prepare(&query, query.nested_loops);
    if (query.nested_loops)
        plan_with_lookups(&query, NULL);
    return execute(&query, &run, caller);
}

void query_forget(SqlQuery *query) {
    if (query->plan)
        SPI_freeplan(query->plan);
    query->plan = NULL;
}

static bool receive_row(TupleTableSlot *row, DestReceiver *self) {
    RowReceiver *receiver = (RowReceiver *)self;

    slot_getallattrs(row);
    receiver->handler(receiver->state, row);
    return true;
}

static void deliver_rows(SqlQuery *query, bool keeps_plan, QueryRun run, RowHandler handler,
                         void *state) {
    RowReceiver receiver = {.base = *None_Receiver, .handler = handler, .state = state};

    Assert(!run.snapshot);
    receiver.base.receiveSlot = receive_row;
    connect_for(&run);

    SPIExecuteOptions options = {.params = makeParamList(parameter_count(query)),
                                 .read_only = run.read_only,
                                 .dest = &receiver.base};
    for (int i = 0; i < options.params->numParams; i++)
        options.params->params[i] = (ParamExternData){.value = run.values[i],
                                                      .isnull = run.nulls && run.nulls[i] == 'n',
                                                      .pflags = PARAM_FLAG_CONST,
                                                      .ptype = query->types[i]};
    if (keeps_plan)
        keep_plan(query);
    if ((keeps_plan ? SPI_execute_plan_extended(query->plan, &options)
                    : SPI_execute_extended(query->text, &options)) < 0)
        elog(ERROR, "could not run \"%s\"", query->text);
    SPI_finish();
}

/* The handler does most of the work, so compiling the plan would never pay. */
void query_each_row(SqlQuery query, QueryRun run, RowHandler handler, void *state) {
    int level = NewGUCNestLevel();

    turn_off("jit");
    deliver_rows(&query, false, run, handler, state);
    AtEOXact_GUC(true, level);
}

void query_stream(SqlQuery *query, QueryRun run, RowHandler handler, void *state) {
    deliver_rows(query, true, run, handler, state);
}

Datum query_value(const QueryResult *result, uint64 row, int column, bool *is_null) {
    bool ignored;

    Assert(row < result->count && result->rows);
    return SPI_getbinval(result->rows[row], result->columns, column, is_null ? is_null : &ignored);
}

char *query_text(const QueryResult *result, uint64 row, int column) {
    Assert(row < result->count && result->rows);
    return SPI_getvalue(result->rows[row], result->columns, column);
}

AttrNumber column_named(TupleDesc columns, const char *name) {
    return (AttrNumber)Max(SPI_fnumber(columns, name), 0);
}
