#include "pg/extension.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* A change to pg_extension is not announced, but every update script alters some relation. */
static uint64 invalidations = 1, current_as_of;

static void count_invalidation(Datum unused, Oid relation) {
    invalidations++;
}

static void count_schema_change(Datum unused, int cache, uint32 hash) {
    invalidations++;
}

/* Returns NULL if the extension is not installed. */
static char *installed_version(void) {
    Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
    ScanKeyData key;
    char *version = NULL;
    bool is_null;

    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("nodegroup"));
    SysScanDesc scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);
    if (row)
        version = TextDatumGetCString(
            heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(catalog), &is_null));
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return version;
}

bool extension_is_current(void) {
    static bool listening;

    if (likely(current_as_of == invalidations))
        return true;
    if (!listening) {
        CacheRegisterRelcacheCallback(count_invalidation, (Datum)0);
        CacheRegisterSyscacheCallback(NAMESPACEOID, count_schema_change, (Datum)0);
    }
    listening = true;

    uint64 before = invalidations;
    const char *version = installed_version();
    if (!version || strcmp(version, NODEGROUP_VERSION) != 0)
        return false;
    current_as_of = before;
    return true;
}

void extension_check_version(void) {
    const char *version = extension_is_current() ? NULL : installed_version();

    if (version && strcmp(version, NODEGROUP_VERSION) != 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("extension \"nodegroup\" is at version %s, but its library is at version %s",
                       version, NODEGROUP_VERSION),
                errhint("Run ALTER EXTENSION nodegroup UPDATE, and reconnect."));
}

/* A write asks for some twenty relations, so each answer is kept until any relation changes. */
Oid extension_relation(const char *name) {
    static struct {
        NameData name;
        Oid relation;
        uint64 as_of;
    } known[512];
    uint32 place = hash_bytes((const unsigned char *)name, (int)strlen(name)) % lengthof(known);
    uint64 before = invalidations;

    extension_check_version();
    if (known[place].as_of == invalidations && strcmp(NameStr(known[place].name), name) == 0)
        return known[place].relation;

    Oid relation = get_relname_relid(name, get_namespace_oid("nodegroup", false));
    if (!OidIsValid(relation))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation \"nodegroup.%s\" does not exist", name));
    namestrcpy(&known[place].name, name);
    known[place].relation = relation;
    known[place].as_of = before;
    return relation;
}

Oid relation_owner(Oid relation) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for relation %u", relation);
    Oid owner = ((Form_pg_class)GETSTRUCT(row))->relowner;
    ReleaseSysCache(row);
    return owner;
}
