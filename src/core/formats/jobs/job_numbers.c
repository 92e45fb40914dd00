#include "core/formats/jobs/job_numbers.h"

#include <stdlib.h>

const char *job_number(Quantity quantity) {
    NgText out = {0};
    quantity_print_plain(&out, quantity);
    return out.data;
}

const char *job_amount_text(TermMeaning term, Quantity amount) {
    return ng_format("%s%s", job_number(amount),
                     term.is_size && quantity_is_small_size(amount) ? "B" : "");
}

int64_t job_count(JobReader *reader, const char *text, int least) {
    int64_t count = job_all_of(text, JOB_DIGITS) ? strtoll(text, NULL, 10) : -1;
    if (count >= least && count <= JOB_MAX_COUNT)
        return count;
    job_bad_value(reader, text, ng_format("a whole number from %d to %d", least, JOB_MAX_COUNT));
    return 1;
}

bool job_boolean(JobReader *reader, const char *text) {
    if (job_among(text, "true t yes y 1"))
        return true;
    if (!job_among(text, "false f no n 0"))
        job_bad_value(reader, text, "true or false");
    return false;
}

/* Zero if the dialect has no such unit. */
static int64_t unit_size(const char *unit, JobUnits units) {
    static const char letters[] = "kmgtp";
    const char *letter = strchr(letters, ng_lower(*unit));
    int64_t base = units == JOB_GRIDENGINE_UNITS && *unit == ng_lower(*unit) ? 1000 : 1024;
    int64_t size = 1;

    for (const char *at = letters; letter && at <= letter; at++)
        size *= base;
    unit += letter != NULL;
    if (!*unit)
        return size;
    if (units == JOB_GRIDENGINE_UNITS)
        return 0;
    if (job_is(unit, "b") || (letter && job_is(unit, "ib")))
        return size;
    return units == JOB_PBS_UNITS && job_is(unit, "w") ? size * 8 : 0;
}

bool job_try_size(const char *text, JobUnits units, Quantity bare_unit, Quantity *size) {
    size_t digits = strspn(text, JOB_DIGITS ".");
    const char *unit = text + digits + strspn(text + digits, " \t");
    Quantity scale = *unit ? unit_size(unit, units) * QUANTITY_ONE : bare_unit;
    NgError error = {0};
    Quantity number;

    if (scale == 0 || !quantity_parse(text, digits, &number, &error) ||
        !quantity_multiply(number, scale, size, &error))
        return false;
    if (scale > QUANTITY_ONE) /* 0.1G is no whole number of bytes */
        *size = (*size + QUANTITY_ONE - 1) / QUANTITY_ONE * QUANTITY_ONE;
    return true;
}

Quantity job_size(JobReader *reader, const char *text, JobUnits units, Quantity bare_unit) {
    Quantity size;
    if (job_try_size(text, units, bare_unit, &size))
        return size;
    job_bad_value(
        reader, text,
        units == JOB_GRIDENGINE_UNITS
            ? "a number, alone or followed by one of the letters k, K, m, M, g, G, t and T"
            : "a number, alone or followed by a unit such as MB or GB");
    return 0;
}

void job_check_unit(JobReader *reader, TermMeaning term, const char *text, Quantity size) {
    if (term.is_size && quantity_is_small_size(size) && term.unit == QUANTITY_ONE &&
        job_all_of(text, JOB_DIGITS ".") &&
        job_fail(reader, NG_INVALID, "%s for %s has no unit, and would be bytes", job_excerpt(text),
                 job_excerpt(reader->rule)))
        ng_hint(&reader->error, "Write the unit, as in %sM or %sG.", job_excerpt(text),
                job_excerpt(text));
}

Quantity job_term_size(JobReader *reader, TermMeaning term, const char *text, JobUnits units) {
    Quantity size = job_size(reader, text, units, term.unit);
    job_check_unit(reader, term, text, size);
    return size;
}
