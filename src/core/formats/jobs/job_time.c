#include "core/formats/jobs/job_time.h"

#include <stdlib.h>
#include <time.h>

#include "core/base/text_scan.h"

#define MINUTE ((int64_t)60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Up to three numbers between colons; how many, or 0 if the text is anything else. */
static int read_fields(const char *text, bool may_be_empty, int64_t fields[3]) {
    for (int count = 0; count < 3; text++) {
        size_t length = strspn(text, JOB_DIGITS);
        if (length > 9 || (length == 0 && !may_be_empty))
            return 0;
        fields[count++] = length ? strtoll(text, NULL, 10) : 0;
        text += length;
        if (*text != ':')
            return *text ? 0 : count;
    }
    return 0;
}

static int64_t in_seconds(const int64_t fields[3], int count, int64_t first_unit) {
    int64_t seconds = 0;
    for (int i = 0; i < count; i++, first_unit /= 60)
        seconds += fields[i] * first_unit;
    return seconds;
}

int64_t job_slurm_duration(JobReader *reader, const char *text) {
    const char *clock, *days = job_cut(text, '-', &clock);
    int64_t fields[3], day_count[3] = {0};
    int count = read_fields(clock ? clock : text, false, fields);

    if (job_among(text, "infinite unlimited -1"))
        return -1;
    if (!count || (clock && read_fields(days, false, day_count) != 1))
        job_bad_value(reader, text, "minutes, mm:ss, hh:mm:ss, or days-hh[:mm[:ss]]");
    int64_t seconds =
        day_count[0] * DAY + in_seconds(fields, count, clock || count == 3 ? HOUR : MINUTE);
    return seconds ? seconds : -1;
}

int64_t job_pbs_duration(JobReader *reader, const char *text) {
    const char *fraction, *whole = job_cut(text, '.', &fraction);
    int64_t fields[3];
    int count = read_fields(whole, true, fields);
    int64_t seconds = in_seconds(fields, count, count == 3 ? HOUR : count == 2 ? MINUTE : 1);
    const char *clock, *days = job_cut(whole, ':', &clock);
    int64_t day_count[3];

    /* Torque takes days in a fourth field. */
    if (clock && read_fields(days, false, day_count) && read_fields(clock, false, fields) == 3)
        seconds = day_count[0] * DAY + in_seconds(fields, 3, HOUR);

    if (!seconds || (fraction && !job_all_of(fraction, JOB_DIGITS)))
        job_bad_value(reader, text, "a time above zero as [[[days:]hours:]minutes:]seconds");
    return seconds + (fraction && *fraction >= '5');
}

int64_t job_gridengine_duration(JobReader *reader, const char *text) {
    int64_t fields[3];
    int count = read_fields(text, true, fields);
    int64_t seconds = in_seconds(fields, count, count == 3 ? HOUR : 1);

    if (job_is(text, "infinity"))
        return -1;
    if (!seconds || count == 2)
        job_bad_value(reader, text, "a time above zero as seconds or hours:minutes:seconds");
    return seconds;
}

static struct tm today(const JobReader *reader) {
    time_t now = (time_t)reader->site->local_now;
    struct tm date;
    gmtime_r(&now, &date);
    date.tm_hour = date.tm_min = date.tm_sec = 0;
    return date;
}

/* Negative if there is no such day or time. */
static int64_t wall_clock(struct tm date) {
    struct tm normal = date;
    int64_t seconds = timegm(&normal);
    return normal.tm_mon == date.tm_mon && normal.tm_mday == date.tm_mday &&
                   normal.tm_hour == date.tm_hour && normal.tm_min == date.tm_min
               ? seconds
               : -1;
}

/* Whether the text starts with a layout, in which Y, M, D, h, m and s are a digit of that field. */
static bool take_layout(const char **text, const char *layout, struct tm *date) {
    static const char letters[] = "YMDhms";
    int values[] = {0, 0, 0, 0, 0, 0}, digits[] = {0, 0, 0, 0, 0, 0};
    int *fields[] = {&date->tm_year, &date->tm_mon, &date->tm_mday,
                     &date->tm_hour, &date->tm_min, &date->tm_sec};
    const char *at = *text;

    for (; *layout; layout++, at++) {
        const char *letter = strchr(letters, *layout);
        if (letter ? !text_is_digit(*at) : *at != *layout)
            return false;
        if (letter) {
            values[letter - letters] = values[letter - letters] * 10 + (*at - '0');
            digits[letter - letters]++;
        }
    }
    if (text_is_digit(*at))
        return false;
    values[0] += digits[0] == 4 ? -1900 : values[0] < 70 ? 100 : 0;
    values[1]--;
    for (size_t i = 0; i < NG_LENGTH(fields); i++)
        if (digits[i])
            *fields[i] = values[i];
    *text = at;
    return true;
}

/* The first of the layouts that fits, or NULL. */
static const char *take_any(const char **text, const char *const *layouts, struct tm *date) {
    while (*layouts && !take_layout(text, *layouts, date))
        layouts++;
    return *layouts;
}

/* A time whose larger fields are left out means the next such time. */
static int64_t next_such(const JobReader *reader, struct tm date, const char *layout) {
    int64_t seconds = wall_clock(date);

    if (strchr(layout, 'Y'))
        return seconds;
    if (!strchr(layout, 'D'))
        return seconds >= 0 && seconds < reader->site->local_now ? seconds + DAY : seconds;
    for (int tries = 0; tries < 8 && seconds < reader->site->local_now; tries++) {
        date.tm_mon += strchr(layout, 'M') ? 12 : 1;
        date.tm_year += date.tm_mon / 12;
        date.tm_mon %= 12;
        seconds = wall_clock(date);
    }
    return seconds;
}

/* Where larger fields are left out, PBS means the next such time and Grid Engine the current. */
static const char *qsub_time(JobReader *reader, const char *text, bool looks_ahead) {
    static const char *const layouts[] = {"YYYYMMDDhhmm", "YYMMDDhhmm", "MMDDhhmm",
                                          "DDhhmm",       "hhmm",       NULL};
    struct tm date = today(reader);
    const char *at = text, *layout = take_any(&at, layouts, &date);

    take_layout(&at, ".ss", &date);
    bool valid = layout && !*at && date.tm_mon >= 0 && date.tm_mon < 12;
    int64_t seconds = !valid        ? -1
                      : looks_ahead ? next_such(reader, date, layout)
                                    : wall_clock(date);
    if (seconds < 0)
        job_bad_value(reader, text, "a time as [[[[CC]YY]MM]DD]hhmm[.SS]");
    return reader->site->timestamp(NG_MAX(seconds, 0), true);
}

const char *job_pbs_time(JobReader *reader, const char *text) {
    return qsub_time(reader, text, true);
}

const char *job_gridengine_time(JobReader *reader, const char *text) {
    return qsub_time(reader, text, false);
}

static bool take_word(const char **text, const char *word) {
    if (!job_starts(*text, word))
        return false;
    *text += strlen(word);
    return true;
}

/* What follows "now". Negative if it is malformed. */
static int64_t slurm_offset(const char *text) {
    static const struct {
        const char *names;
        int64_t seconds;
    } units[] = {{"second seconds", 1},
                 {"minute minutes", MINUTE},
                 {"hour hours", HOUR},
                 {"day days", DAY},
                 {"week weeks", 7 * DAY}};
    size_t digits = *text == '+' ? strspn(text + 1, JOB_DIGITS) : 0;

    if (digits == 0 || digits > 9)
        return *text ? -1 : 0;
    const char *unit = text + 1 + digits + strspn(text + 1 + digits, " ");
    for (size_t i = 0; i < NG_LENGTH(units); i++)
        if (!*unit || job_among(unit, units[i].names))
            return strtoll(text + 1, NULL, 10) * units[i].seconds;
    return -1;
}

static bool take_slurm_clock(const char **text, struct tm *date) {
    static const char *const layouts[] = {"hh:mm:ss", "h:mm:ss", "hh:mm", "h:mm", NULL};
    static const struct {
        const char *name;
        int hour;
    } hours[] = {{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};

    for (size_t i = 0; i < NG_LENGTH(hours); i++) {
        if (take_word(text, hours[i].name)) {
            date->tm_hour = hours[i].hour;
            return true;
        }
    }
    if (!take_any(text, layouts, date))
        return false;
    *text += strspn(*text, " ");
    if (date->tm_hour <= 12 && take_word(text, "pm"))
        date->tm_hour = date->tm_hour % 12 + 12;
    else if (date->tm_hour <= 12 && take_word(text, "am"))
        date->tm_hour %= 12;
    return true;
}

static int64_t slurm_wall_clock(const JobReader *reader, const char *text) {
    static const char *const layouts[] = {"YYYY-MM-DD", "MM/DD/YY", "MM.DD.YY", "MMDDYY",
                                          "MM/DD",      "MM.DD",    "MMDD",     NULL};
    struct tm date = today(reader);
    bool tomorrow = take_word(&text, "tomorrow");
    const char *day = tomorrow || take_word(&text, "today") ? "Y" : take_any(&text, layouts, &date);

    text += day && *text && strchr("T- ", *text);
    bool has_clock = take_slurm_clock(&text, &date);
    if (*text || (!day && !has_clock) || wall_clock(date) < 0)
        return -1;
    return next_such(reader, date, day ? day : "") + (tomorrow ? DAY : 0);
}

const char *job_slurm_time(JobReader *reader, const char *text) {
    const char *rest = text;
    bool relative = take_word(&rest, "now");
    int64_t seconds = relative ? slurm_offset(rest) : slurm_wall_clock(reader, text);

    if (seconds < 0)
        job_bad_value(reader, text, "YYYY-MM-DD[THH:MM[:SS]], HH:MM or a time such as now+2hours");
    return reader->site->timestamp(NG_MAX(seconds, 0) + (relative ? reader->site->now : 0),
                                   !relative);
}

int64_t job_slurm_delay(JobReader *reader, const char *text) {
    int64_t seconds = take_word(&text, "now")
                          ? slurm_offset(text)
                          : slurm_wall_clock(reader, text) - reader->site->local_now;
    return NG_MAX(seconds, 0);
}
