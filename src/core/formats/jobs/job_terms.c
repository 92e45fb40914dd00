#include "core/formats/jobs/job_terms.h"

TermMeaning job_term(JobReader *reader, const char *name) {
    if (!*name)
        job_bad_value(reader, name, "the name of a resource");
    return reader->site->term(job_lower(name));
}

TermMeaning job_fleet_term(JobReader *reader, const char *name) {
    TermMeaning term = job_term(reader, name);
    if (term.kind == TERM_UNDECLARED)
        term.kind = job_survey(reader, term.name).kind;
    return term;
}

static JobSurvey *kept_survey(JobReader *reader, const char *term) {
    int number = name_table_intern(&reader->surveyed, term, strlen(term));
    if (number == reader->survey_count)
        NG_PUSH(reader->surveys, reader->survey_count, reader->survey_capacity,
                reader->site->survey(term));
    return &reader->surveys[number];
}

JobSurvey job_survey(JobReader *reader, const char *term) {
    return *kept_survey(reader, term);
}

JobList job_spellings(JobReader *reader, const char *property, const char *value) {
    JobSurvey *survey = kept_survey(reader, property);

    if (!survey->spellings) {
        survey->spellings = NG_NEW(JobList, survey->values.count + 1);
        NG_FOREACH (item, survey->values.items, survey->values.count) {
            ng_check_interrupts();
            int number = name_table_intern(&survey->folded, job_lower(*item), strlen(*item));
            job_push(&survey->spellings[number], *item);
        }
    }
    int number = name_table_find(&survey->folded, job_lower(value), strlen(value));
    return number < 0 ? (JobList){0} : survey->spellings[number];
}

bool job_fleet_has(JobReader *reader, const char *property, const char *value) {
    JobList values = job_survey(reader, property).values;
    NG_FOREACH (item, values.items, values.count)
        if (!value || strcmp(*item, value) == 0)
            return true;
    return false;
}
