/* hostlist() and hostlist_agg(). */
#include "pg/bytes_table.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "core/values/hostlist.h"

PG_FUNCTION_INFO_V1(ng_hostlist);
Datum ng_hostlist(PG_FUNCTION_ARGS) {
    FuncCallContext *call;

    if (SRF_IS_FIRSTCALL()) {
        text *list = PG_GETARG_TEXT_PP(0);
        Hostlist hosts;
        NgError error = {0};

        call = SRF_FIRSTCALL_INIT();
        MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
        if (!hostlist_expand(VARDATA_ANY(list), VARSIZE_ANY_EXHDR(list), &hosts, &error))
            ng_raise(&error);
        MemoryContextSwitchTo(caller);
        call->user_fctx = (void *)hosts.names;
        call->max_calls = hosts.count;
    }
    call = SRF_PERCALL_SETUP();
    if (call->call_cntr == call->max_calls)
        SRF_RETURN_DONE(call);
    Datum name = CStringGetTextDatum(((char **)call->user_fctx)[call->call_cntr]);
    SRF_RETURN_NEXT(call, name);
}

typedef struct HostSet {
    bytes_table_hash *seen;
    Hostlist hosts;
    int capacity;
    uint64 bytes;
} HostSet;

PG_FUNCTION_INFO_V1(ng_hostlist_agg_step);
Datum ng_hostlist_agg_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);

    text *name = PG_GETARG_TEXT_PP(1);
    ByteString key = {VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)};
    MemoryContext caller = MemoryContextSwitchTo(ng_aggregate_context(fcinfo));
    HostSet *set = PG_ARGISNULL(0) ? NG_NEW(HostSet, 1) : (HostSet *)PG_GETARG_POINTER(0);
    NgError error = {0};
    bool found;

    if (!set->seen)
        set->seen = bytes_table_create(CurrentMemoryContext, 4, NULL);
    BytesEntry *entry = bytes_table_insert(set->seen, key, &found);
    if (!found) {
        entry->key.data = ng_copy_text(key.data, key.length);
        NG_PUSH(set->hosts.names, set->hosts.count, set->capacity, entry->key.data);
        set->bytes += key.length + 1;
        if (!hostlist_check_size(set->hosts.count, set->bytes, &error))
            ng_raise(&error);
    }
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(ng_hostlist_agg_final);
Datum ng_hostlist_agg_final(PG_FUNCTION_ARGS) {
    NgText folded = {0};

    hostlist_fold(&folded, &((HostSet *)PG_GETARG_POINTER(0))->hosts);
    PG_RETURN_TEXT_P(cstring_to_text(folded.data));
}
