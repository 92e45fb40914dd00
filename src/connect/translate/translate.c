/* translate_job: gives the readers in formats/ the vocabulary and the clock. */
#include "pg/host.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "core/formats/jobs/job_text.h"
#include "pg/clock.h"
#include "pg/user_text.h"
#include "tables/vocabulary.h"
#include "request/request.h"
#include "connect/translate/translate_xml.h"

#define LAST_SECOND INT64CONST(253402214399) /* a day before the year 10000 */

static const char *site_timestamp(int64_t seconds, bool local) {
    Datum time = TimestampTzGetDatum(time_t_to_timestamptz(Min(seconds, LAST_SECOND)));
    if (local)
        time = DirectFunctionCall1(timestamp_timestamptz, time);
    return JsonEncodeDateTime(NULL, time, TIMESTAMPTZOID, NULL);
}

static void site_warn(int line, const char *message) {
    int valid = pg_encoding_verifymbstr(GetDatabaseEncoding(), message, (int)strlen(message));
    ereport(WARNING, errmsg("%s%.*s", line ? psprintf("line %d: ", line) : "", valid, message));
}

static JobSite current_site(void) {
    TimestampTz now = clock_now();
    Datum local_now = DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(now));

    vocabulary_refresh();
    return (JobSite){.term = vocabulary_meaning,
                     .value = vocabulary_value,
                     .now = timestamptz_to_time_t(now),
                     .local_now = timestamptz_to_time_t(DatumGetTimestamp(local_now)),
                     .timestamp = site_timestamp,
                     .warn = site_warn};
}

#define DIALECTS_HINT "The dialects are jsdl, slurm, pbs, gridengine and htcondor."

static const JobDialect *named_dialect(const char *name) {
    for (int i = 0; i < JOB_DIALECT_COUNT; i++)
        if (job_is(name, JOB_DIALECTS[i].name))
            return &JOB_DIALECTS[i];
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown dialect \"%s\"", name),
            errhint(DIALECTS_HINT));
}

static const JobDialect *detected_dialect(JobReader *reader, const char *body) {
    if (!body[strspn(body, JOB_SPACE)])
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the job is empty"));
    const JobDialect *dialect = job_detect(reader, body);
    if (!dialect) {
        ng_hint(&reader->error, "Name the dialect. " DIALECTS_HINT);
        ng_raise(&reader->error);
    }
    return dialect;
}

/* Read as the wrong dialect, a script would quietly ask for nothing. */
static void check_dialect(const JobDialect *dialect, const JobSite *site, const char *body) {
    JobReader reader = {.site = site};
    const JobDialect *detected = job_detect(&reader, body);

    if (detected && detected != dialect)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the job is written for %s, not %s", detected->name, dialect->name));
}

PG_FUNCTION_INFO_V1(translate_job);
Datum translate_job(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    const text *argument = PG_GETARG_TEXT_PP(0);
    JobSite site = current_site();
    JobReader reader = {.site = &site};
    Chars clean = user_text_clean(VARDATA_ANY(argument), VARSIZE_ANY_EXHDR(argument));
    const char *body = job_text(&reader, clean.text, clean.length);

    if (!job_ok(&reader))
        ng_raise(&reader.error);
    const JobDialect *dialect = PG_ARGISNULL(1)
                                    ? detected_dialect(&reader, body)
                                    : named_dialect(text_to_cstring(PG_GETARG_TEXT_PP(1)));
    if (!PG_ARGISNULL(1))
        check_dialect(dialect, &site, body);
    const char *json = dialect->read ? job_translate(&reader, dialect->read, body)
                                     : jsdl_translate(&reader, translate_xml_description(body));
    if (reader.impossible)
        ereport(ERROR, errcode(ERRCODE_NG_IMPOSSIBLE), errmsg("%s", reader.error.message));
    if (!json)
        ng_raise(&reader.error);

    /* A request's own limits are reported now, not when it is first used. */
    Jsonb *request = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
    request_parse(request, clock_now());
    PG_RETURN_JSONB_P(request);
}
