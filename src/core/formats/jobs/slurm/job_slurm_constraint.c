/* The brackets and counts of Slurm's feature expressions. */
#include "core/formats/jobs/slurm/job_slurm.h"

/* At the separators that no parenthesis or bracket encloses. */
static JobList split_outer(const char *text, const char *separators) {
    JobList items = {0};
    int depth = 0;

    for (const char *at = text;; at++) {
        if (!*at || (depth == 0 && strchr(separators, *at))) {
            job_push(&items, job_trim(text, (size_t)(at - text)));
            text = at + 1;
        }
        if (!*at)
            return items;
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    }
}

/* "a*2" */
static void add_counted(JobReader *reader, SlurmSubsets *subsets, const char *text) {
    const char *count, *features = job_cut(text, '*', &count);
    SlurmSubset subset = {job_count(reader, count ? count : text, 1),
                          job_features_formula(reader, features), NULL};
    if (subsets->count == JOB_MAX_CHOICES)
        job_too_many(reader, "counted features", JOB_MAX_CHOICES);
    NG_PUSH(subsets->items, subsets->count, subsets->capacity, subset);
}

/* "[a|b]" lets every node have a, or else every node have b. */
static JobList read_constraint(JobReader *reader, const char *text, SlurmChoice *common) {
    JobList terms = strpbrk(text, "[*") ? split_outer(text, "&,") : job_list_of(text);
    JobList alternatives = {0};

    if (strpbrk(text, "[*") && split_outer(text, "|").count > 1)
        job_refuse(reader, NULL, "Join brackets and counts to other features only by &.");
    for (int i = 0; i < terms.count && job_ok(reader); i++) {
        const char *term = terms.items[i];
        size_t length = strlen(term);
        bool bracketed = length > 2 && term[0] == '[' && term[length - 1] == ']';
        const char *inner = bracketed ? ng_copy_text(term + 1, length - 2) : term;

        if (strchr(inner, '*')) {
            if (!bracketed && common->subsets.count > 0)
                job_refuse(reader, NULL, "Put all the counts in one pair of brackets.");
            JobList counted = split_outer(inner, "&,");
            for (int k = 0; k < counted.count && job_ok(reader); k++)
                add_counted(reader, &common->subsets, counted.items[k]);
        } else if (bracketed && alternatives.count == 0) {
            alternatives = split_outer(inner, "|");
        } else {
            job_push(&common->filters, job_features_formula(reader, term));
        }
    }
    return alternatives;
}

static void add_choices(const SlurmJob *job, SlurmOption option, SlurmChoices *choices) {
    const char *text = slurm_job_option(job, option);
    SlurmChoice common = {.subsets.option = option};
    JobList alternatives =
        text && *text ? read_constraint(job->reader, text, &common) : (JobList){0};

    if (alternatives.count > JOB_MAX_CHOICES)
        job_too_many(job->reader, "alternatives", JOB_MAX_CHOICES);
    for (int i = 0; i < NG_MAX(alternatives.count, 1) && job_ok(job->reader); i++) {
        SlurmChoice choice = {.subsets = common.subsets, .is_preferred = option == SLURM_PREFER};
        if (common.filters.count)
            job_push(&choice.filters, common.filters.count == 1
                                          ? common.filters.items[0]
                                          : ng_format("(%s)", job_join(common.filters, ") and (")));
        if (alternatives.count)
            job_push(&choice.filters, job_features_formula(job->reader, alternatives.items[i]));
        NG_PUSH(choices->items, choices->count, choices->capacity, choice);
    }
}

SlurmChoices slurm_job_choices(const SlurmJob *job) {
    SlurmChoices choices = {0};

    if (slurm_job_option(job, SLURM_PREFER))
        add_choices(job, SLURM_PREFER, &choices);
    add_choices(job, SLURM_CONSTRAINT, &choices);
    return choices;
}
