#include "request/request_time.h"

#include "common/int.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

#include "request/request_limits.h"

#define TIMESTAMP_HINT "Write a timestamp such as \"2030-01-31 09:00+01\"."
#define START_HINT "Write \"now\", \"earliest\" or a timestamp such as \"2030-01-31 09:00+01\"."
#define INTERVAL_HINT "Write an interval with its unit, such as \"90 minutes\" or \"2 days\"."
#define ZONE_HINT "Write a name from pg_timezone_names, such as \"Europe/Paris\"."
#define DAYS_HINT "Write days of the week, as in [\"mon\", \"fri\"]."
#define MAX_DAYS_LISTED 100
#define SERIES_HINT                                                                                \
    "A series looks like {\"duration\": \"2 hours\", \"every\": \"1 day\", "                       \
    "\"until\": \"2030-02-01\"}."

/*
 * Runs a type's input function as if the session were in `zone`. False for bad input. These
 * functions hold no resources, and the caller raises an error of its own at once.
 */
static bool try_input(PGFunction input, const char *text, pg_tz *zone, Datum *result) {
    MemoryContext caller = CurrentMemoryContext;
    pg_tz *own_zone = session_timezone;
    volatile bool valid = true;
    PG_TRY();
    {
        session_timezone = zone;
        *result = DirectFunctionCall3(input, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
                                      Int32GetDatum(-1));
    }
    PG_CATCH();
    {
        session_timezone = own_zone;
        MemoryContextSwitchTo(caller);
        if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
            PG_RE_THROW();
        FlushErrorState();
        valid = false;
    }
    PG_END_TRY();
    session_timezone = own_zone;
    return valid;
}

/*
 * The server would take "+02", "UTC+2" and "(UTC+02:00)" as POSIX zones, two hours west. The only
 * names with such a digit are like "Etc/GMT+2" and "EST5EDT". A comma marks a full POSIX rule.
 */
static bool is_offset(const char *name) {
    const char *lower = asc_tolower(name, strlen(name)), *digit = strpbrk(lower, "123456789");

    return digit && !strchr(lower, ',') && !strstr(lower, "etc/gmt") &&
           !(digit[1] && strcmp(digit + 2, "dt") == 0);
}

static pg_tz *read_zone(const Field *field) {
    if (!field)
        return session_timezone;
    const char *name = field_text(field, ZONE_HINT);
    pg_tz *zone = is_offset(name) ? NULL : pg_tzset(name);

    if (!zone || !pg_tz_acceptable(zone))
        field_expected(field, "the name of a time zone", ZONE_HINT);
    return zone;
}

/* Reads a timestamp, which must be finite or else the infinity `no_bound`. */
static Instant read_instant(const Field *field, Instant now, pg_tz *zone, Instant no_bound,
                            const char *hint) {
    Datum parsed;
    if (field_is_word(field, "now"))
        return now;
    if (field->value.type != jbvString ||
        !try_input(timestamptz_in, field_text(field, hint), zone, &parsed))
        field_expected(field, "a timestamp", hint);
    Instant instant = DatumGetTimestampTz(parsed);
    if (TIMESTAMP_NOT_FINITE(instant) && instant != no_bound)
        field_expected(field, "a finite timestamp", hint);
    return instant;
}

static bool is_bare_number(const char *text) {
    return text[strspn(text, "0123456789+-. \t\n\r")] == '\0';
}

/* Also sets `length` to the interval without its months, in microseconds. */
static Interval read_interval(const Field *field, bool allows_zero, int64 *length) {
    const char *text = field->value.type == jbvString ? field_text(field, INTERVAL_HINT) : "";
    Datum parsed;
    if (is_bare_number(text))
        field_expected(field, "an interval with a unit", INTERVAL_HINT);

    /* An infinite interval is bad input before PostgreSQL 17, and overflows from then on. */
    if (!try_input(interval_in, text, session_timezone, &parsed) ||
        pg_mul_s64_overflow(DatumGetIntervalP(parsed)->day, USECS_PER_DAY, length) ||
        pg_add_s64_overflow(*length, DatumGetIntervalP(parsed)->time, length))
        field_expected(field, "a valid interval", INTERVAL_HINT);

    Interval interval = *DatumGetIntervalP(parsed);
    if (interval.month < 0 || *length < 0 || (interval.month == 0 && *length == 0 && !allows_zero))
        field_expected(field, allows_zero ? "zero or longer" : "longer than zero", INTERVAL_HINT);
    return interval;
}

static int64 read_duration(const Field *field, bool allows_zero) {
    int64 length;
    if (field_is_word(field, "infinity") || field_is_word(field, "+infinity"))
        return INSTANT_MAX;
    if (read_interval(field, allows_zero, &length).month != 0)
        field_refuse(field, "Months differ in length. Write the duration in days.",
                     "cannot be in months or years: %s", json_excerpt(&field->value));
    return Min(length, INSTANT_MAX - 1);
}

const int64 *request_read_grace(const Field *field) {
    const char *hint = request_rules[KEY_PREEMPTIBLE].hint;

    if (field->value.type != jbvString && field->value.type != jbvBool)
        field_expected(field, "a boolean or an interval", hint);
    if (field->value.type == jbvBool)
        return field->value.val.boolean ? NG_NEW(int64, 1) : NULL;

    int64 *grace = NG_NEW(int64, 1);
    *grace = read_duration(field, true);
    if (*grace > REQUEST_MAX_GRACE_DAYS * USECS_PER_DAY)
        field_refuse(field, hint, "may be %d days at most", REQUEST_MAX_GRACE_DAYS);
    return grace;
}

static void read_start(const RequestKeys *keys, Instant now, bool any_start, RequestTime *time) {
    const Field *start = request_key(keys, KEY_START);
    const Field *not_before = request_key(keys, KEY_NOT_BEFORE);
    Instant bound =
        not_before ? read_instant(not_before, now, time->zone, INSTANT_MIN, TIMESTAMP_HINT) : now;

    time->earliest = any_start || (start && field_is_word(start, "earliest"));
    if (time->earliest)
        time->origin = Max(bound, now);
    else
        time->origin = start ? read_instant(start, now, time->zone, 0, START_HINT) : now;
    time->start = Max(time->origin, now);
    if (!time->has_duration)
        time->origin = time->start;
    if (time->start < bound)
        field_refuse(not_before, "Give a later \"start\", or \"start\": \"earliest\".",
                     "is after the request's start");
}

static void read_end(const Field *field, const RequestReading *reading, RequestTime *time) {
    Instant end = read_instant(field, reading->now, time->zone, INSTANT_MAX, TIMESTAMP_HINT);

    if (time->earliest && !reading->any_start)
        field_refuse(field, "Give a \"duration\", and bound its end with \"deadline\".",
                     "cannot be used with an earliest start");
    if (end <= time->origin)
        field_refuse(field, "Without \"start\", a request starts now.",
                     "is not after the request's start: %s", json_excerpt(&field->value));
    if (end == INSTANT_MAX)
        time->duration = INSTANT_MAX;
    else if (pg_sub_s64_overflow(end, time->origin, &time->duration))
        field_refuse(field, TIMESTAMP_HINT, "is too long after the request's start");
}

/* The key that says how long the request lasts, or NULL. */
static const Field *length_key(const RequestKeys *keys) {
    return request_key(keys, keys->given[KEY_END] ? KEY_END : KEY_DURATION);
}

static int read_day(const Field *field) {
    static const char *const names[] = {"sunday",   "monday", "tuesday", "wednesday",
                                        "thursday", "friday", "saturday"};

    for (int day = 0; day < (int)lengthof(names); day++)
        if (field_is_word(field, names[day]) || field_is_word(field, pnstrdup(names[day], 3)))
            return day;
    field_expected(field, "a day of the week", DAYS_HINT);
}

uint8 request_read_days(const Field *field) {
    FieldCursor cursor = field_elements(field, MAX_DAYS_LISTED);
    uint8 days = 0;

    for (Field item; field_next(&cursor, &item);)
        days |= 1 << read_day(&item);
    if (!days)
        field_refuse(field, DAYS_HINT, "names no day");
    return days;
}

/* A start at once is allowed however long a job has waited. */
static Instant read_last_start(const Field *max_wait, Instant now, Instant waiting_since) {
    Instant last;

    if (!max_wait)
        return INSTANT_MAX;
    int64 wait = read_duration(max_wait, true);
    if (wait == INSTANT_MAX || pg_add_s64_overflow(waiting_since, wait, &last) ||
        last >= END_TIMESTAMP)
        return INSTANT_MAX;
    return Max(last, now);
}

static void read_series(const RequestKeys *keys, Instant now, RequestTime *time) {
    const Field *every = request_key(keys, KEY_EVERY);
    const Field *until = request_key(keys, KEY_UNTIL);
    const Field *days = request_key(keys, KEY_DAYS);
    if (!every && until)
        field_refuse(until, "To bound a single window, use \"duration\" or \"deadline\".",
                     "needs \"every\"");
    if (!every && days)
        field_refuse(days, SERIES_HINT, "needs \"every\"");
    if (!every)
        return;

    int64 period;
    time->recurs = true;
    time->every = read_interval(every, false, &period);
    if (!until || !time->has_duration)
        field_refuse(every, SERIES_HINT, "needs \"%s\"", until ? "duration" : "until");
    time->until = read_instant(until, now, time->zone, 0, TIMESTAMP_HINT);
    if (time->until <= time->origin)
        field_refuse(until, "Occurrences start before \"until\", so there would be none.",
                     "is not after the request's start");

    /* A month counts as it does when the server compares intervals. */
    int128 longest = (int128)time->every.month * DAYS_PER_MONTH * USECS_PER_DAY + period;
    if (time->duration == INSTANT_MAX || time->duration > longest)
        field_refuse(length_key(keys),
                     "Occurrences would overlap. Shorten \"duration\" or lengthen \"every\".",
                     "%s longer than \"every\"", time->has_end ? "makes an occurrence" : "is");

    time->days = days ? request_read_days(days) : 0;
    if (time->earliest)
        time->start = time->origin = request_next_day(time, time->origin);
}

static void check_windows(const RequestKeys *keys, const RequestTime *time) {
    Windows windows = request_windows(time, time->origin);
    if (windows.count == 0 && time->days)
        field_refuse(request_key(keys, KEY_DAYS),
                     "Some occurrence that is not yet over must start on one of the days.",
                     "leaves the series no occurrence");
    if (windows.count == 0)
        field_refuse(request_key(keys, KEY_START),
                     "A past start moves to now and keeps its end, which has passed too.",
                     "gives a window that is wholly in the past");

    Instant end = windows.spans[windows.count - 1].end;
    if (end == INSTANT_MAX && time->duration != INSTANT_MAX)
        field_refuse(time->has_duration ? length_key(keys) : request_key(keys, KEY_START),
                     "For a window with no end, write \"duration\": \"infinity\".",
                     "reaches past the last timestamp");

    if (end == INSTANT_MAX && time->deadline != INSTANT_MAX)
        field_refuse(request_key(keys, KEY_DEADLINE), "Give a finite \"duration\".",
                     "cannot be met, as without a finite duration the request never ends");

    /* An earliest start that comes too late is no error: the request does not fit. */
    bool may_fit = time->earliest && time->deadline > time->start;
    if (end > time->deadline && !may_fit)
        field_refuse(request_key(keys, KEY_DEADLINE),
                     "The deadline bounds the end of the window, or of a series' last one.",
                     "is before the request's end");
    pfree(windows.spans);
}

void request_read_time(const RequestKeys *keys, const RequestReading *reading, RequestTime *time) {
    Instant now = reading->now;
    const Field *duration = request_key(keys, KEY_DURATION);
    const Field *deadline = request_key(keys, KEY_DEADLINE);
    time->zone = read_zone(request_key(keys, KEY_TIME_ZONE));
    time->has_duration = length_key(keys) != NULL;
    time->has_end = keys->given[KEY_END];
    time->duration = duration ? read_duration(duration, false) : 1;
    time->deadline = deadline ? read_instant(deadline, now, time->zone, INSTANT_MAX, TIMESTAMP_HINT)
                              : INSTANT_MAX;
    time->last_start =
        read_last_start(request_key(keys, KEY_MAX_WAIT), now, reading->waiting_since);
    if (reading->any_start)
        time->last_start = INSTANT_MAX;
    read_start(keys, now, reading->any_start, time);
    if (time->has_end)
        read_end(request_key(keys, KEY_END), reading, time);
    read_series(keys, now, time);
    if (time->has_duration || deadline || request_key(keys, KEY_START))
        check_windows(keys, time);
}
