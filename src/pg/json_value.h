/* The small steps of reading and building jsonb that the server has no function for. */
#ifndef NODEGROUP_JSON_VALUE_H
#define NODEGROUP_JSON_VALUE_H

#include "postgres.h"

#include "utils/jsonb.h"

#include "core/model/request_part.h"

/* These two point at the text, and do not copy it. */
static inline JsonbValue json_chars(const char *text, size_t length) {
    return (JsonbValue){.type = jbvString, .val.string = {(int)length, unconstify(char *, text)}};
}

static inline JsonbValue json_string(const char *text) {
    return json_chars(text, strlen(text));
}

/* A scalar comes without the array that it is stored in. */
static inline JsonbValue json_root(Jsonb *document) {
    JsonbValue value;
    if (!JsonbExtractScalar(&document->root, &value))
        JsonbToJsonbValue(document, &value);
    return value;
}

static inline bool json_is_object(const JsonbValue *value) {
    return value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data);
}

static inline bool json_is_array(const JsonbValue *value) {
    return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

/* Returns the value as JSON text, cut to fit in a message. */
const char *json_excerpt(const JsonbValue *value);

/* Returns NULL if the key is absent, or if the container is no object. */
JsonbValue *json_find(JsonbContainer *object, const char *key);

void json_push_string(JsonbParseState **state, JsonbIteratorToken token, const char *text);

/* Reads a number, a boolean or a string that is not empty. A string's text is not copied. */
static inline bool json_property_value(const JsonbValue *json, PropertyValue *value) {
    if (json->type == jbvString) {
        *value = (PropertyValue){PROPERTY_STRING, json->val.string.len, json->val.string.val};
        return value->length > 0;
    }
    if (json->type == jbvNumeric)
        *value = (PropertyValue){PROPERTY_NUMBER, .text = numeric_normalize(json->val.numeric)};
    else if (json->type == jbvBool)
        *value = (PropertyValue){PROPERTY_BOOLEAN, .text = json->val.boolean ? "true" : "false"};
    else
        return false;
    value->length = (int)strlen(value->text);
    return true;
}

/* Walks the members of an object or the elements of an array. A nested one comes as jbvBinary. */
typedef struct JsonMembers {
    JsonbIterator *iterator;
    int count, taken;
    bool has_keys;
} JsonMembers;

static inline JsonMembers json_members(JsonbContainer *container) {
    JsonMembers members = {.iterator = JsonbIteratorInit(container),
                           .count = (int)JsonContainerSize(container),
                           .has_keys = JsonContainerIsObject(container)};
    JsonbValue opening;

    JsonbIteratorNext(&members.iterator, &opening, true);
    return members;
}

/* Returns false after the last one. In an array, `key` is not used. */
static inline bool json_members_next(JsonMembers *members, JsonbValue *key, JsonbValue *value) {
    if (members->taken == members->count)
        return false;
    if (members->has_keys)
        JsonbIteratorNext(&members->iterator, key, true);
    JsonbIteratorNext(&members->iterator, value, true);
    members->taken++;
    return true;
}

#endif
