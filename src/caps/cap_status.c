/* What the views limit_status and pool_status show. */
#include "caps/allowance.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/access_level.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "pg/result_row.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "tables/held_groups.h"
#include "tables/nodes/node_values.h"
#include "caps/excess.h"

/* These keep the user's search_path, as row security may need it, and so qualify all. */
#define WITH_ALLOCATIONS                                                                           \
    " FROM ONLY nodegroup.allocations a WHERE NOT a.maintenance AND"                               \
    " coalesce(pg_catalog.upper(a.during), 'infinity') OPERATOR(pg_catalog.>) $1"
#define OWNERS_QUERY                                                                               \
    "SELECT owner FROM nodegroup.reservations WHERE id OPERATOR(pg_catalog.=) ANY ("               \
    " SELECT reservation" WITH_ALLOCATIONS " AND past_owner IS NULL)"                              \
    " UNION SELECT past_owner" WITH_ALLOCATIONS " AND past_owner IS NOT NULL"

typedef struct TextColumn {
    MemoryContext context;
    NameTable values;
} TextColumn;

static void take_text(void *state, TupleTableSlot *row) {
    TextColumn *column = state;
    MemoryContext caller = MemoryContextSwitchTo(column->context);
    const char *value = TextDatumGetCString(row->tts_values[0]);

    name_table_intern(&column->values, value, strlen(value));
    MemoryContextSwitchTo(caller);
}

/* Runs a query with the user's rights. It may read an instant as $1. */
static NameTable visible_names(const char *query, Instant instant) {
    TextColumn column = {CurrentMemoryContext};

    query_each_row((SqlQuery){query, {TIMESTAMPTZOID}},
                   (QueryRun){.values = (Datum[]){TimestampTzGetDatum(instant)}, .read_only = true},
                   take_text, &column);
    return column.values;
}

typedef struct PoolValues {
    TextColumn keys;
    const Cap *pool;
} PoolValues;

static void take_keys(void *state, TupleTableSlot *row) {
    PoolValues *values = state;
    List *keys = cap_keys_of(values->pool, DatumGetJsonbP(row->tts_values[0]));
    MemoryContext caller = MemoryContextSwitchTo(values->keys.context);

    for (int i = 0; i < list_length(keys); i++)
        name_table_intern(&values->keys.values, list_nth(keys, i), strlen(list_nth(keys, i)));
    MemoryContextSwitchTo(caller);
}

/* One row of a status view. */
typedef struct StatusLine {
    const Cap *cap;
    int owner;
    const char *key;
} StatusLine;

static List *add_line(List *lines, StatusLine line) {
    return lappend(lines, memcpy(palloc(sizeof(StatusLine)), &line, sizeof(StatusLine)));
}

static List *add_pool_values(List *lines, const Cap *pool) {
    PoolValues values = {{CurrentMemoryContext}, pool};

    query_each_row((SqlQuery){"SELECT properties FROM ONLY nodegroup.nodes"},
                   (QueryRun){.read_only = true}, take_keys, &values);
    NG_FOREACH (key, values.keys.values.items, values.keys.values.count)
        lines = add_line(lines, (StatusLine){pool, 0, key->text});
    return lines;
}

/* The user, and the owners who have anything in the limit's present period or later. */
static List *add_owners(List *lines, Caps *caps, const Cap *limit, const char *user) {
    Instant since = clock_now();

    NG_FOREACH (quota, limit->quotas, limit->quota_count)
        since = Min(since, period_at(quota->period, clock_now()).start);

    NameTable owners = bookings_are_hidden() ? (NameTable){0} : visible_names(OWNERS_QUERY, since);
    name_table_intern(&owners, user, strlen(user));
    NG_FOREACH (name, owners.items, owners.count)
        if (cap_binds(caps, limit, caps_owner(caps, name->text)))
            lines = add_line(lines, (StatusLine){limit, caps_owner(caps, name->text), ""});
    return lines;
}

/* Where row security hides bookings, a user sees only the sums that bind it. */
static List *list_lines(Caps *caps, bool of_pools) {
    NameTable names = visible_names(
        of_pools ? "SELECT name FROM nodegroup.pools" : "SELECT name FROM nodegroup.limits", 0);
    const char *user = GetUserNameFromId(GetUserId(), false);
    List *lines = NIL;

    for (int i = 0; caps && i < caps->count; i++) {
        const Cap *cap = caps->items[i];

        if (cap->is_pool != of_pools || name_table_find(&names, cap->name, strlen(cap->name)) < 0 ||
            (bookings_are_hidden() && !cap_binds(caps, cap, caps_owner(caps, user))))
            continue;
        lines = cap->per                 ? add_pool_values(lines, cap)
                : cap->scope == CAP_EACH ? add_owners(lines, caps, cap, user)
                                         : add_line(lines, (StatusLine){cap, 0, ""});
    }
    return lines;
}

static Datum group_key_of(const StatusLine *line) {
    PropertyValue value = node_group_value(line->key);
    JsonbValue json = node_property_json(&value);
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    json_push_string(&state, WJB_KEY, line->cap->per);
    pushJsonbValue(&state, WJB_VALUE, &json);
    return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

/* Without a quota, the row only says that the line exists. */
static void put_quota(ReturnSetInfo *result, Counts *counts, const Supposed *overruns,
                      const StatusLine *line, const Quota *quota) {
    enum {
        NAME,
        OWNER,
        GROUP_KEY,
        TERM,
        PERIOD,
        ALLOWED,
        USED,
        COLUMNS
    };
    const Cap *cap = line->cap;
    Datum values[COLUMNS] = {CStringGetTextDatum(cap->name)};
    bool nulls[COLUMNS] = {false,
                           cap->scope != CAP_EACH,
                           !cap->per,
                           !quota,
                           !quota || quota->period == PERIOD_INSTANT,
                           !quota,
                           !quota};

    if (!nulls[OWNER])
        values[OWNER] = CStringGetTextDatum(caps_owner_name(counts->caps, line->owner));
    if (cap->per)
        values[GROUP_KEY] = group_key_of(line);
    if (quota) {
        Tally *tally = counts_tally(counts, counts_counter(counts, quota, line->owner), line->key);
        Span period = period_at(quota->period, clock_now());
        Quantity used =
            profile_used(&(UseProfile){quota, supposed_levels(overruns, tally)}, period);

        values[TERM] = CStringGetTextDatum(quota->term);
        values[PERIOD] = window_to_datum(span_overlap(period, cap->during));
        values[ALLOWED] = NumericGetDatum(quantity_to_numeric(quota_amount(quota, quota->most)));
        values[USED] = NumericGetDatum(quantity_to_numeric(quota_amount(quota, used)));
    }
    result_row_put(result, values, nulls, COLUMNS);
}

/* The sums are read with the owner's rights. */
static void check_may_read_bookings(void) {
    AclResult result =
        pg_class_aclcheck(extension_relation("allocations"), GetUserId(), ACL_SELECT);

    if (result != ACLCHECK_OK)
        access_level_refuse("allocations", "viewer");
}

PG_FUNCTION_INFO_V1(nodegroup_cap_use);
Datum nodegroup_cap_use(PG_FUNCTION_ARGS) {
    check_may_read_bookings();
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    Caps *caps = caps_read();
    List *lines = list_lines(caps, PG_GETARG_BOOL(0));
    ListCell *cell;

    if (!lines)
        return (Datum)0;

    Counts *counts = counts_at(caps, GetActiveSnapshot());
    foreach (cell, lines) {
        const StatusLine *line = lfirst(cell);

        NG_FOREACH (quota, line->cap->quotas, line->cap->quota_count)
            counts_counter(counts, quota, line->owner);
    }
    counts_load(counts, GetActiveSnapshot());

    Supposed *overruns = supposed_overruns(counts, GetActiveSnapshot());
    foreach (cell, lines) {
        const StatusLine *line = lfirst(cell);

        put_quota((ReturnSetInfo *)fcinfo->resultinfo, counts, overruns, line, NULL);
        NG_FOREACH (quota, line->cap->quotas, line->cap->quota_count)
            put_quota((ReturnSetInfo *)fcinfo->resultinfo, counts, overruns, line, quota);
    }
    return (Datum)0;
}
