#include "workflow/cycle/job_order.h"

#include <math.h>

#include "common/hashfn.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "pg/run_as.h"
#include "workflow/cycle/faded_usage.h"
#include "workflow/cycle/fair_share.h"
#include "workflow/dags/job_request.h"
#include "workflow/cycle/number_formula.h"

#define JOB_PRIORITY "nodegroup.job_priority"

typedef enum PriorityTerm {
    PRIORITY_FAIR_SHARE,
    PRIORITY_EFFECTIVE,
    PRIORITY_AGE,
    PRIORITY_TERMS,
} PriorityTerm;

static const char *const term_names[] = {"fair_share", "priority", "age", NULL};
static char *priority_text;

typedef struct ScoredJob {
    QueuedJob *job;
    double score;
    Instant promised; /* The start for which it has displaced others, or else INSTANT_MAX. */
    bool comes_last;
} ScoredJob;

/* One owner's jobs. Those from `next` on are in their order under that fair share. */
typedef struct OwnerQueue {
    size_t count, capacity, next;
    ScoredJob *jobs;
    double fair_share;
} OwnerQueue;

struct JobOrder {
    NumberFormula formula;
    double *terms[PRIORITY_TERMS]; /* Each points into the formula's values, or at `unread`. */
    double unread;
    bool reads_job;
    Instant now;
    FairShares *shares; /* NULL if they can make no difference. */
    int owner_count, owner_capacity, last_owner;
    OwnerQueue *owners;
};

static bool check_priority(char **text, void **extra, GucSource source) {
    GUC_check_errhint("It may read the numbers fair_share, priority and age.");
    return number_formula_check(*text, term_names);
}

void job_order_define_settings(void) {
    DefineCustomStringVariable(JOB_PRIORITY, "The formula that orders jobs, highest first.", NULL,
                               &priority_text, "fair_share", PGC_USERSET, 0, check_priority, NULL,
                               NULL);
    faded_usage_define_settings();
}

/* The job that goes first is the lesser. */
static int compare_jobs(const void *left, const void *right) {
    const ScoredJob *a = left, *b = right;

    if (a->promised != b->promised)
        return NG_COMPARE(a->promised, b->promised);
    if (a->comes_last != b->comes_last)
        return NG_COMPARE(a->comes_last, b->comes_last);
    if (a->score != b->score)
        return NG_COMPARE(b->score, a->score);
    if (a->job->priority != b->job->priority)
        return NG_COMPARE(b->job->priority, a->job->priority);
    return NG_COMPARE(a->job->stored.id, b->job->stored.id);
}

/* A job for which the formula is NULL goes last. */
static void score(JobOrder *order, const OwnerQueue *owner, ScoredJob *scored) {
    *order->terms[PRIORITY_FAIR_SHARE] = owner->fair_share;
    *order->terms[PRIORITY_EFFECTIVE] = (double)scored->job->priority;
    *order->terms[PRIORITY_AGE] =
        ((double)order->now - (double)scored->job->stored.submitted_at) / USECS_PER_SEC;
    scored->score = number_formula_value(&order->formula);
    scored->score = isnan(scored->score) ? -INFINITY : scored->score;
}

static void sort_rest(JobOrder *order, OwnerQueue *owner) {
    for (size_t i = owner->next; i < owner->count; i++)
        score(order, owner, &owner->jobs[i]);
    ng_sort(&owner->jobs[owner->next], owner->count - owner->next, sizeof(ScoredJob), compare_jobs);
}

static void bind_terms(JobOrder *order) {
    for (PriorityTerm term = 0; term < PRIORITY_TERMS; term++) {
        order->terms[term] = &order->unread;
        for (int i = 0; i < order->formula.term_count; i++)
            if (strcmp(formula_term(order->formula.compiled, i)->name, term_names[term]) == 0)
                order->terms[term] = &order->formula.values[i];
        order->reads_job |= term != PRIORITY_FAIR_SHARE && order->terms[term] != &order->unread;
    }
}

static bool has_key(const QueuedJob *job, RequestKey key) {
    return job->stored.request && job_request_has((Jsonb *)job->stored.request, key);
}

static Instant promised_start(const QueuedJob *job, const Plans *plans) {
    const WholeBooking *plan =
        queue_has_displaced(job) ? plans_find(plans, job->stored.reservation) : NULL;

    return plan ? plan->reservation.during.start : INSTANT_MAX;
}

JobOrder *job_order_create(const List *ready, const Plans *plans, const char *runner) {
    JobOrder *order = palloc(sizeof(JobOrder));
    NameTable names = {0};
    bool some_preempt = false;
    ListCell *cell;

    *order = (JobOrder){.formula = number_formula(priority_text, JOB_PRIORITY), .now = clock_now()};
    bind_terms(order);
    foreach (cell, ready)
        some_preempt = some_preempt || has_key(lfirst(cell), KEY_PREEMPT);
    foreach (cell, ready) {
        QueuedJob *job = lfirst(cell);
        const char *name = job->owner ? job->owner : runner;
        int number = name_table_intern(&names, name, strlen(name));

        if (!order->owners || number == order->owner_count)
            NG_PUSH(order->owners, order->owner_count, order->owner_capacity, (OwnerQueue){0});

        OwnerQueue *owner = &order->owners[number];
        ScoredJob scored = {job, .promised = promised_start(job, plans),
                            .comes_last = some_preempt && has_key(job, KEY_PREEMPTIBLE)};
        NG_PUSH(owner->jobs, owner->count, owner->capacity, scored);
    }

    if (order->terms[PRIORITY_FAIR_SHARE] != &order->unread &&
        order->owner_count > (order->reads_job ? 0 : 1)) {
        RunAs before = run_as_owner();
        order->shares = fair_shares_read(&names, true);
        run_as_end(before);
    }
    for (int i = 0; i < order->owner_count; i++) {
        order->owners[i].fair_share = order->shares ? fair_shares_factor(order->shares, i) : 1;
        sort_rest(order, &order->owners[i]);
    }
    return order;
}

QueuedJob *job_order_next(JobOrder *order) {
    OwnerQueue *best = NULL;

    NG_FOREACH (owner, order->owners, order->owner_count)
        if (owner->next < owner->count &&
            (!best || compare_jobs(&owner->jobs[owner->next], &best->jobs[best->next]) < 0))
            best = owner;
    if (!best)
        return NULL;
    order->last_owner = (int)(best - order->owners);
    if (++best->next < best->count)
        score(order, best, &best->jobs[best->next]);
    return best->jobs[best->next - 1].job;
}

uint64 job_order_hash(JobOrder *order, uint64 seed) {
    for (const QueuedJob *job; (job = job_order_next(order));)
        seed = hash_bytes_extended((const unsigned char *)&job->stored.id, sizeof(int64), seed);
    NG_FOREACH (owner, order->owners, order->owner_count)
        owner->next = 0;
    return seed;
}

/* Unless the formula reads a job's own numbers, an owner's jobs keep their order. */
void job_order_charge(JobOrder *order, const Allocations *rows) {
    if (!order->shares || !rows->count)
        return;
    fair_shares_charge(order->shares, order->last_owner, rows);
    for (int i = 0; i < order->owner_count; i++) {
        OwnerQueue *owner = &order->owners[i];
        double fair_share = fair_shares_factor(order->shares, i);

        if (owner->next == owner->count || owner->fair_share == fair_share)
            continue;
        owner->fair_share = fair_share;
        if (order->reads_job)
            sort_rest(order, owner);
        else
            score(order, owner, &owner->jobs[owner->next]);
    }
}
