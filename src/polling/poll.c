/* poll_events: hands a consumer its queue, as far as the user may see it. */
#include "polling/consumer.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "pg/access_level.h"
#include "pg/extension.h"
#include "pg/result_row.h"
#include "pg/run_as.h"

#define CONSUMER_MAX_BYTES 255
#define BATCH_SIZE 1000
#define QUEUE_COLUMNS 6
#define RESULT_COLUMNS 10

/* A reservation that has been deleted is described by its last event. */
/* clang-format off */
static SqlQuery describe = {
    "SELECT described.* FROM unnest($1, $2, $3, $4, $5, $6)"
    "    WITH ORDINALITY q (id, at, action, reservation, nodes, during, place), LATERAL ("
    "    SELECT id, at, actor, action, reservation, owner, nodes, during, labels, detail"
    "    FROM nodegroup.events WHERE id = q.id"
    "    UNION ALL"
    "    SELECT NULL, q.at, NULL, q.action, q.reservation, owner, q.nodes::text[], q.during, labels,"
    "           jsonb_strip_nulls(jsonb_build_object('kind', kind, 'name', name))"
    "    FROM (SELECT WHERE q.id IS NULL) clock LEFT JOIN LATERAL ("
    "        SELECT owner, nodegroup._labels(request, choice), kind, name"
    "        FROM nodegroup.reservations WHERE id = q.reservation"
    "        UNION ALL ("
    "        SELECT owner, labels, detail #>> '{before,kind}', detail ->> 'name'"
    "        FROM nodegroup.events WHERE reservation = q.reservation ORDER BY id + 0 DESC)"
    "        LIMIT 1"
    "    ) r (owner, labels, kind, name) ON true"
    ") described ORDER BY place",
    {INT8ARRAYOID, TIMESTAMPTZARRAYOID, TEXTARRAYOID, INT8ARRAYOID, TEXTARRAYOID,
     TSTZRANGEARRAYOID}};
/* clang-format on */

/* Returns how many rows it has added, or -1 if the queue is empty. */
static int put_batch(ReturnSetInfo *result, Datum consumer, int count) {
    QueryResult taken = consumer_dequeue(consumer, count);
    Datum values[RESULT_COLUMNS];
    bool nulls[RESULT_COLUMNS];

    if (!taken.count)
        return -1;
    for (int i = 0; i < QUEUE_COLUMNS; i++)
        values[i] = query_value(&taken, 0, i + 1, NULL);

    RunAs before = run_as_begin(GetUserId(), 0);
    QueryResult visible = query_run(&describe, (QueryRun){.values = values});
    run_as_end(before);
    for (uint64 row = 0; row < visible.count; row++) {
        heap_deform_tuple(visible.rows[row], visible.columns, values, nulls);
        result_row_put(result, values, nulls, RESULT_COLUMNS);
    }
    return (int)visible.count;
}

static void put_events(ReturnSetInfo *result, Datum consumer, int64 room) {
    MemoryContext per_batch =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup poll", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_batch);

    for (int added = 0; added >= 0 && room > 0; room -= added) {
        added = put_batch(result, consumer, (int)Min(room, BATCH_SIZE));
        MemoryContextReset(per_batch);
    }
    MemoryContextSwitchTo(caller);
}

/* Another role's consumer may know of nodes that are hidden from this one. */
static void check_role(Datum consumer, const char *role) {
    Oid events = extension_relation("events");

    if (pg_class_aclcheck(events, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        access_level_refuse("events", "launcher");
    if (role && check_enable_rls(events, InvalidOid, true) == RLS_ENABLED &&
        strcmp(role, GetUserNameFromId(GetUserId(), false)) != 0)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("consumer \"%s\" is another role's", TextDatumGetCString(consumer)),
                errhint("Under row security, give each role a consumer of its own."));
}

PG_FUNCTION_INFO_V1(nodegroup_poll_events);
Datum nodegroup_poll_events(PG_FUNCTION_ARGS) {
    int64 room = PG_ARGISNULL(1) ? PG_INT64_MAX : PG_GETARG_INT32(1);

    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the consumer must not be null"));

    Datum consumer = PointerGetDatum(PG_GETARG_TEXT_PP(0));
    size_t length = VARSIZE_ANY_EXHDR(DatumGetPointer(consumer));
    if (length == 0 || length > CONSUMER_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a consumer's name must have 1 to %d bytes", CONSUMER_MAX_BYTES));
    if (room < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_events must not be negative"));
    PreventCommandIfReadOnly("poll_events()");
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    ConsumerState state = consumer_peek(consumer);
    check_role(consumer, state.role);
    if (!state.has_unread)
        return (Datum)0;
    check_role(consumer, consumer_lock(consumer));
    consumer_advance(consumer);
    put_events((ReturnSetInfo *)fcinfo->resultinfo, consumer, room);
    consumer_finish(consumer);
    return (Datum)0;
}
