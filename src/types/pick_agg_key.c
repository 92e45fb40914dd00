/* The text of a group's key, which breaks ties as it does between the groups of a request. */
#include "types/pick_agg.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "pg/json_value.h"

static bool spell(NgText *out, const char *value, size_t length) {
    ng_text_append(out, value, length);
    ng_text_append(out, "", 1);
    return true;
}

static bool spell_word(NgText *out, const char *value) {
    return spell(out, value, strlen(value));
}

static bool spell_array(NgText *out, ArrayType *array) {
    ArrayIterator iterator = array_create_iterator(array, 0, NULL);
    Datum element;
    bool null;

    while (array_iterate(iterator, &element, &null))
        if (null || !pick_agg_spell_key(out, element, ARR_ELEMTYPE(array)))
            return false;
    return true;
}

static bool spell_row(NgText *out, HeapTupleHeader row) {
    TupleDesc columns =
        lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
    bool complete = true;

    for (int i = 0; complete && i < columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(columns, i);
        bool null;
        if (column->attisdropped)
            continue;
        Datum value = heap_getattr(&tuple, i + 1, columns, &null);
        complete = !null && pick_agg_spell_key(out, value, column->atttypid);
    }
    ReleaseTupleDesc(columns);
    return complete;
}

typedef struct KeyMember {
    const char *name; /* NULL in an array */
    JsonbValue value;
} KeyMember;

static int compare_members(const void *a, const void *b) {
    return strcmp(((const KeyMember *)a)->name, ((const KeyMember *)b)->name);
}

static bool spell_json(NgText *out, JsonbContainer *container);

static bool spell_json_value(NgText *out, const JsonbValue *value) {
    PropertyValue scalar = {0};

    if (value->type == jbvBinary)
        return spell_json(out, value->val.binary.data);
    return (json_property_value(value, &scalar) || value->type == jbvString) &&
           spell(out, scalar.text, scalar.length);
}

/* An object's values come in name order, which is not the order that jsonb keeps them in. */
static bool spell_json(NgText *out, JsonbContainer *container) {
    JsonMembers walk = json_members(container);
    int count = walk.count;
    KeyMember *members = NG_NEW(KeyMember, count);
    JsonbValue key = {0}, value;

    check_stack_depth();
    for (int i = 0; json_members_next(&walk, &key, &value); i++) {
        members[i].value = value;
        if (walk.has_keys)
            members[i].name = ng_copy_text(key.val.string.val, key.val.string.len);
    }
    if (walk.has_keys)
        qsort(members, count, sizeof(KeyMember), compare_members);
    for (int i = 0; i < count; i++)
        if (!spell_json_value(out, &members[i].value))
            return false;
    return true;
}

bool pick_agg_spell_key(NgText *out, Datum key, Oid type) {
    Oid output;
    bool varlena;

    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    type = getBaseType(type);
    if (type == NUMERICOID)
        return spell_word(out, numeric_normalize(DatumGetNumeric(key)));
    if (type == JSONBOID)
        return spell_json(out, &DatumGetJsonbP(key)->root);
    if (type_is_rowtype(type))
        return spell_row(out, DatumGetHeapTupleHeader(key));
    if (type_is_array(type))
        return spell_array(out, DatumGetArrayTypeP(key));
    getTypeOutputInfo(type, &output, &varlena);
    return spell_word(out, OidOutputFunctionCall(output, key));
}
