#include "inventory/node_documents.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "inventory/node_values.h"
#include "types/xml_text.h"

/* What _json_nodes and _xml_nodes return. */
enum {
    COLUMN_FORMAT = 1,
    COLUMN_NAME,
    COLUMN_KEYS,
    COLUMN_VALUES
};

#define BATCH_ROWS 100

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
}

void node_documents_read(NodeReader *reader, Chars body, const NodeFormat *format) {
    body = chars_trim(body);

    bool is_xml = body.text[0] == '<';
    const char *document = pnstrdup(body.text, body.length);
    const char *query = is_xml ? "SELECT * FROM nodegroup._xml_nodes($1)"
                               : "SELECT * FROM nodegroup._json_nodes($1::pg_catalog.json)";
    Oid type = TEXTOID;
    Datum argument = CStringGetTextDatum(is_xml ? xml_text_encode(document) : document);

    SPI_connect();
    Portal rows = SPI_cursor_open_with_args(NULL, query, 1, &type, &argument, NULL, true, 0);
    read_rows(reader, rows, format, is_xml);
    SPI_cursor_close(rows);
    SPI_finish();
}
