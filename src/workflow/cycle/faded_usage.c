#include "workflow/cycle/faded_usage.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/interval_setting.h"
#include "pg/run_as.h"
#include "tables/nodes/vocabulary.h"
#include "history/node_states.h"
#include "history/usage.h"
#include "reservation/write/row_security.h"
#include "workflow/cycle/number_formula.h"

#define BILLING "nodegroup.billing"
#define MAX_HALF_LIFE_YEARS 100

/* What is older has kept less than a billionth of its weight. */
#define HALF_LIVES_READ 30

/* A shorter past is read again each time, so that it follows any correction by plain SQL. */
#define ROWS_WORTH_SETTLING 2000

/* No transaction is expected to commit a change to what ended so long ago. */
#define SETTLING_TIME (10 * USECS_PER_SEC)

static char *billing_text, *half_life_text;

struct FadedUsage {
    MemoryContext context;
    NameTable *owners;
    NumberFormula billing;
    TermMeaning *terms; /* One for each term of the formula. */
    int64 half_life;
    Instant now;

    /* These have a number for each owner and term. `settled` counts only up to `settled_at`. */
    int owner_capacity;
    double *hours, *settled;
    Instant settled_at;
    int64 settled_rows;

    /* Until when the charges have counted each pair of an owner and a node. */
    NameTable charged;
    IdList charged_until;
};

static bool parse_half_life(const char *text, int64 *length) {
    return interval_setting_length(text, MAX_HALF_LIFE_YEARS * 366 * USECS_PER_DAY, length) &&
           *length > 0;
}

static bool check_half_life(char **text, void **extra, GucSource source) {
    GUC_check_errdetail("It must be an interval above 0 and up to %d years.", MAX_HALF_LIFE_YEARS);
    return parse_half_life(*text, &(int64){0});
}

static bool check_billing(char **text, void **extra, GucSource source) {
    return number_formula_check(*text, NULL);
}

void faded_usage_define_settings(void) {
    DefineCustomStringVariable(BILLING, "The formula that makes usage of resource-hours.", NULL,
                               &billing_text, NODES_TERM, PGC_USERSET, 0, check_billing, NULL,
                               NULL);
    DefineCustomStringVariable(
        "nodegroup.usage_half_life", "The time in which past usage loses half its weight.", NULL,
        &half_life_text, "7 days", PGC_USERSET, 0, check_half_life, NULL, NULL);
}

/* Where the owner's numbers begin in `hours` and `settled`, which this may move. */
static size_t place_of_owner(FadedUsage *usage, int owner) {
    size_t width = (size_t)usage->billing.term_count;

    if (owner >= usage->owner_capacity) {
        size_t old = (size_t)usage->owner_capacity * width * sizeof(double);
        size_t size = (size_t)(usage->owner_capacity = 2 * owner + 8) * width * sizeof(double);

        usage->hours = memcpy(MemoryContextAllocZero(usage->context, size), usage->hours, old);
        usage->settled = memcpy(MemoryContextAllocZero(usage->context, size), usage->settled, old);
    }
    return (size_t)owner * width;
}

static int number_of_owner(FadedUsage *usage, const char *name) {
    MemoryContext caller = MemoryContextSwitchTo(usage->context);
    int owner = name_table_intern(usage->owners, name, strlen(name));

    MemoryContextSwitchTo(caller);
    return owner;
}

static double weight_at(const FadedUsage *usage, Instant instant) {
    return exp2(((double)instant - (double)usage->now) / (double)usage->half_life);
}

/* The integral of the weight over a span that lies in the past. */
static double past_hours(const FadedUsage *usage, Span span) {
    double mean_life = (double)usage->half_life / M_LN2;

    if (span.start >= span.end)
        return 0;
    return weight_at(usage, span.end) *
           -expm1(((double)span.start - (double)span.end) / mean_life) * mean_life / USECS_PER_HOUR;
}

static void add_use(FadedUsage *usage, int owner, const char *term, Quantity amount, Span span) {
    size_t first = place_of_owner(usage, owner);

    for (int i = 0; i < usage->billing.term_count; i++) {
        if (strcmp(usage->terms[i].name, term) != 0)
            continue;

        double units = quantity_to_double(amount);
        double settled = past_hours(usage, (Span){span.start, Min(span.end, usage->settled_at)});
        double recent =
            past_hours(usage, span_overlap(span, (Span){usage->settled_at, usage->now}));
        double ahead = Max(0, (double)span.end - (double)Max(span.start, usage->now));

        usage->settled[first + i] += units * settled;
        usage->hours[first + i] += units * (settled + recent + ahead / USECS_PER_HOUR);
    }
}

static void read_use(void *state, const char *owner, const char *term, Quantity amount, Span span) {
    add_use(state, number_of_owner(state, owner), term, amount, span);
}

static Span with_end(const FadedUsage *usage, Span during) {
    if (during.end == INSTANT_MAX)
        during.end = Max(usage->now, during.start + usage->half_life);
    return during;
}

static Span counted_span(void *state, const Claim *claim) {
    FadedUsage *usage = state;

    if (((const Allocation *)claim->source)->is_overrun)
        return (Span){claim->during.start, usage->now};
    usage->settled_rows += claim->during.end <= usage->settled_at;
    if (claim->during.start > usage->now)
        return (Span){0};
    return with_end(usage, claim->during);
}

static const char *settings_text(const FadedUsage *usage) {
    NgText text = {0};

    ng_text_printf(&text, "%lld", (long long)usage->half_life);
    NG_FOREACH (term, usage->terms, usage->billing.term_count)
        ng_text_printf(&text, " %s", term->name);
    return text.data;
}

/* The stored sums take in all owners and all nodes, so they are not for everybody. */
static bool may_see_all(void) {
    static const char *const tables[] = {"nodes", "reservations", "allocations"};

    NG_FOREACH (table, tables, lengthof(tables))
        if (row_security_binds(GetUserId(), *table))
            return false;
    return true;
}

/* Returns the instant up to which the stored sums reach, or `otherwise` if there are none. */
static Instant read_settled(FadedUsage *usage, Instant otherwise) {
    static SqlQuery read = {"SELECT owner, h.hours, h.term::int, until"
                            " FROM nodegroup._settled_usage s,"
                            "  unnest(s.hours) WITH ORDINALITY h (hours, term)"
                            " WHERE settings = $1 AND until <= $2",
                            {TEXTOID, TIMESTAMPTZOID}};
    QueryResult rows = query_run_as_owner(
        &read, (QueryRun){.values = (Datum[]){CStringGetTextDatum(settings_text(usage)),
                                              TimestampTzGetDatum(usage->settled_at)},
                          .read_only = true});
    Instant until = otherwise;

    for (uint64 i = 0; i < rows.count; i++) {
        int term = DatumGetInt32(query_value(&rows, i, 3, NULL)) - 1;
        size_t at = place_of_owner(usage, number_of_owner(usage, query_text(&rows, i, 1))) + term;

        until = DatumGetTimestampTz(query_value(&rows, i, 4, NULL));
        if (term < usage->billing.term_count)
            usage->hours[at] = usage->settled[at] =
                DatumGetFloat8(query_value(&rows, i, 2, NULL)) * weight_at(usage, until);
    }
    return until;
}

/* The rows hold the hours with the weight that they had at `until`. */
static void store_settled(FadedUsage *usage) {
    static SqlQuery forget = {"DELETE FROM nodegroup._settled_usage"};
    static SqlQuery insert = {"INSERT INTO nodegroup._settled_usage VALUES ($1, $2, $3, $4)",
                              {TEXTOID, FLOAT8ARRAYOID, TIMESTAMPTZOID, TEXTOID}};
    int width = usage->billing.term_count;
    Datum *hours = NG_NEW(Datum, width), settings = CStringGetTextDatum(settings_text(usage));
    double weight = Max(weight_at(usage, usage->settled_at), DBL_MIN);
    RunAs before = run_as_owner();

    query_run(&forget, (QueryRun){0});
    for (int owner = 0; owner < usage->owners->count; owner++) {
        size_t first = place_of_owner(usage, owner);

        for (int i = 0; i < width; i++)
            hours[i] = Float8GetDatum(usage->settled[first + i] / weight);

        Datum values[] = {CStringGetTextDatum(usage->owners->items[owner].text),
                          PointerGetDatum(construct_array(hours, width, FLOAT8OID, sizeof(float8),
                                                          FLOAT8PASSBYVAL, TYPALIGN_DOUBLE)),
                          TimestampTzGetDatum(usage->settled_at), settings};
        query_run(&insert, (QueryRun){.values = values});
    }
    run_as_end(before);
}

FadedUsage *faded_usage_read(NameTable *owners, bool settles) {
    FadedUsage *usage = palloc(sizeof(FadedUsage));

    *usage = (FadedUsage){.context = CurrentMemoryContext,
                          .owners = owners,
                          .billing = number_formula(billing_text, BILLING),
                          .now = clock_now(),
                          .hours = palloc(0),
                          .settled = palloc(0),
                          .settled_at = clock_now() - SETTLING_TIME};
    parse_half_life(half_life_text, &usage->half_life);
    vocabulary_refresh();
    usage->terms = NG_NEW(TermMeaning, usage->billing.term_count);
    for (int i = 0; i < usage->billing.term_count; i++) {
        usage->terms[i] = vocabulary_meaning(formula_term(usage->billing.compiled, i)->name);
        usage->terms[i].name = pstrdup(usage->terms[i].name);
    }

    bool sees_all = may_see_all();
    Instant since = usage->now - HALF_LIVES_READ * usage->half_life;
    if (sees_all)
        since = Max(since, read_settled(usage, since));
    usage_read((Span){since, INSTANT_MAX}, &(UsageReader){counted_span, read_use, usage});
    if (settles && sees_all && usage->settled_rows > ROWS_WORTH_SETTLING)
        store_settled(usage);
    return usage;
}

/* A node counts once for an owner, however many of the charged bookings share it. */
static Span newly_held(FadedUsage *usage, int owner, int64 node_id, Span during) {
    int64 key[] = {owner, node_id};
    MemoryContext caller = MemoryContextSwitchTo(usage->context);
    int at = name_table_intern(&usage->charged, (const char *)key, sizeof(key));

    if ((size_t)at == usage->charged_until.count)
        id_list_add(&usage->charged_until, during.start);
    MemoryContextSwitchTo(caller);

    Span gained = {usage->charged_until.items[at], during.end};
    usage->charged_until.items[at] = Max(gained.start, gained.end);
    return gained;
}

void faded_usage_charge(FadedUsage *usage, int owner, const Allocations *rows) {
    ALLOCATIONS_FOREACH (row, rows) {
        Span during = with_end(usage, row->during);

        if (during.start > usage->now)
            continue;
        add_use(usage, owner, NODES_TERM, QUANTITY_ONE,
                newly_held(usage, owner, row->node_id, during));
        NG_FOREACH (item, row->share.items, row->share.count)
            if (strcmp(item->term, NODES_TERM) != 0)
                add_use(usage, owner, item->term, item->amount, during);
    }
}

double faded_usage_of(FadedUsage *usage, int owner) {
    size_t first = place_of_owner(usage, owner);

    for (int i = 0; i < usage->billing.term_count; i++)
        usage->billing.values[i] =
            usage->hours[first + i] / quantity_to_double(usage->terms[i].unit);

    double value = number_formula_value(&usage->billing);
    return value > 0 ? Min(value, FLT_MAX) : 0;
}
