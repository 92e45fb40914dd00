#include "workflow/dags/job_request.h"

#include "pg/clock.h"
#include "pg/json_value.h"
#include "pg/subtransaction.h"
#include "request/request.h"

static void push_text_member(JsonbParseState **state, const char *key, const char *text) {
    json_push_string(state, WJB_KEY, key);
    json_push_string(state, WJB_VALUE, text);
}

static bool is_now(const JsonbValue *start) {
    if (start->type != jbvString)
        return false;

    const char *word = pnstrdup(start->val.string.val, start->val.string.len);
    word += strspn(word, " ");
    return pg_strncasecmp(word, "now", 3) == 0 && word[3 + strspn(word + 3, " ")] == '\0';
}

static bool is_given(JsonbContainer *object, const char *key) {
    const JsonbValue *value = json_find(object, key);
    return value && value->type != jbvNull;
}

typedef struct JobLabels {
    const char *dag, *job;
} JobLabels;

/* Begins a copy of an object, which may be NULL. */
static void push_members(JsonbParseState **state, JsonbContainer *object) {
    JsonbValue key, value;

    pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
    for (JsonMembers members = object ? json_members(object) : (JsonMembers){0};
         json_members_next(&members, &key, &value);) {
        pushJsonbValue(state, WJB_KEY, &key);
        pushJsonbValue(state, WJB_VALUE, &value);
    }
}

static void push_labels(JsonbParseState **state, const JsonbValue *own, const JobLabels *labels) {
    json_push_string(state, WJB_KEY, "labels");
    push_members(state, own && json_is_object(own) ? own->val.binary.data : NULL);
    push_text_member(state, "dag", labels->dag);
    push_text_member(state, "job", labels->job);
    pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

/*
 * Begins a copy of `object`, which is the request or one of its patches. An `end` allows no
 * earliest start, so it leaves the start at now. Of two members with one key, jsonb keeps the
 * later.
 */
static void push_with_job_times(JsonbParseState **state, JsonbContainer *request,
                                JsonbContainer *object, const JobLabels *labels) {
    const JsonbValue *start = json_find(json_find(object, "start") ? object : request, "start");
    bool has_end = !is_given(object, "duration") &&
                   is_given(json_find(object, "end") ? object : request, "end");

    push_members(state, object);
    if (labels && (object == request || json_find(object, "labels")))
        push_labels(state, json_find(object, "labels"), labels);
    if (!start || start->type == jbvNull || is_now(start))
        push_text_member(state, "start", has_end ? "now" : "earliest");
    if (!has_end && !is_given(json_find(object, "duration") ? object : request, "duration"))
        push_text_member(state, "duration", "infinity");
}

static void push_patches(JsonbParseState **state, JsonbContainer *request, JsonbContainer *patches,
                         const JobLabels *labels) {
    json_push_string(state, WJB_KEY, "otherwise");
    pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
    for (uint32 i = 0; i < JsonContainerSize(patches); i++) {
        JsonbValue *patch = getIthJsonbValueFromContainer(patches, i);

        if (json_is_object(patch)) {
            push_with_job_times(state, request, patch->val.binary.data, labels);
            pushJsonbValue(state, WJB_END_OBJECT, NULL);
        } else {
            pushJsonbValue(state, WJB_ELEM, patch);
        }
    }
    pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

/* Whatever is malformed is passed on as it is, for the parser to refuse. */
static Jsonb *complete(Jsonb *stored, const JobLabels *labels) {
    JsonbParseState *state = NULL;

    if (!JB_ROOT_IS_OBJECT(stored))
        return json_root(stored).type == jbvNull ? NULL : stored;

    const JsonbValue *patches = json_find(&stored->root, "otherwise");
    push_with_job_times(&state, &stored->root, &stored->root, labels);
    if (patches && json_is_array(patches))
        push_patches(&state, &stored->root, patches->val.binary.data, labels);
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

Jsonb *job_request_to_book(Jsonb *stored) {
    return complete(stored, NULL);
}

Jsonb *job_request_with_labels(Jsonb *stored, const char *dag, const char *job) {
    return complete(stored, &(JobLabels){dag, job});
}

static bool gives_key(JsonbContainer *object, RequestKey key) {
    const JsonbValue *value = json_find(object, request_rules[key].name);

    return value && value->type != jbvNull && (value->type != jbvBool || value->val.boolean);
}

bool job_request_has(Jsonb *stored, RequestKey key) {
    const JsonbValue *otherwise = json_find(&stored->root, request_rules[KEY_OTHERWISE].name);
    JsonMembers patches = otherwise && json_is_array(otherwise)
                              ? json_members(otherwise->val.binary.data)
                              : (JsonMembers){0};

    for (JsonbValue patch; json_members_next(&patches, NULL, &patch);)
        if (json_is_object(&patch) && gives_key(patch.val.binary.data, key))
            return true;
    return gives_key(&stored->root, key);
}

Jsonb *job_request_for_missing_file(const char *path) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    push_text_member(&state, JOB_MISSING_FILE_KEY, path);
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

const char *job_request_missing_file(Jsonb *stored) {
    const JsonbValue *path = json_find(&stored->root, JOB_MISSING_FILE_KEY);

    if (!path || path->type != jbvString)
        return NULL;
    return psprintf("submit file \"%.*s\" was not given to import_dag", path->val.string.len,
                    path->val.string.val);
}

/* Parsing does not look at the fleet, which may yet gain the request's terms and hosts. */
static void parse_as_new(void *stored) {
    Jsonb *request = job_request_to_book(stored);

    if (request)
        request_parse(request, clock_now());
}

/* The request must be one that needs nodes. */
static void parse_as_stored(void *stored) {
    request_parse_job(job_request_to_book(stored), clock_now(), clock_now());
}

void job_request_check_units(Jsonb *stored) {
    if (job_request_missing_file(stored))
        return;

    ErrorData *error = subtransaction_catch(parse_as_new, stored);
    if (error && !subtransaction_catch(parse_as_stored, stored))
        ReThrowError(error);
}

PG_FUNCTION_INFO_V1(workflow_check_job_request);
Datum workflow_check_job_request(PG_FUNCTION_ARGS) {
    parse_as_new(PG_GETARG_JSONB_P(0));
    return PG_GETARG_DATUM(0);
}
