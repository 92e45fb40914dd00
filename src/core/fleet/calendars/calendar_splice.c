#include "core/fleet/calendars/calendar_splice.h"

/* Some steps of a calendar. The first may be -1, and begins at `start` instead of its own time. */
typedef struct StepRun {
    const Calendar *from;
    int first, count;
    Instant start;
} StepRun;

static int flags_of(const Calendar *calendar, int step) {
    return step < 0 ? 0 : calendar->flags[step];
}

/* Whether the two steps use the same amount of each term that `a` has. */
static bool amounts_agree(const Calendar *a, int step_a, const Calendar *b, int step_b) {
    for (int i = 0; i < a->term_count; i++)
        if (calendar_used(a, step_a, i) != calendar_used(b, step_b, calendar_term(b, a->terms[i])))
            return false;
    return true;
}

static bool steps_equal(const Calendar *a, int step_a, const Calendar *b, int step_b) {
    return flags_of(a, step_a) == flags_of(b, step_b) && amounts_agree(a, step_a, b, step_b) &&
           amounts_agree(b, step_b, a, step_a);
}

/* Adds the steps that are in force within the span, but none that repeats the one before it. */
static void add_run(StepRun *runs, int *count, const Calendar *from, Span span) {
    if (span.start >= span.end)
        return;

    int first = calendar_step_at(from, span.start), last = calendar_step_at(from, span.end - 1);
    const StepRun *before = *count ? &runs[*count - 1] : NULL;

    if (steps_equal(from, first, before ? before->from : from,
                    before ? before->first + before->count - 1 : -1))
        span.start = ++first <= last ? from->at[first] : 0;
    if (first <= last)
        runs[(*count)++] = (StepRun){from, first, last - first + 1, span.start};
}

static void write_run(const Calendar *to, int place, StepRun run) {
    const Calendar *from = run.from;
    size_t width = (size_t)to->term_count;
    int skipped = run.first < 0; /* The bytes start zeroed, as step -1 is. */
    size_t first = skipped ? 0 : (size_t)run.first, count = (size_t)run.count - (size_t)skipped;
    Quantity *used = (Quantity *)to->used + (size_t)(place + skipped) * width;

    if (count) {
        memcpy((Instant *)to->at + place + skipped, from->at + first, count * sizeof(Instant));
        memcpy((uint8_t *)to->flags + place + skipped, from->flags + first, count);
    }
    ((Instant *)to->at)[place] = run.start;
    for (int term = 0; term < from->term_count; term++) {
        size_t column = (size_t)calendar_term(to, from->terms[term]);

        for (size_t i = 0; i < count; i++)
            used[i * width + column] =
                from->used[(first + i) * (size_t)from->term_count + (size_t)term];
    }
}

/* A calendar's loads or its holds. Both are records of this size that begin with their span. */
typedef struct SpanRecord {
    Span during;
    uint64_t rest;
} SpanRecord;

_Static_assert(sizeof(CalendarLoad) == sizeof(SpanRecord) &&
                   sizeof(CalendarHold) == sizeof(SpanRecord),
               "loads and holds are merged alike");

typedef struct RecordMerge {
    const SpanRecord *old, *patch;
    int old_count, patch_count;
} RecordMerge;

/* The patch may have a load that lies outside the stretch, if its turnaround lies within. */
static bool lies_in(const SpanRecord *record, Span stretch) {
    return record->during.end > stretch.start && record->during.start < stretch.end;
}

static bool is_kept(const SpanRecord *old, Span stretch, Instant cutoff) {
    return old->during.end > cutoff && !lies_in(old, stretch);
}

static int count_records(RecordMerge merge, Span stretch, Instant cutoff) {
    int count = 0;

    for (int i = 0; i < merge.patch_count; i++)
        count += lies_in(&merge.patch[i], stretch);
    for (int i = 0; i < merge.old_count; i++)
        count += is_kept(&merge.old[i], stretch, cutoff);
    return count;
}

/* They stay in the order of their ends, in which a whole calendar is read. */
static void write_records(SpanRecord *to, RecordMerge merge, Span stretch, Instant cutoff) {
    int next = 0;

    NG_FOREACH (old, merge.old, merge.old_count) {
        for (; next < merge.patch_count && merge.patch[next].during.end < old->during.end; next++)
            if (lies_in(&merge.patch[next], stretch))
                *to++ = merge.patch[next];
        if (is_kept(old, stretch, cutoff))
            *to++ = *old;
    }
    for (; next < merge.patch_count; next++)
        if (lies_in(&merge.patch[next], stretch))
            *to++ = merge.patch[next];
}

void *calendar_splice(const Calendar *old, const Calendar *patch, Span stretch, Instant cutoff,
                      size_t *size) {
    RecordMerge loads = {(const SpanRecord *)old->loads, (const SpanRecord *)patch->loads,
                         old->load_count, patch->load_count};
    RecordMerge holds = {(const SpanRecord *)old->holds, (const SpanRecord *)patch->holds,
                         old->hold_count, patch->hold_count};
    Calendar calendar = {.term_count = calendar_join_terms(old, patch, NULL),
                         .load_count = count_records(loads, stretch, cutoff),
                         .hold_count = count_records(holds, stretch, cutoff)};
    StepRun runs[3];
    int run_count = 0;

    NG_ASSERT(cutoff <= stretch.start && stretch.start < stretch.end);
    add_run(runs, &run_count, old, (Span){cutoff, stretch.start});
    add_run(runs, &run_count, patch, stretch);
    add_run(runs, &run_count, old, (Span){stretch.end, INSTANT_MAX});
    NG_FOREACH (run, runs, run_count)
        calendar.step_count += run->count;
    if (!calendar.step_count)
        return NULL;

    void *bytes = calendar_allocate(&calendar, size);
    calendar_join_terms(old, patch, (Ref *)calendar.terms);
    for (int i = 0, place = 0; i < run_count; place += runs[i++].count)
        write_run(&calendar, place, runs[i]);
    write_records((SpanRecord *)calendar.loads, loads, stretch, cutoff);
    write_records((SpanRecord *)calendar.holds, holds, stretch, cutoff);
    return bytes;
}
