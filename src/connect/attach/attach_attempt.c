#include "connect/attach/attach_attempt.h"

#include "replication/logicalworker.h"

#include "connect/attach/attach_run.h"
#include "pg/extension.h"
#include "pg/subtransaction.h"

#define ATTEMPTS 3

const char *attach_attempt(void (*action)(void *), void *argument) {
    ErrorData *error = subtransaction_catch(action, argument);

    /* Above READ COMMITTED, waiting for another writer ends so, and the next try sees its work. */
    for (int i = 1; i < ATTEMPTS && error && error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE;
         i++)
        error = subtransaction_catch(action, argument);
    if (error && (error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE ||
                  error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
                  error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
        ReThrowError(error);
    return error ? error->message : NULL;
}

/* Whether the write comes from a subscription, and this table of the extension has one too. */
static bool is_replicated_too(const char *table) {
    static SqlQuery query = {.text = "SELECT FROM pg_subscription_rel WHERE srrelid = $1",
                             .types = {OIDOID}};

    if (!IsLogicalWorker())
        return false;
    Datum id = ObjectIdGetDatum(extension_relation(table));
    return query_run_as_owner(&query, (QueryRun){.values = &id}).count > 0;
}

/* Returns NULL, or why the changes were missed. */
static const char *try_mirror(void (*mirror)(void *), void *argument, bool *careful) {
    /* The publisher's nodes would clash with the mirror's. Its links make the mirror needless. */
    if (is_replicated_too("nodes"))
        return is_replicated_too("_attached_rows") ? NULL : "nodegroup.nodes is replicated as well";

    ErrorData *error = subtransaction_catch(mirror, argument);
    if (error && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
        ReThrowError(error);
    *careful = true;
    return error ? attach_attempt(mirror, argument) : NULL;
}

void attach_mirror_or_list(Oid source, bool is_loaded, void (*mirror)(void *), void *argument,
                           bool *careful) {
    /* The dump may hold the nodes too, and its tables come in any order. */
    const char *fault =
        is_loaded ? "rows were loaded from a dump" : try_mirror(mirror, argument, careful);

    if (!fault)
        return;
    RunAs before = attach_as_owner();
    attach_run("INSERT INTO nodegroup._attach_faults SELECT $1, $2 WHERE NOT EXISTS "
               "(SELECT FROM nodegroup._attach_faults WHERE source = $1 AND error = $2)",
               source, fault);
    run_as_end(before);
}
