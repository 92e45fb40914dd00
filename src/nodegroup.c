/* The library's entry point. */
#include "pg/host.h"

#include "utils/guc.h"

#include "tables/turnarounds.h"
#include "index/view.h"
#include "request/request.h"
#include "placement/choice/shaped.h"
#include "events/event.h"
#include "workflow/cycle/job_order.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void) {
    request_define_settings();
    shaped_define_settings();
    event_define_settings();
    turnaround_define_setting();
    job_order_define_settings();
    view_install();
    MarkGUCPrefixReserved("nodegroup");
}
