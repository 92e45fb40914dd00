#include "core/values/hostlist.h"

#include "core/base/sort.h"
#include "core/base/text_scan.h"

/* SQL reads a text that begins with a brace as an array. */
#define SPECIAL_CHARACTERS "[],{"

/* A name cut round the number that it folds on. With no such number it is all prefix. */
typedef struct Host {
    const char *name;
    size_t prefix, digits;
    uint64_t number;
} Host;

static const char *suffix_of(const Host *host) {
    return host->name + host->prefix + host->digits;
}

static size_t end_of_last_number(const char *name, size_t length) {
    while (length > 0 && !text_is_digit(name[length - 1]))
        length--;
    return length;
}

/* Folds on the last number, but on that of the host rather than the domain in n1.dc2.example. */
static Host split_name(const char *name) {
    size_t length = strlen(name), end = end_of_last_number(name, length);
    size_t end_in_label = end_of_last_number(name, strcspn(name, "."));
    if (end < length && end_in_label > 0)
        end = end_in_label;

    size_t start = end;
    while (start > 0 && text_is_digit(name[start - 1]))
        start--;
    if (start == end || end - start > HOSTLIST_MAX_DIGITS ||
        text_needs_quotes(name, SPECIAL_CHARACTERS))
        return (Host){.name = name, .prefix = length};

    Host host = {name, start, end - start, 0};
    for (size_t i = start; i < end; i++)
        host.number = host.number * 10 + (uint64_t)(name[i] - '0');
    return host;
}

/* Byte order, except that a shorter run of digits comes first: r2 before r10. */
static int compare_naturally(const char *a, size_t a_length, const char *b, size_t b_length) {
    for (size_t at = 0; at < a_length && at < b_length;) {
        size_t a_digits = text_count_digits(a + at, a_length - at);
        size_t b_digits = text_count_digits(b + at, b_length - at);
        if (a_digits && b_digits && a_digits != b_digits)
            return NG_COMPARE(a_digits, b_digits);
        size_t run = a_digits && b_digits ? a_digits : 1;
        int order = run == 1 ? (uint8_t)a[at] - (uint8_t)b[at] : memcmp(a + at, b + at, run);
        if (order)
            return order;
        at += run;
    }
    return NG_COMPARE(a_length, b_length);
}

/* Zero for names that may share a bracket. */
static int compare_families(const Host *a, const Host *b) {
    int order = compare_naturally(a->name, a->prefix, b->name, b->prefix);
    if (!order)
        order = (a->digits > 0) - (b->digits > 0);
    return order ? order : strcmp(suffix_of(a), suffix_of(b));
}

static int compare_hosts(const void *left, const void *right) {
    const Host *a = left, *b = right;
    int order = compare_families(a, b);
    if (!order)
        order = NG_COMPARE(a->digits, b->digits);
    return order ? order : NG_COMPARE(a->number, b->number);
}

/* Whether a range that starts at `low` and has reached `last` writes `next` as it is spelt. */
static bool continues_range(const Host *low, const Host *last, const Host *next) {
    return next->number == last->number + 1 &&
           (next->digits == low->digits || next->name[next->prefix] != '0');
}

static void print_family(NgText *out, const Host *hosts, size_t count) {
    if (count == 1) {
        text_print_name(out, hosts->name, SPECIAL_CHARACTERS);
        return;
    }
    ng_text_append(out, hosts->name, hosts->prefix);
    for (size_t low = 0, high = 0; low < count; low = ++high) {
        while (high + 1 < count && continues_range(&hosts[low], &hosts[high], &hosts[high + 1]))
            high++;
        ng_text_append(out, low == 0 ? "[" : ",", 1);
        ng_text_append(out, hosts[low].name + hosts->prefix, hosts[low].digits);
        if (high > low) {
            ng_text_append(out, "-", 1);
            ng_text_append(out, hosts[high].name + hosts->prefix, hosts[high].digits);
        }
    }
    ng_text_printf(out, "]%s", suffix_of(hosts));
}

void hostlist_fold(NgText *out, const Hostlist *hosts) {
    size_t count = (size_t)hosts->count, distinct = 0;
    Host *sorted = ng_alloc(sizeof(Host) * count);

    for (size_t i = 0; i < count; i++) {
        ng_check_interrupts();
        sorted[i] = split_name(hosts->names[i]);
    }
    ng_sort(sorted, count, sizeof(Host), compare_hosts);
    for (size_t i = 0; i < count; i++)
        if (distinct == 0 || strcmp(sorted[distinct - 1].name, sorted[i].name) != 0)
            sorted[distinct++] = sorted[i];

    ng_text_append(out, "", 0);
    for (size_t first = 0, end = 0; first < distinct; first = end) {
        ng_check_interrupts();
        while (end < distinct && compare_families(&sorted[first], &sorted[end]) == 0)
            end++;
        if (first > 0)
            ng_text_append(out, ",", 1);
        print_family(out, sorted + first, end - first);
    }
    ng_free(sorted);
}
