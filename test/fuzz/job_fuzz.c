/* Gives the input to the detector and to every script reader. */
#include "../unit/unit.h"

#include "job_site.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int i = 0; i < JOB_DIALECT_COUNT; i++) {
        JobReader reader = {.site = &site};
        const char *text = job_text(&reader, (const char *)data, size);

        if (JOB_DIALECTS[i].read)
            check_translation(&reader, job_translate(&reader, JOB_DIALECTS[i].read, text));
        else if (!job_detect(&reader, text) && !reader.error.message)
            abort();
    }
    unit_free_all();
    return 0;
}
