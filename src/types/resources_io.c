/* The text, binary and JSON forms of the resources type. */
#include "types/resources_datum.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "core/values/resources_packed.h"
#include "pg/json_value.h"

PG_FUNCTION_INFO_V1(ng_resources_in);
Datum ng_resources_in(PG_FUNCTION_ARGS) {
    const char *input = PG_GETARG_CSTRING(0);
    Resources resources;
    NgError error = {0};

    if (resources_parse(input, strlen(input), &resources, &error))
        return resources_to_datum(&resources);
    if (input[strspn(input, " \t\n\r")] != '{')
        return ng_raise_input(fcinfo, &error);

    /* Some clients, such as PostgREST, pass a JSON object as text. */
    Datum document = jsonb_in(fcinfo);
    if (!document) /* The caller takes soft errors, and has been given one. */
        return document;

    JsonbValue value = json_root(DatumGetJsonbP(document));
    error = (NgError){0};
    if (!resources_from_json(&value, &resources, &error))
        return ng_raise_input(fcinfo, &error);
    return resources_to_datum(&resources);
}

PG_FUNCTION_INFO_V1(ng_resources_out);
Datum ng_resources_out(PG_FUNCTION_ARGS) {
    Resources resources = PG_GETARG_RESOURCES(0);
    NgText out = {0};

    resources_print(&out, &resources);
    PG_RETURN_CSTRING(out.data);
}

/* The binary form is the stored one, with names in the client's encoding. */
PG_FUNCTION_INFO_V1(ng_resources_recv);
Datum ng_resources_recv(PG_FUNCTION_ARGS) {
    StringInfo message = (StringInfo)PG_GETARG_POINTER(0);
    int length = message->len - message->cursor;
    Resources resources;
    NgError error = {0};

    if (!resources_unpack(pq_getmsgbytes(message, length), length, &resources, &error))
        ng_raise(&error);
    resources_convert_names(&resources, pg_client_to_server);
    if (!resources_normalize(&resources, &error)) {
        error.code = NG_BAD_BINARY;
        ng_raise(&error);
    }
    return resources_to_datum(&resources);
}

PG_FUNCTION_INFO_V1(ng_resources_send);
Datum ng_resources_send(PG_FUNCTION_ARGS) {
    Resources resources = PG_GETARG_RESOURCES(0);

    resources_convert_names(&resources, pg_server_to_client);
    return resources_to_datum(&resources);
}

PG_FUNCTION_INFO_V1(ng_resources_from_jsonb);
Datum ng_resources_from_jsonb(PG_FUNCTION_ARGS) {
    JsonbValue value = json_root(PG_GETARG_JSONB_P(0));
    Resources resources;
    NgError error = {0};

    if (!resources_from_json(&value, &resources, &error))
        ng_raise(&error);
    return resources_to_datum(&resources);
}

PG_FUNCTION_INFO_V1(ng_resources_to_jsonb);
Datum ng_resources_to_jsonb(PG_FUNCTION_ARGS) {
    Resources resources = PG_GETARG_RESOURCES(0);
    PG_RETURN_JSONB_P(resources_to_jsonb(&resources));
}
