#include "pg/json_value.h"

const char *json_excerpt(const JsonbValue *value) {
    Jsonb *document = JsonbValueToJsonb(unconstify(JsonbValue *, value));
    const char *printed = JsonbToCString(NULL, &document->root, (int)VARSIZE(document));

    return ng_excerpt(printed, strlen(printed));
}

JsonbValue *json_find(JsonbContainer *object, const char *key) {
    return JsonContainerIsObject(object)
               ? getKeyJsonValueFromContainer(object, key, (int)strlen(key), NULL)
               : NULL;
}

void json_push_string(JsonbParseState **state, JsonbIteratorToken token, const char *text) {
    JsonbValue value = json_string(text);

    pushJsonbValue(state, token, &value);
}
