#include "index/builder.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"

#include "index/reading.h"
#include "index/copies/shared.h"

StaticAssertDecl(sizeof(BuildOrder) <= BGW_EXTRALEN, "an order fits into a worker's entry");

bool builder_start(const View *view) {
    BuildOrder order = {shared_memory_limit_kb, heap_cache_size_kb, view->metrics};
    BackgroundWorker worker = {.bgw_name = BUILDER_NAME,
                               .bgw_type = BUILDER_NAME,
                               .bgw_flags =
                                   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
                               .bgw_start_time = BgWorkerStart_ConsistentState,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_library_name = "nodegroup",
                               .bgw_function_name = "nodegroup_build_index",
                               .bgw_main_arg = ObjectIdGetDatum(MyDatabaseId)};
    size_t used = 0;

    if (MyBgworkerEntry && strcmp(MyBgworkerEntry->bgw_type, BUILDER_NAME) == 0)
        return true; /* Whoever cancels the worker means the build to stop. */

    /* If not all names fit, a heap on the first of them still serves the caller. */
    for (int i = 0; view->same && i < view->same->count; i++) {
        size_t size = strlen(view->same->names[i]) + 1;

        if (used + size >= sizeof(order.same))
            break;
        memcpy(order.same + used, view->same->names[i], size);
        used += size;
    }
    memcpy(worker.bgw_extra, &order, sizeof(order));
    return RegisterDynamicBackgroundWorker(&worker, NULL);
}
