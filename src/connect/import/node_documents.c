#include "connect/import/node_documents.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "tables/node_values.h"
#include "pg/xml_scan.h"
#include "pg/xml_text.h"

/* What _json_nodes and _xml_nodes return. */
enum {
    COLUMN_FORMAT = 1,
    COLUMN_NAME,
    COLUMN_KEYS,
    COLUMN_VALUES
};

#define BATCH_ROWS 100
#define XML_PART_BYTES 65536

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

static Chars text_column(const SPITupleTable *table, HeapTuple row, int column, bool is_xml) {
    bool is_null;
    Datum datum = SPI_getbinval(row, table->tupdesc, column, &is_null);
    return chars_from_datum(datum, is_null, is_xml);
}

static int array_column(const SPITupleTable *table, HeapTuple row, int column, Datum **elements,
                        bool **nulls) {
    bool is_null;
    Datum datum = SPI_getbinval(row, table->tupdesc, column, &is_null);
    int count = 0;

    if (!is_null)
        deconstruct_array(DatumGetArrayTypeP(datum), TEXTOID, -1, false, TYPALIGN_INT, elements,
                          nulls, &count);
    return count;
}

static bool read_attributes(const SPITupleTable *table, HeapTuple row, bool is_xml,
                            Attributes *attributes, NgError *error) {
    Datum *keys = NULL, *values = NULL;
    bool *null_keys = NULL, *null_values = NULL;
    int key_count = array_column(table, row, COLUMN_KEYS, &keys, &null_keys);
    int value_count = array_column(table, row, COLUMN_VALUES, &values, &null_values);

    for (int i = 0; i < Min(key_count, value_count); i++)
        if (!attributes_add(attributes, chars_from_datum(keys[i], null_keys[i], is_xml),
                            chars_from_datum(values[i], null_values[i], is_xml), error))
            return false;
    return true;
}

static bool read_row(NodeReader *reader, const SPITupleTable *table, HeapTuple row,
                     const NodeFormat *named, bool is_xml) {
    const NodeFormat *format =
        node_format_named(SPI_getvalue(row, table->tupdesc, COLUMN_FORMAT), &reader->error);
    Chars name = text_column(table, row, COLUMN_NAME, is_xml);
    Attributes attributes = {0};

    if (named && named != format)
        return ng_fail(&reader->error, NG_INVALID, "the document has the format %s, not %s",
                       format->name, named->name);
    reader->record = (NodeRecord){0};
    reader_start_node(reader);
    if (read_attributes(table, row, is_xml, &attributes, &reader->error) &&
        format->read_attributes(reader, &attributes))
        return reader_emit(reader, name);
    return node_blame(&reader->error, name.text, name.length);
}

static void read_rows(NodeReader *reader, Portal rows, const NodeFormat *format, bool is_xml) {
    MemoryContext row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup import", ALLOCSET_DEFAULT_SIZES);

    for (SPI_cursor_fetch(rows, true, BATCH_ROWS); SPI_processed > 0;
         SPI_cursor_fetch(rows, true, BATCH_ROWS)) {
        SPITupleTable *table = SPI_tuptable;
        MemoryContext outer = MemoryContextSwitchTo(row_memory);

        for (uint64 i = 0; i < table->numvals; i++)
            if (!read_row(reader, table, table->vals[i], format, is_xml))
                ng_raise(&reader->error);
        MemoryContextSwitchTo(outer);
        MemoryContextReset(row_memory);
        SPI_freetuptable(table);
    }
    SPI_freetuptable(SPI_tuptable);
    MemoryContextDelete(row_memory);
}

static void read_document(NodeReader *reader, const char *document, const NodeFormat *format,
                          bool is_xml) {
    const char *query = is_xml ? "SELECT * FROM nodegroup._xml_nodes($1)"
                               : "SELECT * FROM nodegroup._json_nodes($1::pg_catalog.json)";
    Oid type = TEXTOID;

    SPI_connect();
    Datum argument = CStringGetTextDatum(document);
    Portal rows = SPI_cursor_open_with_args(NULL, query, 1, &type, &argument, NULL, true, 0);
    read_rows(reader, rows, format, is_xml);
    SPI_cursor_close(rows);
    SPI_finish();
}

static void name_part(void *first_line) {
    if (*(int *)first_line > 1)
        errcontext("the part of the document whose line 1 is line %d", *(int *)first_line);
}

/* The parser cannot be interrupted, so it gets a few nodes at a time, in a copy of their root. */
static void read_xml(NodeReader *reader, char *document, const NodeFormat *format) {
    XmlScan scan = xml_scan_start(document, "a node");
    const char *unread = document, *root = NULL;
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
        read_document(reader, part.data, format, true);
        resetStringInfo(&part);
        appendStringInfoString(&part, root);
        unread = scan.at;
        first_line = scan.line - root_lines;
    }
    appendStringInfoString(&part, unread);
    read_document(reader, part.data, format, true);
    error_context_stack = context.previous;
}

void node_documents_read(NodeReader *reader, Chars body, const NodeFormat *format) {
    body = chars_trim(body);

    const char *document = pnstrdup(body.text, body.length);
    if (*document == '<')
        read_xml(reader, xml_text_encode(document), format);
    else
        read_document(reader, document, format, false);
}
