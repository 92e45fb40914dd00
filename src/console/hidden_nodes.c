/*
 * Which nodes the current role can read, for the policies in hidden_nodes.sql. The queries that
 * run as that role keep its search_path, as its own would, and so qualify every name.
 */
#include "pg/host.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "core/values/hostlist.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "tables/booking_tables.h"

/* A statement that asks more often than this reads the ids of all nodes at once. */
#define MAX_LOOKUPS 64

/* What one call in a statement has learned. */
typedef struct VisibleNodes {
    int lookups;
    ArrayType *ids; /* Ascending, or NULL until they are read. */
} VisibleNodes;

/* Our policies hide nothing from a site's policy on nodes, on whose answer they depend. */
static bool is_reading_nodes;

static Datum read_nodes(SqlQuery *query, Datum argument) {
    volatile Datum value;

    Assert(!is_reading_nodes);
    is_reading_nodes = true;
    PG_TRY();
    {
        QueryResult result = query_run(query, (QueryRun){.values = &argument, .read_only = true});
        value = query_value(&result, 0, 1, NULL);
    }
    PG_FINALLY();
    { is_reading_nodes = false; }
    PG_END_TRY();
    return value;
}

/* The ids are distinct. */
static bool sees_nodes(FmgrInfo *call, const IdList *nodes) {
    static SqlQuery some = {.text = "SELECT pg_catalog.count(*) FROM nodegroup.nodes"
                                    " WHERE id OPERATOR(pg_catalog.=) ANY ($1)",
                            .types = {INT8ARRAYOID}};
    static SqlQuery all = {.text = "SELECT ARRAY(SELECT id FROM nodegroup.nodes ORDER BY id)"};

    if (!call->fn_extra)
        call->fn_extra = MemoryContextAllocZero(call->fn_mcxt, sizeof(VisibleNodes));

    VisibleNodes *visible = call->fn_extra;
    if (visible->lookups < MAX_LOOKUPS) {
        visible->lookups++;
        return DatumGetInt64(read_nodes(&some, id_list_to_array(nodes))) == (int64)nodes->count;
    }
    if (!visible->ids) {
        Datum ids = read_nodes(&all, (Datum)0);
        MemoryContext before = MemoryContextSwitchTo(call->fn_mcxt);
        visible->ids = DatumGetArrayTypePCopy(ids);
        MemoryContextSwitchTo(before);
    }

    IdList sorted = {.count =
                         (size_t)ArrayGetNItems(ARR_NDIM(visible->ids), ARR_DIMS(visible->ids)),
                     .items = (int64 *)ARR_DATA_PTR(visible->ids)};
    NG_FOREACH (id, nodes->items, nodes->count)
        if (id_list_find(&sorted, *id) < 0)
            return false;
    return true;
}

static bool sees_node(FmgrInfo *call, int64 id) {
    return sees_nodes(call, &(IdList){1, 1, &id});
}

static bool sees_all(FmgrInfo *call, QueryResult found) {
    IdList nodes = {0};

    for (uint64 i = 0; i < found.count; i++)
        id_list_add(&nodes, DatumGetInt64(query_value(&found, i, 1, NULL)));
    return sees_nodes(call, &nodes);
}

static bool sees_hosts(FmgrInfo *call, const char *hostlist) {
    static SqlQuery named = {.text = "SELECT id FROM nodegroup.nodes WHERE name = ANY ($1)",
                             .types = {TEXTARRAYOID}};
    Hostlist hosts;

    if (hostlist[0] == '\0')
        return true;
    if (!hostlist_expand(hostlist, strlen(hostlist), &hosts, &(NgError){0}))
        return false;

    Datum names = term_list_to_array(&(TermList){hosts.count, (const char **)hosts.names});
    return sees_all(call,
                    query_run_as_owner(&named, (QueryRun){.values = &names, .read_only = true}));
}

PG_FUNCTION_INFO_V1(hidden_nodes_sees_node);
Datum hidden_nodes_sees_node(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(is_reading_nodes || sees_node(fcinfo->flinfo, PG_GETARG_INT64(0)));
}

PG_FUNCTION_INFO_V1(hidden_nodes_sees_nodes);
Datum hidden_nodes_sees_nodes(PG_FUNCTION_ARGS) {
    IdList nodes = id_list_from_array(PG_GETARG_DATUM(0));

    id_list_sort(&nodes);
    PG_RETURN_BOOL(is_reading_nodes || sees_nodes(fcinfo->flinfo, &nodes));
}

/*
 * Only the hosts that the reservation itself lists are looked up, and a request that lists others
 * counts as hidden. Callers could otherwise try out the names of hidden nodes.
 */
PG_FUNCTION_INFO_V1(hidden_nodes_sees_nodes_of);
Datum hidden_nodes_sees_nodes_of(PG_FUNCTION_ARGS) {
    static SqlQuery held = {
        .text = "SELECT id FROM nodegroup.nodes WHERE id = ANY (ARRAY("
                "SELECT node_id FROM nodegroup.allocations WHERE reservation = $1))",
        .types = {INT8OID}};
    static SqlQuery listed = {
        .text =
            "SELECT hosts FROM nodegroup._listed_hosts($2) AS hosts WHERE hosts = '' OR hosts = ("
            "SELECT nodegroup._listed_hosts(request) FROM nodegroup.reservations WHERE id = $1)",
        .types = {INT8OID, JSONBOID}};
    Datum values[] = {PG_GETARG_DATUM(0), PG_GETARG_DATUM(1)};

    if (is_reading_nodes)
        PG_RETURN_BOOL(true);
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    /* This raises for a role that may not read nodes, before it learns of any reservation. */
    if (!fcinfo->flinfo->fn_extra)
        sees_node(fcinfo->flinfo, 0);

    QueryResult nodes = query_run_as_owner(&held, (QueryRun){.values = values, .read_only = true});
    if (nodes.count == 0)
        PG_RETURN_NULL();
    if (!sees_all(fcinfo->flinfo, nodes))
        PG_RETURN_BOOL(false);
    if (PG_ARGISNULL(1))
        PG_RETURN_BOOL(true);

    QueryResult hosts =
        query_run_as_owner(&listed, (QueryRun){.values = values, .read_only = true});
    PG_RETURN_BOOL(hosts.count == 1 && sees_hosts(fcinfo->flinfo, query_text(&hosts, 0, 1)));
}
