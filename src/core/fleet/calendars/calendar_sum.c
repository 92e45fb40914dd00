#include "core/fleet/calendars/calendar_sum.h"

/* Adds what one calendar has in a step to the last step of the sum. */
static void add_step(const Calendar *sum, const Calendar *from, int step) {
    size_t last = (size_t)sum->step_count - 1;
    Quantity *used = (Quantity *)sum->used + last * (size_t)sum->term_count;

    if (step < 0)
        return;
    ((uint8_t *)sum->flags)[last] |= from->flags[step];
    for (int term = 0; term < from->term_count; term++)
        used[calendar_term(sum, from->terms[term])] += calendar_used(from, step, term);
}

static bool repeats_last_step(const Calendar *sum) {
    size_t last = (size_t)sum->step_count - 1, width = (size_t)sum->term_count;

    return last && sum->flags[last] == sum->flags[last - 1] &&
           memcmp(&sum->used[last * width], &sum->used[(last - 1) * width],
                  width * sizeof(Quantity)) == 0;
}

/* Fills a calendar that has room for the steps of both, and lowers its count to what is needed. */
static void merge_steps(Calendar *sum, const Calendar *a, const Calendar *b) {
    size_t width = (size_t)sum->term_count;
    int in_a = -1, in_b = -1;

    sum->step_count = 0;
    for (;;) {
        Instant end_a = calendar_step_end(a, in_a), end_b = calendar_step_end(b, in_b);
        Instant next = NG_MIN(end_a, end_b);
        size_t step = (size_t)sum->step_count;

        if (next == INSTANT_MAX)
            return;
        in_a += end_a == next;
        in_b += end_b == next;
        ((Instant *)sum->at)[step] = next;
        ((uint8_t *)sum->flags)[step] = 0;
        memset((Quantity *)sum->used + step * width, 0, width * sizeof(Quantity));
        sum->step_count++;
        add_step(sum, a, in_a);
        add_step(sum, b, in_b);
        sum->step_count -= repeats_last_step(sum);
    }
}

static void concatenate(const void *to, const void *first, size_t first_size, const void *second,
                        size_t second_size) {
    if (first_size)
        memcpy((char *)to, first, first_size);
    if (second_size)
        memcpy((char *)to + first_size, second, second_size);
}

void *calendar_sum(const Calendar *a, const Calendar *b, size_t *size) {
    Calendar roomy = {.step_count = a->step_count + b->step_count,
                      .term_count = calendar_join_terms(a, b, NULL)};
    void *scratch = calendar_allocate(&roomy, size);

    calendar_join_terms(a, b, (Ref *)roomy.terms);
    merge_steps(&roomy, a, b);

    Calendar sum = {.step_count = roomy.step_count,
                    .term_count = roomy.term_count,
                    .load_count = a->load_count + b->load_count,
                    .hold_count = a->hold_count + b->hold_count};
    size_t steps = (size_t)sum.step_count, terms = (size_t)sum.term_count;
    void *bytes = calendar_allocate(&sum, size);

    memcpy((void *)sum.at, roomy.at, steps * sizeof(Instant));
    memcpy((void *)sum.flags, roomy.flags, steps);
    memcpy((void *)sum.terms, roomy.terms, terms * sizeof(Ref));
    memcpy((void *)sum.used, roomy.used, steps * terms * sizeof(Quantity));
    concatenate(sum.loads, a->loads, (size_t)a->load_count * sizeof(CalendarLoad), b->loads,
                (size_t)b->load_count * sizeof(CalendarLoad));
    concatenate(sum.holds, a->holds, (size_t)a->hold_count * sizeof(CalendarHold), b->holds,
                (size_t)b->hold_count * sizeof(CalendarHold));
    ng_free(scratch);
    return bytes;
}
