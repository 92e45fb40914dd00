#include "pg/clock.h"

#include "access/xact.h"
#include "utils/timestamp.h"

Instant clock_now(void) {
    static TimestampTz first_call;
    TimestampTz statement = GetCurrentStatementStartTimestamp();
    TimestampTz transaction = GetCurrentTransactionStartTimestamp();

    if (transaction <= statement)
        return statement;
    if (first_call < transaction)
        first_call = Max(GetCurrentTimestamp(), transaction);
    return first_call;
}

PG_FUNCTION_INFO_V1(nodegroup_now);
Datum nodegroup_now(PG_FUNCTION_ARGS) {
    PG_RETURN_TIMESTAMPTZ(clock_now());
}
