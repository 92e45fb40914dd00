/* Whether a limit or a pool is what refuses a request, and which. */
#include "explain/explain_report.h"

#include "explain/explain.h"
#include "placement/choice/metering.h"

typedef struct ExcessSearch {
    const Answer *answer;
    CapExcess excess;
} ExcessSearch;

static void check_answer(Search *search, void *state) {
    ExcessSearch *found = state;

    search->windows = found->answer->windows;
    if (search->allowance)
        found->excess = metering_check(metering_begin(search), &found->answer->found.placement);
}

/* Finds a placement that heeds fewer caps, and returns how it exceeds those of the question. */
static CapExcess excess_without(Question question, CapsHeeded heeds, int *choice) {
    Question freer = question;

    freer.applicant.heeds = heeds;
    freer.wanted = WANT_PLACEMENT;

    Answer answer = place_request(&freer);
    ExcessSearch found = {&answer};
    if (answer.verdict != VERDICT_FITS)
        return found.excess;
    place_with_search(&question, answer.choice, check_answer, &found);
    *choice = found.excess.cap ? answer.choice : *choice;
    return found.excess;
}

void explain_find_cap(Explanation *explanation) {
    Question question = *explanation->question;
    const Caps *caps = caps_read();

    if (!caps)
        return;
    if (!explanation->impossible && !caps->items[caps->count - 1]->is_pool)
        explanation->excess = excess_without(question, HEED_POOLS, &explanation->choice);
    if (explanation->excess.cap || !caps->items[0]->is_pool)
        return;
    question.applicant.heeds = HEED_POOLS;
    question.scenario.idle = explanation->impossible;
    explanation->excess = excess_without(question, HEED_NO_CAPS, &explanation->choice);
}

CapExcess explain_limit_excess(const Question *question) {
    int choice = 0;

    return caps_read() ? excess_without(*question, HEED_POOLS, &choice) : (CapExcess){0};
}

static void put_amount(ExplainRow *row, const char *key, const Quota *quota, Quantity amount) {
    NgText text = {0};

    quantity_print_plain(&text, quota_amount(quota, amount));
    explain_put_json(row, key, text.data);
}

ExplainRow *explain_cap_row(const CapExcess *excess) {
    static const char *const bar_columns[] = {
        [BAR_NODES] = "at_once", [BAR_DURATION] = "max_duration", [BAR_AHEAD] = "max_ahead"};
    const Quota *quota = excess->quota;

    if (!excess->cap)
        return NULL;

    ExplainRow *row =
        explain_row(excess->cap->is_pool ? "pool" : "limit", NO_COUNT, cap_excess_text(excess));
    explain_put_text(row, "name", excess->cap->name);
    explain_put_text(row, "column",
                     excess->bar                       ? bar_columns[excess->bar]
                     : excess->cap->is_pool            ? "capacity"
                     : quota->period == PERIOD_INSTANT ? "at_once"
                                                       : "hours");
    if (excess->bar)
        return row;
    explain_put_text(row, "term", quota->term);
    put_amount(row, "allowed", quota, quota->most);
    put_amount(row, "used", quota, excess->used);
    put_amount(row, "wanted", quota, excess->wanted);
    if (excess->period.start != INSTANT_MIN)
        explain_put_time(row, "start", excess->period.start);
    return row;
}
