/* Reads a row of limits or of pools. Names and amounts are written as in a request. */
#include "caps/caps.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "history/node_states.h"
#include "request/request_values.h"

#define AMOUNTS_HINT "Write an object such as {\"nodes\": 10, \"gpus\": 0, \"memory\": \"1TiB\"}."

enum LimitsColumn {
    LIMITS_COLUMN_SCOPE = 3,
    LIMITS_COLUMN_MATCH,
    LIMITS_COLUMN_DURING,
    LIMITS_COLUMN_AT_ONCE,
    LIMITS_COLUMN_HOURS,
    LIMITS_COLUMN_PERIOD,
    LIMITS_COLUMN_MAX_DURATION,
    LIMITS_COLUMN_MAX_AHEAD,
    LIMITS_COLUMN_SOFT,
};

enum PoolsColumn {
    POOLS_COLUMN_CAPACITY = 2,
    POOLS_COLUMN_MATCH,
    POOLS_COLUMN_PER,
};

typedef struct CapReading {
    Cap *cap;
    int quota_capacity;
    bool is_new; /* It is being written. What is stored already passes whatever its sizes. */
    TupleDesc columns;
    Datum *values;
    bool *nulls;
} CapReading;

const char *cap_title(const Cap *cap) {
    return psprintf("%s \"%s\"", cap->is_pool ? "pool" : "limit",
                    ng_excerpt(cap->name, strlen(cap->name)));
}

void cap_name_in_error(void *cap) {
    errcontext("%s", cap_title(cap));
}

static const Datum *value_in(const CapReading *reading, int column) {
    return reading->nulls[column - 1] ? NULL : &reading->values[column - 1];
}

static bool is_word(const CapReading *reading, int column, const char *word) {
    const Datum *value = value_in(reading, column);

    return value && strcmp(TextDatumGetCString(*value), word) == 0;
}

static Field field_for(const CapReading *reading, int column) {
    const char *name = NameStr(TupleDescAttr(reading->columns, column - 1)->attname);

    return (Field){
        .name = name, .name_length = (int)strlen(name), .value.type = jbvNull, .is_column = true};
}

static Field json_field(const CapReading *reading, int column) {
    Field field = field_for(reading, column);

    if (value_in(reading, column))
        field.value = json_root(DatumGetJsonbP(*value_in(reading, column)));
    return field;
}

static void read_match(CapReading *reading, int column) {
    Field field = json_field(reading, column);
    RequestPart part = {0};

    if (field.value.type != jbvNull)
        request_read_value(&request_rules[KEY_MATCH], &field, &(RequestReading){0}, &part);
    reading->cap->match_count = part.match_count;
    reading->cap->matches = part.matches;
}

/* `is_bare` says that the amount was written without a unit. */
static void add_quota(CapReading *reading, const Field *column, ResourceAmount item, bool is_bare,
                      CapPeriod period) {
    Quota quota = {.cap = reading->cap,
                   .term = NODES_TERM,
                   .counts_nodes = pg_strcasecmp(item.term, NODES_TERM) == 0,
                   .period = period};
    Quantity unit = QUANTITY_ONE;
    NgError error = {0};

    if (!quota.counts_nodes)
        quota.term = field_term(column, item.term, strlen(item.term), TERM_RESOURCE, &unit);
    if (quota.counts_nodes && reading->cap->is_pool)
        field_refuse(column, "A limit with no account caps the nodes that everybody takes.",
                     "cannot name \"nodes\"");
    if (item.amount < 0)
        field_refuse(column, "Amounts are zero or more.", "has a negative amount of \"%s\"",
                     quota.term);
    if (is_bare && unit == QUANTITY_ONE && reading->is_new && !reading->cap->is_pool &&
        !vocabulary_check_size(quota.term, item.amount, &error))
        field_raise(column, &error, AMOUNTS_HINT);
    if (is_bare && !quantity_multiply(item.amount, unit, &item.amount, &error))
        field_raise(column, &error, AMOUNTS_HINT);
    if (period != PERIOD_INSTANT && item.amount > CAP_MAX_HOURS)
        field_refuse(column, "Leave the term out, and it is free.",
                     "has more than 10^18 hours of \"%s\"", quota.term);
    NG_FOREACH (other, reading->cap->quotas, reading->is_new ? reading->cap->quota_count : 0)
        if (other->period == period && strcmp(other->term, quota.term) == 0)
            field_refuse(column, "Names ignore letter case, and an alias stands for its term.",
                         "names \"%s\" more than once", quota.term);

    quota.most = period == PERIOD_INSTANT ? item.amount : item.amount * CAP_HOUR;
    quota.bars_nodes = quota.counts_nodes && period == PERIOD_INSTANT && !quota.most;
    NG_PUSH(reading->cap->quotas, reading->cap->quota_count, reading->quota_capacity, quota);
}

static void read_amounts(CapReading *reading, int column, CapPeriod period) {
    Field field = json_field(reading, column);

    if (field.value.type == jbvNull)
        return;

    FieldCursor members = field_members(&field, RESOURCES_MAX_TERMS, AMOUNTS_HINT);
    for (Field member; field_next(&members, &member);) {
        ResourceAmount item = {pnstrdup(member.name, member.name_length)};
        const JsonbValue *value = &member.value;
        NgError error = {0};

        if (value->type == jbvNull)
            continue;
        if (!quantity_from_json(value, &item.amount, &error))
            field_raise(&member, &error, AMOUNTS_HINT);
        add_quota(reading, &field, item,
                  value->type != jbvString ||
                      !quantity_has_unit(value->val.string.val, value->val.string.len),
                  period);
    }
}

/* A day counts as 24 hours, and a month as 30 days. */
static int64 length_in(const CapReading *reading, int column) {
    if (!value_in(reading, column))
        return INSTANT_MAX;

    const Interval *interval = DatumGetIntervalP(*value_in(reading, column));
    int128 length =
        ((int128)interval->month * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY + interval->time;
    return (int64)Max(0, Min(length, INSTANT_MAX));
}

static void read_limit(CapReading *reading) {
    Cap *cap = reading->cap;

    cap->scope = is_word(reading, LIMITS_COLUMN_SCOPE, "each")     ? CAP_EACH
                 : is_word(reading, LIMITS_COLUMN_SCOPE, "others") ? CAP_OTHERS
                                                                   : CAP_TOGETHER;
    if (value_in(reading, LIMITS_COLUMN_DURING))
        cap->during = window_from_datum(*value_in(reading, LIMITS_COLUMN_DURING));
    cap->max_duration = length_in(reading, LIMITS_COLUMN_MAX_DURATION);
    cap->max_ahead = length_in(reading, LIMITS_COLUMN_MAX_AHEAD);
    cap->soft = value_in(reading, LIMITS_COLUMN_SOFT) &&
                DatumGetBool(*value_in(reading, LIMITS_COLUMN_SOFT));
    read_match(reading, LIMITS_COLUMN_MATCH);
    read_amounts(reading, LIMITS_COLUMN_AT_ONCE, PERIOD_INSTANT);
    read_amounts(reading, LIMITS_COLUMN_HOURS,
                 is_word(reading, LIMITS_COLUMN_PERIOD, "day")     ? PERIOD_DAY
                 : is_word(reading, LIMITS_COLUMN_PERIOD, "week")  ? PERIOD_WEEK
                 : is_word(reading, LIMITS_COLUMN_PERIOD, "month") ? PERIOD_MONTH
                                                                   : PERIOD_EVER);
}

static void read_pool(CapReading *reading) {
    Field column = field_for(reading, POOLS_COLUMN_CAPACITY);
    Resources capacity = resources_from_datum(*value_in(reading, POOLS_COLUMN_CAPACITY));
    NgError error = {0};

    NG_FOREACH (item, capacity.items, capacity.count) {
        if (reading->is_new && (!vocabulary_check_bare(item, &error) ||
                                !vocabulary_check_size(item->term, item->amount, &error)))
            field_raise(&column, &error, NULL);
        add_quota(reading, &column, *item, true, PERIOD_INSTANT);
    }
    read_match(reading, POOLS_COLUMN_MATCH);
    if (!value_in(reading, POOLS_COLUMN_PER))
        return;
    column = field_for(reading, POOLS_COLUMN_PER);
    column.value = json_string(TextDatumGetCString(*value_in(reading, POOLS_COLUMN_PER)));
    reading->cap->per = request_read_property(&column);
}

Cap *cap_from_row(HeapTuple row, TupleDesc columns, bool is_pool, bool is_new) {
    CapReading reading = {.cap = palloc(sizeof(Cap)),
                          .is_new = is_new,
                          .columns = columns,
                          .values = NG_NEW(Datum, columns->natts),
                          .nulls = NG_NEW(bool, columns->natts)};
    ErrorContextCallback callback = {error_context_stack, cap_name_in_error, reading.cap};

    heap_deform_tuple(row, columns, reading.values, reading.nulls);
    *reading.cap = (Cap){.name = TextDatumGetCString(reading.values[0]),
                         .is_pool = is_pool,
                         .account = ACCOUNT_ROOT,
                         .during = ALL_TIME,
                         .max_duration = INSTANT_MAX,
                         .max_ahead = INSTANT_MAX};
    error_context_stack = &callback;
    (is_pool ? read_pool : read_limit)(&reading);
    error_context_stack = callback.previous;
    return reading.cap;
}
