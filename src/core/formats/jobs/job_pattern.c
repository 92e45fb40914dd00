#include "core/formats/jobs/job_pattern.h"

#include <fnmatch.h>

#define MAX_DOTS 4
#define MAX_SPELLINGS 500
#define MAX_SPELLING_BYTES 255

typedef struct JobPattern {
    JobReader *reader;
    const char *property;
    const char *text, *at;
    /* A comma means "and", operators bind from left to right, and there are no wildcards. */
    bool slurm;
    size_t bytes; /* The formulas of its words so far have so many. */
} JobPattern;

const char *job_wildcard_formula(JobReader *reader, const char *property, const char *pattern) {
    NgText like = {0};

    if (!strpbrk(pattern, "*?"))
        return job_one_of(reader, property, job_list_of(pattern));
    if (job_among(property, "arch os") && strcmp(pattern, "*") != 0)
        job_refuse(reader, "Aliases respell this term's values, so a wildcard would miss them.",
                   "Write the values in full, with | between them.");
    for (; *pattern; pattern++) {
        if (strchr("%_\\", *pattern))
            ng_text_append(&like, "\\", 1);
        ng_text_append(&like, *pattern == '*' ? "%" : *pattern == '?' ? "_" : pattern, 1);
    }
    return ng_format("%s like %s", job_quote_term(property), job_quote(like.data));
}

/* Tests what comes before a name's first dot. */
static const char *first_label_formula(JobReader *reader, const char *pattern) {
    const char *formula = job_wildcard_formula(reader, "name", pattern);
    const char *wildcard = strpbrk(pattern, "*?"), *domain = "";

    if (!wildcard)
        return ng_format("(%s or %s)", formula,
                         job_wildcard_formula(reader, "name", ng_format("%s.*", pattern)));
    if (strcmp(wildcard, "*") == 0)
        return formula;

    /* A wildcard cannot reach into the domain if the test accounts for each of the name's dots. */
    for (int dots = 1; dots <= MAX_DOTS; dots++) {
        domain = ng_format("%s.*", domain);
        formula = ng_format(
            "if(%s, %s, %s)", job_wildcard_formula(reader, "name", ng_format("*%s", domain)),
            job_wildcard_formula(reader, "name", ng_format("%s%s", pattern, domain)), formula);
    }
    return formula;
}

static JobList names_with_capitals(JobReader *reader) {
    if (!reader->names_with_capitals) {
        JobList names = job_survey(reader, JOB_NODE_NAMES).values;

        reader->names_with_capitals = NG_NEW(JobList, 1);
        NG_FOREACH (name, names.items, names.count)
            if (strpbrk(*name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
                job_push(reader->names_with_capitals, *name);
    }
    return *reader->names_with_capitals;
}

/* The nodes that a pattern means, but matches neither as it is spelt nor in lower case. */
static JobList hosts_spelt_otherwise(JobReader *reader, const char *host, const char *lower) {
    JobList candidates = names_with_capitals(reader), found = {0};

    NG_FOREACH (name, candidates.items, candidates.count) {
        char *label = ng_copy_text(*name, strcspn(*name, "."));
        char *folded = ng_copy_lower(label, strlen(label));

        ng_check_interrupts();
        if (fnmatch(lower, folded, FNM_NOESCAPE) == 0 && fnmatch(host, label, FNM_NOESCAPE) != 0 &&
            fnmatch(lower, label, FNM_NOESCAPE) != 0)
            job_push(&found, *name);
        ng_free(label);
        ng_free(folded);
    }
    return found;
}

/* Grid Engine compares host names without their domains or their letter case. */
static const char *host_formula(JobReader *reader, const char *pattern) {
    const char *host = ng_copy_text(pattern, strcspn(pattern, ".")), *lower = job_lower(host);

    if (job_all_of(host, JOB_DIGITS) && job_all_of(pattern, JOB_DIGITS ".*?")) /* an IP address */
        return job_wildcard_formula(reader, "name", pattern);

    JobList tests = job_list_of(first_label_formula(reader, host));
    JobList others = hosts_spelt_otherwise(reader, host, lower);
    if (strcmp(lower, host) != 0)
        job_push(&tests, first_label_formula(reader, lower));
    if (others.count)
        job_push(&tests, job_one_of(reader, "name", others));
    return tests.count == 1 ? tests.items[0] : ng_format("(%s)", job_join(tests, " or "));
}

/* Spells out each [...] of a word, as in n[1-3a]. */
static JobList spell_out_classes(JobReader *reader, const char *word) {
    JobList words = job_list_of("");

    for (const char *at = word; *at && job_ok(reader);) {
        size_t plain = strcspn(at, "["), members = strcspn(at + plain, "]");
        const char *class = at + plain + 1, *end = at + plain + members;
        JobList longer = {0};

        if (at[plain] && (!*end || members == 1 || *class == '!' || *class == '^' ||
                          strspn(class, JOB_NAME_BYTES "-") < members - 1)) {
            job_refuse(reader, NULL, "List only letters, digits and their ranges within [ and ].");
            break;
        }
        NG_FOREACH (start, words.items, words.count) {
            if (!at[plain])
                job_push(&longer, ng_format("%s%s", *start, at));
            for (const char *member = class; at[plain] && member < end && job_ok(reader);
                 member++) {
                char first = *member;
                member += member + 2 < end && member[1] == '-' ? 2 : 0;
                for (char c = first; c <= *member; c++)
                    job_push(&longer, ng_format("%s%.*s%c", *start, (int)plain, at, c));
                if (longer.count > MAX_SPELLINGS || strlen(*start) + plain > MAX_SPELLING_BYTES)
                    job_too_many(reader, "names in a pattern's brackets", MAX_SPELLINGS);
            }
        }
        words = longer;
        at = *end ? end + 1 : end;
    }
    return words;
}

static const char *word_formula(const JobPattern *pattern, const char *word) {
    JobReader *reader = pattern->reader;
    JobList words = spell_out_classes(reader, word);

    if (words.count == 0)
        job_bad_value(reader, word, "ranges from low to high, as in [1-4]");
    NG_FOREACH (item, words.items, words.count)
        *item = job_is(pattern->property, "name")
                    ? host_formula(reader, *item)
                    : job_wildcard_formula(reader, pattern->property, *item);
    return words.count == 1 ? words.items[0] : ng_format("(%s)", job_join(words, " or "));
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
    if (pattern->slurm && strpbrk(word, "[]*?"))
        job_refuse(pattern->reader, NULL, "Put brackets and counts only outside all parentheses.");
    if (!length)
        return malformed(pattern);
    const char *formula = word_formula(pattern, word);
    pattern->bytes += strlen(formula);
    if (pattern->bytes > JOB_MAX_RULE_BYTES)
        job_too_many(pattern->reader, "bytes in the formula of a pattern", JOB_MAX_RULE_BYTES);
    return formula;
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
    return read_pattern((JobPattern){reader, "features", text, text, true, 0});
}

const char *job_pattern_formula(JobReader *reader, const char *property, const char *text) {
    return read_pattern((JobPattern){reader, property, text, text, false, 0});
}

static bool is_boolean(JobReader *reader, TermMeaning term, const char *value) {
    return job_among(value, "true false") ||
           (job_among(value, "0 1 t f y n yes no") && (job_fleet_has(reader, term.name, "true") ||
                                                       job_fleet_has(reader, term.name, "false")));
}

const char *job_condition(JobReader *reader, TermMeaning term, const char *value, JobUnits units) {
    const char *name = job_quote_term(term.name);
    Quantity size;
    bool is_number = job_try_size(value, JOB_PBS_UNITS, QUANTITY_ONE, &size);

    if (term.kind == TERM_RESOURCE || (term.kind == TERM_UNDECLARED && is_number))
        return NULL;
    if (is_boolean(reader, term, value)) {
        const char *holds = job_one_of(reader, term.name, job_list_of("true"));
        return job_boolean(reader, value) ? holds : ng_format("not coalesce(%s, 0)", holds);
    }
    if (term.kind == TERM_METRIC) {
        bool less_is_better = strstr(term.name, "load") || strstr(term.name, "_used") ||
                              job_among(term.name, "swap_rate swap_rsvd");
        return ng_format("%s %s %s", name, less_is_better ? "<=" : ">=",
                         job_amount_text(term, job_term_size(reader, term, value, units)));
    }
    if (units == JOB_GRIDENGINE_UNITS)
        return job_pattern_formula(reader, term.name, value);

    /* PBS asks for every member of a list. A value that some node has as it stands is no list. */
    JobList members = strpbrk(value, ",:+") && !job_fleet_has(reader, term.name, value)
                          ? job_split(reader, value, ",:+")
                          : job_list_of(value);
    NG_FOREACH (member, members.items, members.count)
        *member = job_one_of(reader, term.name, job_list_of(*member));
    return job_join(members, " and ");
}
