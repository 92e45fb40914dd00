/* The one trigger function that stands in for foreign keys. foreign_keys.sql says why. */
#include "tables/foreign_key.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "core/base/name_table.h"
#include "pg/extension.h"
#include "pg/host.h"
#include "pg/query.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/nodes/latest_rows.h"

enum ForeignKeyArgument {
    ARGUMENT_TABLE,
    ARGUMENT_COLUMNS,
    ARGUMENT_REFERENCED_TABLE,
    ARGUMENT_REFERENCED_COLUMNS,
    ARGUMENT_ACTION,
    /* The rest may be empty. */
    ARGUMENT_MESSAGE,
    ARGUMENT_HINT,
    ARGUMENT_ALSO_SET,
    ARGUMENT_COUNT
};

/* A key, as one of its triggers sees it. */
typedef struct ForeignKey {
    TriggerData *trigger;
    char **arguments;
    int width;
    /* The key's columns in the table that the trigger is on. */
    AttrNumber columns[LATEST_MAX_KEY_COLUMNS];
    Oid types[LATEST_MAX_KEY_COLUMNS];
} ForeignKey;

/* The innermost cascade that is running. The server has no way to hand it to the triggers. */
typedef struct Cascade {
    Oid initiator;
    int trigger_depth;
} Cascade;

static Cascade running_cascade;

bool foreign_key_is_cascading(void) {
    return OidIsValid(running_cascade.initiator) &&
           trigger_call_depth() == running_cascade.trigger_depth + 1;
}

Oid foreign_key_initiator(void) {
    return OidIsValid(running_cascade.initiator) ? running_cascade.initiator : GetUserId();
}

static bool has_action(const ForeignKey *key, const char *action) {
    return strcmp(key->arguments[ARGUMENT_ACTION], action) == 0;
}

static List *column_names(const ForeignKey *key, int argument) {
    List *names;

    if (!SplitIdentifierString(pstrdup(key->arguments[argument]), ',', &names) ||
        list_length(names) > LATEST_MAX_KEY_COLUMNS)
        trigger_call_refuse();
    return names;
}

static ForeignKey key_of_trigger(FunctionCallInfo fcinfo) {
    TriggerData *trigger = (TriggerData *)fcinfo->context;
    ListCell *cell;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(trigger->tg_event) ||
        trigger->tg_trigger->tgnargs != ARGUMENT_COUNT)
        trigger_call_refuse();

    ForeignKey key = {.trigger = trigger, .arguments = trigger->tg_trigger->tgargs};
    TupleDesc layout = RelationGetDescr(trigger->tg_relation);
    bool checks = has_action(&key, "check");

    trigger_call_on(
        fcinfo,
        extension_relation(key.arguments[checks ? ARGUMENT_TABLE : ARGUMENT_REFERENCED_TABLE]));
    foreach (cell, column_names(&key, checks ? ARGUMENT_COLUMNS : ARGUMENT_REFERENCED_COLUMNS)) {
        AttrNumber column = column_named(layout, lfirst(cell));
        Oid type = column ? TupleDescAttr(layout, column - 1)->atttypid : InvalidOid;

        if (type != TEXTOID && type != INT8OID)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column \"%s\" of table \"%s\" has been altered", (char *)lfirst(cell),
                           RelationGetRelationName(trigger->tg_relation)));
        key.columns[key.width] = column;
        key.types[key.width++] = type;
    }
    return key;
}

/* Returns false if a column is NULL, as such a row refers to nothing. */
static bool read_key(const ForeignKey *key, TupleTableSlot *row, Datum *values) {
    bool is_null = false;

    for (int i = 0; i < key->width && !is_null; i++)
        values[i] = slot_getattr(row, key->columns[i], &is_null);
    return !is_null;
}

static char *print_column(const ForeignKey *key, const Datum *values, int i) {
    return key->types[i] == TEXTOID ? TextDatumGetCString(values[i])
                                    : psprintf("%lld", (long long)DatumGetInt64(values[i]));
}

/* Raises the trigger's message, with the key's values in place of each %s. */
static void raise_about_key(const ForeignKey *key, const Datum *values, int sqlstate) {
    const char *rest = key->arguments[ARGUMENT_MESSAGE], *hint = key->arguments[ARGUMENT_HINT];
    const char *start = "", *mark;

    for (int i = 0; i < key->width && (mark = strstr(rest, "%s")); i++) {
        start = psprintf("%s%.*s%s", start, (int)(mark - rest), rest, print_column(key, values, i));
        rest = mark + strlen("%s");
    }
    ereport(ERROR, errcode(sqlstate), errmsg("%s%s", start, rest), *hint ? errhint("%s", hint) : 0);
}

/* Keeps the referenced row until the transaction ends. Opens `referenced` when first called. */
static bool hold_referenced(const ForeignKey *key, LatestRows *referenced, const Datum *values) {
    const char *table = key->arguments[ARGUMENT_REFERENCED_TABLE];

    if (!referenced->table)
        *referenced = latest_open(table, psprintf("%s_pkey", table), key->width);
    return latest_lock(referenced, values, LockTupleKeyShare);
}

static bool hold_one_referenced(const ForeignKey *key, const Datum *values) {
    LatestRows referenced = {0};
    bool exists = hold_referenced(key, &referenced, values);

    latest_close(&referenced);
    return exists;
}

/* Adds the values to `seen`, and tells whether they were new. `bytes` is scratch space. */
static bool is_new_key(const ForeignKey *key, const Datum *values, NameTable *seen,
                       StringInfo bytes) {
    int known = seen->count;

    resetStringInfo(bytes);
    for (int i = 0; i < key->width; i++) {
        if (key->types[i] == TEXTOID) {
            const text *name = DatumGetTextPP(values[i]);
            appendBinaryStringInfo(bytes, VARDATA_ANY(name), (int)VARSIZE_ANY_EXHDR(name));
            appendStringInfoCharMacro(bytes, '\0');
        } else {
            int64 number = DatumGetInt64(values[i]);
            appendBinaryStringInfo(bytes, (const char *)&number, sizeof(number));
        }
    }
    return name_table_intern(seen, bytes->data, bytes->len) == known;
}

/* Looks each distinct key up once. */
static void check_inserted(const ForeignKey *key) {
    TransitionRows rows = trigger_call_rows(key->trigger, key->trigger->tg_newtable);
    Datum values[LATEST_MAX_KEY_COLUMNS];
    LatestRows referenced = {0};
    NameTable seen = {0};
    StringInfo bytes = makeStringInfo();

    while (trigger_call_next_row(&rows))
        if (read_key(key, rows.row, values) && is_new_key(key, values, &seen, bytes) &&
            !hold_referenced(key, &referenced, values))
            raise_about_key(key, values, ERRCODE_FOREIGN_KEY_VIOLATION);
    if (referenced.table)
        latest_close(&referenced);
}

static void check_updated(const ForeignKey *key) {
    Datum values[LATEST_MAX_KEY_COLUMNS];

    if (read_key(key, key->trigger->tg_newslot, values) && !hold_one_referenced(key, values))
        raise_about_key(key, values, ERRCODE_FOREIGN_KEY_VIOLATION);
}

/* An older snapshot would miss the referencing rows that were committed since it was taken. */
static void run_cascade(const ForeignKey *key, SqlQuery command, Datum *values) {
    Cascade outer = running_cascade;
    Cascade cascade = {.initiator = foreign_key_initiator(), .trigger_depth = trigger_call_depth()};
    RunAs before = run_as_begin(key->trigger->tg_relation->rd_rel->relowner, SECURITY_NOFORCE_RLS);

    running_cascade = cascade;
    PG_TRY();
    query_run_once(
        command,
        (QueryRun){.values = values, .snapshot = GetLatestSnapshot(), .transition = key->trigger});
    PG_FINALLY();
    running_cascade = outer;
    PG_END_TRY();
    run_as_end(before);
}

static void follow_removed(const ForeignKey *key) {
    const char *table = key->arguments[ARGUMENT_TABLE], *columns = key->arguments[ARGUMENT_COLUMNS];
    const char *change = has_action(key, "set null")
                             ? psprintf("UPDATE nodegroup.%s SET %s = NULL", table, columns)
                             : psprintf("DELETE FROM nodegroup.%s", table);
    const char *test = "IS NOT NULL";

    if (!TRIGGER_FIRED_BY_TRUNCATE(key->trigger->tg_event)) {
        if (!key->trigger->tg_oldtable || !tuplestore_tuple_count(key->trigger->tg_oldtable))
            return;
        test = psprintf("IN (SELECT %s FROM gone)", key->arguments[ARGUMENT_REFERENCED_COLUMNS]);
    }
    run_cascade(key, (SqlQuery){.text = psprintf("%s WHERE (%s) %s", change, columns, test)}, NULL);
}

/* The command's parameters are the old key and then the new value of its last column. */
static void follow_renamed(const ForeignKey *key) {
    Datum values[LATEST_MAX_KEY_COLUMNS + 1] = {0}, renamed[LATEST_MAX_KEY_COLUMNS] = {0};
    const char *also_set = key->arguments[ARGUMENT_ALSO_SET];
    int last = key->width - 1;
    SqlQuery command = {0};

    read_key(key, key->trigger->tg_trigslot, values);
    read_key(key, key->trigger->tg_newslot, renamed);
    if (has_action(key, "refuse"))
        raise_about_key(key, values, ERRCODE_RESTRICT_VIOLATION);

    /* The cascade from another row of the same statement may have renamed this one again. */
    if (!hold_one_referenced(key, renamed))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("\"%s\" cannot be renamed together with what it is part of",
                       print_column(key, values, last)),
                errhint("Rename them in two statements."));

    memcpy(command.types, key->types, sizeof(key->types));
    command.types[key->width] = key->types[last];
    values[key->width] = renamed[last];
    command.text = psprintf(
        "UPDATE nodegroup.%s SET %s = $%d%s%s WHERE (%s) = (%s)", key->arguments[ARGUMENT_TABLE],
        (char *)llast(column_names(key, ARGUMENT_COLUMNS)), key->width + 1, *also_set ? ", " : "",
        also_set, key->arguments[ARGUMENT_COLUMNS], last ? "$1, $2" : "$1");
    run_cascade(key, command, values);
}

PG_FUNCTION_INFO_V1(nodegroup_foreign_key);
Datum nodegroup_foreign_key(PG_FUNCTION_ARGS) {
    ForeignKey key = key_of_trigger(fcinfo);
    bool is_update = key.trigger->tg_newslot != NULL;

    if (!has_action(&key, "check")) {
        if (is_update)
            follow_renamed(&key);
        else
            follow_removed(&key);
    } else if (is_update) {
        /* A cascade keeps the keys whole, though perhaps only once all its steps have run. */
        if (!foreign_key_is_cascading())
            check_updated(&key);
    } else if (restore_target() != RelationGetRelid(key.trigger->tg_relation)) {
        check_inserted(&key);
    }
    return PointerGetDatum(NULL);
}
