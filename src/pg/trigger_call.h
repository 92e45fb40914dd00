/* What trigger functions share. They read rows by position, so no other table may borrow one. */
#ifndef NODEGROUP_TRIGGER_CALL_H
#define NODEGROUP_TRIGGER_CALL_H

#include "postgres.h"

#include "commands/trigger.h"
#include "fmgr.h"

__attribute__((noreturn)) void trigger_call_refuse(void);

/* Refuses unless the function was called by a trigger on this table. */
TriggerData *trigger_call_on(FunctionCallInfo fcinfo, Oid table);

/* How many triggers are running, one within the other. */
int trigger_call_depth(void);

/* Steps through a transition table, which others may be reading too. */
typedef struct TransitionRows {
    Tuplestorestate *store;
    TupleTableSlot *row; /* deformed */
} TransitionRows;

TransitionRows trigger_call_rows(const TriggerData *trigger, Tuplestorestate *store);

/* Frees the slot as it returns false. */
bool trigger_call_next_row(TransitionRows *rows);

/* Whether a column of a deformed row, counted from 1, holds the very same bytes. */
bool row_has_value(const TupleTableSlot *row, int column, Datum value, bool is_null);

#endif
