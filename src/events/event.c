#include "events/event.h"

#include "access/xact.h"
#include "commands/async.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "pg/run_as.h"
#include "pg/sequence.h"
#include "pg/trigger_call.h"
#include "types/window_datum.h"
#include "tables/booking_tables.h"
#include "index/scan/direct_write.h"

enum EventColumn {
    EVENT_ID,
    EVENT_AT,
    EVENT_ACTOR,
    EVENT_ACTION,
    EVENT_RESERVATION,
    EVENT_OWNER,
    EVENT_NODES,
    EVENT_DURING,
    EVENT_LABELS,
    EVENT_DETAIL,
    EVENT_NODE_IDS,
    EVENT_XID,
    EVENT_COLUMNS
};

static char *on_behalf_of;
static bool notifies;

void event_define_settings(void) {
    DefineCustomStringVariable("nodegroup.on_behalf_of",
                               "Names the person for whom a portal acts, in the table events.",
                               NULL, &on_behalf_of, "", PGC_USERSET, 0, NULL, NULL, NULL);
    DefineCustomBoolVariable("nodegroup.notify",
                             "Notifies the channel \"nodegroup\" when events are committed.",
                             "A transaction that notifies cannot be prepared.", &notifies, false,
                             PGC_USERSET, 0, NULL, NULL, NULL);
}

Event event_new(const char *action) {
    Event event = {.action = action};

    pushJsonbValue(&event.detail, WJB_BEGIN_OBJECT, NULL);
    if (on_behalf_of[0])
        event_add_detail(&event, "on_behalf_of", json_string(on_behalf_of));
    return event;
}

void event_add_node(Event *event, int64 id, const char *name) {
    NG_PUSH(event->nodes, event->node_count, event->node_capacity, ((EventNode){id, name}));
}

void event_add_detail(Event *event, const char *key, JsonbValue value) {
    json_push_string(&event->detail, WJB_KEY, key);
    pushJsonbValue(&event->detail, WJB_VALUE, &value);
}

/* Our triggers write as the tables' owner, on behalf of the session's role. */
static const char *actor(void) {
    return GetUserNameFromId(InNoForceRLSOperation() ? GetOuterUserId() : GetUserId(), false);
}

static int64 next_id(void) {
    static IdSequence ids = ID_SEQUENCE("events_id_seq");

    if (!trigger_call_depth())
        return sequence_next(&ids);

    RunAs before = run_as_owner();
    int64 id = sequence_take(&ids, 1).first;
    run_as_end(before);
    return id;
}

static int compare_nodes(const void *left, const void *right) {
    return NG_COMPARE(((const EventNode *)left)->id, ((const EventNode *)right)->id);
}

static void fill_nodes(Event *event, Datum *values) {
    TermList names = {.names = NG_NEW(const char *, event->node_count)};
    IdList ids = {0};

    ng_sort(event->nodes, event->node_count, sizeof(EventNode), compare_nodes);
    NG_FOREACH (node, event->nodes, event->node_count) {
        if (ids.count && node->id == node[-1].id)
            continue;
        id_list_add(&ids, node->id);
        names.names[names.count++] = node->name;
    }
    values[EVENT_NODES] = term_list_to_array(&names);
    values[EVENT_NODE_IDS] = id_list_to_array(&ids);
}

static void fill_row(Event *event, Datum *values, bool *nulls) {
    memset(nulls, false, EVENT_COLUMNS);
    values[EVENT_ID] = Int64GetDatum(next_id());
    values[EVENT_AT] = TimestampTzGetDatum(clock_now());
    values[EVENT_ACTOR] = CStringGetTextDatum(actor());
    values[EVENT_ACTION] = CStringGetTextDatum(event->action);
    values[EVENT_RESERVATION] = Int64GetDatum(event->reservation ? *event->reservation : 0);
    values[EVENT_DURING] = window_to_datum(event->during);
    nulls[EVENT_RESERVATION] = nulls[EVENT_DURING] = !event->reservation;
    values[EVENT_OWNER] = event->owner ? CStringGetTextDatum(event->owner) : 0;
    nulls[EVENT_OWNER] = !event->owner;
    values[EVENT_LABELS] = PointerGetDatum(event->labels);
    nulls[EVENT_LABELS] = !event->labels;
    values[EVENT_DETAIL] =
        JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&event->detail, WJB_END_OBJECT, NULL)));
    values[EVENT_XID] = FullTransactionIdGetDatum(GetTopFullTransactionId());
    fill_nodes(event, values);
}

/* Only SQL honours what a site has added to the table, other than an index. */
static bool needs_sql(Relation table) {
    const TriggerDesc *triggers = table->trigdesc;
    const TupleConstr *constraints = RelationGetDescr(table)->constr;

    return RelationGetNumberOfAttributes(table) != EVENT_COLUMNS || table->rd_rules ||
           table->rd_rel->relispartition || (constraints && constraints->num_check) ||
           (triggers &&
            (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
             triggers->trig_insert_before_statement || triggers->trig_insert_after_statement));
}

static void insert_by_sql(Datum *values, const bool *nulls) {
    static SqlQuery insert = {
        "INSERT INTO nodegroup.events VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        {INT8OID, TIMESTAMPTZOID, TEXTOID, TEXTOID, INT8OID, TEXTOID, TEXTARRAYOID, TSTZRANGEOID,
         JSONBOID, JSONBOID, INT8ARRAYOID, XID8OID}};
    char marks[EVENT_COLUMNS];

    for (int i = 0; i < EVENT_COLUMNS; i++)
        marks[i] = nulls[i] ? 'n' : ' ';
    query_run_as_owner(&insert, (QueryRun){.values = values, .nulls = marks});
}

void event_write(Event *event) {
    DirectWrite write;

    direct_write_open(&write, extension_relation("events"));
    fill_row(event, write.row->tts_values, write.row->tts_isnull);
    if (needs_sql(write.table))
        insert_by_sql(write.row->tts_values, write.row->tts_isnull);
    else
        direct_write_append(&write);
    direct_write_close(&write);
    if (notifies)
        Async_Notify("nodegroup", "");
}
