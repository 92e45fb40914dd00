#include "tables/booking_tables.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/interval_setting.h"

TermList term_list_from_array(Datum array) {
    Datum *elements;
    bool *nulls;
    int count;

    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
                      &nulls, &count);
    TermList terms = {0, NG_NEW(const char *, count)};
    for (int i = 0; i < count; i++) {
        if (nulls[i])
            continue;
        const char *name = TextDatumGetCString(elements[i]);
        terms.names[terms.count++] = ng_copy_lower(name, strlen(name));
    }
    return terms;
}

Datum term_list_to_array(const TermList *terms) {
    Datum *elements = NG_NEW(Datum, terms->count);
    for (int i = 0; i < terms->count; i++)
        elements[i] = CStringGetTextDatum(terms->names[i]);
    return PointerGetDatum(
        construct_array(elements, terms->count, TEXTOID, -1, false, TYPALIGN_INT));
}

IdList id_list_from_array(Datum array) {
    Datum *elements;
    int count;
    IdList ids = {0};

    deconstruct_array(DatumGetArrayTypeP(array), INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
                      TYPALIGN_DOUBLE, &elements, NULL, &count);
    NG_FOREACH (element, elements, count)
        id_list_add(&ids, DatumGetInt64(*element));
    return ids;
}

Datum id_list_to_array(const IdList *ids) {
    Datum *elements = NG_NEW(Datum, ids->count);

    for (size_t i = 0; i < ids->count; i++)
        elements[i] = Int64GetDatum(ids->items[i]);
    return PointerGetDatum(construct_array(elements, (int)ids->count, INT8OID, sizeof(int64),
                                           FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

PG_FUNCTION_INFO_V1(nodegroup_is_grace);
Datum nodegroup_is_grace(PG_FUNCTION_ARGS) {
    int128 length = interval_length(PG_GETARG_INTERVAL_P(0));

    PG_RETURN_BOOL(length >= 0 && length <= 365 * USECS_PER_DAY);
}
