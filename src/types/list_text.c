#include "types/list_text.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "pg/json_value.h"

static const char *after_space(const char *written) {
    return written + strspn(written, " \t\n\r");
}

/* A hostlist may begin with a bracket too, but then a digit follows. */
bool list_text_is_list(const char *written) {
    const char *first = after_space(written);

    return *first == '{' || (*first == '[' && strspn(after_space(first + 1), "\"]") > 0);
}

static __attribute__((noreturn)) void refuse_item(const char *item) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a list must hold only strings, not %s", item));
}

static List *json_items(const char *written) {
    Jsonb *array = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(written)));
    JsonMembers members = json_members(&array->root);
    List *items = NIL;

    for (JsonbValue item; json_members_next(&members, NULL, &item);) {
        if (item.type != jbvString)
            refuse_item(json_excerpt(&item));
        items = lappend(items, pnstrdup(item.val.string.val, item.val.string.len));
    }
    return items;
}

static List *array_items(const char *written) {
    Datum item, array = OidInputFunctionCall(F_ARRAY_IN, unconstify(char *, written), TEXTOID, -1);
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
    List *items = NIL;

    for (bool is_null; array_iterate(iterator, &item, &is_null);) {
        if (is_null)
            refuse_item("null");
        items = lappend(items, TextDatumGetCString(item));
    }
    return items;
}

List *list_text_items(const char *written) {
    if (!list_text_is_list(written))
        return list_make1(pstrdup(written));
    return *after_space(written) == '[' ? json_items(written) : array_items(written);
}
