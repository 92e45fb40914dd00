#include "request/request.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "request/request_shape.h"
#include "request/request_time.h"

#define OTHERWISE_HINT "Write an array of patches, as in [{\"same\": [\"city\"]}, {\"same\": []}]."
#define SUPPOSE_HINT                                                                               \
    "Write {\"released\": [17, 18], \"unavailable\": \"n[1-4]\"}, or one of the two."

static void read_choice(const RequestKeys *keys, RequestReading *reading, Request *choice) {
    request_read_shape(keys, reading, &choice->shape);
    request_read_time(keys, reading, &choice->time);
}

static void name_patch(void *patch) {
    errcontext("request with the patch %s applied", field_path(patch));
}

static void read_patched(const RequestKeys *original, Field *patch, RequestReading *reading,
                         Request *choice) {
    if (!field_is_object(patch))
        field_expected(patch, "an object", OTHERWISE_HINT);
    RequestKeys keys = *original;
    request_keys_patch(&keys, patch->value.val.binary.data, patch);
    if (request_key(&keys, KEY_OTHERWISE))
        field_refuse(&keys.fields[KEY_OTHERWISE], "List every patch in the outermost request.",
                     "cannot be used in a patch");
    NG_FOREACH (key, ((const RequestKey[]){KEY_SUPPOSE, KEY_OWNER}), 2)
        if (request_key(&keys, *key))
            field_refuse(&keys.fields[*key], "Move it to the outermost request.",
                         "cannot be used in a patch");

    ErrorContextCallback callback = {error_context_stack, name_patch, patch};
    error_context_stack = &callback;
    read_choice(&keys, reading, choice);
    error_context_stack = callback.previous;
}

static int64 read_reservation_id(const Field *field) {
    Quantity id;

    if (field->value.type != jbvNumeric || !field_quantity(field, &id, &(NgError){0}) || id <= 0 ||
        id % QUANTITY_ONE || id / QUANTITY_ONE > PG_INT64_MAX)
        field_expected(field, "the id of a reservation", SUPPOSE_HINT);
    return (int64)(id / QUANTITY_ONE);
}

static void read_supposition(const Field *field, RequestReading *reading, Supposition *supposed) {
    if (!supposed)
        field_refuse(field, "Only a function that books nothing takes it, such as pick or explain.",
                     "cannot be used in a request that is to be booked");

    FieldCursor members = field_members(field, REQUEST_MAX_PROPERTIES, SUPPOSE_HINT);
    for (Field member; field_next(&members, &member);) {
        const char *name = pnstrdup(member.name, member.name_length);
        bool is_released = strcmp(name, "released") == 0;

        if (!is_released && strcmp(name, "unavailable") != 0)
            field_refuse(&member, SUPPOSE_HINT, "is unknown");
        if (member.value.type == jbvNull)
            continue;
        FieldCursor items = field_elements(&member, REQUEST_MAX_RELEASED);
        if (is_released) {
            for (Field item; field_next(&items, &item);)
                id_list_add(&supposed->released, read_reservation_id(&item));
        } else if (items.count && !field_is_word(&member, "")) {
            supposed->unavailable = request_read_hosts(&member, reading);
        }
    }
    id_list_sort(&supposed->released);
}

/* `supposed` is NULL for a request that is to be booked. */
static RequestChoices parse(Jsonb *document, RequestReading reading, Supposition *supposed) {
    if (!JB_ROOT_IS_OBJECT(document))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a request must be a JSON object"),
                errhint("Write a request like {\"nodes\": 2, \"same\": [\"rack\"]}."));
    RequestKeys keys;
    vocabulary_refresh();
    request_keys_read(&keys, &document->root, NULL);

    const Field *otherwise = request_key(&keys, KEY_OTHERWISE);
    FieldCursor patches = {0};
    if (otherwise) {
        if (!field_is_array(otherwise))
            field_expected(otherwise, "an array", OTHERWISE_HINT);
        patches = field_elements(otherwise, REQUEST_MAX_PATCHES);
        keys.given[KEY_OTHERWISE] = false;
    }
    RequestChoices result = {1 + patches.count, NG_NEW(Request, 1 + patches.count)};
    if ((int64)VARSIZE(document) * result.count > REQUEST_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("request is too large"),
                errdetail("The limit is %d bytes, counting the request once more for each patch.",
                          REQUEST_MAX_BYTES));

    if (keys.given[KEY_SUPPOSE])
        read_supposition(&keys.fields[KEY_SUPPOSE], &reading, supposed);
    if (keys.given[KEY_OWNER])
        result.owner = field_text(&keys.fields[KEY_OWNER], "Name the owner, as in \"ada\".");
    keys.given[KEY_SUPPOSE] = keys.given[KEY_OWNER] = false;
    read_choice(&keys, &reading, &result.choices[0]);
    for (Field patch; field_next(&patches, &patch);)
        read_patched(&keys, &patch, &reading, &result.choices[patches.next]);
    return result;
}

RequestChoices request_parse(Jsonb *document, Instant now) {
    return request_parse_supposing(document, now, false, NULL);
}

RequestChoices request_parse_supposing(Jsonb *document, Instant now, bool any_start,
                                       Supposition *supposed) {
    return parse(document,
                 (RequestReading){.any_start = any_start, .now = now, .waiting_since = now},
                 supposed);
}

RequestChoices request_parse_job(Jsonb *document, Instant now, Instant ready_since) {
    return parse(
        document,
        (RequestReading){.allows_bare_sizes = true, .now = now, .waiting_since = ready_since},
        NULL);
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
    return term_list_of(names, count);
}

RequestChoices request_simple(int nodes, Datum same_array, Instant now) {
    if (nodes < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"nodes\" must be at least 1, not %d", nodes),
                errhint("Say how many nodes are wanted."));
    RequestKeys none;
    vocabulary_refresh();
    memset(none.given, false, sizeof(none.given));
    Request *request = NG_NEW(Request, 1);
    read_choice(&none, &(RequestReading){.now = now}, request);
    request->shape.nodes.ranges[0] = (QuantityRange){nodes * QUANTITY_ONE, nodes * QUANTITY_ONE};
    request->shape.same = read_same_array(same_array);
    return (RequestChoices){1, request};
}
