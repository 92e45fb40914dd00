/*
 * Tells attach_errors why a source is out of step. Some changes fire no trigger, such as a dropped
 * partition or ALTER TABLE. While the source's fingerprint is that of its last refresh, there can
 * have been none. Otherwise its rows are compared with the nodes, so a restore or a VACUUM FULL
 * costs time but lists nothing.
 */
#include "connect/attach/attach_follow.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "connect/attach/attach_attempt.h"
#include "connect/attach/attach_compare.h"
#include "connect/attach/attach_lookup.h"
#include "connect/attach/attach_run.h"
#include "connect/attach/attach_source.h"
#include "connect/attach/attach_triggers.h"
#include "pg/subtransaction.h"

typedef struct SourceComparison {
    const AttachWatch *watch;
    bool careful, differs;
} SourceComparison;

static void compare(void *argument) {
    SourceComparison *comparison = argument;
    const AttachWatch *watch = comparison->watch;
    AttachBatch *batch = attach_batch_create(watch->source, watch->mapping, comparison->careful);

    batch->is_unattended = true;
    batch->snapshot = attach_register_snapshot();
    if (watch->number)
        attach_query(batch, watch->reader, batch->snapshot, NULL, attach_batch_add);
    else
        attach_scan(batch, batch->snapshot, attach_batch_add);
    attach_missing_entries(batch, batch->snapshot);
    attach_compare(batch, batch->entries);
    UnregisterSnapshot(batch->snapshot);
    comparison->differs = batch->is_out_of_step;
}

/* A standby cannot read an unlogged table. */
static bool is_readable(const AttachWatch *watch) {
    ListCell *cell, *member;

    foreach (cell, watch->tables)
        foreach (member, ((WatchedTable *)lfirst(cell))->members)
            if (get_rel_persistence(lfirst_oid(member)) != RELPERSISTENCE_PERMANENT &&
                RecoveryInProgress())
                return false;
    return true;
}

/* A source that can no longer be read differs too. */
static bool differs_from_nodes(const AttachWatch *watch) {
    SourceComparison comparison = {.watch = watch};

    if (!is_readable(watch) || (watch->number && attach_has_pending_views()) ||
        attach_run("SELECT FROM nodegroup._attached_sources "
                   "WHERE source = $1 AND fingerprint = nodegroup._fingerprint($1)",
                   watch->source, NULL))
        return false;
    if (!subtransaction_catch(compare, &comparison))
        return comparison.differs;
    comparison.careful = true;
    return attach_attempt(compare, &comparison) || comparison.differs;
}

static const char *fault_of(Relation source, Jsonb *stored, bool compares) {
    NgError error = {0};
    const AttachMapping *mapping = attach_mapping_try_parse(stored, &error);

    if (!mapping || !attach_mapping_bind(mapping, source, &error))
        return psprintf("%s; call attach with a new mapping", error.message);
    if (RELATION_IS_OTHER_TEMP(source) || !attach_was_following(RelationGetRelid(source)))
        return NULL;

    const AttachWatch *watch = attach_watch(source, mapping);
    if (watch->obstacle)
        return psprintf("%s, so it no longer follows; call refresh", watch->obstacle);
    if (!attach_has_all_triggers(watch))
        return "the trigger is missing, disabled or has another mapping; call refresh";
    return compares && differs_from_nodes(watch) ? "its rows differ from the nodes; call refresh"
                                                 : NULL;
}

PG_FUNCTION_INFO_V1(attach_source_fault);
Datum attach_source_fault(PG_FUNCTION_ARGS) {
    Jsonb *stored = attach_stored_mapping(PG_GETARG_OID(0));
    Relation source = stored ? try_relation_open(PG_GETARG_OID(0), AccessShareLock) : NULL;
    const char *fault = stored ? "the source was dropped; call detach" : NULL;

    if (source) {
        RunAs before = run_as_owner();
        fault = fault_of(source, stored, PG_GETARG_BOOL(1));
        run_as_end(before);
        relation_close(source, NoLock);
    }
    if (!fault)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(fault));
}
