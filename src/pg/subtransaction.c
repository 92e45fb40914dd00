#include "pg/subtransaction.h"

#include "access/xact.h"
#include "utils/resowner.h"

typedef struct CaughtAction {
    void (*action)(void *);
    void *argument;
} CaughtAction;

/*
 * A server with assertions aborts when a deferred trigger rolls back a child of the transaction
 * that COMMIT is ending, even in PL/pgSQL. It allows that for a grandchild.
 */
static bool needs_parent(void) {
#ifdef USE_ASSERT_CHECKING
    return !IsSubTransaction();
#else
    return false;
#endif
}

static bool run(bool (*action)(void *), void *argument, ErrorData **error) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    bool has_parent = needs_parent();
    volatile bool kept = false;

    if (has_parent)
        BeginInternalSubTransaction(NULL);
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        if (action(argument)) {
            ReleaseCurrentSubTransaction();
            kept = true;
        }
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        *error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
    if (!kept)
        RollbackAndReleaseCurrentSubTransaction();
    if (has_parent)
        ReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return kept;
}

bool subtransaction_try(bool (*action)(void *), void *argument) {
    ErrorData *error = NULL;
    bool kept = run(action, argument, &error);

    if (error)
        ReThrowError(error);
    return kept;
}

static bool run_and_keep(void *argument) {
    const CaughtAction *caught = argument;

    caught->action(caught->argument);
    return true;
}

ErrorData *subtransaction_catch(void (*action)(void *), void *argument) {
    ErrorData *error = NULL;

    run(run_and_keep, &(CaughtAction){action, argument}, &error);
    if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
        ReThrowError(error);
    return error;
}
