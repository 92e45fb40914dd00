/*
 * What the views say of a reservation on each of its nodes. A policy on reservations may read all
 * of a reservation's nodes, so each call in a statement asks about a reservation only once. The
 * queries run as the user and under the user's search_path, and so qualify every name.
 */
#include "pg/host.h"

#include "utils/builtins.h"

#include "core/base/key_table.h"
#include "pg/query.h"
#include "tables/booking_tables.h"

#define FROM_RESERVATION " FROM nodegroup.reservations WHERE id OPERATOR(pg_catalog.=) $1"

typedef struct KnownAnswers {
    KeyTable reservations;
    List *texts; /* One for each reservation. Any may be NULL. */
} KnownAnswers;

/* The one value that the query finds for the reservation, as text, or NULL if it finds none. */
static const char *ask_once(FmgrInfo *call, SqlQuery *query, int64 reservation) {
    const Ref key[] = {KEY_WORDS(reservation)};
    KnownAnswers *known = call->fn_extra;

    if (!known) {
        known = call->fn_extra = MemoryContextAllocZero(call->fn_mcxt, sizeof(KnownAnswers));
        known->reservations.width = lengthof(key);
    }

    uint32 number = key_table_find(&known->reservations, key);
    if (number != NO_KEY)
        return list_nth(known->texts, (int)number);

    QueryResult found = query_run(
        query, (QueryRun){.values = (Datum[]){Int64GetDatum(reservation)}, .read_only = true});
    const char *text = found.count ? query_text(&found, 0, 1) : NULL;
    MemoryContext caller = MemoryContextSwitchTo(call->fn_mcxt);

    known->texts = lappend(known->texts, text ? pstrdup(text) : NULL);
    key_table_add(&known->reservations, key);
    MemoryContextSwitchTo(caller);
    return text;
}

PG_FUNCTION_INFO_V1(nodegroup_if_visible);
Datum nodegroup_if_visible(PG_FUNCTION_ARGS) {
    static SqlQuery query = {"SELECT id" FROM_RESERVATION, {INT8OID}};

    if (!ask_once(fcinfo->flinfo, &query, PG_GETARG_INT64(0)))
        PG_RETURN_NULL();
    return PG_GETARG_DATUM(0);
}

PG_FUNCTION_INFO_V1(nodegroup_reason_of);
Datum nodegroup_reason_of(PG_FUNCTION_ARGS) {
    static SqlQuery query = {"SELECT reason" FROM_RESERVATION, {INT8OID}};
    const char *reason = ask_once(fcinfo->flinfo, &query, PG_GETARG_INT64(0));

    if (!reason)
        PG_RETURN_NULL();
    return CStringGetTextDatum(reason);
}

PG_FUNCTION_INFO_V1(nodegroup_owners_of);
Datum nodegroup_owners_of(PG_FUNCTION_ARGS) {
    static SqlQuery query = {
        "SELECT owner" FROM_RESERVATION " AND kind OPERATOR(pg_catalog.=) 'booking'", {INT8OID}};
    IdList reservations = id_list_from_array(PG_GETARG_DATUM(0));
    const char **names = NG_NEW(const char *, reservations.count);
    int count = 0;
    NgText joined = {0};

    NG_FOREACH (reservation, reservations.items, reservations.count) {
        const char *owner = ask_once(fcinfo->flinfo, &query, *reservation);

        if (owner)
            names[count++] = owner;
        ng_check_interrupts();
    }
    if (!count)
        PG_RETURN_NULL();

    TermList owners = term_list_of(names, count);
    for (int i = 0; i < owners.count; i++)
        ng_text_printf(&joined, "%s%s", i ? ", " : "", owners.names[i]);
    return CStringGetTextDatum(joined.data);
}
