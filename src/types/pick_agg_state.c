/* How pick_agg gathers its rows, in one process or several. */
#include "types/pick_agg.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

enum {
    ARG_STATE,
    ARG_NODE,
    ARG_KEY,
    ARG_NODES,
    ARG_SCORE,
};

static PickAggState *new_state(PickAggArguments arguments, MemoryContext context) {
    PickAggState *state = MemoryContextAllocZero(context, sizeof(PickAggState));
    state->arguments = arguments;
    return state;
}

static void check_same_count(const PickAggState *state, int nodes) {
    if (nodes != state->arguments.nodes)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("pick_agg needs the same number of nodes on every row"),
                errdetail("One row asks for %d and another for %d.",
                          Min(nodes, state->arguments.nodes), Max(nodes, state->arguments.nodes)));
}

/* These two allocate in the current context, which must be that of the state. */
static PickAggRows *rows_of_key(PickAggState *state, TableName key) {
    int number = name_table_intern(&state->keys, key.text, key.length);

    if (number == state->group_count)
        NG_PUSH(state->groups, state->group_count, state->group_capacity,
                (PickAggRows){.capacity = 1, .items = palloc(sizeof(PickAggRow))});
    return &state->groups[number];
}

static void add_row(PickAggRows *rows, const char *node, size_t length, double score) {
    NG_PUSH(rows->items, rows->count, rows->capacity,
            (PickAggRow){ng_copy_text(node, length), score});
}

static TableName bytes_of_key(const PickAggArguments *arguments, Datum *key) {
    if (arguments->key_by_value)
        return (TableName){(char *)key, sizeof(Datum)};
    if (arguments->key_length == -1)
        *key = PointerGetDatum(PG_DETOAST_DATUM(*key));
    return (TableName){DatumGetPointer(*key), datumGetSize(*key, false, arguments->key_length)};
}

static PickAggState *state_for_row(FunctionCallInfo fcinfo, MemoryContext context) {
    if (PG_ARGISNULL(ARG_NODES) || PG_GETARG_INT32(ARG_NODES) < 1)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("pick_agg cannot pick %s nodes",
                   PG_ARGISNULL(ARG_NODES) ? "NULL" : psprintf("%d", PG_GETARG_INT32(ARG_NODES))),
            errhint("Ask for at least one node."));
    if (!PG_ARGISNULL(ARG_STATE))
        return (PickAggState *)PG_GETARG_POINTER(ARG_STATE);

    PickAggArguments arguments = {.nodes = PG_GETARG_INT32(ARG_NODES),
                                  .scored = PG_NARGS() > ARG_SCORE,
                                  .key_type = get_fn_expr_argtype(fcinfo->flinfo, ARG_KEY)};
    get_typlenbyval(arguments.key_type, &arguments.key_length, &arguments.key_by_value);
    return new_state(arguments, context);
}

PG_FUNCTION_INFO_V1(ng_pick_agg_step);
Datum ng_pick_agg_step(PG_FUNCTION_ARGS) {
    MemoryContext context = ng_aggregate_context(fcinfo);
    PickAggState *state = state_for_row(fcinfo, context);

    check_same_count(state, PG_GETARG_INT32(ARG_NODES));
    if (PG_ARGISNULL(ARG_NODE) || PG_ARGISNULL(ARG_KEY))
        PG_RETURN_POINTER(state);

    text *node = PG_GETARG_TEXT_PP(ARG_NODE);
    Datum key = PG_GETARG_DATUM(ARG_KEY);
    TableName key_bytes = bytes_of_key(&state->arguments, &key);
    bool has_score = state->arguments.scored && !PG_ARGISNULL(ARG_SCORE);
    MemoryContext caller = MemoryContextSwitchTo(context);

    add_row(rows_of_key(state, key_bytes), VARDATA_ANY(node), VARSIZE_ANY_EXHDR(node),
            has_score ? PG_GETARG_FLOAT8(ARG_SCORE) : get_float8_nan());
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(ng_pick_agg_combine);
Datum ng_pick_agg_combine(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);

    MemoryContext caller = MemoryContextSwitchTo(ng_aggregate_context(fcinfo));
    PickAggState *other = (PickAggState *)PG_GETARG_POINTER(1);
    PickAggState *state = PG_ARGISNULL(0) ? new_state(other->arguments, CurrentMemoryContext)
                                          : (PickAggState *)PG_GETARG_POINTER(0);

    check_same_count(state, other->arguments.nodes);
    for (int group = 0; group < other->group_count; group++) {
        const PickAggRows *from = &other->groups[group];
        PickAggRows *to = rows_of_key(state, other->keys.items[group]);
        for (size_t i = 0; i < from->count; i++) {
            CHECK_FOR_INTERRUPTS();
            add_row(to, from->items[i].node, strlen(from->items[i].node), from->items[i].score);
        }
    }
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(state);
}

/* The bytes go only to the leader of the same query, which shares this process's row types. */
PG_FUNCTION_INFO_V1(ng_pick_agg_serialize);
Datum ng_pick_agg_serialize(PG_FUNCTION_ARGS) {
    PickAggState *state = (PickAggState *)PG_GETARG_POINTER(0);
    StringInfoData message;

    pq_begintypsend(&message);
    pq_sendbytes(&message, (const char *)&state->arguments, sizeof(PickAggArguments));
    pq_sendint32(&message, state->group_count);
    for (int group = 0; group < state->group_count; group++) {
        const PickAggRows *rows = &state->groups[group];
        TableName key = state->keys.items[group];
        pq_sendint32(&message, key.length);
        pq_sendbytes(&message, key.text, (int)key.length);
        pq_sendint64(&message, rows->count);
        for (size_t i = 0; i < rows->count; i++) {
            CHECK_FOR_INTERRUPTS();
            pq_sendbytes(&message, rows->items[i].node, (int)strlen(rows->items[i].node) + 1);
            pq_sendfloat8(&message, rows->items[i].score);
        }
    }
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

PG_FUNCTION_INFO_V1(ng_pick_agg_deserialize);
Datum ng_pick_agg_deserialize(PG_FUNCTION_ARGS) {
    bytea *packed = PG_GETARG_BYTEA_PP(0);
    StringInfoData message = {.data = VARDATA_ANY(packed), .len = (int)VARSIZE_ANY_EXHDR(packed)};
    PickAggArguments arguments;

    pq_copymsgbytes(&message, (char *)&arguments, sizeof(arguments));
    PickAggState *state = new_state(arguments, CurrentMemoryContext);
    for (uint32 groups = pq_getmsgint(&message, 4); groups > 0; groups--) {
        TableName key = {.length = pq_getmsgint(&message, 4)};
        key.text = pq_getmsgbytes(&message, (int)key.length);
        PickAggRows *rows = rows_of_key(state, key);
        for (int64 left = pq_getmsgint64(&message); left > 0; left--) {
            const char *node = pq_getmsgrawstring(&message);
            CHECK_FOR_INTERRUPTS();
            add_row(rows, node, strlen(node), pq_getmsgfloat8(&message));
        }
    }
    pq_getmsgend(&message);
    PG_RETURN_POINTER(state);
}
