/* A set of named amounts, such as cpus=8,memory=32GiB. */
#ifndef NODEGROUP_RESOURCES_H
#define NODEGROUP_RESOURCES_H

#include "core/values/quantity.h"
#include "core/base/text_scan.h"

#define TERM_NAME_MAX_BYTES 400 /* a Kubernetes label's name may take 317 */
#define RESOURCES_MAX_TERMS 1000

typedef struct ResourceAmount {
    const char *term; /* in lower case */
    Quantity amount;
} ResourceAmount;

/* Terms are distinct and in byte order, and no amount is zero. Zeroed, it is the empty set. */
typedef struct Resources {
    int count;
    ResourceAmount *items;
} Resources;

/* One term=amount as written. The amount is not read yet, and may be a range set. */
typedef struct ResourceEntry {
    const char *term, *amount;
    size_t amount_length;
} ResourceEntry;

/* Stops before the comma. Returns NULL, or a sentence that says what is wrong. */
const char *resources_take_entry(TextScan *scan, ResourceEntry *entry);

bool resources_parse(const char *text, size_t length, Resources *result, NgError *error);
void resources_print(NgText *out, const Resources *resources);

/* With a unit only where people expect one for that term: 32GiB of memory, but 1024 cpus. */
void resources_print_amount(NgText *out, const char *term, Quantity amount);

/* Checks and folds the names, sorts and drops zeros, in place. A repeated term is an error. */
bool resources_normalize(Resources *resources, NgError *error);

/* The term is in lower case. Results of arithmetic share their names with the operands. */
Quantity resources_amount(const Resources *resources, const char *term);
bool resources_add(const Resources *a, const Resources *b, Resources *result, NgError *error);
bool resources_subtract(const Resources *a, const Resources *b, Resources *result, NgError *error);

/* Term by term, so nothing fits in a room that has a negative amount beyond the need. */
bool resources_fit(const Resources *need, const Resources *room);

/* A total order: by the amounts of the first term on which the two differ. */
int resources_compare(const Resources *a, const Resources *b);

/* Fails past RESOURCES_MAX_TERMS. */
bool resources_check_count(int count, NgError *error);

#endif
