/* The background worker that builder_start launches. It makes one empty read of the index. */
#include "index/builder.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "index/reading.h"
#include "index/copies/shared.h"
#include "index/view.h"

PGDLLEXPORT void nodegroup_build_index(Datum database);

static void read_nothing(const Fleet *fleet, void *state) {
}

void nodegroup_build_index(Datum database) {
    BuildOrder order;
    const char *names[sizeof(order.same)];
    TermList same = {0, names};
    Tables tables;

    memcpy(&order, MyBgworkerEntry->bgw_extra, sizeof(order));
    for (const char *name = order.same; *name; name += strlen(name) + 1)
        names[same.count++] = name;
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);

    /* The database's own defaults are meant for its clients. */
    SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
    shared_memory_limit_kb = order.shared_memory_kb;
    heap_cache_size_kb = order.heap_cache_kb;
    heap_promotion = 0;

    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    if (tables_lock(&tables)) {
        PushActiveSnapshot(GetTransactionSnapshot());
        view_read(&(View){GetActiveSnapshot(), clock_now(), order.metrics, &same}, read_nothing,
                  NULL);
        PopActiveSnapshot();
    }
    CommitTransactionCommand();
}
