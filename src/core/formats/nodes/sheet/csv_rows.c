#include "core/formats/nodes/sheet/csv_rows.h"

#include "core/base/text_scan.h"

static int count_line_ends(Chars chars) {
    int count = 0;
    for (size_t i = 0; i < chars.length; i++)
        count += chars.text[i] == '\r' ||
                 (chars.text[i] == '\n' && (i == 0 || chars.text[i - 1] != '\r'));
    return count;
}

/* From just after the opening quote. */
static bool take_quoted(CsvScan *scan, Chars *cell, NgError *error) {
    Chars quoted = scan->rest;
    TextScan inside = {quoted.text, quoted.text + quoted.length};
    Chars plain = chars_before(quoted, chars_find_any(quoted, "\""));

    scan->rest = chars_from(quoted, plain.length);
    if (!chars_take_prefix(&scan->rest, "\"") || chars_take_prefix(&scan->rest, "\"")) {
        const char *unescaped = text_take_quoted(&inside);
        if (!unescaped)
            return ng_fail(error, NG_SYNTAX, "a quoted cell is never closed");
        plain = chars_of(unescaped);
        scan->rest = (Chars){inside.at, text_rest(&inside)};
    }
    scan->lines_passed += count_line_ends(plain);
    *cell = chars_trim(plain);
    return true;
}

static Chars take_unquoted(CsvScan *scan) {
    const char ends[] = {scan->delimiter, '\n', '\r', '\0'};
    Chars cell = chars_before(scan->rest, chars_find_any(scan->rest, ends));

    scan->rest = chars_from(scan->rest, cell.length);
    return chars_trim(cell);
}

static bool take_cell(CsvScan *scan, Chars *cell, NgError *error) {
    const char *end = scan->rest.text + scan->rest.length;

    *cell = take_unquoted(scan);

    /* ="007" is how exports keep a spreadsheet from dropping leading zeros. */
    size_t quote = cell->length > 1 && cell->text[0] == '=';
    if (cell->length == 0 || cell->text[quote] != '"')
        return true;
    scan->rest = chars_from((Chars){cell->text, (size_t)(end - cell->text)}, quote + 1);
    if (!take_quoted(scan, cell, error))
        return false;

    Chars stray = take_unquoted(scan);
    if (stray.length == 0)
        return true;
    ng_fail(error, NG_SYNTAX, "\"%s\" follows a closing quote", chars_excerpt(stray));
    return ng_hint(error, "Double each quote inside a quoted cell.");
}

static bool take_any_row(CsvScan *scan, CsvRow *row, NgError *error) {
    const char delimiter[] = {scan->delimiter, '\0'};

    row->count = row->filled = row->width = 0;
    row->line = scan->lines_passed + 1;
    if (chars_take_prefix(&scan->rest, "# ") || chars_take_prefix(&scan->rest, "##")) {
        scan->rest = chars_from(scan->rest, chars_find_any(scan->rest, "\r\n"));
    } else {
        do {
            Chars cell;
            if (row->count == CSV_MAX_CELLS)
                return ng_fail(error, NG_LIMIT, "a row cannot have more than %d cells",
                               CSV_MAX_CELLS);
            if (!take_cell(scan, &cell, error))
                return false;
            NG_PUSH(row->cells, row->count, row->capacity, cell);
            if (cell.length) {
                row->filled++;
                row->width = row->count;
            }
        } while (chars_take_prefix(&scan->rest, delimiter));
    }
    if (!chars_take_prefix(&scan->rest, "\r\n"))
        scan->rest = chars_from(scan->rest, 1);
    scan->lines_passed++;
    return true;
}

/* A line such as |---|:--| under the header of a table in Markdown. */
static bool is_rule(const CsvRow *row) {
    size_t length = 0;

    NG_FOREACH (cell, row->cells, row->width) {
        if (!chars_has_only(*cell, "-=+:"))
            return false;
        length = NG_MAX(length, cell->length);
    }
    return length > 1;
}

bool csv_take_row(CsvScan *scan, CsvRow *row, NgError *error) {
    do {
        ng_check_interrupts();
        if (!take_any_row(scan, row, error))
            return false;
        if ((row->filled == 1 && row->width == 1 && row->cells[0].text[0] == '#') || is_rule(row))
            row->filled = 0;
    } while (row->filled == 0 && scan->rest.length);
    return true;
}
