#include "core/values/rangeset.h"

#include <stdlib.h>

#include "core/base/chars.h"
#include "core/base/text_scan.h"

typedef struct RangeSetReader {
    const char *text;
    TextScan scan;
    const BareNumbers *bare;
    NgError *error;

    /* In thousandths until the step is known, which takes every bound. */
    QuantityRange *ranges;
    int count, capacity;
    bool has_fraction;
} RangeSetReader;

static Quantity round_down(Quantity quantity, Quantity step) {
    Quantity rest = quantity % step;
    return quantity - (rest < 0 ? rest + step : rest);
}

static Quantity round_up(Quantity quantity, Quantity step) {
    return -round_down(-quantity, step);
}

static bool is_delimiter(char c) {
    return c != '\0' && strchr(",[](){}", c) != NULL;
}

static bool skip(RangeSetReader *reader, char wanted) {
    text_skip_space(&reader->scan);
    return text_take(&reader->scan, wanted);
}

static bool malformed(RangeSetReader *reader, const char *detail) {
    reader->error->position = (int)(reader->scan.at - reader->text) + 1;
    reader->error->detail = detail;
    ng_fail(reader->error, NG_SYNTAX, "malformed range set \"%s\"",
            ng_excerpt(reader->text, (size_t)(reader->scan.end - reader->text)));
    return ng_hint(reader->error, "Write a range set like \"[4,16]\" or \"{[2,2],[8,)}\".");
}

/* Up to the next delimiter, without the spaces and quotes around it. */
static Chars read_word(RangeSetReader *reader) {
    const char *start = reader->scan.at;
    while (reader->scan.at < reader->scan.end && !is_delimiter(*reader->scan.at))
        reader->scan.at++;
    Chars word = chars_trim((Chars){start, (size_t)(reader->scan.at - start)});
    if (word.length > 2 && word.text[0] == '"' && chars_take_suffix(&word, "\""))
        return chars_from(word, 1);
    return word;
}

static bool is_unbounded(Chars word, bool upper) {
    return chars_is(word, upper ? "|inf|infinity|+inf|+infinity" : "|-inf|-infinity");
}

static bool read_quantity(RangeSetReader *reader, Chars word, Quantity *result) {
    if (!quantity_parse(word.text, word.length, result, reader->error))
        return false;
    if (reader->bare && !quantity_has_unit(word.text, word.length) &&
        !reader->bare->convert(reader->bare, result, reader->error))
        return false;
    reader->has_fraction |= *result % QUANTITY_ONE != 0;
    return true;
}

static bool add_range(RangeSetReader *reader, QuantityRange range) {
    if (reader->count == RANGESET_MAX_RANGES)
        return ng_fail(reader->error, NG_LIMIT, "a range set cannot have more than %d ranges",
                       RANGESET_MAX_RANGES);
    NG_PUSH(reader->ranges, reader->count, reader->capacity, range);
    return true;
}

static bool read_bounds(RangeSetReader *reader, bool low_open) {
    Chars low = read_word(reader);
    if (!skip(reader, ','))
        return malformed(reader, "A comma must follow the lower bound.");
    Chars high = read_word(reader);
    bool high_open = skip(reader, ')');
    if (!high_open && !skip(reader, ']'))
        return malformed(reader, "A right bracket or parenthesis must follow the upper bound.");

    QuantityRange range = {-QUANTITY_MAX, QUANTITY_MAX};
    bool has_low = !is_unbounded(low, false), has_high = !is_unbounded(high, true);
    if ((has_low && !read_quantity(reader, low, &range.low)) ||
        (has_high && !read_quantity(reader, high, &range.high)))
        return false;
    if (range.low > range.high) {
        ng_fail(reader->error, NG_INVALID, "lower bound %s is above upper bound %s",
                chars_excerpt(low), chars_excerpt(high));
        return ng_hint(reader->error, "Write the smaller bound first.");
    }
    range.low += has_low && low_open;
    range.high -= has_high && high_open;
    return add_range(reader, range);
}

static bool read_range(RangeSetReader *reader) {
    if (skip(reader, '['))
        return read_bounds(reader, false);
    if (skip(reader, '('))
        return read_bounds(reader, true);

    Chars word = read_word(reader);
    Quantity only;
    if (word.length == 0)
        return malformed(reader, "A range or a quantity is missing.");
    return chars_is(word, "empty") ||
           (read_quantity(reader, word, &only) && add_range(reader, (QuantityRange){only, only}));
}

static bool read_set(RangeSetReader *reader) {
    if (!skip(reader, '{'))
        return read_range(reader);
    if (skip(reader, '}'))
        return true;
    do {
        if (!read_range(reader))
            return false;
    } while (skip(reader, ','));
    return skip(reader, '}') || malformed(reader, "A comma or a right brace must follow a range.");
}

static int compare_lows(const void *a, const void *b) {
    return NG_COMPARE(((const QuantityRange *)a)->low, ((const QuantityRange *)b)->low);
}

void rangeset_restrict(RangeSet *set, Quantity least, Quantity step) {
    int kept = 0;
    set->step = NG_MAX(set->step, step);
    for (int i = 0; i < set->count; i++) {
        QuantityRange range = {round_up(NG_MAX(set->ranges[i].low, least), set->step),
                               round_down(set->ranges[i].high, set->step)};
        if (range.low > range.high)
            continue;
        if (kept > 0 && range.low <= set->ranges[kept - 1].high + set->step)
            set->ranges[kept - 1].high = NG_MAX(set->ranges[kept - 1].high, range.high);
        else
            set->ranges[kept++] = range;
    }
    set->count = kept;
}

bool rangeset_parse(const char *text, size_t length, RangeSet *result, NgError *error) {
    return rangeset_parse_in(text, length, NULL, result, error);
}

bool rangeset_parse_in(const char *text, size_t length, const BareNumbers *bare, RangeSet *result,
                       NgError *error) {
    RangeSetReader reader = {
        .text = text, .scan = {text, text + length}, .bare = bare, .error = error};
    if (!read_set(&reader))
        return false;
    text_skip_space(&reader.scan);
    if (text_rest(&reader.scan))
        return malformed(&reader, "There is text after the end of the set.");

    if (reader.count > 1)
        qsort(reader.ranges, (size_t)reader.count, sizeof(QuantityRange), compare_lows);
    *result = (RangeSet){reader.count, reader.ranges, 1};
    rangeset_restrict(result, -QUANTITY_MAX, reader.has_fraction ? 1 : QUANTITY_ONE);
    return true;
}

RangeSet rangeset_of(Quantity only) {
    QuantityRange *range = ng_alloc(sizeof(QuantityRange));
    *range = (QuantityRange){only, only};
    return (RangeSet){1, range, only % QUANTITY_ONE != 0 ? 1 : QUANTITY_ONE};
}

/* "[1,3]" would read back as three members, where "(0.999,3]" has thousandths. */
static bool needs_open_bounds(const RangeSet *set) {
    for (int i = 0; i < set->count; i++)
        if (set->ranges[i].low % QUANTITY_ONE != 0 || set->ranges[i].high % QUANTITY_ONE != 0)
            return false;
    return set->step != QUANTITY_ONE;
}

static void print_member(NgText *out, Quantity member, bool is_size) {
    quantity_print(out, member);
    if (is_size && quantity_is_small_size(member))
        ng_text_append(out, "B", 1);
}

static void print_range(NgText *out, QuantityRange range, bool open, bool is_size) {
    bool has_low = range.low > -QUANTITY_MAX, has_high = range.high < QUANTITY_MAX;
    ng_text_append(out, has_low && !open ? "[" : "(", 1);
    if (has_low)
        print_member(out, range.low - open, is_size);
    ng_text_append(out, ",", 1);
    if (has_high)
        print_member(out, range.high + open, is_size);
    ng_text_append(out, has_high && !open ? "]" : ")", 1);
}

void rangeset_print(NgText *out, const RangeSet *set, bool is_size) {
    if (rangeset_is_single(set)) {
        print_member(out, set->ranges[0].low, is_size);
        return;
    }
    bool open = needs_open_bounds(set);
    if (set->count != 1)
        ng_text_append(out, "{", 1);
    for (int i = 0; i < set->count; i++) {
        if (i > 0)
            ng_text_append(out, ",", 1);
        print_range(out, set->ranges[i], open, is_size);
    }
    if (set->count != 1)
        ng_text_append(out, "}", 1);
}

/* How many ranges lie wholly below the bound. */
static int ranges_below(const RangeSet *set, Quantity bound) {
    int low = 0, high = set->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (set->ranges[middle].high < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool rangeset_at_least(const RangeSet *set, Quantity bound, Quantity *member) {
    int at = ranges_below(set, bound);
    if (at == set->count)
        return false;
    *member = bound <= set->ranges[at].low ? set->ranges[at].low : round_up(bound, set->step);
    return true;
}

bool rangeset_at_most(const RangeSet *set, Quantity bound, Quantity *member) {
    int at = ranges_below(set, bound);
    if (at < set->count && set->ranges[at].low <= bound)
        *member = round_down(bound, set->step);
    else if (at > 0)
        *member = set->ranges[at - 1].high;
    else
        return false;
    return true;
}
