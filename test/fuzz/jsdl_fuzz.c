/*
 * The server parses the XML, so the input is a tree already: one element a line, indented by its
 * depth, as name|text|namespace|name attribute|value|epsilon|exclusiveBound.
 */
#include "../unit/unit.h"

#include "core/base/chars.h"
#include "core/formats/jobs/jsdl/job_jsdl.h"
#include "job_site.h"

#define MAX_DEPTH 6

static const char *take_field(Chars *line) {
    Chars field = chars_take_item(line, "|");
    return ng_copy_text(field.text, field.length);
}

static JsdlElement *read_element(Chars line) {
    JsdlElement *element = NG_NEW(JsdlElement, 1);
    const char **fields[] = {&element->name,     &element->text,  &element->uri,
                             &element->label,    &element->value, &element->epsilon,
                             &element->exclusive};

    for (size_t i = 0; i < NG_LENGTH(fields); i++)
        *fields[i] = take_field(&line);
    if (!*element->uri)
        element->uri = JSDL_NAMESPACE;
    return element;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    JsdlElement *open[MAX_DEPTH + 2] = {read_element(chars_of("JobDescription"))};
    LineScan lines = {.rest = {(const char *)data, size}};
    JobReader reader = {.site = &site};
    size_t depth = 0;

    for (Chars line; chars_take_line(&lines, &line);) {
        JsdlElement *element = read_element(line);

        depth = NG_MIN(NG_MIN(lines.indent, depth) + 1, MAX_DEPTH);
        *(open[depth] ? &open[depth]->next : &open[depth - 1]->child) = element;
        open[depth] = element;
        open[depth + 1] = NULL;
    }
    check_translation(&reader, jsdl_translate(&reader, open[0]));
    unit_free_all();
    return 0;
}
