/* A table with a header and one row per node, as a spreadsheet or a database exports it. */
#include "core/formats/nodes/node_formats.h"

#include "core/base/text_scan.h"
#include "core/formats/nodes/sheet/csv_header.h"
#include "core/formats/nodes/sheet/sheet_column.h"

typedef struct CsvTable {
    NodeReader *reader;
    CsvScan rows;
    CsvRow header;
    SheetColumn *columns;
    int name_column;
    bool is_storing; /* on the second pass */
    bool has_warned;
    bool has_known_heading;
    int netbox_status_column; /* in NetBox's export of devices; else -1 */
} CsvTable;

static bool recognizes(Chars line) {
    while (line.length) {
        Chars cell = chars_unquote(chars_take_item(&line, ",;\t|"));
        if (csv_name_column(&(CsvRow){.cells = &cell, .width = 1}) == 0)
            return line.length && !chars_has_any(line, "=");
    }
    return false;
}

static int find_heading(const CsvRow *header, const char *headings) {
    for (int i = 0; i < header->width; i++)
        if (chars_is(header->cells[i], headings))
            return i;
    return -1;
}

static bool is_netbox_export(const CsvRow *header) {
    return find_heading(header, "Name") >= 0 && find_heading(header, "Site") >= 0 &&
           find_heading(header, "Role|Device Role|device_role") >= 0 &&
           find_heading(header, "Type|Device Type|device_type") >= 0;
}

static bool read_header(CsvTable *table, Chars body) {
    NodeReader *reader = table->reader;
    const CsvRow *header = &table->header;

    if (!csv_find_header(reader, body, &table->rows, &table->header))
        return false;
    if (header->width > SHEET_MAX_COLUMNS)
        return ng_fail(&reader->error, NG_LIMIT, "a table cannot have more than %d columns",
                       SHEET_MAX_COLUMNS);

    table->columns = NG_NEW(SheetColumn, header->width);
    for (int i = 0; i < header->width; i++) {
        table->columns[i] = sheet_column(reader, header->cells[i]);
        table->has_known_heading |= table->columns[i].is_known;
        if (header->cells[i].length == 0)
            table->columns[i].use = COLUMN_SKIPPED;
    }
    table->name_column = csv_name_column(header);
    table->has_known_heading |= table->name_column >= 0;
    table->netbox_status_column = is_netbox_export(header) ? find_heading(header, "Status") : -1;
    for (int i = 0; i < header->width && is_netbox_export(header); i++)
        table->columns[i].is_list |= chars_is(header->cells[i], "Tags");
    return true;
}

static bool repeats_header(const CsvTable *table, const CsvRow *row) {
    for (int i = 0; i < row->width && row->width == table->header.width; i++)
        if (!chars_equal(row->cells[i], table->header.cells[i]))
            return false;
    return row->width == table->header.width;
}

static Chars first_filled_cell(const CsvRow *row) {
    const Chars *cell = row->cells;

    while (!cell->length)
        cell++;
    return *cell;
}

static Chars name_cell(const CsvTable *table, const CsvRow *row) {
    int column = table->name_column;
    return column >= 0 && column < row->width ? row->cells[column] : chars_of("");
}

/* NetBox lists panels and the like, which need no name. */
static bool is_unnamed_device(const CsvTable *table, const CsvRow *row) {
    return chars_is(name_cell(table, row), "|Unnamed device") && is_netbox_export(&table->header);
}

static bool is_totals_label(Chars cell) {
    chars_take_suffix(&cell, ":");
    return chars_is(cell, "total|totals|subtotal|grand total|sum");
}

static bool looks_like_totals(const CsvTable *table, const CsvRow *row) {
    Chars name = name_cell(table, row);
    return is_totals_label(name.length ? name : first_filled_cell(row));
}

static bool looks_like_note(const CsvTable *table, const CsvRow *row, bool follows_gap) {
    return follows_gap && row->filled == 1 && table->header.filled > 1 &&
           chars_has_any(first_filled_cell(row), " ");
}

/* A node may be called "sum", so a row counts as totals only if its amounts add up. */
static bool adds_up(CsvTable *table, const CsvRow *row) {
    int matches = 0;

    for (int i = 0; i < NG_MIN(row->width, table->header.width); i++) {
        if (table->columns[i].use != COLUMN_RESOURCE || !row->cells[i].length)
            continue;
        if (!sheet_is_total(table->reader, &table->columns[i], row->cells[i]))
            return false;
        matches++;
    }
    return matches > 0;
}

/* Tells "Source: our CMDB" from "spare node", and from "n3 r1 8", which lacks its delimiters. */
static bool is_sentence(Chars text) {
    bool has_punctuation = chars_find(text, ": ") < text.length || chars_take_suffix(&text, ".");
    return has_punctuation && !chars_has_any(chars_take_word(&text), "0123456789");
}

/* Fails unless a row that looks like totals or a note is certainly no node. */
static bool skip_remark(CsvTable *table, const CsvRow *row) {
    NodeReader *reader = table->reader;
    Chars name = name_cell(table, row);
    bool is_totals = looks_like_totals(table, row);

    if (name.length && !(is_totals ? adds_up(table, row) : is_sentence(name))) {
        ng_fail(&reader->error, NG_INVALID, "cannot tell whether \"%s\" is a node or %s",
                chars_excerpt(name), is_totals ? "a row of totals" : "a note");
        if (is_totals)
            reader->error.detail = "Its resources are not the sums of the rows above.";
        return ng_hint(&reader->error,
                       "If it is no node, remove the row or begin it with \"# \". %s",
                       is_totals ? "Add a node of this name with register_node."
                                 : "If it is one, remove the empty row above it.");
    }
    if (!table->has_warned)
        reader_warn(reader, "skipped totals or notes, here and wherever more follow", NULL);
    table->has_warned = true;
    return true;
}

static bool check_shape(const CsvTable *table, const CsvRow *row) {
    const CsvRow *header = &table->header;
    NgError *error = &table->reader->error;

    if (row->count < header->width || row->width > header->count) {
        ng_fail(error, NG_SYNTAX, "row has %d cells, but the header in line %d has %d", row->count,
                header->line, header->width);
        return row->count > header->width &&
               ng_hint(error, "Put a cell in double quotes if it contains the delimiter.");
    }

    /* A first column without a heading numbers the rows. */
    for (int i = 1; i < row->width; i++)
        if (row->cells[i].length && !header->cells[i].length && i != table->name_column)
            return ng_fail(error, NG_INVALID, "\"%s\" is in column %d, which has no heading",
                           chars_excerpt(row->cells[i]), i + 1);
    return true;
}

/* The next row that is a node. */
static bool take_row(CsvTable *table, CsvScan *scan, CsvRow *row) {
    NodeReader *reader = table->reader;

    for (int next_line = scan->lines_passed + 1;;) {
        bool is_read = csv_take_row(scan, row, &reader->error);

        reader->line = row->line;
        if (!is_read || !row->filled)
            return is_read;
        if (repeats_header(table, row) || is_unnamed_device(table, row))
            continue;
        if (!looks_like_totals(table, row) && !looks_like_note(table, row, row->line > next_line))
            return true;
        if (table->is_storing && !skip_remark(table, row))
            return false;
    }
}

/*
 * Without a heading for it, the first column that holds anything has the names. This is settled
 * before either pass, since it decides which rows are remarks and the two must agree on that.
 */
static bool choose_name_column(CsvTable *table) {
    CsvScan scan = table->rows;
    CsvRow row = {0};
    int column = 0;

    if (!take_row(table, &scan, &row))
        return false;
    if (!row.filled)
        return true;
    while (!table->header.cells[column].length &&
           (column >= row.width || !row.cells[column].length))
        column++;
    table->name_column = column;
    if (!table->columns[column].is_known)
        return true;
    table->reader->line = table->header.line;
    ng_fail(&table->reader->error, NG_INVALID, "found no column of node names");
    return ng_hint(&table->reader->error, "Head it \"name\".");
}

static bool observe_rows(CsvTable *table) {
    CsvScan scan = table->rows;
    CsvRow row = {0};

    while (take_row(table, &scan, &row)) {
        if (!row.filled)
            return true;
        table->columns[table->name_column].use = COLUMN_NAME;
        if (!check_shape(table, &row))
            return false;
        for (int i = 0; i < table->header.width; i++)
            sheet_observe(table->reader, &table->columns[i], row.cells[i], false);
    }
    return false;
}

/* A name such as n1[0] is a vnode's, but n[1-4] and n[1,3] stand for several nodes. */
static bool is_hostlist(Chars name) {
    chars_take_item(&name, "[");
    return chars_has_any(name, "]") && name.length > 1 && text_is_digit(name.text[0]) &&
           chars_has_any(chars_take_item(&name, "]"), "-,");
}

/* If no heading is known, only names like those of hosts show that this is an inventory. */
static bool check_name(const CsvTable *table, Chars name) {
    NodeReader *reader = table->reader;

    if (table->has_known_heading || reader->is_format_named || !chars_has_any(name, " \t=<>{}\"|;"))
        return true;
    ng_fail(&reader->error, NG_SYNTAX, "\"%s\" does not look like a node's name",
            chars_excerpt(name));
    return ng_hint(&reader->error, "If the text is a table of nodes, head their column \"name\".");
}

static bool store_row(CsvTable *table, const CsvRow *row) {
    NodeReader *reader = table->reader;
    Chars name = row->cells[table->name_column];

    reader_start_node(reader);
    for (int i = 0; i < table->header.width; i++)
        if (!sheet_store(reader, &table->columns[i], row->cells[i], false))
            return false;

    /* A site may add statuses to NetBox, and only this one is sure to mean a working machine. */
    if (table->netbox_status_column >= 0 &&
        !chars_is(row->cells[table->netbox_status_column], "|Active")) {
        reader->record.availability = NODE_UNAVAILABLE;
        reader->record.reason = row->cells[table->netbox_status_column];
    }
    return check_name(table, name) && sheet_finish_node(reader) &&
           (is_hostlist(name) ? reader_emit_hosts : reader_emit)(reader, name);
}

static bool read_text(NodeReader *reader, Chars body) {
    CsvTable table = {.reader = reader};
    CsvRow row = {0};

    if (!read_header(&table, body) || (table.name_column < 0 && !choose_name_column(&table)) ||
        !observe_rows(&table))
        return false;
    reader->line = table.header.line;
    if (!sheet_settle(reader, table.columns, table.header.width, table.rows.delimiter))
        return false;

    reader->source = sheet_source(node_format_csv.name, table.columns, table.header.width);
    table.is_storing = true;
    while (take_row(&table, &table.rows, &row)) {
        if (!row.filled)
            return true;
        if (!store_row(&table, &row))
            return false;
    }
    return false;
}

const NodeFormat node_format_csv = {
    .name = "csv", .recognizes = recognizes, .read_text = read_text};
