#include "caps/excess.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "tables/held_groups.h"

Quantity quota_amount(const Quota *quota, Quantity amount) {
    return quota->period == PERIOD_INSTANT ? amount : (amount + CAP_HOUR - 1) / CAP_HOUR;
}

static const char *amount_text(const Quota *quota, Quantity amount) {
    NgText text = {0};

    amount = quota_amount(quota, amount);
    if (amount)
        resources_print(&text, &(Resources){1, &(ResourceAmount){quota->term, amount}});
    return amount ? text.data : psprintf("%s=0", quota->term);
}

static const char *length_text(int64 length) {
    Interval interval = {.time = length % USECS_PER_DAY, .day = (int32)(length / USECS_PER_DAY)};

    return DatumGetCString(DirectFunctionCall1(interval_out, IntervalPGetDatum(&interval)));
}

static const char *bar_text(const Cap *cap, CapBar bar) {
    if (bar == BAR_NODES)
        return cap->match_count ? "allows none of the nodes that it matches" : "allows no nodes";
    return bar == BAR_DURATION
               ? psprintf("allows a duration of %s at most", length_text(cap->max_duration))
               : psprintf("allows nothing that ends more than %s from now",
                          length_text(cap->max_ahead));
}

static const char *when_text(const CapExcess *excess) {
    static const char *const names[] = {
        [PERIOD_DAY] = "day", [PERIOD_WEEK] = "week", [PERIOD_MONTH] = "month"};
    CapPeriod period = excess->quota->period;

    if (period == PERIOD_INSTANT)
        return excess->period.start <= clock_now()
                   ? "is in use"
                   : psprintf("is booked at %s", timestamptz_to_str(excess->period.start));
    return period == PERIOD_EVER ? "is used or booked"
                                 : psprintf("is used or booked in the %s from %s", names[period],
                                            timestamptz_to_str(excess->period.start));
}

const char *cap_excess_text(const CapExcess *excess) {
    const Cap *cap = excess->cap;
    const Quota *quota = excess->quota;

    if (excess->bar)
        return psprintf("%s %s", cap_title(cap), bar_text(cap, excess->bar));

    const char *where = "";
    if (cap->per) {
        PropertyValue value = node_group_value(excess->key);
        where = psprintf(" for %s %s", cap->per, ng_excerpt(value.text, value.length));
    }
    return psprintf(
        "%s %s %s%s%s; %s %s, and it would take %s", cap_title(cap),
        cap->is_pool ? "has" : "allows", amount_text(quota, quota->most),
        cap->is_pool                      ? ""
        : quota->period == PERIOD_INSTANT ? " at once"
                                          : " in hours",
        where, excess->used ? amount_text(quota, excess->used) : "nothing", when_text(excess),
        excess->wanted >= amount_over(1, (Span){0, INSTANT_MAX / 2}) && quota->period == PERIOD_EVER
            ? "hours without end"
            : amount_text(quota, excess->wanted));
}

void cap_excess_raise(const CapExcess *excess) {
    bool is_pool = excess->cap->is_pool;

    ereport(ERROR, errcode(is_pool ? ERRCODE_NG_BUSY : ERRCODE_NG_LIMITED),
            errmsg("the booking is past %s: %s", is_pool ? "a pool" : "a limit",
                   cap_excess_text(excess)),
            errhint("nodegroup.%s_status shows what is left.", is_pool ? "pool" : "limit"));
}
