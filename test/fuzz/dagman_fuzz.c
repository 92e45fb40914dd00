/* Form feeds split the input into the top file and the files a, b and c. */
#include <stdlib.h>

#include "../unit/unit.h"
#include "core/formats/dagman/dagman.h"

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
    if (dagman_read(files[0].text, files[0].length, files + 1, 3, &workflow, &error))
        dag_priorities(&workflow.dag, DAG_SUM, 1, &error);
    else if (!error.message)
        abort();
    unit_free_all();
    return 0;
}
