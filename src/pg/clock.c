#include "pg/clock.h"

#include "access/xact.h"
#include "utils/timestamp.h"

/* The present of the statement or transaction that began then. */
static TimestampTz began, present;

Instant clock_now(void) {
    TimestampTz statement = GetCurrentStatementStartTimestamp();
    TimestampTz transaction = GetCurrentTransactionStartTimestamp();

    if (began != Max(statement, transaction)) {
        began = Max(statement, transaction);
        present = transaction <= statement ? statement : Max(GetCurrentTimestamp(), transaction);
    }
    return present;
}

void clock_advance(Instant instant) {
    if (instant > clock_now())
        present = Max(present, Min(instant, GetCurrentTimestamp()));
}

PG_FUNCTION_INFO_V1(nodegroup_now);
Datum nodegroup_now(PG_FUNCTION_ARGS) {
    PG_RETURN_TIMESTAMPTZ(clock_now());
}
