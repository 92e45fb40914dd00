/* A request as a whole: the document, and the choices that its patches make of it. */
#include "request/request_field.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#define OTHERWISE_HINT "Write an array of patches, as in [{\"same\": [\"city\"]}, {\"same\": []}]."

static bool next_is_of_job;

void request_run_for_job(void (*action)(void *), void *argument) {
    next_is_of_job = true;
    PG_TRY();
    action(argument);
    PG_FINALLY();
    next_is_of_job = false;
    PG_END_TRY();
}

static Jsonb *build_document(const RequestKeys *keys) {
    JsonbParseState *state = NULL;
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (int key = 0; key < KEY_COUNT; key++) {
        const Field *field = request_key(keys, key);
        if (!field)
            continue;
        JsonbValue value = field->value;
        JsonbValue name = json_chars(field->name, field->name_length);
        pushJsonbValue(&state, WJB_KEY, &name);
        pushJsonbValue(&state, WJB_VALUE, &value);
    }
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static void read_choice(const RequestKeys *keys, Instant now, ExpandedHosts *hosts,
                        Request *choice) {
    request_read_shape(keys, hosts, &choice->shape);
    request_read_time(keys, now, &choice->time);
}

static void name_patch(void *patch) {
    errcontext("request with the patch %s applied", field_path(patch));
}

static void read_patched(const RequestKeys *original, Field *patch, Instant now,
                         ExpandedHosts *hosts, Request *choice) {
    if (!field_is_object(patch))
        field_expected(patch, "an object", OTHERWISE_HINT);
    RequestKeys keys = *original;
    request_keys_read(&keys, patch->value.val.binary.data, patch);
    if (request_key(&keys, KEY_OTHERWISE))
        field_refuse(&keys.fields[KEY_OTHERWISE], "List every patch in the outermost request.",
                     "cannot be used in a patch");

    ErrorContextCallback callback = {error_context_stack, name_patch, patch};
    error_context_stack = &callback;
    read_choice(&keys, now, hosts, choice);
    error_context_stack = callback.previous;
    choice->document = build_document(&keys);
}

RequestChoices request_parse(Jsonb *document, Instant now) {
    if (!JB_ROOT_IS_OBJECT(document))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a request must be a JSON object"),
                errhint("Write a request like {\"nodes\": 2, \"same\": [\"rack\"]}."));
    RequestKeys keys;
    keys.given = 0;
    request_keys_read(&keys, &document->root, NULL);

    const Field *otherwise = request_key(&keys, KEY_OTHERWISE);
    FieldCursor patches = {0};
    if (otherwise) {
        if (!field_is_array(otherwise))
            field_expected(otherwise, "an array", OTHERWISE_HINT);
        patches = field_elements(otherwise, REQUEST_MAX_PATCHES);
        keys.given &= ~(1U << KEY_OTHERWISE);
    }
    RequestChoices result = {1 + patches.count, NG_NEW(Request, 1 + patches.count)};
    if ((int64)VARSIZE(document) * result.count > REQUEST_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("request is too large"),
                errdetail("The limit is %d bytes, counting the request once more for each patch.",
                          REQUEST_MAX_BYTES));

    ExpandedHosts hosts = {.allows_bare_sizes = next_is_of_job};
    next_is_of_job = false;
    read_choice(&keys, now, &hosts, &result.choices[0]);
    result.choices[0].document = otherwise ? build_document(&keys) : document;
    for (Field patch; field_next(&patches, &patch);)
        read_patched(&keys, &patch, now, &hosts, &result.choices[patches.next]);
    return result;
}

static TermList read_same_array(Datum same_array) {
    Field same = {.name = "same", .name_length = sizeof("same") - 1};
    Datum *elements;
    bool *nulls;
    int count;
    deconstruct_array(DatumGetArrayTypeP(same_array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
                      &nulls, &count);
    if (count > REQUEST_MAX_PROPERTIES)
        field_too_many(&same, REQUEST_MAX_PROPERTIES, "entries");

    const char **names = NG_NEW(const char *, count);
    for (int i = 0; i < count; i++) {
        Field item = {.parent = &same, .index = i, .value.type = jbvNull};
        if (!nulls[i])
            item.value = json_chars(VARDATA_ANY(DatumGetPointer(elements[i])),
                                    VARSIZE_ANY_EXHDR(DatumGetPointer(elements[i])));
        names[i] = request_read_property(&item);
    }
    return request_sort_properties(names, count);
}

RequestChoices request_simple(int nodes, Datum same_array, Instant now) {
    if (nodes < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"nodes\" must be at least 1, not %d", nodes),
                errhint("Say how many nodes are wanted."));
    RequestKeys none;
    none.given = 0;
    Request *request = NG_NEW(Request, 1);
    read_choice(&none, now, NULL, request);
    request->shape.nodes.ranges[0] = (QuantityRange){nodes * QUANTITY_ONE, nodes * QUANTITY_ONE};
    request->shape.same = read_same_array(same_array);
    return (RequestChoices){1, request};
}
