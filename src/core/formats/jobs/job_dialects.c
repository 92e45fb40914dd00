/* Tells the dialects apart, and runs a script's reader. */
#include "core/formats/jobs/job_request.h"
#include "core/formats/jobs/job_script.h"

const JobDialect JOB_DIALECTS[JOB_DIALECT_COUNT] = {
    {"jsdl", NULL, NULL},
    {"htcondor", NULL, job_read_htcondor},
    {"slurm", "#SBATCH", job_read_slurm},
    {"pbs", "#PBS", job_read_pbs},
    {"gridengine", "#$", job_read_gridengine},
};

static bool is_submit_command(const char *line) {
    size_t length = strspn(line, JOB_NAME_BYTES);
    char *name = ng_copy_text(line, length);
    const char *rest = line + length;
    bool is_command =
        rest[strspn(rest, JOB_SPACE)] != '='
            ? job_is(name, "queue")
            : job_starts(name, "request_") ||
                  job_among(name, "universe executable requirements rank machine_count");

    ng_free(name);
    return is_command;
}

const char *job_text(JobReader *reader, const char *text, size_t length) {
    if (length > JOB_MAX_BYTES) {
        job_too_many(reader, "bytes", JOB_MAX_BYTES);
        return "";
    }
    return ng_copy_text(text, length);
}

const JobDialect *job_detect(JobReader *reader, const char *text) {
    const JobDialect *found = NULL;
    bool has_submit_command = false, is_script = job_starts(text, "#!");

    if (text[strspn(text, JOB_SPACE)] == '<')
        return &JOB_DIALECTS[0];
    for (const char *line; (line = job_next_line(reader, &text)); job_drop_line(line)) {
        has_submit_command |= !is_script && is_submit_command(line);
        for (const JobDialect *dialect = JOB_DIALECTS; dialect < JOB_DIALECTS + JOB_DIALECT_COUNT;
             dialect++) {
            if (!dialect->prefix || dialect == found || !job_directive(line, dialect->prefix))
                continue;
            if (found)
                job_fail(reader, NG_INVALID, "the script has both %s and %s directives",
                         found->prefix, dialect->prefix);
            found = dialect;
        }
    }
    reader->line = 0;
    if (!found && has_submit_command)
        found = &JOB_DIALECTS[1];
    if (!found)
        job_fail(reader, NG_INVALID, "cannot tell the dialect of the job");
    return job_ok(reader) ? found : NULL;
}

const char *job_translate(JobReader *reader, JobScriptReader read, const char *text) {
    const JobRequest *request = read(reader, text);
    return job_ok(reader) ? job_print(request) : NULL;
}
