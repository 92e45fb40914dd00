/* Loads attachments from a dump, which may lack some of their sources. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "connect/attach/attach_run.h"
#include "pg/extension.h"
#include "pg/restore.h"

/*
 * A name that is not found becomes an OID that no relation has, as a dropped source's is. It must
 * come out the same in every table and session of a restore, so it is a hash of the name.
 */
PG_FUNCTION_INFO_V1(attach_source_in);
Datum attach_source_in(PG_FUNCTION_ARGS) {
    const char *name = PG_GETARG_CSTRING(0);

    if (strspn(name, "-0123456789") == strlen(name))
        return regclassin(fcinfo);

    List *parts = textToQualifiedNameList(cstring_to_text(name));
    Oid source = RangeVarGetRelid(makeRangeVarFromNameList(parts), NoLock, true);
    if (OidIsValid(source))
        PG_RETURN_OID(source);

    source = hash_bytes((const unsigned char *)name, (int)strlen(name)) | 0x80000000;
    while (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source)))
        source--;
    PG_RETURN_OID(source);
}

PG_FUNCTION_INFO_V1(attach_restore_attachment);
Datum attach_restore_attachment(PG_FUNCTION_ARGS) {
    static SqlQuery insert = {
        .text = "INSERT INTO nodegroup.attachments (source, mapping, follows, refreshed_at) "
                "VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        .types = {REGCLASSOID, JSONBOID, BOOLOID, TIMESTAMPTZOID}};
    Datum values[4];
    char nulls[lengthof(values)];

    for (size_t i = 0; i < lengthof(values); i++) {
        values[i] = PG_GETARG_DATUM(i);
        nulls[i] = PG_ARGISNULL(i) ? 'n' : ' ';
    }
    if (restore_target() == extension_relation("_attached_sources"))
        query_run_as_owner(&insert, (QueryRun){.values = values, .nulls = nulls});
    PG_RETURN_BOOL(true);
}
