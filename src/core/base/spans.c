#include "core/base/spans.h"

#include "core/base/sort.h"

#define MAX_BIN_BITS 11
#define MAX_BINS (1 << MAX_BIN_BITS)
#define INSERTION_MAX 64

static int compare_instants(const void *a, const void *b) {
    return NG_COMPARE(*(const Instant *)a, *(const Instant *)b);
}

void spans_merge(Spans *spans) {
    size_t kept = 1;

    if (spans->count < 2)
        return;
    ng_sort(spans->items, spans->count, sizeof(Span), compare_instants); /* by their first member */
    for (size_t i = 1; i < spans->count; i++) {
        Span *last = &spans->items[kept - 1];
        if (spans->items[i].start <= last->end)
            last->end = NG_MAX(last->end, spans->items[i].end);
        else
            spans->items[kept++] = spans->items[i];
    }
    spans->count = kept;
}

const Span *spans_ending_after(const Spans *spans, Instant instant) {
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].end <= instant)
            low = middle + 1;
        else
            high = middle;
    }
    return low < spans->count ? &spans->items[low] : NULL;
}

void spans_add_clear_starts(Spans *starts, const Spans *blocked, int64_t duration, Span range) {
    Instant from = range.start;

    for (size_t i = 0; i < blocked->count && from < range.end; i++) {
        Span block = blocked->items[i];
        if (block.start > from && block.start - from >= duration)
            spans_add(starts, (Span){from, NG_MIN(block.start - duration + 1, range.end)});
        from = NG_MAX(from, block.end);
    }
    if (from < range.end)
        spans_add(starts, (Span){from, range.end});
}

static size_t bin_of(Instant instant, Instant first, Instant last, int shift) {
    return (size_t)((NG_MIN(instant, last) - first) >> shift);
}

/*
 * Drops the spans that lie wholly where a coarse histogram shows fewer than `depth` of them. That
 * spares most of the sorting, which is most of the cost.
 */
static void drop_shallow(Spans *spans, uint32_t depth, Instant first) {
    const Span *items = spans->items;
    int32_t changes[MAX_BINS + 1];
    uint32_t deep_before[MAX_BINS + 1];
    Instant last = first;
    size_t kept = 0, count = spans->count;

    for (size_t i = 0; i < count; i++)
        last = NG_MAX(last, items[i].start);

    /* There are a few bins for each span. */
    int bits = NG_MIN(64 - __builtin_clzll(count) + 2, MAX_BIN_BITS);
    int shift = NG_MAX(64 - __builtin_clzll((uint64_t)(last - first) | 1) - bits, 0);
    size_t bins = bin_of(last, first, last, shift) + 1;

    memset(changes, 0, (bins + 1) * sizeof(int32_t));
    for (size_t i = 0; i < count; i++) {
        changes[(items[i].start - first) >> shift]++;
        changes[bin_of(items[i].end - 1, first, last, shift) + 1]--;
    }
    uint32_t touching = 0, deep = deep_before[0] = 0;
    for (size_t bin = 0; bin < bins; bin++) {
        touching += (uint32_t)changes[bin];
        deep_before[bin + 1] = deep += touching >= depth;
    }
    for (size_t i = 0; i < count && deep; i++) {
        Span span = items[i];
        spans->items[kept] = span;
        kept += deep_before[bin_of(span.end - 1, first, last, shift) + 1] >
                deep_before[(span.start - first) >> shift];
    }
    spans->count = kept;
}

static void sort_instants(Instant *instants, size_t count) {
    if (count > INSERTION_MAX) {
        ng_sort(instants, count, sizeof(Instant), compare_instants);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        Instant instant = instants[i];
        size_t at = i;

        for (; at > 0 && instants[at - 1] > instant; at--)
            instants[at] = instants[at - 1];
        instants[at] = instant;
    }
}

Spans spans_deep_enough(Spans *spans, uint32_t depth, Span range, bool first_only) {
    Spans deep = {0};

    NG_ASSERT(depth > 0);
    /* From the year 2000 on, the distance between two instants cannot overflow. */
    if (spans->count >= depth && range.start >= 0)
        drop_shallow(spans, depth, range.start);
    size_t count = spans->count;
    if (count < depth)
        return deep;

    Instant *starts = ng_alloc(2 * count * sizeof(Instant)), *ends = starts + count;
    for (size_t i = 0; i < count; i++) {
        starts[i] = spans->items[i].start;
        ends[i] = spans->items[i].end;
    }
    sort_instants(starts, count);
    sort_instants(ends, count);

    /* At start i, i + 1 spans have begun, so `depth` of them last until end i + 1 - depth. */
    for (size_t i = depth - 1; i < count && !(first_only && deep.count); i++) {
        Span span = {starts[i], ends[i + 1 - depth]};
        if (span.start >= span.end)
            continue;
        if (deep.count && span.start <= deep.items[deep.count - 1].end)
            deep.items[deep.count - 1].end = span.end;
        else
            spans_add(&deep, span);
    }
    ng_free(starts);
    return deep;
}

Spans spans_without(const Spans *spans, const Spans *removed) {
    Spans left = {0};

    NG_FOREACH (span, spans->items, spans->count) {
        Instant start = span->start;

        for (const Span *gap = spans_ending_after(removed, start);
             gap && gap < removed->items + removed->count && gap->start < span->end; gap++) {
            if (start < gap->start)
                spans_add(&left, (Span){start, gap->start});
            start = gap->end;
        }
        if (start < span->end)
            spans_add(&left, (Span){start, span->end});
    }
    return left;
}

Spans spans_within(const Spans *spans, const Spans *others) {
    Spans outside = spans_without(spans, others);
    return spans_without(spans, &outside);
}
