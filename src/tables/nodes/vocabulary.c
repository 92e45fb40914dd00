/*
 * The vocabulary's cache. The tables are read as catalogs are, with a fresh snapshot, and their
 * triggers send relation cache invalidations, which follow commits, rollbacks and replay.
 */
#include "tables/nodes/vocabulary.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/extension.h"
#include "pg/query.h"

/* `value` is NULL in the entry of a name. */
typedef struct WordKey {
    const char *name, *value;
} WordKey;

/* Where rows disagree about a word, the highest wins. */
typedef enum Precedence {
    CORE_ROW = 1,
    SITE_ALIAS,
    SITE_TERM,
} Precedence;

typedef struct VocabularyWord {
    WordKey key;
    char status;
    Precedence precedence;
    TermKind kind;
    bool is_size;
    TermAlias alias;
    const char *spelling;
} VocabularyWord;

static uint32 hash_word(WordKey key) {
    uint32 hash = hash_bytes((const unsigned char *)key.name, (int)strlen(key.name));
    if (!key.value)
        return hash;
    return hash_combine(hash, hash_bytes((const unsigned char *)key.value, (int)strlen(key.value)));
}

static bool same_word(WordKey a, WordKey b) {
    return strcmp(a.name, b.name) == 0 &&
           (a.value && b.value ? strcmp(a.value, b.value) == 0 : a.value == b.value);
}

#define SH_PREFIX words
#define SH_ELEMENT_TYPE VocabularyWord
#define SH_KEY_TYPE WordKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_word(key)
#define SH_EQUAL(table, a, b) same_word(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static words_hash *cache;
static Oid terms_table, aliases_table;
static uint64 changes_heard = 1, changes_loaded;

static void hear_change(Datum argument, Oid table) {
    if (!OidIsValid(table) || table == terms_table || table == aliases_table)
        changes_heard++;
}

static Datum column(Relation table, HeapTuple row, const char *name, bool *null) {
    int number = column_named(RelationGetDescr(table), name);
    *null = true;
    return number > 0 ? heap_getattr(row, number, RelationGetDescr(table), null) : (Datum)0;
}

char *vocabulary_column(Relation table, HeapTuple row, const char *name) {
    bool null;
    Datum value = column(table, row, name, &null);
    return null ? NULL : TextDatumGetCString(value);
}

static bool is_core(Relation table, HeapTuple row) {
    bool null;
    return DatumGetBool(column(table, row, "core", &null));
}

static Quantity alias_unit(Relation table, HeapTuple row) {
    const char *unit = vocabulary_column(table, row, "unit");
    NgError error = {0};
    Quantity size;

    if (!unit)
        return QUANTITY_ONE;
    const char *amount = isalpha((unsigned char)unit[0]) ? psprintf("1%s", unit) : unit;
    if (!quantity_parse(amount, strlen(amount), &size, &error) || size <= 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("invalid unit \"%s\" for alias \"%s\"", unit,
                       vocabulary_column(table, row, "name")),
                errhint("Write a size such as MiB, or a factor of at least 0.001."));
    return size;
}

static void add_word(words_hash *words, VocabularyWord word) {
    bool found;
    VocabularyWord *entry = words_insert(words, word.key, &found);
    word.status = entry->status;
    if (!found || entry->precedence < word.precedence)
        *entry = word;
}

static bool means_bytes(const char *unit) {
    return unit && (pg_strcasecmp(unit, "bytes") == 0 || pg_strcasecmp(unit, "byte") == 0 ||
                    strcmp(unit, "B") == 0);
}

static VocabularyWord read_term(Relation table, HeapTuple row) {
    const char *kind = vocabulary_column(table, row, "kind");
    return (VocabularyWord){.key = {vocabulary_column(table, row, "name")},
                            .precedence = is_core(table, row) ? CORE_ROW : SITE_TERM,
                            .is_size = means_bytes(vocabulary_column(table, row, "unit")),
                            .kind = strcmp(kind, "resource") == 0 ? TERM_RESOURCE
                                    : strcmp(kind, "metric") == 0 ? TERM_METRIC
                                                                  : TERM_PROPERTY};
}

static VocabularyWord read_alias(Relation table, HeapTuple row) {
    const char *name = vocabulary_column(table, row, "name");
    const char *term = vocabulary_column(table, row, "term");
    VocabularyWord word = {.precedence = is_core(table, row) ? CORE_ROW : SITE_ALIAS,
                           .spelling = vocabulary_column(table, row, "value")};

    word.key = word.spelling ? (WordKey){term, name} : (WordKey){name, NULL};
    if (!word.spelling)
        word.alias = (TermAlias){term, alias_unit(table, row)};
    return word;
}

static void load_table(words_hash *words, Oid table_id,
                       VocabularyWord (*read_row)(Relation, HeapTuple)) {
    Relation table = table_open(table_id, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);

    for (HeapTuple row; (row = systable_getnext(scan));)
        add_word(words, read_row(table, row));
    systable_endscan(scan);
    table_close(table, AccessShareLock);
}

static void reload(void) {
    static bool listening;
    uint64 changes = changes_heard;

    if (!listening)
        CacheRegisterRelcacheCallback(hear_change, (Datum)0);
    listening = true;
    terms_table = extension_relation("terms");
    aliases_table = extension_relation("aliases");

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup vocabulary", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    words_hash *words = words_create(context, 256, NULL);
    load_table(words, terms_table, read_term);
    load_table(words, aliases_table, read_alias);
    MemoryContextSwitchTo(caller);

    /* A caller further up the stack may still hold the old results. */
    if (cache)
        MemoryContextSetParent(cache->ctx, TopTransactionContext);
    MemoryContextSetParent(context, CacheMemoryContext);
    cache = words;
    changes_loaded = changes;
}

void vocabulary_refresh(void) {
    extension_check_version();
    while (unlikely(changes_loaded != changes_heard))
        reload();
}

static const VocabularyWord *find_word(const char *name, const char *value) {
    if (unlikely(!cache))
        elog(ERROR, "the vocabulary is used before it is loaded");
    return words_lookup(cache, (WordKey){name, value});
}

TermKind vocabulary_kind(const char *name) {
    const VocabularyWord *word = find_word(name, NULL);
    return word ? word->kind : TERM_UNDECLARED;
}

const TermAlias *vocabulary_alias(const char *name) {
    const VocabularyWord *word = find_word(name, NULL);
    return word && word->alias.term ? &word->alias : NULL;
}

bool vocabulary_is_size(const char *term) {
    const VocabularyWord *word = find_word(term, NULL);
    return word && word->is_size;
}

TermMeaning vocabulary_meaning(const char *name) {
    const TermAlias *alias = vocabulary_alias(name);
    const char *term = alias ? alias->term : name;

    return (TermMeaning){.name = term,
                         .kind = vocabulary_kind(term),
                         .unit = alias ? alias->unit : QUANTITY_ONE,
                         .aliased = alias != NULL,
                         .is_size = vocabulary_is_size(term)};
}

bool vocabulary_check_size(const char *name, Quantity number, NgError *error) {
    if (!quantity_is_small_size(number))
        return true;
    TermMeaning term = vocabulary_meaning(name);
    if (!term.is_size || term.unit != QUANTITY_ONE)
        return true;

    NgText digits = {0};
    quantity_print_plain(&digits, number);
    ng_fail(error, NG_INVALID, "%s for \"%s\" has no unit, and would be bytes", digits.data, name);
    return ng_hint(error, "Write the unit, as in %sMiB or %sGiB, or %sB if you mean bytes.",
                   digits.data, digits.data, digits.data);
}

const TermAlias *vocabulary_alias_as(const char *name, TermKind kind) {
    const TermAlias *alias = vocabulary_alias(name);
    if (!alias)
        return NULL;
    TermKind declared = vocabulary_kind(alias->term);
    return declared == TERM_UNDECLARED || declared == kind ? alias : NULL;
}

bool vocabulary_check_bare(const ResourceAmount *item, NgError *error) {
    const Quantity mebi = QUANTITY_ONE << 20;
    const TermAlias *alias = vocabulary_alias_as(item->term, TERM_RESOURCE);
    NgText amount = {0};

    /* Counts of MiB never get this large. Counts of KiB do, but are seldom so round. */
    if (!alias || alias->unit <= QUANTITY_ONE || item->amount < 64 * mebi ||
        (alias->unit < mebi && item->amount % mebi != 0))
        return true;
    quantity_print(&amount, item->amount);
    ng_fail(error, NG_INVALID, "%s=%s is ambiguous, since \"%s\" has a unit of its own", item->term,
            amount.data, item->term);
    return ng_hint(error, "Write the amount with its unit under \"%s\".", alias->term);
}

const char *vocabulary_print(const Resources *resources) {
    NgText text = {0};

    NG_FOREACH (item, resources->items, resources->count) {
        if (text.length)
            ng_text_append(&text, ",", 1);
        text_print_name(&text, item->term, ",=");
        ng_text_append(&text, "=", 1);
        if (vocabulary_meaning(item->term).is_size)
            quantity_print_size(&text, item->amount);
        else
            resources_print_amount(&text, item->term, item->amount);
    }
    return text.length ? text.data : "";
}

const char *vocabulary_value(const char *term, const char *value) {
    const VocabularyWord *word = find_word(term, value);
    return word ? word->spelling : value;
}

List *vocabulary_names(void) {
    List *names = NIL;
    words_iterator iterator;

    words_start_iterate(cache, &iterator);
    for (const VocabularyWord *word; (word = words_iterate(cache, &iterator));)
        if (word->kind != TERM_UNDECLARED)
            names = lappend(names, unconstify(char *, word->key.name));
    return names;
}

PG_FUNCTION_INFO_V1(vocabulary_changed);
Datum vocabulary_changed(PG_FUNCTION_ARGS) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("function must be called as a trigger"));
    TriggerData *trigger = (TriggerData *)fcinfo->context;
    Relation table = trigger->tg_relation;
    HeapTuple row = trigger->tg_newtuple ? trigger->tg_newtuple : trigger->tg_trigtuple;

    /* A unit that does not parse would fail every later load. */
    if (row && TRIGGER_FIRED_AFTER(trigger->tg_event) &&
        !TRIGGER_FIRED_BY_DELETE(trigger->tg_event) &&
        RelationGetRelid(table) == extension_relation("aliases"))
        alias_unit(table, row);
    CacheInvalidateRelcache(table);
    return PointerGetDatum(row);
}
