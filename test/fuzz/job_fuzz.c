/* Gives the input to the detector and to every script reader. */
#include <stdlib.h>

#include "../unit/unit.h"
#include "formats/job_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static JobTerm term(const char *name) {
    if (job_among(name, "mem totalmemory"))
        return (JobTerm){"memory", JOB_RESOURCE, true, QUANTITY_ONE * JOB_MIB};
    if (job_among(name, "gpu ncpus"))
        return (JobTerm){job_is(name, "gpu") ? "gpus" : "cpus", JOB_RESOURCE, true, QUANTITY_ONE};
    return (JobTerm){name,
                     job_among(name, "cpus memory disk gpus") ? JOB_RESOURCE
                     : job_among(name, "os arch")             ? JOB_PROPERTY
                     : job_is(name, "load_avg")               ? JOB_METRIC
                                                              : JOB_UNDECLARED,
                     false, QUANTITY_ONE};
}

static const char *value(const char *name, const char *text) {
    if (!job_is(name, "pe"))
        return text;
    return job_is(text, "smp") ? "$pe_slots" : job_is(text, "mpi8") ? "8" : text;
}

static const char *timestamp(int64_t seconds, bool local) {
    return ng_format("%lld %d", (long long)seconds, local);
}

static void warn(int line, const char *message) {
    if (line < 0 || !*message)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const JobSite site = {term, value, 1800000000, 1800003600, timestamp, warn};

    for (int i = 0; i < JOB_DIALECT_COUNT; i++) {
        JobReader reader = {.site = &site};
        const char *text = job_text(&reader, (const char *)data, size);
        bool succeeded = JOB_DIALECTS[i].read
                             ? job_translate(&reader, JOB_DIALECTS[i].read, text) != NULL
                             : job_detect(&reader, text) != NULL;
        if (succeeded == (reader.error.message != NULL))
            abort();
    }
    unit_free_all();
    return 0;
}
