#include "connect/attach/attach_run.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "pg/host.h"

RunAs attach_as_owner(void) {
    RunAs before = run_as_owner();

    /* These writes come from no publisher, so the triggers on nodes must see them. */
    if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
        set_config_option("session_replication_role", "origin", PGC_SUSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    return before;
}

Snapshot attach_register_snapshot(void) {
    CommandCounterIncrement();
    return RegisterSnapshot(GetLatestSnapshot());
}

uint64 attach_run(const char *command, Oid source, const char *text) {
    Datum values[] = {ObjectIdGetDatum(source), CStringGetTextDatum(text ? text : "")};

    return query_run_once((SqlQuery){.text = command, .types = {REGCLASSOID, TEXTOID}},
                          (QueryRun){.values = values, .snapshot = GetLatestSnapshot()})
        .count;
}

bool attach_was_following(Oid source) {
    RunAs before = run_as_owner();
    uint64 found =
        attach_run("SELECT FROM nodegroup.attachments WHERE source = $1 AND follows IS NOT FALSE",
                   source, NULL);

    run_as_end(before);
    return found > 0;
}

QueryResult attach_run_query(SqlQuery *query, Datum *values) {
    return query_run(query, (QueryRun){.values = values, .snapshot = GetLatestSnapshot()});
}

Datum attach_text_array(List *texts) {
    Datum *items = NG_NEW(Datum, list_length(texts));

    for (int i = 0; i < list_length(texts); i++)
        items[i] = CStringGetTextDatum(list_nth(texts, i));
    return PointerGetDatum(
        construct_array(items, list_length(texts), TEXTOID, -1, false, TYPALIGN_INT));
}
