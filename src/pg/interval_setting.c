#include "pg/interval_setting.h"

#include "utils/datetime.h"
#include "utils/timestamp.h"

bool interval_setting_length(const char *text, int64 most, int64 *length) {
    char *fields[MAXDATEFIELDS], buffer[256];
    int types[MAXDATEFIELDS], count, kind;
    struct pg_itm_in parts = {0};
    Interval interval;

    if (ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &count) != 0 ||
        DecodeInterval(fields, types, count, INTERVAL_FULL_RANGE, &kind, &parts) != 0 ||
        kind != DTK_DELTA || itmin2interval(&parts, &interval) != 0 ||
        interval_length(&interval) < 0 || interval_length(&interval) > most)
        return false;
    *length = (int64)interval_length(&interval);
    return true;
}
