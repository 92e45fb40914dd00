#include "caps/caps.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "pg/extension.h"
#include "pg/trigger_call.h"
#include "tables/held_groups.h"
#include "tables/nodes/vocabulary.h"

#define LIMITS_COLUMN_ACCOUNT 2

/* Altering reservations also has the counts begun anew, since its trigger may have been off. */
static const char *const watched_names[] = {"limits", "pools",   "accounts",
                                            "terms",  "aliases", "reservations"};
static Oid watched[lengthof(watched_names)];
static uint64 changes_heard = 1, changes_read;
static Caps *cache;
static bool may_hold_own_writes;

static void hear_change(Datum unused, Oid table) {
    for (size_t i = 0; i < lengthof(watched); i++)
        changes_heard += !OidIsValid(table) || table == watched[i];
}

/* A statement can read its own rows and then fail, before its triggers have told of them. */
static void hear_abort(ResourceReleasePhase phase, bool is_commit, bool is_top, void *unused) {
    changes_heard += may_hold_own_writes && !is_commit;
    may_hold_own_writes &= is_commit && !is_top;
}

static bool is_being_written(const char *name) {
    Relation table = table_open(extension_relation(name), AccessShareLock);
    bool is_locked = CheckRelationLockedByMe(table, RowExclusiveLock, true);

    table_close(table, AccessShareLock);
    return is_locked;
}

PG_FUNCTION_INFO_V1(nodegroup_caps_changed);
Datum nodegroup_caps_changed(PG_FUNCTION_ARGS) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        trigger_call_refuse();
    CacheInvalidateRelcache(((TriggerData *)fcinfo->context)->tg_relation);
    return PointerGetDatum(NULL);
}

static int compare_names(const ListCell *a, const ListCell *b) {
    return strcmp(((const Cap *)lfirst(a))->name, ((const Cap *)lfirst(b))->name);
}

static List *read_table(Caps *caps, bool is_pool) {
    Relation table = table_open(extension_relation(is_pool ? "pools" : "limits"), AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
    List *read = NIL;

    for (HeapTuple row; (row = systable_getnext(scan));) {
        Cap *cap = cap_from_row(heap_copytuple(row), RelationGetDescr(table), is_pool, false);
        bool is_null = true;
        Datum account =
            is_pool ? 0
                    : heap_getattr(row, LIMITS_COLUMN_ACCOUNT, RelationGetDescr(table), &is_null);

        if (!is_null && !caps->accounts.names.count)
            caps->accounts = accounts_read(NULL);
        if (!is_null)
            cap->account = accounts_intern(&caps->accounts, TextDatumGetCString(account));
        read = lappend(read, cap);
    }
    systable_endscan(scan);
    table_close(table, AccessShareLock);
    list_sort(read, compare_names);
    return read;
}

static void reload(void) {
    static bool listening;
    uint64 changes = changes_heard;

    if (!listening) {
        CacheRegisterRelcacheCallback(hear_change, (Datum)0);
        RegisterResourceReleaseCallback(hear_abort, NULL);
    }
    listening = true;
    for (size_t i = 0; i < lengthof(watched); i++)
        watched[i] = extension_relation(watched_names[i]);
    may_hold_own_writes =
        is_being_written("limits") || is_being_written("pools") || is_being_written("accounts");
    vocabulary_refresh();

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup caps", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    Caps *caps = NG_NEW(Caps, 1);
    List *pools = read_table(caps, true), *all = list_concat(pools, read_table(caps, false));

    caps->context = context;
    caps->version = changes;
    caps->items = NG_NEW(Cap *, list_length(all));
    for (; caps->count < list_length(all); caps->count++) {
        Cap *cap = caps->items[caps->count] = list_nth(all, caps->count);

        cap->number = caps->count;
        NG_FOREACH (quota, cap->quotas, cap->quota_count)
            quota->number = caps->quota_count++;
    }
    MemoryContextSwitchTo(caller);

    /* A caller further up the stack may still hold the old reading. */
    if (cache)
        MemoryContextSetParent(cache->context, TopTransactionContext);
    MemoryContextSetParent(context, CacheMemoryContext);
    cache = caps;
    changes_read = changes;
}

Caps *caps_read(void) {
    AcceptInvalidationMessages();
    while (unlikely(changes_read != changes_heard))
        reload();
    return cache->count ? cache : NULL;
}

uint64 caps_version(void) {
    caps_read();
    return changes_read;
}

int caps_owner(Caps *caps, const char *owner) {
    MemoryContext caller = MemoryContextSwitchTo(caps->context);

    /* Even a look-up may grow the table of names. If that fails halfway, all is read anew. */
    changes_heard++;
    int number = accounts_intern(&caps->accounts, owner);
    changes_heard--;
    MemoryContextSwitchTo(caller);
    return number;
}

bool cap_binds(const Caps *caps, const Cap *cap, int owner) {
    while (cap->account != ACCOUNT_ROOT && owner != ACCOUNT_ROOT && owner != cap->account)
        owner = caps->accounts.items[owner].parent;
    return (cap->account == ACCOUNT_ROOT || owner == cap->account) != (cap->scope == CAP_OTHERS);
}

const List *caps_binding(Caps *caps, int owner) {
    if (owner < list_length(caps->bindings) && list_nth(caps->bindings, owner))
        return *(List **)list_nth(caps->bindings, owner);

    MemoryContext caller = MemoryContextSwitchTo(caps->context);
    List **binding = NG_NEW(List *, 1);

    NG_FOREACH (cap, caps->items, caps->count)
        if (cap_binds(caps, *cap, owner))
            *binding = lappend(*binding, *cap);
    while (list_length(caps->bindings) <= owner)
        caps->bindings = lappend(caps->bindings, NULL);
    lfirst(list_nth_cell(caps->bindings, owner)) = (void *)binding;
    MemoryContextSwitchTo(caller);
    return *binding;
}

static bool has_value(const MatchRule *rule, Jsonb *properties) {
    List *values = node_groups_of(properties, rule->property);
    ListCell *cell;

    foreach (cell, values) {
        const PropertyValue *own = lfirst(cell);

        NG_FOREACH (wanted, rule->values, rule->count)
            if (own->kind == wanted->kind && own->length == wanted->length &&
                memcmp(own->text, wanted->text, own->length) == 0)
                return true;
    }
    return false;
}

static int compare_keys(const ListCell *a, const ListCell *b) {
    return strcmp(lfirst(a), lfirst(b));
}

List *cap_keys_of(const Cap *cap, Jsonb *properties) {
    NG_FOREACH (rule, cap->matches, cap->match_count)
        if (!has_value(rule, properties))
            return NIL;
    if (!cap->per)
        return list_make1("");

    List *keys = node_groups_of(properties, cap->per), *distinct = NIL;
    ListCell *cell;

    foreach (cell, keys)
        lfirst(cell) = node_group_key(cap->per, lfirst(cell));
    list_sort(keys, compare_keys);
    foreach (cell, keys)
        if (!distinct || strcmp(llast(distinct), lfirst(cell)) != 0)
            distinct = lappend(distinct, lfirst(cell));
    return distinct;
}

bool caps_offer(const Caps *caps, const char *term) {
    for (int i = 0; caps && i < caps->count && caps->items[i]->is_pool; i++)
        NG_FOREACH (quota, caps->items[i]->quotas, caps->items[i]->quota_count)
            if (cap_has_all_nodes(quota->cap) && strcmp(quota->term, term) == 0)
                return true;
    return false;
}

void caps_check_offer(const char *term) {
    if (!caps_offer(caps_read(), term))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("no pool offers \"%s\" to the request key \"pooled\"",
                       ng_excerpt(term, strlen(term))),
                errhint("That takes a row in nodegroup.pools with neither match nor per."));
}
