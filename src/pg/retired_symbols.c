/*
 * The C functions that a released script names and this library no longer has. The server looks
 * each one up when it creates the old version's objects, as pg_upgrade does.
 */
#include "pg/extension.h"

#include "fmgr.h"

#define RETIRED(symbol)                                                                            \
    PG_FUNCTION_INFO_V1(symbol);                                                                   \
    Datum symbol(PG_FUNCTION_ARGS) {                                                               \
        extension_check_version();                                                                 \
        elog(ERROR, "function %s has been retired", #symbol);                                      \
    }                                                                                              \
    extern int no_such_variable

/* Last used by 0.1.0. Each takes one line: RETIRED(symbol); */
RETIRED(nodegroup_follow_reservation);
RETIRED(nodegroup_forget_metrics);
RETIRED(workflow_follow_dags);
RETIRED(workflow_follow_jobs);
RETIRED(workflow_unlink_jobs);
RETIRED(nodegroup_match_rules);
RETIRED(attach_fault);
