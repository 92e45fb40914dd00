#include "connect/attach/attach_mapping.h"

#include "utils/rel.h"

#include "pg/json_value.h"
#include "pg/query.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"

#define FIELD_HINT                                                                                 \
    "Write a column's name, or an object such as {\"column\": \"ram\", \"unit\": \"MiB\"}."

#define VIA_HINT                                                                                   \
    "For each table, say which column of the view carries its key: "                               \
    "{\"racks\": {\"id\": \"rack_id\"}}."

static const char *const section_keys[] = {"properties", "capacity", "metrics"};
static const TermKind section_kinds[] = {TERM_PROPERTY, TERM_RESOURCE, TERM_METRIC};

static __attribute__((noreturn)) void refuse(const char *where, const char *problem,
                                             const char *hint) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid mapping of \"%s\": %s", where, problem),
            hint ? errhint("%s", hint) : 0);
}

static char *string_of(const JsonbValue *value) {
    return pnstrdup(value->val.string.val, value->val.string.len);
}

/* The next key of an object, or NULL. */
static char *next_pair(JsonbIterator **iterator, JsonbValue *value) {
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(iterator, value, true));)
        if (token == WJB_KEY) {
            char *key = string_of(value);
            JsonbIteratorNext(iterator, value, true);
            return key;
        }
    return NULL;
}

static int column_place(AttachMapping *mapping, char *name) {
    for (int i = 0; i < list_length(mapping->columns); i++)
        if (strcmp(list_nth(mapping->columns, i), name) == 0)
            return i;
    mapping->columns = lappend(mapping->columns, name);
    return list_length(mapping->columns) - 1;
}

static List *parse_path(const char *where, const JsonbValue *value) {
    List *path = NIL;

    if (value->type == jbvString)
        return list_make1(string_of(value));
    for (uint32 i = 0; json_is_array(value) && i < JsonContainerSize(value->val.binary.data); i++) {
        const JsonbValue *step = getIthJsonbValueFromContainer(value->val.binary.data, i);
        if (step->type != jbvString)
            refuse(where, "each step of \"path\" must be a string", NULL);
        path = lappend(path, string_of(step));
    }
    if (!path)
        refuse(where, "\"path\" must be a key or an array of keys", NULL);
    return path;
}

static Numeric parse_unit(const char *where, const JsonbValue *value) {
    NgError error = {0};
    int64_t multiplier;
    Quantity unit;

    if (value->type == jbvString && value->val.string.len > 0 &&
        quantity_unit(value->val.string.val, value->val.string.len, &multiplier, &error))
        return int64_to_numeric(multiplier);
    if (!quantity_from_json(value, &unit, &(NgError){0}) || unit <= 0)
        refuse(where, error.message ? error.message : "\"unit\" is not a unit",
               "Write a unit such as \"MiB\", or a factor such as 0.001.");
    return quantity_to_numeric(unit);
}

static AttachField *parse_field(AttachMapping *mapping, const char *where, const JsonbValue *value,
                                const char *option) {
    AttachField *field = NG_NEW(AttachField, 1);

    field->column = value->type == jbvString ? column_place(mapping, string_of(value)) : -1;
    if (json_is_object(value)) {
        JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);
        JsonbValue item;
        for (const char *key; (key = next_pair(&iterator, &item));) {
            if (strcmp(key, "column") == 0 && item.type == jbvString)
                field->column = column_place(mapping, string_of(&item));
            else if (strcmp(key, "path") == 0)
                field->path = parse_path(where, &item);
            else if (strcmp(key, option) == 0 && strcmp(key, "unit") == 0)
                field->unit = parse_unit(where, &item);
            else if (strcmp(key, option) == 0 && strcmp(key, "in") == 0 && json_is_array(&item))
                field->any = item.val.binary.data;
            else
                refuse(where, psprintf("unexpected \"%s\"", key),
                       "The keys are \"column\" and \"path\", \"unit\" for a term, and \"in\" with "
                       "an array for \"available\" and \"where\".");
        }
    }
    if (field->column < 0)
        refuse(where, "no column is named", FIELD_HINT);
    return field;
}

static void add_term(AttachMapping *mapping, AttachSection section, const char *written,
                     const JsonbValue *value) {
    AttachFields *fields = &mapping->sections[section];
    AttachField *field = parse_field(mapping, written, value, "unit");
    ListCell *cell;

    if (!*written || strlen(written) > TERM_NAME_MAX_BYTES)
        refuse(section_keys[section], "a term's name is empty or too long", NULL);
    field->term = ng_copy_lower(written, strlen(written));
    const TermAlias *alias = vocabulary_alias_as(field->term, section_kinds[section]);
    if (alias) {
        field->term = pstrdup(alias->term);
        if (!field->unit && alias->unit != QUANTITY_ONE)
            field->unit = quantity_to_numeric(alias->unit);
    }
    foreach (cell, fields->terms)
        if (strcmp(((AttachField *)lfirst(cell))->term, field->term) == 0)
            refuse(field->term, "the term is mapped twice",
                   "Term names ignore letter case, and an alias stands for its term.");
    fields->terms = lappend(fields->terms, field);
}

static void parse_section(AttachMapping *mapping, AttachSection section, const JsonbValue *value) {
    if (value->type == jbvString) {
        mapping->sections[section].whole = parse_field(mapping, section_keys[section], value, "");
        return;
    }
    if (!json_is_object(value))
        refuse(section_keys[section], "expected an object or a column's name",
               "Map each term to a column, as in {\"rack\": \"rack_id\"}.");
    if (JsonContainerSize(value->val.binary.data) > DOCUMENT_MAX_TERMS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("mapping of \"%s\" has more than %d terms", section_keys[section],
                       DOCUMENT_MAX_TERMS));

    JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);
    JsonbValue item;
    for (const char *term; (term = next_pair(&iterator, &item));)
        add_term(mapping, section, term, &item);
}

/* Lists the elements of an array, or else the value itself. */
static List *one_or_more(const JsonbValue *value) {
    List *items = NIL;

    if (!json_is_array(value))
        return list_make1((JsonbValue *)value);
    for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
        items = lappend(items, getIthJsonbValueFromContainer(value->val.binary.data, i));
    return items;
}

static JsonbIterator *via_members(const JsonbValue *value) {
    if (!json_is_object(value))
        refuse("via", "expected an object", VIA_HINT);
    return JsonbIteratorInit(value->val.binary.data);
}

static void parse_via(AttachMapping *mapping, const JsonbValue *value) {
    JsonbIterator *tables = via_members(value);
    JsonbValue pairs, carriers;
    ListCell *cell;

    for (const char *table; (table = next_pair(&tables, &pairs));) {
        JsonbIterator *columns = via_members(&pairs);
        for (const char *column; (column = next_pair(&columns, &carriers));)
            foreach (cell, one_or_more(&carriers)) {
                if (((JsonbValue *)lfirst(cell))->type != jbvString)
                    refuse("via", "expected a column's name", VIA_HINT);
                AttachRoute *route = palloc(sizeof(AttachRoute));
                *route = (AttachRoute){.table = table,
                                       .table_column = column,
                                       .column = column_place(mapping, string_of(lfirst(cell)))};
                mapping->routes = lappend(mapping->routes, route);
            }
    }
}

static void parse_where(AttachMapping *mapping, const JsonbValue *value) {
    ListCell *cell;

    foreach (cell, one_or_more(value))
        mapping->conditions =
            lappend(mapping->conditions, parse_field(mapping, "where", lfirst(cell), "in"));
}

static bool parse_switch(const char *key, const JsonbValue *value) {
    if (value->type != jbvBool)
        refuse(key, "expected true or false", NULL);
    return value->val.boolean;
}

static void parse_key(AttachMapping *mapping, const char *key, const JsonbValue *value) {
    for (AttachSection section = 0; section < ATTACH_SECTIONS; section++)
        if (strcmp(key, section_keys[section]) == 0) {
            parse_section(mapping, section, value);
            return;
        }
    if (strcmp(key, "name") == 0)
        mapping->name = parse_field(mapping, key, value, "");
    else if (strcmp(key, "key") == 0)
        mapping->key = parse_field(mapping, key, value, "");
    else if (strcmp(key, "available") == 0)
        mapping->available = parse_field(mapping, key, value, "in");
    else if (strcmp(key, "reason") == 0)
        mapping->reason = parse_field(mapping, key, value, "");
    else if (strcmp(key, "where") == 0)
        parse_where(mapping, value);
    else if (strcmp(key, "via") == 0)
        parse_via(mapping, value);
    else if (strcmp(key, "skip_credentials") == 0)
        mapping->skips_credentials = parse_switch(key, value);
    else if (strcmp(key, "follow") == 0) {
        mapping->must_follow = parse_switch(key, value);
        mapping->must_not_follow = !mapping->must_follow;
    } else
        refuse(key, "no such key",
               "The keys are name, key, properties, capacity, metrics, available, reason, where, "
               "via, follow and skip_credentials.");
}

AttachMapping *attach_mapping_parse(Jsonb *document) {
    AttachMapping *mapping = NG_NEW(AttachMapping, 1);

    if (!JB_ROOT_IS_OBJECT(document))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a mapping must be a JSON object"));
    vocabulary_refresh();
    mapping->document = document;

    JsonbIterator *iterator = JsonbIteratorInit(&document->root);
    JsonbValue value;
    for (const char *key; (key = next_pair(&iterator, &value));)
        if (value.type != jbvNull)
            parse_key(mapping, key, &value);
    if (!mapping->name)
        refuse("name", "no column is named", "Say which column holds the names of the nodes.");
    if (!mapping->key)
        mapping->key = mapping->name;
    return mapping;
}

/* The parser's errors leave nothing to clean up, so they are caught without a subtransaction. */
AttachMapping *attach_mapping_try_parse(Jsonb *document, NgError *error) {
    MemoryContext caller = CurrentMemoryContext;
    AttachMapping *volatile mapping = NULL;

    PG_TRY();
    mapping = attach_mapping_parse(document);
    PG_CATCH();
    {
        if (geterrcode() != ERRCODE_INVALID_PARAMETER_VALUE)
            PG_RE_THROW();
        MemoryContextSwitchTo(caller);
        error->message = CopyErrorData()->message;
        FlushErrorState();
    }
    PG_END_TRY();
    return mapping;
}

static void suggest_column(const char *name, TupleDesc layout, NgError *error) {
    List *candidates = NIL;
    for (int i = 0; i < layout->natts; i++)
        if (!TupleDescAttr(layout, i)->attisdropped)
            candidates = lappend(candidates, NameStr(TupleDescAttr(layout, i)->attname));
    const char *closest = ng_closest_word(name, candidates);
    if (closest)
        ng_hint(error, "Did you mean \"%s\"?", closest);
}

AttrNumber *attach_mapping_bind(const AttachMapping *mapping, Relation relation, NgError *error) {
    TupleDesc layout = RelationGetDescr(relation);
    AttrNumber *columns = NG_NEW(AttrNumber, list_length(mapping->columns));

    for (int i = 0; i < list_length(mapping->columns); i++) {
        const char *name = list_nth(mapping->columns, i);
        int number = column_named(layout, name);
        if (!number) {
            ng_fail(error, NG_INVALID, "mapped column \"%s\" does not exist", name);
            suggest_column(name, layout, error);
            return NULL;
        }
        if (TupleDescAttr(layout, number - 1)->attgenerated == 'v') {
            ng_fail(error, NG_UNSUPPORTED, "mapped column \"%s\" is virtual", name);
            ng_hint(error, "Make it a stored column, or attach a view.");
            return NULL;
        }
        columns[i] = (AttrNumber)number;
    }
    return columns;
}
