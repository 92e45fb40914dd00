#include "pg/query.h"

#include "utils/snapmgr.h"

#include "pg/run_as.h"
#include "events/record.h"
#include "workflow/plans.h"

/*
 * Builds a condition on the reservation r: no foreign key refers to it. Deleting it would otherwise
 * fail or change the site's rows. If the owner cannot read all of such a table, nothing passes.
 */
static SqlQuery build_unreferenced = {
    .text = "SELECT coalesce(string_agg(CASE"
            "  WHEN has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(conrelid, "
            "'SELECT')"
            "   AND NOT row_security_active(conrelid)"
            "  THEN format('NOT EXISTS (SELECT FROM %s s WHERE %s)', conrelid::regclass, ("
            "   SELECT string_agg(format('s.%I = r.%I', s.attname, r.attname), ' AND ')"
            "   FROM unnest(conkey, confkey) AS k (s, r)"
            "   JOIN pg_attribute s ON (s.attrelid, s.attnum) = (conrelid, k.s)"
            "   JOIN pg_attribute r ON (r.attrelid, r.attnum) = (confrelid, k.r)))"
            "  ELSE 'false' END, ' AND '), 'true')"
            " FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid JOIN pg_class c ON c.oid = "
            "conrelid"
            " WHERE (d.refclassid, d.classid) = ('pg_class'::regclass, 'pg_constraint'::regclass)"
            "  AND d.refobjid = 'nodegroup.reservations'::regclass AND confrelid = d.refobjid"
            "  AND conparentid = 0"};

/* A row that another transaction has locked may be about to be referred to, so it stays. */
static SqlQuery lock_empty = {
    .text = "SELECT ARRAY(SELECT id FROM nodegroup.reservations"
            " WHERE id = ANY ($1) AND isempty(during) FOR UPDATE SKIP LOCKED)",
    .types = {INT8ARRAYOID}};

/* Without this, every cycle would leave a row behind for each planned job. */
static void delete_empty_reservations(Datum ids) {
    RunAs before = run_as_owner();
    QueryResult locked = query_run(&lock_empty, (QueryRun){.values = &ids});
    QueryResult unreferenced = query_run(&build_unreferenced, (QueryRun){0});
    SqlQuery delete = {.text = psprintf("DELETE FROM nodegroup.reservations r"
                                        " WHERE r.id = ANY ($1) AND %s",
                                        query_text(&unreferenced, 0, 1)),
                       .types = {INT8ARRAYOID}};

    query_run_once(delete, (QueryRun){.values = (Datum[]){query_value(&locked, 0, 1, NULL)},
                                      .snapshot = GetLatestSnapshot()});
    run_as_end(before);
}

void plans_give_back(void) {
    SqlQuery lock_plans = {.text =
                               "SELECT array_agg(reservation) FROM (SELECT reservation"
                               " FROM nodegroup.jobs WHERE state = 'planned' FOR NO KEY UPDATE) p"};
    /* The trigger release_updated releases the reservations. */
    SqlQuery reset_jobs = {.text = "UPDATE nodegroup.jobs SET state = 'waiting', reservation = NULL"
                                   " WHERE state = 'planned'"};
    QueryResult plans = query_run_once(lock_plans, (QueryRun){0});
    bool has_none;
    Datum ids = query_value(&plans, 0, 1, &has_none);

    if (has_none)
        return;
    query_run_once(reset_jobs, (QueryRun){0});

    EventScope scope = events_begin();
    delete_empty_reservations(ids);
    events_discard(scope);
}
