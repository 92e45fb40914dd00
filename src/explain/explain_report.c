#include "explain/explain_report.h"

#include "catalog/pg_type.h"
#include "utils/json.h"
#include "utils/timestamp.h"

ExplainRow *explain_row(const char *step, int64 nodes, const char *detail) {
    ExplainRow *row = palloc(sizeof(ExplainRow));

    *row = (ExplainRow){step, nodes, detail};
    initStringInfo(&row->data);
    return row;
}

void explain_put_json(ExplainRow *row, const char *key, const char *json) {
    appendStringInfo(&row->data, "%s\"%s\": %s", row->data.len ? ", " : "", key, json);
}

void explain_put_text(ExplainRow *row, const char *key, const char *text) {
    if (!text)
        return;
    explain_put_json(row, key, "");
    escape_json(&row->data, text);
}

void explain_put_number(ExplainRow *row, const char *key, int64 number) {
    explain_put_json(row, key, psprintf("%lld", (long long)number));
}

void explain_put_time(ExplainRow *row, const char *key, Instant instant) {
    explain_put_text(row, key,
                     JsonEncodeDateTime(NULL, TimestampTzGetDatum(instant), TIMESTAMPTZOID, NULL));
}

const char *explain_item_name(const RequestRule *rule, const RequestPart *part, int index) {
    if (rule->kind == RULE_FILTERS)
        return ((const RequestFormula *)rule_item(rule, part, index))->text;
    return rule->storage.count_at ? rule_term(rule, part, index) : NULL;
}

void explain_put_item_name(ExplainRow *row, const RequestRule *rule, const char *name) {
    explain_put_text(row, rule->kind == RULE_FILTERS ? "formula" : "term", name);
}

const char *explain_count(int64 count, const char *noun) {
    return psprintf("%lld %s%s", (long long)count, noun, count == 1 ? "" : "s");
}

const char *explain_names(const TermList *names) {
    NgText text = {0};

    for (int i = 0; i < names->count; i++)
        ng_text_printf(&text, "%s%s",
                       !i                     ? ""
                       : i + 1 < names->count ? ", "
                                              : " and ",
                       names->names[i]);
    return text.data ? text.data : "";
}

const char *explain_excerpt(const char *text) {
    return ng_excerpt(text, strlen(text));
}

const char *explain_time(Instant instant) {
    return pstrdup(timestamptz_to_str(instant));
}

const char *explain_part_path(const char *outer, int index) {
    return psprintf("%s%sparts[%d]", outer ? outer : "", outer ? "." : "", index);
}
