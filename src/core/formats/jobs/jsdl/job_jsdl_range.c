/* JSDL's range values: unions of intervals over doubles, narrowed to what a quantity can hold. */
#include <math.h>
#include <stdlib.h>

#include "core/formats/jobs/jsdl/job_jsdl.h"

/* In thousandths. */
typedef struct Bound {
    long double value;
    bool exclusive;
} Bound;

typedef struct Union {
    JobReader *reader;
    Quantity unit;
    JobList ranges;
} Union;

static long double read_double(const Union *set, const char *text) {
    char *end;
    long double value = strtold(text, &end);
    if (!*text || *end || isnan(value) || strpbrk(text, "xX")) {
        job_bad_value(set->reader, text, "a number such as 4, 2.5E9 or INF");
        return 0;
    }
    return value * (long double)set->unit;
}

static Bound read_bound(const Union *set, const JsdlElement *element) {
    return (Bound){read_double(set, element->text),
                   *element->exclusive && job_boolean(set->reader, element->exclusive)};
}

/* Rounds towards the inside of the range. */
static const char *print_bound(Bound *bound, bool upper) {
    long double nearest = roundl(bound->value);

    if (fabsl(bound->value) >= (long double)QUANTITY_MAX)
        return "";
    if (fabsl(bound->value - nearest) <= 1e-9L + fabsl(nearest) * 1e-15L)
        bound->value = nearest;
    else
        *bound = (Bound){upper ? floorl(bound->value) : ceill(bound->value), false};
    return job_number((Quantity)bound->value);
}

static void add_range(Union *set, Bound low, Bound high) {
    const char *from = print_bound(&low, false), *to = print_bound(&high, true);

    if (low.value + low.exclusive > high.value - high.exclusive || high.value < 0 ||
        low.value >= (long double)QUANTITY_MAX)
        return;
    job_push(&set->ranges, ng_format("%c%s,%s%c", low.exclusive || !*from ? '(' : '[', from, to,
                                     high.exclusive || !*to ? ')' : ']'));
}

static void read_interval(Union *set, const JsdlElement *range) {
    Bound bounds[] = {{-INFINITY, false}, {INFINITY, false}};

    if (!range->child)
        job_bad_value(set->reader, range->text, "a Range with a LowerBound and an UpperBound");
    for (const JsdlElement *child = range->child; child; child = child->next) {
        if (jsdl_is(child, "LowerBound") || jsdl_is(child, "UpperBound"))
            bounds[jsdl_is(child, "UpperBound")] = read_bound(set, child);
        else
            job_bad_value(set->reader, child->name, "a Range with a LowerBound and an UpperBound");
    }
    if (bounds[0].value > bounds[1].value)
        job_bad_value(set->reader, range->name, "a LowerBound that is not above the UpperBound");
    add_range(set, bounds[0], bounds[1]);
}

static void read_exact(Union *set, const JsdlElement *exact) {
    long double value = read_double(set, exact->text);
    long double epsilon = *exact->epsilon ? read_double(set, exact->epsilon) : 0;

    if (epsilon < 0)
        job_bad_value(set->reader, exact->epsilon, "an epsilon that is not negative");
    if (isfinite(value))
        add_range(set, (Bound){value - epsilon, false}, (Bound){value + epsilon, false});
}

static void read_union(Union *set, const JsdlElement *element) {
    long double lowest = INFINITY, highest = -INFINITY;

    if (!element->child)
        read_exact(set, element);
    for (const JsdlElement *child = element->child; child; child = child->next) {
        if (jsdl_is(child, "Exact")) {
            read_exact(set, child);
        } else if (jsdl_is(child, "Range")) {
            read_interval(set, child);
        } else if (jsdl_is(child, "LowerBoundedRange")) {
            Bound low = read_bound(set, child);
            lowest = fminl(lowest, low.value);
            add_range(set, low, (Bound){INFINITY, false});
        } else if (jsdl_is(child, "UpperBoundedRange")) {
            Bound high = read_bound(set, child);
            highest = fmaxl(highest, high.value);
            add_range(set, (Bound){-INFINITY, false}, high);
        } else {
            job_bad_value(set->reader, child->name,
                          "Exact, Range, LowerBoundedRange or UpperBoundedRange");
        }
    }
    if (lowest <= highest &&
        job_fail(set->reader, NG_INVALID,
                 "%s allows any number, since its LowerBoundedRange and UpperBoundedRange "
                 "are alternatives",
                 job_excerpt(set->reader->rule)))
        ng_hint(&set->reader->error, "Write an interval as a Range.");
}

RangeSet jsdl_range(JobReader *reader, const JsdlElement *element, Quantity unit, Quantity least,
                    bool whole) {
    Union members = {.reader = reader, .unit = unit};
    NgError error = {0};
    RangeSet set = {0};

    read_union(&members, element);
    const char *text = ng_format("{%s}", job_join(members.ranges, ","));
    if (rangeset_parse(text, strlen(text), &set, &error))
        rangeset_restrict(&set, least, whole ? QUANTITY_ONE : 1);
    else
        job_fail(reader, error.code, "%s", error.message);
    if (set.count == 0)
        reader->impossible |=
            job_fail(reader, NG_INVALID, "%s allows no amount that can be granted",
                     job_excerpt(reader->rule));
    return job_ok(reader) ? set : rangeset_of(QUANTITY_ONE);
}
