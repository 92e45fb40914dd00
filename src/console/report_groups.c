/* The groups into which one property divides the report's nodes, in natural order: r9, r10. */
#include "pg/query.h"

#include "utils/builtins.h"

#include "core/base/name_table.h"
#include "core/base/sort.h"
#include "pg/result_row.h"
#include "tables/booking_tables.h"

#define DIGITS "0123456789"

/* So many digits always fit an int64. */
#define NUMBER_DIGITS 18

#define VALUES_QUERY                                                                               \
    "SELECT id, available, CASE jsonb_typeof(properties -> $1) WHEN 'array'"                       \
    " THEN (SELECT string_agg(e, ', ' ORDER BY e COLLATE \"C\")"                                   \
    "       FROM jsonb_array_elements_text(properties -> $1) AS e)"                                \
    " ELSE properties ->> $1 END FROM nodegroup.nodes"

typedef struct ReportGroup {
    const char *value;  /* NULL for the nodes that have none. */
    size_t word_length; /* Of the value's text before any digit. */
    int64 number;       /* What follows that text, or the largest if nothing does. */
    IdList ids, available_ids;
} ReportGroup;

typedef struct ReportGroups {
    MemoryContext context;
    NameTable values;
    int count, capacity;
    ReportGroup *items; /* One for each value. */
    ReportGroup others;
} ReportGroups;

static ReportGroup group_named(const char *value) {
    ReportGroup group = {value, strcspn(value, DIGITS)};
    const char *digits = value + group.word_length;
    size_t count = strspn(digits, DIGITS);

    for (size_t i = 0; i < Min(count, NUMBER_DIGITS); i++)
        group.number = group.number * 10 + (digits[i] - '0');
    if (!count)
        group.number = PG_INT64_MAX;
    return group;
}

static void take_node(void *state, TupleTableSlot *row) {
    ReportGroups *groups = state;
    MemoryContext caller = MemoryContextSwitchTo(groups->context);
    ReportGroup *group = &groups->others;

    if (!row->tts_isnull[2]) {
        text *value = DatumGetTextPP(row->tts_values[2]);
        int at = name_table_intern(&groups->values, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));

        if (at == groups->count)
            NG_PUSH(groups->items, groups->count, groups->capacity,
                    group_named(groups->values.items[at].text));
        group = &groups->items[at];
    }
    id_list_add(&group->ids, DatumGetInt64(row->tts_values[0]));
    if (DatumGetBool(row->tts_values[1]))
        id_list_add(&group->available_ids, DatumGetInt64(row->tts_values[0]));
    MemoryContextSwitchTo(caller);
}

static int compare_groups(const void *left, const void *right) {
    const ReportGroup *a = left, *b = right;
    int order = memcmp(a->value, b->value, Min(a->word_length, b->word_length));

    if (order || a->word_length != b->word_length)
        return order ? order : NG_COMPARE(a->word_length, b->word_length);
    return a->number != b->number ? NG_COMPARE(a->number, b->number) : strcmp(a->value, b->value);
}

PG_FUNCTION_INFO_V1(nodegroup_report_groups);
Datum nodegroup_report_groups(PG_FUNCTION_ARGS) {
    ReportGroups groups = {.context = CurrentMemoryContext};
    Datum group_by = PG_GETARG_DATUM(0);

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    query_each_row((SqlQuery){VALUES_QUERY, {TEXTOID}},
                   (QueryRun){&group_by, PG_ARGISNULL(0) ? "n" : " ", .read_only = true}, take_node,
                   &groups);
    ng_sort(groups.items, (size_t)groups.count, sizeof(ReportGroup), compare_groups);
    if (groups.others.ids.count)
        NG_PUSH(groups.items, groups.count, groups.capacity, groups.others);
    NG_FOREACH (group, groups.items, groups.count) {
        Datum values[] = {id_list_to_array(&group->ids), id_list_to_array(&group->available_ids),
                          CStringGetTextDatum(group->value ? group->value : ""),
                          Int64GetDatum(group - groups.items + 1)};
        bool nulls[lengthof(values)] = {[2] = !group->value};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
        ng_check_interrupts();
    }
    return (Datum)0;
}
