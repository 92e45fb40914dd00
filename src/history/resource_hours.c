#include "history/resource_hours.h"

#include "datatype/timestamp.h"

#include "types/resources_datum.h"

void resource_hours_add(ResourceHours *sum, const char *term, Quantity amount, Span span) {
    Quantity length = (Quantity)span.end - span.start;
    NgError error = {0};
    size_t at = 0;

    while (at < sum->count && strcmp(sum->items[at].term, term) != 0)
        at++;
    if (at == sum->count)
        NG_PUSH(sum->items, sum->count, sum->capacity, ((TermHours){.term = pstrdup(term)}));

    TermHours *item = &sum->items[at];
    item->microseconds += amount * (length % USECS_PER_HOUR);
    item->hours += amount * (length / USECS_PER_HOUR) + item->microseconds / USECS_PER_HOUR;
    item->microseconds %= USECS_PER_HOUR;
    if (!quantity_check(item->hours, &error))
        ng_raise(&error);
}

Datum resource_hours_datum(const ResourceHours *sum) {
    Resources hours = {0, NG_NEW(ResourceAmount, sum->count)};
    NgError error = {0};

    NG_FOREACH (item, sum->items, sum->count)
        hours.items[hours.count++] =
            (ResourceAmount){item->term, item->hours + (2 * item->microseconds >= USECS_PER_HOUR)};
    if (!resources_normalize(&hours, &error))
        ng_raise(&error);
    return resources_to_datum(&hours);
}
