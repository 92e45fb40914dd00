#include "inventory/last_value.h"

#include "commands/sequence.h"
#include "utils/fmgroids.h"

#include "inventory/run_as.h"

static void read_value(void *argument) {
    ((LastValue *)argument)->value = DatumGetInt64(OidFunctionCall0(F_LASTVAL));
}

LastValue last_value_save(void) {
    LastValue last = {0};

    last.is_known = !run_caught(read_value, &last);
    return last;
}

static void set_value(Oid sequence, int64 value, bool for_session) {
    OidFunctionCall3(F_SETVAL_REGCLASS_INT8_BOOL, ObjectIdGetDatum(sequence), Int64GetDatum(value),
                     BoolGetDatum(for_session));
}

/* Only nextval turns lastval() to a sequence, and setval then gives it any value. */
static void write_value(void *argument) {
    Oid sequence = run_as_relation("_lastval");
    RunAs before = run_as_begin(run_as_owner_of("_lastval"), 0);

    nextval_internal(sequence, false);
    set_value(sequence, ((LastValue *)argument)->value, true);
    set_value(sequence, 0, false); /* so that no other session finds it there */
    run_as_end(before);
}

void last_value_restore(LastValue last) {
    if (last.is_known)
        run_caught(write_value, &last);
}
