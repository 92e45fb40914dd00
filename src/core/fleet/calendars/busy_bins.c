#include "core/fleet/calendars/busy_bins.h"

#define SHARED_BIT ((uint64_t)1 << 63) /* It lies in the last word. */
#define LONGEST_SHIFT 50
#define VOTING_STEPS 64

/* The instant is not before the grid. After the grid, the result is BUSY_BIN_COUNT. */
static int bin_of(BinGrid grid, Instant instant) {
    return (int)NG_MIN(((uint64_t)instant - (uint64_t)grid.start) >> grid.shift, BUSY_BIN_COUNT);
}

/* Clears the bits of the bins that the span touches. */
static void clear_span(BusyBins *bins, BinGrid grid, Span span) {
    if (span.end <= grid.start)
        return;

    int first = bin_of(grid, NG_MAX(span.start, grid.start)), last = bin_of(grid, span.end - 1);
    for (int word = first / 64; word <= last / 64; word++)
        bins->words[word] &= ~(UINT64_MAX << NG_MAX(first - 64 * word, 0) &
                               UINT64_MAX >> NG_MAX(64 * word + 63 - last, 0));
}

BusyBins busy_bins_of(BinGrid grid, const Calendar *calendar) {
    BusyBins bins = {{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}};
    bool is_shared = false;

    clear_span(&bins, grid, (Span){INSTANT_MIN, calendar_step_end(calendar, -1)});
    for (int step = 0; step < calendar->step_count; step++) {
        if (bin_of(grid, NG_MAX(calendar->at[step], grid.start)) == BUSY_BIN_COUNT)
            break;
        if (!calendar->flags[step])
            clear_span(&bins, grid, (Span){calendar->at[step], calendar_step_end(calendar, step)});
        is_shared |= calendar->flags[step] == STEP_RESERVED;
    }
    bins.words[BUSY_BIN_WORDS - 1] &= ~SHARED_BIT;
    bins.words[BUSY_BIN_WORDS - 1] |= is_shared ? SHARED_BIT : 0;
    return bins;
}

void grid_votes_add(GridVotes *votes, const Calendar *calendar, Instant now) {
    int first = calendar_step_at(calendar, now) + 1;

    /* Each step votes for the shortest bins that put it in the grid's first four ninths. */
    for (int step = first; step < NG_MIN(calendar->step_count, first + VOTING_STEPS); step++) {
        uint64_t bin = ((uint64_t)calendar->at[step] - (uint64_t)now) / (BUSY_BIN_COUNT * 4 / 9);

        votes->for_shift[bin ? NG_MIN(64 - __builtin_clzll(bin), LONGEST_SHIFT) : 0]++;
        votes->total++;
    }
}

BinGrid grid_votes_choose(const GridVotes *votes, BinGrid current, Instant now) {
    int shift = 0;

    for (uint32_t below = votes->for_shift[0]; below < votes->total - votes->total / 2;)
        below += votes->for_shift[++shift];

    /* Bins of twice the length will do too, so that the grid does not change back and forth. */
    bool will_do = (current.shift == shift || current.shift == shift + 1) && current.start <= now &&
                   bin_of(current, now) < BUSY_BIN_COUNT / 8;
    if (will_do || !votes->total)
        return current;

    /* It starts a bin early, since a transaction's time may lie a little before the clock. */
    int64_t length = (int64_t)1 << shift, latest = INSTANT_MAX - (BUSY_BIN_COUNT + 1) * length;
    return (BinGrid){NG_MIN(NG_MAX(now, INSTANT_MIN + length) - length, latest), shift};
}

bool busy_count_begin(BusyCount *count, BinGrid grid, Span range, int64_t duration, bool exclusive,
                      uint32_t spare) {
    NG_ASSERT(range.start < range.end && duration > 0);
    if (range.start < grid.start || bin_of(grid, range.start) == BUSY_BIN_COUNT)
        return false;
    count->grid = grid;
    count->range = range;
    count->exclusive = exclusive;
    count->reach = (int)NG_MIN((duration - 1) >> grid.shift, 63);
    memset(&count->barred, 0xFF, sizeof(BusyBins));
    clear_span(&count->barred, grid, range);

    /* Each count starts at the complement of `spare`, so it overflows once it passes that. */
    for (count->digit_count = 0; spare || count->digit_count < 2; spare /= 2) {
        uint64_t bit = (uint64_t)(spare % 2) - 1;

        count->digits[count->digit_count++] = (BusyBins){{bit, bit, bit, bit}};
    }
    return true;
}

/* The words of BusyBins as one operand. Functions take it by address, since its ABI varies. */
typedef uint64_t Bits __attribute__((vector_size(sizeof(BusyBins)), aligned(8), may_alias));

/* The bins in which the node has no room at all. Of one that is shared, that is not known. */
static inline __attribute__((always_inline)) void load_bins(Bits *bits, const BusyBins *node,
                                                            bool exclusive) {
    *bits = *(const Bits *)node & (Bits){UINT64_MAX, UINT64_MAX, UINT64_MAX, ~SHARED_BIT};
    if (!exclusive)
        *bits &= (node->words[BUSY_BIN_WORDS - 1] >> 63) - 1;
}

/* Also sets the bins that lie so far before one that is set. */
static inline __attribute__((always_inline)) void spread_back(Bits *bits, int by) {
    *bits |= *bits >> by | (Bits){(*bits)[1], (*bits)[2], (*bits)[3], 0} << (64 - by);
}

/* Adds two bits to a digit in each place, and leaves the carry in `a`. */
static inline __attribute__((always_inline)) void add_both(Bits *digit, Bits *a, const Bits *b) {
    Bits odd = *a ^ *b;

    *a = (*a & *b) | (*digit & odd);
    *digit ^= odd;
}

/* A carry-save adder takes four nodes at a time, so that only one carry runs through the digits. */
static NG_VECTORIZED void add_fours(BusyCount *count, const BusyBins *const *nodes,
                                    uint32_t node_count) {
    Bits *digits = (Bits *)count->digits, ones = digits[0], twos = digits[1];
    Bits barred = *(Bits *)&count->barred;
    const bool exclusive = count->exclusive;
    const int reach = count->reach, digit_count = count->digit_count;

    for (const BusyBins *const *four = nodes; four < nodes + node_count; four += 4) {
        Bits a, b, c, d;

        load_bins(&a, four[0], exclusive);
        load_bins(&b, four[1], exclusive);
        load_bins(&c, four[2], exclusive);
        load_bins(&d, four[3], exclusive);

        /* Of the bins that a window covers, up to eight are looked at, evenly spaced. */
        for (int left = reach; left > reach / 8; left /= 2) {
            int by = left - left / 2;

            spread_back(&a, by);
            spread_back(&b, by);
            spread_back(&c, by);
            spread_back(&d, by);
        }
        add_both(&ones, &a, &b);
        add_both(&ones, &c, &d);
        add_both(&twos, &a, &c);
        for (int k = 2; k < digit_count; k++)
            add_both(&digits[k], &a, &(Bits){0});
        barred |= a;
    }
    digits[0] = ones;
    digits[1] = twos;
    *(Bits *)&count->barred = barred;
}

void busy_count_add(BusyCount *count, const BusyBins *const *nodes, uint32_t node_count) {
    static const BusyBins idle;
    const BusyBins *rest[] = {&idle, &idle, &idle, &idle};
    uint32_t left = node_count % 4;

    add_fours(count, nodes, node_count - left);
    for (uint32_t i = 0; i < left; i++)
        rest[i] = nodes[node_count - left + i];
    if (left)
        add_fours(count, rest, 4);
}

/* The bit after the last bin stands for all later times here, and no count rules it out. */
Span busy_count_hull(const BusyCount *count) {
    const BinGrid grid = count->grid;
    Span hull = count->range;
    int first = BUSY_BIN_COUNT + 1, last = -1;

    for (int word = 0; word < BUSY_BIN_WORDS; word++) {
        uint64_t open = ~count->barred.words[word];

        if (!open)
            continue;
        first = NG_MIN(first, 64 * word + __builtin_ctzll(open));
        last = 64 * word + 63 - __builtin_clzll(open);
    }
    if (last < 0)
        return (Span){hull.start, hull.start};
    if (first > bin_of(grid, hull.start))
        hull.start = grid.start + ((int64_t)first << grid.shift);
    if (last < bin_of(grid, hull.end - 1))
        hull.end = grid.start + ((int64_t)(last + 1) << grid.shift);
    return hull;
}
