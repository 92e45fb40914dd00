/* hostlist() and hostlist_agg(). */
#include "pg/host.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "core/base/name_table.h"
#include "core/values/hostlist.h"
#include "types/list_text.h"

PG_FUNCTION_INFO_V1(ng_list_items);
Datum ng_list_items(PG_FUNCTION_ARGS) {
    ArrayBuildState *items = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    List *texts = list_text_items(text_to_cstring(PG_GETARG_TEXT_PP(0)));
    ListCell *cell;

    foreach (cell, texts)
        accumArrayResult(items, CStringGetTextDatum(lfirst(cell)), false, TEXTOID,
                         CurrentMemoryContext);
    return makeArrayResult(items, CurrentMemoryContext);
}

PG_FUNCTION_INFO_V1(ng_hostlist);
Datum ng_hostlist(PG_FUNCTION_ARGS) {
    FuncCallContext *call;

    if (SRF_IS_FIRSTCALL()) {
        List *items = list_text_items(text_to_cstring(PG_GETARG_TEXT_PP(0)));
        StringInfo list = makeStringInfo();
        ListCell *cell;
        Hostlist hosts;
        NgError error = {0};

        foreach (cell, items)
            appendStringInfo(list, "%s%s", list->len ? "," : "", (char *)lfirst(cell));
        call = SRF_FIRSTCALL_INIT();
        MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
        if (!hostlist_expand(list->data, list->len, &hosts, &error))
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
    NameTable names;
    uint64 bytes;
} HostSet;

PG_FUNCTION_INFO_V1(ng_hostlist_agg_step);
Datum ng_hostlist_agg_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);

    text *name = PG_GETARG_TEXT_PP(1);
    MemoryContext caller = MemoryContextSwitchTo(ng_aggregate_context(fcinfo));
    HostSet *set = PG_ARGISNULL(0) ? NG_NEW(HostSet, 1) : (HostSet *)PG_GETARG_POINTER(0);
    NgError error = {0};
    int known = set->names.count;

    if (name_table_intern(&set->names, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)) == known)
        set->bytes += VARSIZE_ANY_EXHDR(name) + 1;
    if (!hostlist_check_size(set->names.count, set->bytes, &error))
        ng_raise(&error);
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(ng_hostlist_agg_final);
Datum ng_hostlist_agg_final(PG_FUNCTION_ARGS) {
    const NameTable *names = &((HostSet *)PG_GETARG_POINTER(0))->names;
    Hostlist hosts = {names->count, NG_NEW(char *, names->count)};
    NgText folded = {0};

    for (int i = 0; i < names->count; i++)
        hosts.names[i] = unconstify(char *, names->items[i].text);
    hostlist_fold(&folded, &hosts);
    PG_RETURN_TEXT_P(cstring_to_text(folded.data));
}
