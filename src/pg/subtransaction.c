#include "pg/subtransaction.h"

#include "access/xact.h"
#include "utils/resowner.h"

typedef struct CaughtAction {
    void (*action)(void *);
    void *argument;
} CaughtAction;

static bool run(bool (*action)(void *), void *argument, ErrorData **error) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    volatile bool kept = false;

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
