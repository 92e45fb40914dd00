#include "formats/job_request.h"

const char *job_translate(JobReader *reader, JobScriptReader read, const char *text,
                          size_t length) {
    if (length > JOB_MAX_BYTES) {
        job_too_many(reader, "bytes", JOB_MAX_BYTES);
        return NULL;
    }
    const JobRequest *request = read(reader, job_without_mark(ng_copy_text(text, length)));
    return job_ok(reader) ? job_print(request) : NULL;
}

const char *job_without_mark(const char *text) {
    static const char mark[] = "\xEF\xBB\xBF";
    return job_starts(text, mark) ? text + strlen(mark) : text;
}
