#include "request/request_stored.h"

#include "request/request_shape.h"
#include "request/request_time.h"

static JsonbContainer *find_patch(const RequestKeys *keys, int choice) {
    const Field *otherwise = request_key(keys, KEY_OTHERWISE);
    const JsonbValue *patch =
        otherwise && field_is_array(otherwise) && choice > 0
            ? getIthJsonbValueFromContainer(otherwise->value.val.binary.data, (uint32)choice - 1)
            : NULL;

    if (!patch || !json_is_object(patch))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the reservation's request has no patch number %d", choice));
    return patch->val.binary.data;
}

void request_stored_keys(RequestKeys *keys, Jsonb *document, int choice) {
    if (!JB_ROOT_IS_OBJECT(document))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the reservation's request is not a JSON object"));
    request_keys_read(keys, &document->root, NULL);
    if (choice)
        request_keys_patch(keys, find_patch(keys, choice), NULL);
}

uint8 request_stored_days(Jsonb *document, int choice) {
    RequestKeys keys;

    if (!document)
        return 0;
    request_stored_keys(&keys, document, choice);
    return keys.given[KEY_DAYS] ? request_read_days(&keys.fields[KEY_DAYS]) : 0;
}

Resources request_stored_pooled(Jsonb *document, int choice) {
    RequestPart shape = {0};
    RequestKeys keys;

    if (!document || (!choice && !json_find(&document->root, request_rules[KEY_POOLED].name)))
        return shape.pooled;
    request_stored_keys(&keys, document, choice);
    if (keys.given[KEY_POOLED])
        request_read_value(&request_rules[KEY_POOLED], &keys.fields[KEY_POOLED],
                           &(RequestReading){.allows_bare_sizes = true}, &shape);
    return shape.pooled;
}

const int64 *request_stored_grace(Jsonb *document, int choice) {
    RequestKeys keys;

    if (!document || (!choice && !json_find(&document->root, request_rules[KEY_PREEMPTIBLE].name)))
        return NULL;
    request_stored_keys(&keys, document, choice);
    return keys.given[KEY_PREEMPTIBLE] ? request_read_grace(&keys.fields[KEY_PREEMPTIBLE]) : NULL;
}

RequestPart request_stored_shape(Jsonb *document, int choice) {
    RequestKeys keys;
    RequestPart shape = {0};

    request_stored_keys(&keys, document, choice);
    request_read_shape(
        &keys, &(RequestReading){.allows_bare_sizes = true, .allows_unknown_hosts = true}, &shape);
    return shape;
}

const RequestPart *request_stored_try_shape(Jsonb *document, int choice) {
    MemoryContext caller = CurrentMemoryContext;
    RequestPart *volatile shape = palloc(sizeof(RequestPart));

    /* Parsing holds no resources, so its errors need no subtransaction. */
    PG_TRY();
    *shape = request_stored_shape(document, choice);
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);
        if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
            geterrcode() != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
            PG_RE_THROW();
        FlushErrorState();
        shape = NULL;
    }
    PG_END_TRY();
    return shape;
}

Jsonb *request_stored_labels(Jsonb *document, int choice) {
    JsonbValue *otherwise = choice > 0 ? json_find(&document->root, "otherwise") : NULL;
    JsonbValue *patch =
        otherwise && json_is_array(otherwise)
            ? getIthJsonbValueFromContainer(otherwise->val.binary.data, (uint32)choice - 1)
            : NULL;
    JsonbValue *labels =
        patch && json_is_object(patch) ? json_find(patch->val.binary.data, "labels") : NULL;

    labels = labels ? labels : json_find(&document->root, "labels");
    return labels && labels->type != jbvNull ? JsonbValueToJsonb(labels) : NULL;
}

PG_FUNCTION_INFO_V1(nodegroup_labels);
Datum nodegroup_labels(PG_FUNCTION_ARGS) {
    Jsonb *labels = request_stored_labels(PG_GETARG_JSONB_P(0), PG_GETARG_INT32(1));

    fcinfo->isnull = !labels;
    return PointerGetDatum(labels);
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
int request_leaf_count(const RequestPart *part) {
    int count = !part->part_count;

    for (int i = 0; i < part->part_count; i++)
        count += part->parts[i].copies * request_leaf_count(&part->parts[i]);
    return count;
}

int request_leaf_path(const RequestPart *part, int number, const RequestPart **path) {
    int depth = 0, before = number - 1; /* The leaves of this copy that come before it. */

    if (number < 1 || number > request_leaf_count(part))
        return 0;
    for (path[depth++] = part; part->part_count; path[depth++] = part) {
        for (part = part->parts; before >= part->copies * request_leaf_count(part); part++)
            before -= part->copies * request_leaf_count(part);
        before %= request_leaf_count(part);
    }
    return depth;
}
