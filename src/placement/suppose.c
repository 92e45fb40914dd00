#include "placement/suppose.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/query.h"
#include "tables/booking_tables.h"
#include "index/view.h"
#include "placement/search/fleet_terms.h"

/* Both queries keep the user's search_path, as row security may need it, and so qualify all. */
#define KNOWN_QUERY "SELECT id FROM nodegroup.reservations WHERE id OPERATOR(pg_catalog.=) ANY ($1)"
#define HELD_NODES_QUERY                                                                           \
    "SELECT node_id FROM ONLY nodegroup.allocations"                                               \
    " WHERE reservation OPERATOR(pg_catalog.=) ANY ($1)"                                           \
    " AND coalesce(pg_catalog.upper(during), 'infinity') OPERATOR(pg_catalog.>) $2"

/* Runs a query about the released reservations, and returns its ids in ascending order. */
static IdList select_ids(const char *query, const Question *question) {
    Datum values[] = {id_list_to_array(&question->scenario.released),
                      TimestampTzGetDatum(question->now)};
    QueryResult rows = query_run_once((SqlQuery){query, {INT8ARRAYOID, TIMESTAMPTZOID}},
                                      (QueryRun){.values = values, .read_only = true});
    IdList ids = {0};

    for (uint64 i = 0; i < rows.count; i++)
        id_list_add(&ids, DatumGetInt64(query_value(&rows, i, 1, NULL)));
    id_list_sort(&ids);
    return ids;
}

static void suppose_released(Question *question, IdList released) {
    Tables tables;

    view_lock_tables(&tables);
    question->scenario.released = released;
    question->scenario.leaves_turnaround = true;

    IdList known = select_ids(KNOWN_QUERY, question);
    NG_FOREACH (id, released.items, released.count)
        if (id_list_find(&known, *id) < 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reservation %lld in request key \"suppose\" does not exist",
                           (long long)*id),
                    errhint("nodegroup.reservation_status lists those that hold nodes."));
    question->scenario.released_nodes = select_ids(HELD_NODES_QUERY, question);
}

typedef struct HostLookup {
    const Hostlist *hosts;
    IdList ids;
} HostLookup;

static void look_up_hosts(const Fleet *fleet, void *state) {
    HostLookup *lookup = state;

    lookup->ids = (IdList){0};
    fleet_terms_check_hosts(fleet, lookup->hosts, "suppose.unavailable");
    for (int i = 0; i < lookup->hosts->count; i++) {
        Slot slot = fleet_find_name(fleet, lookup->hosts->names[i]);

        if (slot != NO_SLOT)
            id_list_add(&lookup->ids, fleet_id(fleet, slot));
        ng_check_interrupts_at((size_t)i);
    }
}

Question suppose_question(Jsonb *document, Wanted wanted, bool any_start) {
    Question question = {.snapshot = GetActiveSnapshot(), .now = clock_now(), .wanted = wanted};
    Supposition supposed = {0};

    question.choices = request_parse_supposing(document, question.now, any_start, &supposed);
    question.applicant.owner = question.choices.owner;
    if (question.choices.owner)
        allowance_check_visible(question.choices.owner);
    if (supposed.released.count)
        suppose_released(&question, supposed.released);
    if (supposed.unavailable) {
        HostLookup lookup = {supposed.unavailable};

        view_read(&(View){.snapshot = question.snapshot, .now = question.now}, look_up_hosts,
                  &lookup);
        question.scenario.closed = lookup.ids;
    }
    return question;
}
