#include "request/request_field.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "types/resources_datum.h"

char *field_path(const Field *field) {
    char *path = "";
    for (; field; field = field->parent) {
        if (field->name)
            path = psprintf("%s%s%s", field->parent ? "." : "",
                            ng_excerpt(field->name, (size_t)field->name_length), path);
        else
            path = psprintf("[%d]%s", field->index, path);
    }
    return path;
}

static const char *noun_for(const Field *field) {
    while (field->parent)
        field = field->parent;
    return field->is_column ? "column" : "request key";
}

void field_raise(const Field *field, NgError *error, const char *hint) {
    ng_fail(error, error->code == NG_LIMIT ? NG_LIMIT : NG_INVALID, "%s \"%s\": %s",
            noun_for(field), field_path(field), error->message);
    if (!error->hint)
        error->hint = hint;
    ng_raise(error);
}

void field_refuse(const Field *field, const char *hint, const char *format, ...) {
    char complaint[512]; /* This is enough, since users' text comes in excerpts. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint, sizeof(complaint), format, arguments);
    va_end(arguments);

    NgError error = {.hint = hint};
    ng_fail(&error, NG_INVALID, "%s \"%s\" %s", noun_for(field), field_path(field), complaint);
    ng_raise(&error);
}

void field_expected(const Field *field, const char *expected, const char *hint) {
    field_refuse(field, hint, "must be %s, not %s", expected, json_excerpt(&field->value));
}

void field_too_many(const Field *field, int limit, const char *what) {
    NgError error = {0};
    ng_fail(&error, NG_LIMIT, "%s \"%s\" is past the limit of %d %s", noun_for(field),
            field_path(field), limit, what);
    ng_raise(&error);
}

FieldCursor field_open(JsonbContainer *container, const Field *of) {
    FieldCursor cursor = {of, JsonbIteratorInit(container), (int)JsonContainerSize(container), 0};
    JsonbValue opening;
    JsonbIteratorNext(&cursor.iterator, &opening, true);
    return cursor;
}

static FieldCursor open_limited(const Field *field, int limit) {
    FieldCursor cursor = field_open(field->value.val.binary.data, field);
    if (cursor.count > limit)
        field_too_many(field, limit, "entries");
    return cursor;
}

FieldCursor field_elements(const Field *field, int limit) {
    return field_is_array(field) ? open_limited(field, limit) : (FieldCursor){field, NULL, 1, 0};
}

FieldCursor field_members(const Field *field, int limit, const char *hint) {
    if (!field_is_object(field))
        field_expected(field, "an object", hint);
    return open_limited(field, limit);
}

bool field_next(FieldCursor *cursor, Field *item) {
    if (cursor->next == cursor->count)
        return false;
    CHECK_FOR_INTERRUPTS();
    int index = cursor->next++;
    if (!cursor->iterator) {
        *item = *cursor->of;
        return true;
    }
    *item = (Field){.parent = cursor->of, .index = index};
    if (JsonbIteratorNext(&cursor->iterator, &item->value, true) == WJB_KEY) {
        item->name = item->value.val.string.val;
        item->name_length = item->value.val.string.len;
        JsonbIteratorNext(&cursor->iterator, &item->value, true);
    }
    return true;
}

bool field_is_word(const Field *field, const char *word) {
    if (field->value.type != jbvString || (size_t)field->value.val.string.len != strlen(word))
        return false;
    for (int i = 0; word[i]; i++)
        if (ng_lower(field->value.val.string.val[i]) != word[i])
            return false;
    return true;
}

char *field_text(const Field *field, const char *hint) {
    if (field->value.type != jbvString)
        field_expected(field, "a string", hint);
    return ng_copy_text(field->value.val.string.val, (size_t)field->value.val.string.len);
}

bool field_boolean(const Field *field) {
    if (field->value.type != jbvBool)
        field_expected(field, "true or false", "Write true or false, without quotes.");
    return field->value.val.boolean;
}

bool field_quantity(const Field *field, Quantity *result, NgError *error) {
    /* Most are small integers, which need not go through text. A JSON number is never NaN. */
    if (field->value.type == jbvNumeric &&
        DatumGetInt32(
            DirectFunctionCall1(numeric_scale, NumericGetDatum(field->value.val.numeric))) == 0) {
        bool too_large = false;
        *result = numeric_int4_opt_error(field->value.val.numeric, &too_large) * QUANTITY_ONE;
        if (!too_large)
            return true;
    }
    return quantity_from_json(&field->value, result, error);
}

int field_count(const Field *field, const char *hint) {
    NgError error = {0};
    Quantity count;
    if (!field_quantity(field, &count, &error) || count < QUANTITY_ONE ||
        count > PG_INT32_MAX * QUANTITY_ONE || (int64)count % (int64)QUANTITY_ONE != 0)
        field_expected(field, "a whole number from 1 to 2147483647", hint);
    return (int)((int64)count / (int64)QUANTITY_ONE);
}

int field_choice(const Field *field, const char *const *words, const char *hint) {
    for (int i = 0; words[i]; i++)
        if (field_is_word(field, words[i]))
            return i;
    field_refuse(field, hint, "cannot be %s", json_excerpt(&field->value));
}

const char *field_term(const Field *field, const char *name, size_t length, TermKind kind,
                       Quantity *unit) {
    if (length == 0 || length > TERM_NAME_MAX_BYTES)
        field_refuse(field, psprintf("A term's name has 1 to %d bytes.", TERM_NAME_MAX_BYTES),
                     "has a name that is %s", length ? "too long" : "empty");
    const char *term = ng_copy_lower(name, length);
    const TermAlias *alias = vocabulary_alias_as(term, kind);
    if (unit)
        *unit = alias ? alias->unit : QUANTITY_ONE;
    return alias ? pstrdup(alias->term) : term;
}
