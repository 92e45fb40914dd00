#include "placement/translate.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "formats/job_text.h"
#include "inventory/vocabulary.h"

#define LAST_SECOND INT64CONST(253402214399) /* a day before the year 10000 */

static JobTerm site_term(const char *name) {
    static const JobTermKind kinds[] = {[TERM_UNDECLARED] = JOB_UNDECLARED,
                                        [TERM_PROPERTY] = JOB_PROPERTY,
                                        [TERM_RESOURCE] = JOB_RESOURCE,
                                        [TERM_METRIC] = JOB_METRIC};
    const TermAlias *alias = vocabulary_alias(name);
    const char *term = alias ? alias->term : name;
    return (JobTerm){term, kinds[vocabulary_kind(term)], alias != NULL,
                     alias ? alias->unit : QUANTITY_ONE};
}

static const char *site_timestamp(int64_t seconds, bool local) {
    Datum time = TimestampTzGetDatum(time_t_to_timestamptz(Min(seconds, LAST_SECOND)));
    if (local)
        time = DirectFunctionCall1(timestamp_timestamptz, time);
    return JsonEncodeDateTime(NULL, time, TIMESTAMPTZOID, NULL);
}

static void site_warn(int line, const char *message) {
    if (line)
        ereport(WARNING, errmsg("line %d: %s", line, message));
    else
        ereport(WARNING, errmsg("%s", message));
}

static JobSite current_site(void) {
    TimestampTz now = GetCurrentStatementStartTimestamp();
    Datum local_now = DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(now));

    vocabulary_refresh();
    return (JobSite){.term = site_term,
                     .value = vocabulary_value,
                     .now = timestamptz_to_time_t(now),
                     .local_now = timestamptz_to_time_t(DatumGetTimestamp(local_now)),
                     .timestamp = site_timestamp,
                     .warn = site_warn};
}

static Jsonb *to_jsonb_document(const char *json) {
    return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
}

Jsonb *translate_htcondor(const char *text, size_t length, NgError *error) {
    JobSite site = current_site();
    JobReader reader = {.site = &site};
    const char *json = job_translate(&reader, job_read_htcondor, text, length);

    *error = reader.error;
    return json ? to_jsonb_document(json) : NULL;
}
