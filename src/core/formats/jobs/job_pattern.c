/* Conditions on a node's terms: feature expressions, patterns and name=value rules. */
#include "core/formats/jobs/job_script.h"

typedef struct JobPattern {
    JobReader *reader;
    const char *property;
    const char *text, *at;
    bool slurm; /* a comma means "and", operators bind left to right, and there are no wildcards */
} JobPattern;

const char *job_wildcard_formula(JobReader *reader, const char *property, const char *pattern) {
    NgText like = {0};

    if (!strpbrk(pattern, "*?"))
        return job_one_of(reader, property, job_list_of(pattern));
    if (job_among(property, "arch os") && strcmp(pattern, "*") != 0)
        job_refuse(reader, "Aliases respell this term's values, so a wildcard would miss them.");
    for (; *pattern; pattern++) {
        if (strchr("%_\\", *pattern))
            ng_text_append(&like, "\\", 1);
        ng_text_append(&like, *pattern == '*' ? "%" : *pattern == '?' ? "_" : pattern, 1);
    }
    return ng_format("%s like %s", job_quote_term(property), job_quote(like.data));
}

static bool take(JobPattern *pattern, char wanted) {
    pattern->at += strspn(pattern->at, " ");
    if (*pattern->at != wanted || !job_ok(pattern->reader))
        return false;
    pattern->at++;
    return true;
}

static const char *malformed(JobPattern *pattern) {
    job_bad_value(pattern->reader, pattern->text, "names joined by & and |, with parentheses");
    return "";
}

static const char *read_alternatives(JobPattern *pattern, int depth);

static const char *read_operand(JobPattern *pattern, int depth) {
    if (depth > JOB_MAX_NESTING)
        job_too_many(pattern->reader, "levels of nesting", JOB_MAX_NESTING);

    /* A node that lacks the property does not have the value either. */
    if (take(pattern, '!'))
        return ng_format("not coalesce(%s, 0)", read_operand(pattern, depth + 1));
    if (take(pattern, '(')) {
        const char *inner = read_alternatives(pattern, depth + 1);
        return take(pattern, ')') ? ng_format("(%s)", inner) : malformed(pattern);
    }
    size_t length = strcspn(pattern->at, "&|()!, ");
    const char *word = ng_copy_text(pattern->at, length);
    pattern->at += length;
    if (strpbrk(word, pattern->slurm ? "[]*?" : "[]"))
        job_refuse(pattern->reader, "Brackets or counts cannot be expressed in this place.");
    return length ? job_wildcard_formula(pattern->reader, pattern->property, word)
                  : malformed(pattern);
}

static const char *read_alternatives(JobPattern *pattern, int depth) {
    NgText out = {0};
    bool has_or = false;

    for (;;) {
        ng_check_interrupts();
        ng_text_printf(&out, "%s", read_operand(pattern, depth));
        bool is_or = take(pattern, '|');
        if (!is_or && !take(pattern, '&') && !(pattern->slurm && take(pattern, ',')))
            return out.data;
        if (!is_or && has_or && pattern->slurm) {
            const char *left = out.data;
            out = (NgText){0};
            ng_text_printf(&out, "(%s)", left);
            depth++;
        }
        has_or = is_or;
        ng_text_printf(&out, is_or ? " or " : " and ");
    }
}

static const char *read_pattern(JobPattern pattern) {
    const char *formula = read_alternatives(&pattern, 0);
    return *pattern.at ? malformed(&pattern) : formula;
}

const char *job_features_formula(JobReader *reader, const char *text) {
    return read_pattern((JobPattern){reader, "features", text, text, true});
}

const char *job_pattern_formula(JobReader *reader, const char *property, const char *text) {
    return read_pattern((JobPattern){reader, property, text, text, false});
}

const char *job_condition(JobReader *reader, TermMeaning term, const char *value, JobUnits units) {
    const char *name = job_quote_term(term.name);
    Quantity size;
    bool is_number = job_try_size(value, JOB_PBS_UNITS, QUANTITY_ONE, &size);

    if (term.kind == TERM_RESOURCE || (term.kind == TERM_UNDECLARED && is_number))
        return NULL;
    if (term.kind == TERM_METRIC && !job_among(value, "true false")) {
        bool less_is_better = strstr(term.name, "load") || strstr(term.name, "_used");
        return ng_format("%s %s %s", name, less_is_better ? "<=" : ">=",
                         job_amount_text(term, job_term_size(reader, term, value, units)));
    }
    if (job_is(value, "false"))
        return ng_format("not coalesce(%s, 0)", job_one_of(reader, term.name, job_list_of("true")));
    if (units == JOB_GRIDENGINE_UNITS)
        return job_pattern_formula(reader, term.name, value);
    return job_one_of(reader, term.name, job_split(reader, value, ","));
}
