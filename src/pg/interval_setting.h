/* Settings whose values are intervals. */
#ifndef NODEGROUP_INTERVAL_SETTING_H
#define NODEGROUP_INTERVAL_SETTING_H

#include "postgres.h"

#include "datatype/timestamp.h"

/* In microseconds. A day counts as 24 hours, and a month as 30 days. */
static inline int128 interval_length(const Interval *interval) {
    return ((int128)interval->month * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY +
           interval->time;
}

/*
 * False unless the text is an interval from zero to `most`. Unlike interval_in, this raises no
 * error, which a reload of the settings must not do.
 */
bool interval_setting_length(const char *text, int64 most, int64 *length);

#endif
