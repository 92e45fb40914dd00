#include "core/values/resources.h"

#include <stdlib.h>

#define SYNTAX_HINT "Write term=amount pairs with commas between them, as in cpus=8,memory=32GiB."

bool resources_check_count(int count, NgError *error) {
    return count <= RESOURCES_MAX_TERMS ||
           ng_fail(error, NG_LIMIT, "resources cannot have more than %d terms",
                   RESOURCES_MAX_TERMS);
}

static char *take_term(TextScan *scan) {
    if (text_take(scan, '"'))
        return text_take_quoted(scan);
    const char *first = scan->at;
    while (scan->at < scan->end && !text_is_space(*scan->at) && !strchr(",=\"", *scan->at))
        scan->at++;
    return scan->at > first ? ng_copy_text(first, (size_t)(scan->at - first)) : NULL;
}

static bool fail_syntax(const char *text, size_t length, const char *detail, NgError *error) {
    ng_fail(error, NG_SYNTAX, "invalid input syntax for type resources: \"%s\"",
            ng_excerpt(text, length));
    error->detail = detail;
    return ng_hint(error, SYNTAX_HINT);
}

/* The first comma outside a range set, or the end. */
static const char *end_of_entry(const char *at, const char *end) {
    for (int depth = 0; at < end && (*at != ',' || depth > 0); at++)
        depth +=
            (*at == '[' || *at == '(' || *at == '{') - (*at == ']' || *at == ')' || *at == '}');
    return at;
}

const char *resources_take_entry(TextScan *scan, ResourceEntry *entry) {
    text_skip_space(scan);
    entry->term = take_term(scan);
    if (!entry->term)
        return "A term's name or its closing quote is missing.";
    text_skip_space(scan);
    if (!text_take(scan, '='))
        return ng_format("Expected \"=\" after \"%s\".",
                         ng_excerpt(entry->term, strlen(entry->term)));
    entry->amount = scan->at;
    scan->at = end_of_entry(scan->at, scan->end);
    entry->amount_length = (size_t)(scan->at - entry->amount);
    return memchr(entry->amount, '=', entry->amount_length)
               ? "A comma is missing between two terms."
               : NULL;
}

bool resources_parse(const char *text, size_t length, Resources *result, NgError *error) {
    TextScan scan = {text, text + length};
    int capacity = 0;

    *result = (Resources){0};
    text_skip_space(&scan);
    if (!text_rest(&scan))
        return true;
    do {
        ResourceEntry entry = {0};
        const char *complaint = resources_take_entry(&scan, &entry);
        if (complaint)
            return fail_syntax(text, length, complaint, error);

        ResourceAmount item = {.term = entry.term};
        if (!quantity_parse(entry.amount, entry.amount_length, &item.amount, error)) {
            error->detail =
                ng_format("It is the amount of \"%s\".", ng_excerpt(item.term, strlen(item.term)));
            return false;
        }
        if (!resources_check_count(result->count + 1, error))
            return false;
        NG_PUSH(result->items, result->count, capacity, item);
    } while (text_take(&scan, ','));
    return resources_normalize(result, error);
}

/* By its last whole word: RealMemory and TmpDisk count in MiB, and 2048 of them are not 2KiB. */
static bool names_a_size(const char *term) {
    static const char *const endings[] = {"bytes", "disk",    "hbm",   "mem",     "memory",
                                          "ram",   "scratch", "space", "storage", "swap",
                                          "tmp",   "vmem",    "vram"};
    size_t length = strlen(term);
    for (size_t i = 0; i < NG_LENGTH(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (length >= ending && strcmp(term + length - ending, endings[i]) == 0 &&
            (length == ending || strchr(" ./:_-", term[length - ending - 1])))
            return true;
    }
    return strstr(term, "hugepages-") == term;
}

void resources_print_amount(NgText *out, const char *term, Quantity amount) {
    if (names_a_size(term))
        quantity_print_size(out, amount);
    else /* Whatever its name, a whole number of GiB is hardly a count. */
        quantity_print_unit(out, amount, 1 << 30);
}

void resources_print(NgText *out, const Resources *resources) {
    ng_text_append(out, "", 0);
    for (int i = 0; i < resources->count; i++) {
        const ResourceAmount *item = &resources->items[i];
        if (i > 0)
            ng_text_append(out, ",", 1);
        text_print_name(out, item->term, ",=");
        ng_text_append(out, "=", 1);
        resources_print_amount(out, item->term, item->amount);
    }
}

static int compare_terms(const void *a, const void *b) {
    return strcmp(((const ResourceAmount *)a)->term, ((const ResourceAmount *)b)->term);
}

static bool fold_term(const char **term, NgError *error) {
    size_t length = strlen(*term);
    if (length == 0)
        return ng_fail(error, NG_INVALID, "a resource's name cannot be empty");
    if (length > TERM_NAME_MAX_BYTES)
        return ng_fail(error, NG_LIMIT, "resource name \"%s\" is longer than %d bytes",
                       ng_excerpt(*term, length), TERM_NAME_MAX_BYTES);
    if (strpbrk(*term, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        *term = ng_copy_lower(*term, length);
    return true;
}

bool resources_normalize(Resources *resources, NgError *error) {
    ResourceAmount *items = resources->items;
    int kept = 0;

    if (!resources_check_count(resources->count, error))
        return false;
    for (int i = 0; i < resources->count; i++)
        if (!fold_term(&items[i].term, error) || !quantity_check(items[i].amount, error))
            return false;
    if (resources->count > 1)
        qsort(items, (size_t)resources->count, sizeof(ResourceAmount), compare_terms);
    for (int i = 1; i < resources->count; i++) {
        if (compare_terms(&items[i - 1], &items[i]) == 0) {
            ng_fail(error, NG_INVALID, "resource \"%s\" is given more than once", items[i].term);
            return ng_hint(error, "Term names ignore letter case.");
        }
    }
    for (int i = 0; i < resources->count; i++)
        if (items[i].amount != 0)
            items[kept++] = items[i];
    resources->count = kept;
    return true;
}

Quantity resources_amount(const Resources *resources, const char *term) {
    if (resources->count == 0)
        return 0;
    const ResourceAmount *found =
        bsearch(&(ResourceAmount){.term = term}, resources->items, (size_t)resources->count,
                sizeof(ResourceAmount), compare_terms);
    return found ? found->amount : 0;
}

/* Walks the terms of two sets together. */
typedef struct TermPairs {
    const Resources *a, *b;
    int next_a, next_b;
    const char *term;
    Quantity in_a, in_b;
} TermPairs;

static bool next_pair(TermPairs *pairs) {
    bool more_a = pairs->next_a < pairs->a->count, more_b = pairs->next_b < pairs->b->count;
    if (!more_a && !more_b)
        return false;
    int order = more_a && more_b ? compare_terms(&pairs->a->items[pairs->next_a],
                                                 &pairs->b->items[pairs->next_b])
                                 : more_b - more_a;
    pairs->term =
        (order <= 0 ? pairs->a->items[pairs->next_a] : pairs->b->items[pairs->next_b]).term;
    pairs->in_a = order <= 0 ? pairs->a->items[pairs->next_a++].amount : 0;
    pairs->in_b = order >= 0 ? pairs->b->items[pairs->next_b++].amount : 0;
    return true;
}

static bool add_signed(const Resources *a, const Resources *b, int sign, Resources *result,
                       NgError *error) {
    Resources sum = {0, ng_alloc(sizeof(ResourceAmount) * (size_t)(a->count + b->count))};
    for (TermPairs pairs = {.a = a, .b = b}; next_pair(&pairs);) {
        Quantity amount;
        if (!quantity_add(pairs.in_a, sign * pairs.in_b, &amount, error))
            return ng_fail(error, error->code, "amount of \"%s\" is out of range", pairs.term);
        if (amount != 0)
            sum.items[sum.count++] = (ResourceAmount){pairs.term, amount};
    }
    *result = sum;
    return resources_check_count(sum.count, error);
}

bool resources_add(const Resources *a, const Resources *b, Resources *result, NgError *error) {
    return add_signed(a, b, 1, result, error);
}

bool resources_subtract(const Resources *a, const Resources *b, Resources *result, NgError *error) {
    return add_signed(a, b, -1, result, error);
}

bool resources_fit(const Resources *need, const Resources *room) {
    for (TermPairs pairs = {.a = need, .b = room}; next_pair(&pairs);)
        if (pairs.in_a > pairs.in_b)
            return false;
    return true;
}

int resources_compare(const Resources *a, const Resources *b) {
    for (TermPairs pairs = {.a = a, .b = b}; next_pair(&pairs);)
        if (pairs.in_a != pairs.in_b)
            return pairs.in_a < pairs.in_b ? -1 : 1;
    return 0;
}
