#include "core/values/hostlist.h"

#include "core/base/text_scan.h"

#define SYNTAX_HINT                                                                                \
    "Write ranges as in n[01-16,20]. Put a name with brackets, commas or spaces in double quotes."

typedef struct NumberRange {
    uint64_t low, high;
    int width;
} NumberRange;

/* Literal text, then a bracket unless it has no ranges. */
typedef struct HostPiece {
    const char *literal;
    size_t length;
    size_t first_range, range_count;
    size_t range; /* the range and number being written */
    uint64_t number;
} HostPiece;

/* One item of the list at a time, such as r[1-2]n[1-4]-ib. */
typedef struct HostPattern {
    const char *start;
    HostPiece *pieces;
    size_t piece_count, piece_capacity;
    NumberRange *ranges;
    size_t range_count, range_capacity;
    uint64_t hosts;
    uint64_t name_bytes; /* of its longest name, with the NUL */
} HostPattern;

bool hostlist_check_size(uint64_t hosts, uint64_t bytes, NgError *error) {
    if (hosts > HOSTLIST_MAX_HOSTS)
        return ng_fail(error, NG_LIMIT, "hostlist has more than %d hosts", HOSTLIST_MAX_HOSTS);
    if (bytes > HOSTLIST_MAX_BYTES)
        return ng_fail(error, NG_LIMIT, "hostlist has more than %d MiB of names",
                       HOSTLIST_MAX_BYTES >> 20);
    return true;
}

static bool is_separator(char c) {
    return c == ',' || text_is_space(c);
}

static bool at_item_end(const TextScan *scan) {
    return !text_rest(scan) || is_separator(*scan->at);
}

static bool fail_syntax(const TextScan *scan, const HostPattern *pattern, const char *cause,
                        NgError *error) {
    TextScan rest = *scan;
    while (!at_item_end(&rest))
        rest.at++;
    ng_fail(error, NG_SYNTAX, "invalid hostlist \"%s\": %s",
            ng_excerpt(pattern->start, (size_t)(rest.at - pattern->start)), cause);
    return ng_hint(error, SYNTAX_HINT);
}

static bool take_number(TextScan *scan, const HostPattern *pattern, uint64_t *number, int *digits,
                        NgError *error) {
    text_skip_space(scan);
    *number = 0;
    for (*digits = 0; text_rest(scan) && text_is_digit(*scan->at); scan->at++) {
        if (++*digits > HOSTLIST_MAX_DIGITS)
            return ng_fail(error, NG_LIMIT, "a number in a hostlist has more than %d digits",
                           HOSTLIST_MAX_DIGITS);
        *number = *number * 10 + (uint64_t)(*scan->at - '0');
    }
    if (*digits == 0)
        return fail_syntax(scan, pattern, "expected a number in the brackets", error);
    text_skip_space(scan);
    return true;
}

static bool take_bracket(TextScan *scan, HostPattern *pattern, NgError *error) {
    uint64_t numbers = 0;
    int widest = 0;

    do {
        NumberRange range;
        int high_digits = 0;
        if (!take_number(scan, pattern, &range.low, &range.width, error))
            return false;
        range.high = range.low;
        if (text_take(scan, '-') && !take_number(scan, pattern, &range.high, &high_digits, error))
            return false;
        if (range.high < range.low)
            return fail_syntax(scan, pattern, "a range runs backwards", error);
        numbers += range.high - range.low + 1;
        if (!hostlist_check_size(numbers, 0, error))
            return false;
        widest = NG_MAX(widest, NG_MAX(range.width, high_digits));
        NG_PUSH(pattern->ranges, pattern->range_count, pattern->range_capacity, range);
    } while (text_take(scan, ','));
    if (!text_take(scan, ']'))
        return fail_syntax(scan, pattern, "expected \"]\"", error);
    pattern->hosts *= numbers;
    pattern->name_bytes += (uint64_t)widest;
    return true;
}

static void add_piece(HostPattern *pattern, const char *literal, size_t length,
                      size_t first_range) {
    NG_PUSH(pattern->pieces, pattern->piece_count, pattern->piece_capacity,
            (HostPiece){.literal = literal,
                        .length = length,
                        .first_range = first_range,
                        .range_count = pattern->range_count - first_range});
    pattern->name_bytes += length;
}

static bool take_quoted_name(TextScan *scan, HostPattern *pattern, NgError *error) {
    const char *name = text_take_quoted(scan);
    if (!name)
        return fail_syntax(scan, pattern, "a quote is not closed", error);
    if (!at_item_end(scan))
        return fail_syntax(scan, pattern, "quotes must enclose a whole name", error);
    add_piece(pattern, name, strlen(name), 0);
    return true;
}

static bool take_pattern(TextScan *scan, HostPattern *pattern, NgError *error) {
    pattern->start = scan->at;
    pattern->piece_count = pattern->range_count = 0;
    pattern->hosts = pattern->name_bytes = 1;
    if (text_take(scan, '"'))
        return take_quoted_name(scan, pattern, error);
    while (!at_item_end(scan)) {
        const char *literal = scan->at;
        size_t first_range = pattern->range_count;
        for (; !at_item_end(scan) && *scan->at != '['; scan->at++) {
            if (*scan->at == ']')
                return fail_syntax(scan, pattern, "\"]\" has no \"[\"", error);
            if (*scan->at == '"')
                return fail_syntax(scan, pattern, "quotes must enclose a whole name", error);
        }
        size_t length = (size_t)(scan->at - literal);
        if (text_take(scan, '[') && !take_bracket(scan, pattern, error))
            return false;
        add_piece(pattern, literal, length, first_range);
        if (!hostlist_check_size(pattern->hosts, 0, error))
            return false;
        if (pattern->piece_count > HOSTLIST_MAX_BRACKETS && first_range < pattern->range_count)
            return ng_fail(error, NG_LIMIT, "a name in a hostlist has more than %d brackets",
                           HOSTLIST_MAX_BRACKETS);
    }
    return true;
}

static bool more_items(TextScan *scan) {
    ng_check_interrupts();
    while (text_rest(scan) && is_separator(*scan->at))
        scan->at++;
    return text_rest(scan) > 0;
}

static char *write_number(char *to, uint64_t number, int width) {
    int digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    digits = NG_MAX(digits, width);
    for (int i = digits - 1; i >= 0; i--, number /= 10)
        to[i] = (char)('0' + number % 10);
    return to + digits;
}

static void start_range(const HostPattern *pattern, HostPiece *piece, size_t range) {
    piece->range = range;
    piece->number = pattern->ranges[range].low;
}

/* Turns like an odometer: the last bracket is the fastest. */
static void advance(HostPattern *pattern) {
    for (size_t i = pattern->piece_count; i-- > 0;) {
        HostPiece *piece = &pattern->pieces[i];
        if (piece->range_count == 0)
            continue;
        if (piece->number++ < pattern->ranges[piece->range].high)
            return;
        bool wraps = piece->range + 1 == piece->first_range + piece->range_count;
        start_range(pattern, piece, wraps ? piece->first_range : piece->range + 1);
        if (!wraps)
            return;
    }
}

static char *write_names(HostPattern *pattern, char *to, Hostlist *result) {
    for (size_t i = 0; i < pattern->piece_count; i++)
        if (pattern->pieces[i].range_count)
            start_range(pattern, &pattern->pieces[i], pattern->pieces[i].first_range);
    for (uint64_t host = 0; host < pattern->hosts; host++) {
        ng_check_interrupts();
        result->names[result->count++] = to;
        for (size_t i = 0; i < pattern->piece_count; i++) {
            const HostPiece *piece = &pattern->pieces[i];
            memcpy(to, piece->literal, piece->length);
            to += piece->length;
            if (piece->range_count)
                to = write_number(to, piece->number, pattern->ranges[piece->range].width);
        }
        *to++ = '\0';
        advance(pattern);
    }
    return to;
}

bool hostlist_expand(const char *text, size_t length, Hostlist *result, NgError *error) {
    HostPattern pattern = {0};
    uint64_t items = 0, hosts = 0, bytes = 0;

    for (TextScan scan = {text, text + length}; more_items(&scan);) {
        if (!take_pattern(&scan, &pattern, error))
            return false;
        items++;
        hosts += pattern.hosts;
        bytes += pattern.hosts * pattern.name_bytes;
        if (!hostlist_check_size(hosts, bytes, error))
            return false;
    }

    char *to = ng_alloc(bytes);
    *result = (Hostlist){.names = (char **)ng_alloc(sizeof(char *) * hosts),
                         .item_ends = ng_alloc(sizeof(int) * items)};
    for (TextScan scan = {text, text + length};
         more_items(&scan) && take_pattern(&scan, &pattern, error);) {
        to = write_names(&pattern, to, result);
        result->item_ends[result->item_count++] = result->count;
    }
    ng_free(pattern.pieces);
    ng_free(pattern.ranges);
    return true;
}
