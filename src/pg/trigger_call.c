#include "pg/trigger_call.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

void trigger_call_refuse(void) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("function was not called by the trigger that it is made for"));
}

TriggerData *trigger_call_on(FunctionCallInfo fcinfo, Oid table) {
    if (!CALLED_AS_TRIGGER(fcinfo) ||
        RelationGetRelid(((TriggerData *)fcinfo->context)->tg_relation) != table)
        trigger_call_refuse();
    return (TriggerData *)fcinfo->context;
}

int trigger_call_depth(void) {
    return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

TransitionRows trigger_call_rows(const TriggerData *trigger, Tuplestorestate *store) {
    if (!store)
        trigger_call_refuse();
    tuplestore_select_read_pointer(store, tuplestore_alloc_read_pointer(store, EXEC_FLAG_REWIND));
    tuplestore_rescan(store);
    return (TransitionRows){store, MakeSingleTupleTableSlot(RelationGetDescr(trigger->tg_relation),
                                                            &TTSOpsMinimalTuple)};
}

bool trigger_call_next_row(TransitionRows *rows) {
    CHECK_FOR_INTERRUPTS();
    if (!tuplestore_gettupleslot(rows->store, true, false, rows->row)) {
        ExecDropSingleTupleTableSlot(rows->row);
        return false;
    }
    slot_getallattrs(rows->row);
    return true;
}

bool row_has_value(const TupleTableSlot *row, int column, Datum value, bool is_null) {
    Form_pg_attribute type = TupleDescAttr(row->tts_tupleDescriptor, column - 1);

    Assert(column >= 1 && column <= row->tts_nvalid);
    if (is_null || row->tts_isnull[column - 1])
        return is_null == row->tts_isnull[column - 1];
    return datum_image_eq(row->tts_values[column - 1], value, type->attbyval, type->attlen);
}
