/* Refuses a limit or a pool that makes no sense, or names a term that the fleet does not know. */
#include "caps/caps.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/trigger_call.h"
#include "index/view.h"
#include "tables/nodes/vocabulary.h"
#include "placement/search/fleet_terms.h"

typedef struct WrittenCap {
    const Cap *cap;
    const Caps *others;
} WrittenCap;

static void check_terms(const Fleet *fleet, void *state) {
    const WrittenCap *written = state;
    const Cap *cap = written->cap;

    NG_FOREACH (rule, cap->matches, cap->match_count)
        fleet_terms_check_name(fleet, rule->property, TERM_PROPERTY, NULL);
    if (cap->per)
        fleet_terms_check_name(fleet, cap->per, TERM_PROPERTY, NULL);
    NG_FOREACH (quota, cap->quotas, cap->quota_count)
        if (!quota->counts_nodes &&
            !(cap_has_all_nodes(cap) && (cap->is_pool || caps_offer(written->others, quota->term))))
            fleet_terms_check_name(fleet, quota->term, TERM_RESOURCE, NULL);
}

PG_FUNCTION_INFO_V1(nodegroup_check_cap);
Datum nodegroup_check_cap(PG_FUNCTION_ARGS) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        trigger_call_refuse();

    /* The vocabulary has changed. Reading the caps under it raises if one no longer makes sense. */
    if (TRIGGER_FIRED_FOR_STATEMENT(((TriggerData *)fcinfo->context)->tg_event)) {
        CommandCounterIncrement();
        if (!restore_is_loading())
            caps_read();
        return PointerGetDatum(NULL);
    }

    Oid table = RelationGetRelid(((TriggerData *)fcinfo->context)->tg_relation);
    bool is_pool = table == extension_relation("pools");
    TriggerData *trigger = trigger_call_on(fcinfo, is_pool ? table : extension_relation("limits"));

    if (restore_target() == table)
        return PointerGetDatum(NULL);
    vocabulary_refresh();

    WrittenCap written = {cap_from_row(
        TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple,
        RelationGetDescr(trigger->tg_relation), is_pool, true)};
    ErrorContextCallback callback = {error_context_stack, cap_name_in_error,
                                     unconstify(Cap *, written.cap)};

    written.others = is_pool ? NULL : caps_read();
    error_context_stack = &callback;
    view_read(&(View){.snapshot = GetActiveSnapshot(), .now = clock_now()}, check_terms, &written);
    error_context_stack = callback.previous;
    return PointerGetDatum(NULL);
}
