#include "connect/import/node_documents.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/query.h"
#include "pg/xml_scan.h"
#include "pg/xml_text.h"

/* What _json_nodes and _xml_nodes return. */
enum {
    COLUMN_FORMAT,
    COLUMN_NAME,
    COLUMN_KEYS,
    COLUMN_VALUES
};

#define XML_PART_BYTES 65536

typedef struct NodeDocument {
    NodeReader *reader;
    const NodeFormat *named; /* The format that the user named, or NULL. */
    bool is_xml;
    const NodeFormat *format; /* that of the nodes so far */
    NodeListing nodes;
    MemoryContext memory, row_memory;
} NodeDocument;

bool node_documents_recognize(Chars body) {
    body = chars_trim(body);
    if (chars_take_prefix(&body, "["))
        body = chars_trim(body);
    return chars_take_prefix(&body, "{") || chars_take_prefix(&body, "<");
}

static Chars chars_from_datum(Datum datum, bool is_null, bool is_xml) {
    if (is_null)
        return chars_of("");

    const char *value = TextDatumGetCString(datum);
    return chars_trim(chars_of(is_xml ? xml_text_decode(value) : value));
}

static int array_column(const TupleTableSlot *row, int column, Datum **elements, bool **nulls) {
    int count = 0;

    if (!row->tts_isnull[column])
        deconstruct_array(DatumGetArrayTypeP(row->tts_values[column]), TEXTOID, -1, false,
                          TYPALIGN_INT, elements, nulls, &count);
    return count;
}

/* Only the result outlasts the row. */
static Chars kept_text(const NodeDocument *document, Datum datum, bool is_null) {
    MemoryContext caller = MemoryContextSwitchTo(document->row_memory);
    Chars chars = chars_from_datum(datum, is_null, document->is_xml);

    MemoryContextSwitchTo(caller);
    return chars_of(pnstrdup(chars.text, chars.length));
}

static bool read_attributes(const NodeDocument *document, const TupleTableSlot *row,
                            Attributes *attributes) {
    Datum *keys = NULL, *values = NULL;
    bool *null_keys = NULL, *null_values = NULL;
    MemoryContext caller = MemoryContextSwitchTo(document->row_memory);
    int key_count = array_column(row, COLUMN_KEYS, &keys, &null_keys);
    int value_count = array_column(row, COLUMN_VALUES, &values, &null_values);

    MemoryContextSwitchTo(caller);
    for (int i = 0; i < Min(key_count, value_count); i++)
        if (!attributes_add(document->reader, document->format->rules, attributes,
                            (Attribute){kept_text(document, keys[i], null_keys[i]),
                                        kept_text(document, values[i], null_values[i])}))
            return false;
    return true;
}

static bool list_node(NodeDocument *document, const TupleTableSlot *row) {
    NodeReader *reader = document->reader;
    Chars name = kept_text(document, row->tts_values[COLUMN_NAME], row->tts_isnull[COLUMN_NAME]);

    if (!document->format)
        document->format =
            node_format_named(TextDatumGetCString(row->tts_values[COLUMN_FORMAT]), &reader->error);
    if (document->named && document->named != document->format)
        return ng_fail(&reader->error, NG_INVALID, "the document has the format %s, not %s",
                       document->format->name, document->named->name);

    ListedNode *node = node_listing_add(reader, &document->nodes, name);
    return node &&
           (read_attributes(document, row, &node->attributes) || node_listing_blame(reader, node));
}

static void read_row(void *state, TupleTableSlot *row) {
    NodeDocument *document = state;
    MemoryContext caller = MemoryContextSwitchTo(document->memory);

    if (!list_node(document, row))
        ng_raise(&document->reader->error);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(document->row_memory);
}

static void read_part(NodeDocument *document, const char *part) {
    SqlQuery query = {document->is_xml ? "SELECT * FROM nodegroup._xml_nodes($1)"
                                       : "SELECT * FROM nodegroup._json_nodes($1::pg_catalog.json)",
                      {TEXTOID}};
    Datum argument = CStringGetTextDatum(part);

    query_each_row(query, (QueryRun){.values = &argument, .read_only = true}, read_row, document);
    pfree(DatumGetPointer(argument));
}

static void name_part(void *first_line) {
    if (*(int *)first_line > 1)
        errcontext("the part of the document whose line 1 is line %d", *(int *)first_line);
}

/* The parser cannot be interrupted, so it gets a few nodes at a time, in a copy of their root. */
static void read_xml(NodeDocument *document, char *xml) {
    XmlScan scan = xml_scan_start(xml, "a node");
    const char *unread = xml, *root = NULL;
    int first_line = 1, root_lines = 0;
    bool has_ended = false;
    ErrorContextCallback context = {error_context_stack, name_part, &first_line};
    StringInfoData part;

    initStringInfo(&part);
    error_context_stack = &context;
    while (xml_scan_next(&scan)) {
        /* Past a second root nothing is split off, so that the parser sees and refuses it. */
        has_ended |= root && scan.depth == 0;
        if (scan.depth != 1 || has_ended)
            continue;
        if (!root) {
            root = pnstrdup(scan.tag, scan.at - scan.tag);
            for (const char *at = root; *at; at++)
                root_lines += *at == '\n';
        }
        xml_scan_next_subject(&scan);
        if (scan.at - unread < XML_PART_BYTES)
            continue;
        appendBinaryStringInfo(&part, unread, (int)(scan.at - unread));
        appendStringInfo(&part, "</%.*s>", (int)strcspn(root + 1, " \t\r\n>"), root + 1);
        read_part(document, part.data);
        resetStringInfo(&part);
        appendStringInfoString(&part, root);
        unread = scan.at;
        first_line = scan.line - root_lines;
    }
    appendStringInfoString(&part, unread);
    read_part(document, part.data);
    error_context_stack = context.previous;
}

void node_documents_read(NodeReader *reader, Chars body, const NodeFormat *format) {
    body = chars_trim(body);

    const char *text = pnstrdup(body.text, body.length);
    NodeDocument document = {.reader = reader,
                             .named = format,
                             .is_xml = *text == '<',
                             .memory = CurrentMemoryContext,
                             .row_memory = AllocSetContextCreate(
                                 CurrentMemoryContext, "nodegroup import", ALLOCSET_DEFAULT_SIZES)};

    if (document.is_xml)
        read_xml(&document, xml_text_encode(text));
    else
        read_part(&document, text);
    MemoryContextDelete(document.row_memory);
    if (document.format && !document.format->read_list(reader, &document.nodes))
        ng_raise(&reader->error);
}
