#include "core/formats/jobs/job_request.h"

#include "core/values/resources.h"

/* Any JSON value: a scalar has `json`, and the members of an array have no key. */
struct JobRequest {
    const char *key;
    const char *json;
    bool is_array;
    int count, capacity;
    JobRequest **members;
};

Quantity *job_amount(JobReader *reader, JobAmounts *amounts, const char *term) {
    for (int i = 0; i < amounts->count; i++)
        if (job_is(amounts->items[i].term.name, term))
            return &amounts->items[i].amount;
    if (amounts->count == RESOURCES_MAX_TERMS) {
        job_too_many(reader, "resources", RESOURCES_MAX_TERMS);
        return &amounts->items[0].amount;
    }
    JobAmount added = {.term = {.name = term, .is_size = reader->site->term(term).is_size}};
    NG_PUSH(amounts->items, amounts->count, amounts->capacity, added);
    return &amounts->items[amounts->count - 1].amount;
}

static Quantity out_of_range(JobReader *reader) {
    job_fail(reader, NG_OUT_OF_RANGE, "the job asks for more than a quantity can hold");
    return 0;
}

Quantity job_times(JobReader *reader, Quantity amount, int64_t times) {
    return times > 0 && amount > QUANTITY_MAX / times ? out_of_range(reader) : amount * times;
}

void job_add_amounts(JobReader *reader, JobAmounts *to, const JobAmounts *from, int64_t times) {
    for (int i = 0; i < from->count && job_ok(reader); i++) {
        Quantity *sum = job_amount(reader, to, from->items[i].term.name);
        *sum += job_times(reader, from->items[i].amount, times);
        if (*sum > QUANTITY_MAX)
            *sum = out_of_range(reader);
    }
}

JobRequest *job_request(void) {
    return NG_NEW(JobRequest, 1);
}

static JobRequest *append(JobRequest *parent, JobRequest *member) {
    NG_PUSH(parent->members, parent->count, parent->capacity, member);
    return member;
}

/* Readers nest values only a few levels deep, whatever their input. */
JobRequest *job_copy(const JobRequest *request) {
    JobRequest *copy = job_request();
    *copy = (JobRequest){request->key, request->json, request->is_array, 0, 0, NULL};
    for (int i = 0; i < request->count; i++)
        append(copy, job_copy(request->members[i]));
    return copy;
}

static JobRequest *find(const JobRequest *request, const char *key) {
    for (int i = 0; i < request->count; i++)
        if (strcmp(request->members[i]->key, key) == 0)
            return request->members[i];
    return NULL;
}

bool job_has(const JobRequest *request, const char *key) {
    return find(request, key) != NULL;
}

static const char *json_string(const char *text) {
    NgText out = {0};
    ng_text_append(&out, "\"", 1);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            ng_text_printf(&out, "\\u%04x", *text);
        else
            ng_text_append(&out, text, 1);
    }
    ng_text_append(&out, "\"", 1);
    return out.data;
}

const char *job_print(const JobRequest *request) {
    NgText out = {0};

    if (request->json)
        return request->json;
    ng_text_append(&out, request->is_array ? "[" : "{", 1);
    for (int i = 0; i < request->count; i++) {
        const JobRequest *member = request->members[i];
        if (i > 0)
            ng_text_append(&out, ",", 1);
        if (!request->is_array)
            ng_text_printf(&out, "%s:", json_string(member->key));
        ng_text_printf(&out, "%s", job_print(member));
    }
    ng_text_append(&out, request->is_array ? "]" : "}", 1);
    return out.data;
}

JobRequest *job_object(JobRequest *request, const char *key) {
    JobRequest *member = find(request, key);
    if (!member) {
        member = append(request, job_request());
        member->key = key;
    }
    return member;
}

static JobRequest *array(JobRequest *request, const char *key) {
    JobRequest *member = job_object(request, key);
    member->is_array = true;
    return member;
}

void job_set_json(JobRequest *request, const char *key, const char *json) {
    job_object(request, key)->json = json;
}

void job_set_text(JobRequest *request, const char *key, const char *text) {
    job_set_json(request, key, json_string(text));
}

void job_set_count(JobRequest *request, const char *key, int64_t count) {
    job_set_json(request, key, ng_format("%lld", (long long)count));
}

void job_set_amount(JobRequest *request, JobAmount item) {
    const char *text = job_amount_text(item.term, item.amount);
    job_set_json(request, item.term.name, strchr(text, 'B') ? json_string(text) : text);
}

void job_set_amounts(JobRequest *request, const char *key, const JobAmounts *amounts) {
    JobRequest *object = job_object(request, key);
    object->count = 0;
    for (int i = 0; i < amounts->count; i++)
        if (amounts->items[i].amount != 0)
            job_set_amount(object, amounts->items[i]);
}

void job_set_shares(JobRequest *request, bool as_tasks, int64_t count, const JobAmounts *share) {
    job_set_count(request, as_tasks ? "tasks" : "nodes", count);
    job_set_amounts(request, as_tasks ? "per_task" : "per_node", share);
}

void job_set_interval(JobRequest *request, const char *key, int64_t seconds) {
    job_set_text(request, key,
                 seconds < 0 ? "infinity"
                             : ng_format("%02lld:%02d:%02d", (long long)(seconds / 3600),
                                         (int)(seconds / 60 % 60), (int)(seconds % 60)));
}

void job_set_duration(JobRequest *request, int64_t seconds) {
    job_set_interval(request, "duration", seconds);
}

void job_set_not_before(JobRequest *request, const char *timestamp) {
    job_set_text(request, "start", "earliest");
    job_set_text(request, "not_before", timestamp);
}

void job_add_text(JobRequest *request, const char *key, const char *text) {
    append(array(request, key), job_request())->json = json_string(text);
}

void job_add_filters(JobRequest *request, JobList filters) {
    for (int i = 0; i < filters.count; i++)
        job_add_text(request, "filter", filters.items[i]);
}

void job_add_part(JobRequest *request, JobRequest *part) {
    append(array(request, "parts"), part);
}

/*
 * A script has no types, so "7" must match both a string and a number. Returns the value as a JSON
 * number or boolean, or NULL if it is neither.
 */
static const char *typed_twin(const char *value) {
    size_t whole = strspn(value, JOB_DIGITS);
    size_t fraction = value[whole] == '.' ? strspn(value + whole + 1, JOB_DIGITS) : 0;
    size_t length = whole + (fraction ? fraction + 1 : 0);

    if (job_is(value, "true") || job_is(value, "false"))
        return job_lower(value);
    if (whole == 0 || value[length] || length > 30 || (whole > 1 && value[0] == '0'))
        return NULL;
    return fraction && value[length - 1] == '0' ? NULL : value; /* version 2.10 is not 2.1 */
}

const char *job_one_of(JobReader *reader, const char *property, JobList values) {
    JobList constants = {0};
    bool is_name = job_is(property, "name");

    for (int i = 0; i < values.count; i++) {
        const char *value = reader->site->value(property, values.items[i]);
        const char *twin = is_name ? NULL : typed_twin(value);
        job_push(&constants, job_quote(value));
        if (twin)
            job_push(&constants, job_is(twin, "true") ? "1" : job_is(twin, "false") ? "0" : twin);
    }
    return ng_format(constants.count == 1 ? "%s = %s" : "%s in (%s)", job_quote_term(property),
                     job_join(constants, ", "));
}

void job_match(JobReader *reader, JobRequest *request, const char *property, JobList values) {
    JobRequest *match = job_object(request, "match");

    if (job_has(match, property)) {
        job_add_text(request, "filter", job_one_of(reader, property, values));
        return;
    }
    JobRequest *allowed = array(match, property);
    for (int i = 0; i < values.count; i++) {
        const char *value = reader->site->value(property, values.items[i]);
        const char *twin = typed_twin(value);
        job_add_text(match, property, value);
        if (twin)
            append(allowed, job_request())->json = twin;
    }
    if (allowed->count == 1)
        allowed->json = allowed->members[0]->json;
}

void job_limit_hosts(JobRequest *request, JobList names) {
    JobList quoted = {0};
    bool plain = !job_has(request, "hosts");

    for (int i = 0; i < names.count; i++) {
        plain = plain && job_all_of(names.items[i], JOB_NAME_BYTES ".-");
        job_push(&quoted, job_quote(names.items[i]));
    }
    if (plain)
        job_set_text(request, "hosts", job_join(names, ","));
    else
        job_add_text(request, "filter", ng_format("name in (%s)", job_join(quoted, ", ")));
}

JobRequest *job_or_else(JobReader *reader, JobRequest *first, JobRequest *fallback) {
    if (!first)
        return fallback;
    JobRequest *patch = job_request();
    for (int i = 0; i < first->count; i++)
        if (!job_has(fallback, first->members[i]->key) &&
            !job_is(first->members[i]->key, "otherwise"))
            job_set_json(patch, first->members[i]->key, "null");
    for (int i = 0; i < fallback->count; i++) {
        const JobRequest *before = find(first, fallback->members[i]->key);
        if (!before || strcmp(job_print(before), job_print(fallback->members[i])) != 0)
            append(patch, fallback->members[i]);
    }
    if (patch->count > 0) {
        JobRequest *patches = array(first, "otherwise");
        append(patches, patch);
        if (patches->count >= JOB_MAX_CHOICES)
            job_too_many(reader, "alternatives", JOB_MAX_CHOICES);
    }
    return first;
}

JobRequest *job_of_parts(JobReader *reader, JobRequest **parts, int count) {
    JobRequest *whole = job_request();

    for (int i = 0; i < count; i++) {
        JobRequest *part = job_request();
        for (int k = 0; k < parts[i]->count; k++) {
            JobRequest *member = parts[i]->members[k];
            bool outer = job_among(member->key, "start not_before deadline duration");
            const JobRequest *before = outer ? find(whole, member->key) : NULL;
            if (!before)
                append(outer ? whole : part, member);
            if (job_is(member->key, "otherwise") ||
                (before && strcmp(before->json, member->json) != 0))
                if (job_fail(reader, NG_UNSUPPORTED,
                             "cannot express a job whose components each have their own %s",
                             before ? member->key : "alternatives"))
                    ng_hint(&reader->error, "Give all components the same times, and each one "
                                            "partition and one set of features.");
        }
        job_add_part(whole, part);
    }
    return whole;
}

void job_add_licences(JobReader *reader, JobAmounts *pooled, const char *list, const char *marks) {
    static const char separators[] = ",;%\"" JOB_SPACE;

    if (strchr(list, '|'))
        job_refuse(reader, "A request names the licences that it takes.",
                   "Name one, and add the others to the request under \"otherwise\".");
    for (size_t length; *(list += strspn(list, separators)) && job_ok(reader); list += length) {
        length = strcspn(list, separators);

        const char *item = ng_copy_text(list, length), *count = item + strcspn(item, marks);
        TermMeaning term = job_term(reader, ng_copy_text(item, (size_t)(count - item)));
        Quantity amount = QUANTITY_ONE;

        if (*count && (!job_all_of(count + 1, JOB_DIGITS ".") || strlen(count) > 12 ||
                       !quantity_parse(count + 1, strlen(count + 1), &amount, &(NgError){0})))
            job_bad_value(reader, item, "the name of a licence, and perhaps a count");
        *job_amount(reader, pooled, term.name) += amount;
    }
}

void job_set_pooled(JobRequest *request, const JobAmounts *pooled) {
    if (pooled->count)
        job_set_amounts(request, "pooled", pooled);
}
