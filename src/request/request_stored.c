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

/* One key of the choice that served, or NULL. Most requests lack it, and are not read further. */
static const Field *find_key(RequestKeys *keys, Jsonb *document, int choice, RequestKey key) {
    if (!document || (!choice && !json_find(&document->root, request_rules[key].name)))
        return NULL;
    request_stored_keys(keys, document, choice);
    return request_key(keys, key);
}

Resources request_stored_pooled(Jsonb *document, int choice) {
    RequestKeys keys;
    const Field *pooled = find_key(&keys, document, choice, KEY_POOLED);
    RequestPart shape = {0};

    if (pooled)
        request_read_value(&request_rules[KEY_POOLED], pooled,
                           &(RequestReading){.allows_bare_sizes = true}, &shape);
    return shape.pooled;
}

const int64 *request_stored_grace(Jsonb *document, int choice) {
    RequestKeys keys;
    const Field *grace = find_key(&keys, document, choice, KEY_PREEMPTIBLE);

    return grace ? request_read_grace(grace) : NULL;
}

uint8 request_stored_days(Jsonb *document, int choice) {
    RequestKeys keys;
    const Field *days = find_key(&keys, document, choice, KEY_DAYS);

    return days ? request_read_days(days) : 0;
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
