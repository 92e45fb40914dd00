#include "request/translation.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/formats/jobs/job_text.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/query.h"
#include "pg/user_text.h"
#include "tables/nodes/vocabulary.h"
#include "index/view.h"
#include "request/request.h"

#define LAST_SECOND INT64CONST(253402214399) /* a day before the year 10000 */

static const char *site_timestamp(int64_t seconds, bool local) {
    Datum time = TimestampTzGetDatum(time_t_to_timestamptz(Min(seconds, LAST_SECOND)));
    if (local)
        time = DirectFunctionCall1(timestamp_timestamptz, time);
    return JsonEncodeDateTime(NULL, time, TIMESTAMPTZOID, NULL);
}

static void site_warn(int line, const char *message) {
    ereport(WARNING,
            errmsg("%s%s", line ? psprintf("line %d: ", line) : "", ng_valid_text(message)));
}

typedef struct SurveyCall {
    const char *term;
    JobSurvey result;
} SurveyCall;

static JobList distinct_values(const Fleet *fleet, Ref term) {
    KeyTable seen = {.width = 1};
    JobList values = {0};
    Ref last = 0;

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        MASK_FOREACH (at, fleet_block(fleet, block)->live) {
            Codes codes = fleet_values(fleet, term, block * BLOCK_SLOTS + (Slot)at);
            for (int i = 0; i < codes.count; last = codes.items[i++]) {
                if (codes.items[i] == last ||
                    key_table_add(&seen, &codes.items[i]) < (uint32_t)values.count)
                    continue;
                const DictionaryEntry *entry = fleet_entry(fleet, codes.items[i]);
                job_push(&values, ng_copy_text(entry->bytes, entry->length));
            }
        }
    }
    return values;
}

static JobList node_names(const Fleet *fleet) {
    JobList names = {0};

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        MASK_FOREACH (at, fleet_block(fleet, block)->live) {
            const DictionaryEntry *entry = fleet_name(fleet, block * BLOCK_SLOTS + (Slot)at);
            job_push(&names, ng_copy_text(entry->bytes, entry->length));
        }
    }
    return names;
}

static Quantity largest_amount(const Fleet *fleet, Ref term) {
    Quantity largest = 0;

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        MASK_FOREACH (at, fleet_block(fleet, block)->live) {
            Quantity total = fleet_total(fleet, block * BLOCK_SLOTS + (Slot)at, term);
            largest = Max(largest, total);
        }
    }
    return largest;
}

static void survey_fleet(const Fleet *fleet, void *state) {
    SurveyCall *call = state;

    if (strcmp(call->term, JOB_NODE_NAMES) == 0) {
        call->result.values = node_names(fleet);
        return;
    }

    Ref ref = fleet_find_term(fleet, call->term);
    const FleetTerm *term = ref ? fleet_term(fleet, ref) : NULL;

    if (!term)
        return;
    call->result = (JobSurvey){.kind = term->resource_nodes   ? TERM_RESOURCE
                                       : term->metric_nodes   ? TERM_METRIC
                                       : term->property_nodes ? TERM_PROPERTY
                                                              : TERM_UNDECLARED,
                               .node_count = (int)term->property_nodes,
                               .is_universal = Max(term->property_nodes, term->resource_nodes) ==
                                               fleet->root->nodes.count};
    if (term->property_nodes)
        call->result.values = distinct_values(fleet, ref);
    if (term->resource_nodes)
        call->result.largest = largest_amount(fleet, ref);
}

/* The query keeps the user's search_path, as row security may need it, and so qualifies all. */
static bool is_pooled(const char *term) {
    static SqlQuery query = {"SELECT FROM nodegroup.pools WHERE match IS NULL AND per IS NULL"
                             " AND capacity::pg_catalog.jsonb OPERATOR(pg_catalog.?) $1",
                             {TEXTOID}};

    return pg_class_aclcheck(extension_relation("pools"), GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
           query_run(&query, (QueryRun){(Datum[]){CStringGetTextDatum(term)}, .read_only = true})
               .count;
}

/* Every role may translate. To one that may not read the nodes, the fleet is empty. */
static JobSurvey site_survey(const char *term) {
    SurveyCall call = {.term = term};
    View view = {.snapshot = GetActiveSnapshot(), .now = clock_now(), .metrics = true};
    Tables tables;

    view_lock_tables(&tables);
    for (IndexTable source = 0; source < SOURCE_COUNT; source++) {
        if (pg_class_aclcheck(tables.identity.tables[source], GetUserId(), ACL_SELECT) ==
            ACLCHECK_OK)
            continue;
        if (source != TABLE_METRICS)
            return call.result;
        view.metrics = false;
    }
    view_read(&view, survey_fleet, &call);
    call.result.is_pooled = call.result.kind == TERM_UNDECLARED && is_pooled(term);
    return call.result;
}

JobSite translation_site(void) {
    TimestampTz now = clock_now();
    Datum local_now = DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(now));

    vocabulary_refresh();
    return (JobSite){.term = vocabulary_meaning,
                     .value = vocabulary_value,
                     .survey = site_survey,
                     .now = timestamptz_to_time_t(now),
                     .local_now = timestamptz_to_time_t(DatumGetTimestamp(local_now)),
                     .timestamp = site_timestamp,
                     .warn = site_warn};
}

const char *translation_text(JobReader *reader, const char *text, size_t length) {
    Chars clean = user_text_clean(text, length);
    const char *body = job_text(reader, clean.text, clean.length);

    if (!job_ok(reader))
        ng_raise(&reader->error);
    return body;
}

Jsonb *translation_result(const JobReader *reader, const char *json) {
    if (reader->impossible)
        ereport(ERROR, errcode(ERRCODE_NG_IMPOSSIBLE), errmsg("%s", reader->error.message),
                errhint("Widen that range in the document."));
    if (!job_ok(reader))
        ng_raise(&reader->error);

    Jsonb *request = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
    request_parse(request, clock_now());
    return request;
}
