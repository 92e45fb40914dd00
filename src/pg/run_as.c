#include "pg/run_as.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "pg/extension.h"

typedef struct RowReceiver {
    DestReceiver base;
    RowHandler handler;
    void *state;
} RowReceiver;

RunAs run_as_begin(Oid user, int flags) {
    RunAs before;
    GetUserIdAndSecContext(&before.user, &before.security_context);
    SetUserIdAndSecContext(user, before.security_context | SECURITY_LOCAL_USERID_CHANGE | flags);
    before.guc_level = NewGUCNestLevel();
    set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                      GUC_ACTION_SAVE, true, 0, false);
    return before;
}

RunAs run_as_owner(void) {
    return run_as_begin(relation_owner(extension_relation("nodes")), SECURITY_NOFORCE_RLS);
}

void run_as_end(RunAs before) {
    AtEOXact_GUC(false, before.guc_level);
    SetUserIdAndSecContext(before.user, before.security_context);
}

static bool receive_row(TupleTableSlot *row, DestReceiver *self) {
    RowReceiver *receiver = (RowReceiver *)self;
    slot_getallattrs(row);
    receiver->handler(receiver->state, row);
    return true;
}

void run_for_each_row(const char *query, SPIExecuteOptions options, RowHandler handler,
                      void *state) {
    RowReceiver receiver = {.base = *None_Receiver, .handler = handler, .state = state};
    receiver.base.receiveSlot = receive_row;
    options.dest = &receiver.base;
    int result = SPI_execute_extended(query, &options);
    if (result < 0)
        elog(ERROR, "could not run \"%s\": %s", query, SPI_result_code_string(result));
}

void run_with_rows(const char *name, TupleDesc columns, Tuplestorestate *rows) {
    EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));
    relation->md.name = pstrdup(name);
    relation->md.tupdesc = columns;
    relation->md.enrtype = ENR_NAMED_TUPLESTORE;
    relation->md.enrtuples = (double)tuplestore_tuple_count(rows);
    relation->reldata = rows;
    if (SPI_register_relation(relation) != SPI_OK_REL_REGISTER)
        elog(ERROR, "could not register the rows \"%s\"", name);
}
