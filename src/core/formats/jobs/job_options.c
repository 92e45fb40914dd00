#include "core/formats/jobs/job_options.h"

#define MAX_SETTINGS 1000

/* Returns how many of the table's names equal `name`, or begin with it, and the last such row. */
static int count_names(const JobOption *table, const char *name, bool is_prefix,
                       const JobOption **found) {
    size_t wanted = strlen(name);
    bool is_letter = wanted == 2 && *name == '-';
    int count = 0;

    for (const JobOption *row = table; row->names; row++) {
        for (const char *at = row->names; *at; at += *at == ' ') {
            size_t length = strcspn(at, " ");
            if ((is_prefix ? length >= wanted : length == wanted) &&
                (is_letter ? length == 2 && at[0] == '-' && at[1] == name[1]
                           : job_starts(at, name))) {
                *found = row;
                count++;
            }
            at += length;
        }
    }
    return count;
}

const JobOption *job_find_option(const JobOption *table, const char *name) {
    const JobOption *found = NULL;
    int count = count_names(table, name, false, &found);

    NG_ASSERT(count <= 1);
    return count ? found : NULL;
}

const JobOption *job_find_abbreviated(const JobOption *table, const char *name) {
    const JobOption *found = job_find_option(table, name);
    return found || count_names(table, name, true, &found) == 1 ? found : NULL;
}

int job_accept_option(JobReader *reader, const JobOption *option) {
    if (option->meaning == JOB_REFUSED)
        job_refuse(reader, option->why, option->advice);
    return option->meaning;
}

JobSetting *job_find_setting(const JobSettings *settings, const char *name) {
    NG_FOREACH (setting, settings->items, settings->count)
        if (job_is(setting->name, name))
            return setting;
    return NULL;
}

void job_put_setting(JobReader *reader, JobSettings *settings, const char *name,
                     const char *value) {
    JobSetting setting = {name, value, reader->line}, *before = job_find_setting(settings, name);

    if (before)
        *before = setting;
    else if (settings->count == MAX_SETTINGS)
        job_too_many(reader, "resources", MAX_SETTINGS);
    else
        NG_PUSH(settings->items, settings->count, settings->capacity, setting);
}

const char *job_use(JobReader *reader, const JobSetting *setting) {
    if (setting->value) {
        reader->line = setting->line;
        reader->rule = setting->name;
    }
    return setting->value;
}
