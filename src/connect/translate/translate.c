/* translate_job: finds the job's dialect and runs its reader. */
#include "pg/host.h"

#include "utils/builtins.h"

#include "core/formats/jobs/job_text.h"
#include "request/translation.h"
#include "connect/translate/translate_xml.h"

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
    JobSite site = translation_site();
    JobReader reader = {.site = &site};
    const char *body =
        translation_text(&reader, VARDATA_ANY(argument), VARSIZE_ANY_EXHDR(argument));
    const JobDialect *dialect = PG_ARGISNULL(1)
                                    ? detected_dialect(&reader, body)
                                    : named_dialect(text_to_cstring(PG_GETARG_TEXT_PP(1)));
    if (!PG_ARGISNULL(1))
        check_dialect(dialect, &site, body);
    const char *json = dialect->read ? job_translate(&reader, dialect->read, body)
                                     : jsdl_translate(&reader, translate_xml_description(body));
    PG_RETURN_JSONB_P(translation_result(&reader, json));
}
