/* Form feeds split the input into the top file and the files a, b and c. */
#include <stdlib.h>

#include "../unit/unit.h"
#include "core/formats/dagman/dagman.h"
#include "core/formats/jobs/htcondor/job_launch.h"

#include "job_site.h"

static void translate_jobs(const DagmanWorkflow *workflow) {
    for (int i = 0; i < NG_MIN(workflow->dag.job_count, 10); i++) {
        const DagmanJob *job = &workflow->jobs[i];
        JobReader reader = {.site = &site};

        if (job->description < 0)
            continue;
        const DagmanFile *file = &workflow->descriptions[job->description];
        SubmitResult result =
            submit_translate_node(&reader, job_text(&reader, file->text, file->length), &job->node);
        if (result.request || !job_ok(&reader))
            check_translation(&reader, result.request);

        reader = (JobReader){.rule = "arguments"};
        SubmitFile commands = submit_read_for_launch(
            &reader, job_text(&reader, file->text, file->length), i % 2 ? NULL : &job->node);
        submit_launch_value(&commands, &job->node, "arguments");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    DagmanFile files[] = {{"top", "", 0}, {"a", "", 0}, {"b", "", 0}, {"c", "", 0}};
    const char *rest = (const char *)data;
    DagmanWorkflow workflow = {0};
    NgError error = {0};

    /* A text value holds no NUL. */
    if (!size || memchr(data, '\0', size))
        return 0;
    for (size_t i = 0; i < NG_LENGTH(files) && size; i++) {
        const char *end = memchr(rest, '\f', size);
        size_t length = end ? (size_t)(end - rest) : size;
        files[i].text = rest;
        files[i].length = length;
        rest += length + (end != NULL);
        size -= length + (end != NULL);
    }
    if (dagman_read(files[0].text, files[0].length, files + 1, 3, &workflow, &error)) {
        dag_priorities(&workflow.dag, DAG_SUM, 1, &error);
        translate_jobs(&workflow);
    } else if (!error.message) {
        abort();
    }
    unit_free_all();
    return 0;
}
