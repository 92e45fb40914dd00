#include "request/request_keys.h"

static const char *suggest_key(const Field *field) {
    List *names = NIL;
    NgText all = {0};

    RULES_FOREACH (rule) {
        ng_text_printf(&all, "%s%s", names ? ", " : "", rule->name);
        names = lappend(names, unconstify(char *, rule->name));
    }
    const char *closest =
        ng_closest_word(ng_copy_lower(field->name, (size_t)field->name_length), names);
    return closest ? psprintf("Did you mean \"%s\"?", closest)
                   : psprintf("The keys are %s.", all.data);
}

static RequestKey find_key(const Field *field) {
    const RequestRule *rule = rule_named(field->name, (size_t)field->name_length);

    if (rule)
        return rule_key(rule);

    NgError error = {.hint = suggest_key(field)};
    ng_fail(&error, NG_INVALID, "unknown request key \"%s\"", field_path(field));
    ng_raise(&error);
}

void request_keys_patch(RequestKeys *keys, JsonbContainer *patch, const Field *holder) {
    FieldCursor cursor = field_open(patch, holder);

    for (Field field; field_next(&cursor, &field);) {
        RequestKey key = find_key(&field);
        const RequestRule *rival = request_rules[key].rival;

        keys->fields[key] = field;
        keys->given[key] = field.value.type != jbvNull;
        if (!rival || !keys->given[key] || !keys->given[rule_key(rival)])
            continue;

        const JsonbValue *beside = json_find(patch, rival->name);
        if (beside && beside->type != jbvNull)
            field_refuse(&field, "Give one of the two.", "cannot be used beside \"%s\"",
                         rival->name);
        keys->given[rule_key(rival)] = false;
    }
}

void request_keys_read(RequestKeys *keys, JsonbContainer *object, const Field *holder) {
    memset(keys->given, false, sizeof(keys->given));
    request_keys_patch(keys, object, holder);
}
