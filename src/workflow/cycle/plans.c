#include "workflow/cycle/plans.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "core/base/sort.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "events/record.h"
#include "reservation/write/row_security.h"

typedef struct PlanReader {
    Plans plans;
    MemoryContext context;
} PlanReader;

static WholeBooking *plan_of(const Plans *plans, Datum id) {
    ptrdiff_t at = id_list_find(&plans->ids, DatumGetInt64(id));

    return at < 0 ? NULL : &plans->items[at];
}

static void take_reservation(void *state, TupleTableSlot *row) {
    PlanReader *reader = state;
    const Datum *values = row->tts_values;
    MemoryContext before = MemoryContextSwitchTo(reader->context);

    plan_of(&reader->plans, values[0])->reservation =
        (Reservation){.id = DatumGetInt64(values[0]),
                      .owner = TextDatumGetCString(values[1]),
                      .request = row->tts_isnull[2] ? NULL : DatumGetJsonbPCopy(values[2]),
                      .choice = DatumGetInt32(values[3]),
                      .during = window_from_datum(values[4])};
    MemoryContextSwitchTo(before);
}

static void take_allocation(void *state, TupleTableSlot *row) {
    PlanReader *reader = state;
    MemoryContext before = MemoryContextSwitchTo(reader->context);
    Allocation allocation = allocation_in(row);

    allocations_add(&plan_of(&reader->plans, Int64GetDatum(allocation.reservation))->rows,
                    allocation);
    id_list_add(&reader->plans.nodes, allocation.node_id);
    MemoryContextSwitchTo(before);
}

static int compare_rows(const void *left, const void *right) {
    const Allocation *a = left, *b = right;

    if (a->node_id != b->node_id)
        return NG_COMPARE(a->node_id, b->node_id);
    return a->part != b->part ? NG_COMPARE(a->part, b->part)
                              : NG_COMPARE(a->during.start, b->during.start);
}

Plans plans_read(IdList ids) {
    static SqlQuery reservations = {"SELECT id, owner, request, choice, during"
                                    " FROM nodegroup.reservations WHERE id = ANY ($1)",
                                    {INT8ARRAYOID}};
    static SqlQuery allocations = {
        "SELECT * FROM nodegroup.allocations WHERE reservation = ANY ($1)", {INT8ARRAYOID}};

    id_list_sort(&ids);
    if (!ids.count)
        return (Plans){0};
    NG_FOREACH (id, ids.items, ids.count)
        if (row_security_hides_reservation(*id))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("row security hides the reservation of a planned job"),
                    errdetail("Its nodes would stay booked."));

    PlanReader reader = {{ids, NG_NEW(WholeBooking, ids.count)}, CurrentMemoryContext};
    QueryRun run = {.values = (Datum[]){id_list_to_array(&ids)}, .read_only = true};
    RunAs before = run_as_owner();

    query_stream(&reservations, run, take_reservation, &reader);
    query_stream(&allocations, run, take_allocation, &reader);
    run_as_end(before);
    id_list_sort(&reader.plans.nodes);
    NG_FOREACH (plan, reader.plans.items, ids.count)
        ng_sort(plan->rows.items, plan->rows.count, sizeof(Allocation), compare_rows);
    return reader.plans;
}

const WholeBooking *plans_find(const Plans *plans, int64 id) {
    const WholeBooking *plan = plan_of(plans, Int64GetDatum(id));

    return plan && plan->reservation.id ? plan : NULL;
}

bool plan_has_rows(const WholeBooking *plan, const Allocations *rows) {
    if (plan->rows.count != rows->count)
        return false;
    ALLOCATIONS_FOREACH (row, rows) {
        const Allocation *stored =
            bsearch(row, plan->rows.items, plan->rows.count, sizeof(Allocation), compare_rows);

        if (!stored || !allocation_equals(stored, row))
            return false;
    }
    return true;
}

/* The reservations are locked before their allocations, as by every function that changes one. */
void plans_clear(const IdList *ids) {
    static SqlQuery lock = {"SELECT count(*) FROM (SELECT FROM nodegroup.reservations"
                            " WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE) locked",
                            {INT8ARRAYOID}};
    static SqlQuery clear = {"DELETE FROM nodegroup.allocations WHERE reservation = ANY ($1)",
                             {INT8ARRAYOID}};

    if (!ids->count)
        return;

    RunAs before = run_as_owner();
    EventScope scope = events_begin();
    QueryRun all = {.values = (Datum[]){id_list_to_array(ids)}};

    query_run(&lock, all);
    query_run(&clear, all);
    events_discard(scope);
    run_as_end(before);
}

/*
 * Builds a condition on the reservation r: no foreign key refers to it. Deleting it would otherwise
 * fail or change the site's rows. If the owner cannot read all of such a table, nothing passes.
 */
static SqlQuery build_unreferenced = {
    .text = "SELECT coalesce(string_agg(CASE"
            "  WHEN has_schema_privilege(relnamespace, 'USAGE')"
            "   AND has_table_privilege(conrelid, 'SELECT') AND NOT row_security_active(conrelid)"
            "  THEN format('NOT EXISTS (SELECT FROM %s s WHERE %s)', conrelid::regclass, ("
            "   SELECT string_agg(format('s.%I = r.%I', s.attname, r.attname), ' AND ')"
            "   FROM unnest(conkey, confkey) AS k (s, r)"
            "   JOIN pg_attribute s ON (s.attrelid, s.attnum) = (conrelid, k.s)"
            "   JOIN pg_attribute r ON (r.attrelid, r.attnum) = (confrelid, k.r)))"
            "  ELSE 'false' END, ' AND '), 'true')"
            " FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid"
            " JOIN pg_class c ON c.oid = conrelid"
            " WHERE (d.refclassid, d.classid) = ('pg_class'::regclass, 'pg_constraint'::regclass)"
            "  AND d.refobjid = 'nodegroup.reservations'::regclass AND confrelid = d.refobjid"
            "  AND conparentid = 0"};

/* A row that another transaction has locked may be about to be referred to, so it stays. */
static SqlQuery lock_unused = {.text = "SELECT ARRAY(SELECT id FROM nodegroup.reservations"
                                       " WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED)",
                               .types = {INT8ARRAYOID}};

static SqlQuery empty_the_rest = {"UPDATE nodegroup.reservations SET during = 'empty'"
                                  " WHERE id = ANY ($1) AND NOT isempty(during)",
                                  {INT8ARRAYOID}};

void plans_drop(const IdList *ids) {
    if (!ids->count)
        return;
    plans_clear(ids);

    RunAs before = run_as_owner();
    EventScope scope = events_begin();
    QueryRun all = {.values = (Datum[]){id_list_to_array(ids)}};
    QueryResult locked = query_run(&lock_unused, all);
    QueryResult unreferenced = query_run(&build_unreferenced, (QueryRun){0});
    SqlQuery delete = {.text = psprintf("DELETE FROM nodegroup.reservations r"
                                        " WHERE r.id = ANY ($1) AND %s",
                                        query_text(&unreferenced, 0, 1)),
                       .types = {INT8ARRAYOID}};

    query_run_once(delete, (QueryRun){.values = (Datum[]){query_value(&locked, 0, 1, NULL)},
                                      .snapshot = GetLatestSnapshot()});
    query_run(&empty_the_rest, all);
    events_discard(scope);
    run_as_end(before);
}
