#include "core/formats/nodes/sheet/csv_header.h"

#include "core/formats/nodes/sheet/sheet_column.h"
#include "core/formats/text/measure.h"

#define SAMPLE_ROWS 30

/* A tie goes to the earlier delimiter, which is the less likely to occur within a cell. */
#define DELIMITERS "\t;,|"

typedef struct CsvSample {
    int count;
    CsvRow rows[SAMPLE_ROWS];
    CsvScan after[SAMPLE_ROWS];
    NgError error; /* what cut it short */
    int error_line;
} CsvSample;

static bool is_name_heading(Chars heading) {
    chars_take_prefix(&heading, "#");
    if (!chars_take_suffix(&heading, "name"))
        return chars_is(heading, "node|host|fqdn");
    if (heading.length && strchr(" _-", heading.text[heading.length - 1]))
        heading.length--;
    return chars_is(heading, "|node|host|server|machine|device|computer");
}

int csv_name_column(const CsvRow *header) {
    for (int i = 0; i < header->width; i++)
        if (is_name_heading(header->cells[i]))
            return i;
    return -1;
}

static bool has_known_heading(const NodeReader *reader, const CsvRow *row) {
    for (int i = 0; i < NG_MIN(row->width, SHEET_MAX_COLUMNS); i++)
        if (is_name_heading(row->cells[i]) || sheet_column(reader, row->cells[i]).is_known)
            return true;
    return false;
}

static CsvSample *take_sample(CsvScan scan) {
    CsvSample *sample = NG_NEW(CsvSample, 1);

    for (; sample->count < SAMPLE_ROWS; sample->count++) {
        CsvRow *row = &sample->rows[sample->count];
        bool is_read = csv_take_row(&scan, row, &sample->error);
        sample->error_line = row->line;
        if (!is_read || !row->filled)
            break;
        sample->after[sample->count] = scan;
    }
    return sample;
}

/* How well a delimiter explains a sample: it isolates a known heading, and makes rows alike. */
static int score_sample(const NodeReader *reader, const CsvSample *sample) {
    int best = 0;

    for (int i = 0; i < sample->count; i++) {
        const CsvRow *row = &sample->rows[i];
        if (row->count < 2)
            continue;
        int score = has_known_heading(reader, row) ? SAMPLE_ROWS : 0;
        for (int later = i; later < sample->count; later++)
            score += sample->rows[later].count == row->count;
        best = NG_MAX(best, score);
    }
    return best;
}

static CsvSample *choose_delimiter(const NodeReader *reader, Chars body) {
    LineScan lines = {.rest = body};
    Chars first = chars_of("");

    /* Excel names the delimiter in a first line such as "sep=;". */
    chars_take_line(&lines, &first);
    if (chars_take_prefix(&first, "sep=") && first.length <= 1)
        return take_sample(
            (CsvScan){lines.rest, (char)(first.length ? first.text[0] : '\t'), lines.number});

    CsvSample *best = take_sample((CsvScan){body, ',', 0});
    int best_score = 0;
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        CsvSample *sample = take_sample((CsvScan){body, *delimiter, 0});
        int score = score_sample(reader, sample);
        if (score > best_score) {
            best = sample;
            best_score = score;
        }
    }
    return best;
}

static int choose_header(const NodeReader *reader, const CsvSample *sample) {
    const CsvRow *rows = sample->rows;
    int first = 0;

    /* A title fills one cell. */
    while (first < sample->count && rows[first].filled == 1 && csv_name_column(&rows[first]) < 0)
        first++;
    if (first == sample->count)
        return 0;

    /* Notes such as "Exported;2024-05-01" fill more, but fewer than the header. */
    if (rows[first].filled > 1 && has_known_heading(reader, &rows[first]))
        return first;
    int widest = rows[first].filled;
    for (int i = first + 1; i < sample->count; i++) {
        if (rows[i].filled > widest && has_known_heading(reader, &rows[i]))
            return i;
        widest = NG_MAX(widest, rows[i].filled);
    }
    return first;
}

static bool differ_in_digits_only(Chars a, Chars b) {
    size_t stem = chars_find_any(a, "0123456789");
    return stem < a.length && stem == chars_find_any(b, "0123456789") &&
           chars_equal(chars_before(a, stem), chars_before(b, stem));
}

static bool looks_like_data(const CsvSample *sample, int header) {
    const CsvRow *row = &sample->rows[header];

    if (header + 1 == sample->count)
        return true;
    for (const CsvRow *below = row + 1; below < sample->rows + sample->count; below++)
        for (int i = 0; i < NG_MIN(row->width, below->width); i++)
            if (row->cells[i].length && (chars_equal(row->cells[i], below->cells[i]) ||
                                         differ_in_digits_only(row->cells[i], below->cells[i])))
                return true;

    /* Lines of prose would pass for a single column. */
    return row->filled == 1 && !chars_is(row->cells[0], "nodes|hosts|names|server|machine");
}

/* If no inventory could have this heading, it says what the text may be instead. Otherwise NULL. */
static const char *foreign_text(Chars cell, bool has_name_heading) {
    if (chars_is(cell, "jobid|job id|job-id|job_id|jobidraw"))
        return "a list of jobs";
    if (has_name_heading)
        return NULL;
    if (cell.length && (chars_has_any(cell, "={}") || cell.text[0] == '<'))
        return "a list of settings or a document";
    if (chars_find(cell, "   ") < cell.length && !chars_has_any(cell, "\r\n"))
        return "a table that is aligned with spaces";
    if (cell.length && measure_number_length(cell.text, cell.length) > 0 &&
        !chars_has_any(cell, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
        chars_has_any(cell, ".:"))
        return "rows without a header";
    return NULL;
}

/* Whatever no format recognizes is read as CSV, so the text may be no inventory at all. */
static bool check_not_foreign(NodeReader *reader, const CsvRow *header) {
    bool has_name_heading = csv_name_column(header) >= 0;

    for (int i = 0; i < header->width && !reader->is_format_named; i++) {
        const char *kind = foreign_text(header->cells[i], has_name_heading);
        if (kind) {
            ng_fail(&reader->error, NG_SYNTAX,
                    "the text is in no known format, and \"%s\" suggests %s",
                    chars_excerpt(header->cells[i]), kind);
            return ng_hint(&reader->error, "If it is a spreadsheet of nodes, name the format csv.");
        }
    }
    return true;
}

bool csv_find_header(NodeReader *reader, Chars body, CsvScan *scan, CsvRow *header) {
    const CsvSample *sample = choose_delimiter(reader, body);

    if (sample->count > 0) {
        int chosen = choose_header(reader, sample);
        *header = sample->rows[chosen];
        *scan = sample->after[chosen];
        reader->line = header->line;
        if (has_known_heading(reader, header) || !looks_like_data(sample, chosen))
            return check_not_foreign(reader, header);
    }
    if (sample->error.code != NG_OK) {
        reader->error = sample->error;
        reader->line = sample->error_line;
        return false;
    }
    ng_fail(&reader->error, NG_SYNTAX, "found no CSV header");
    return ng_hint(&reader->error,
                   "The first row names the columns, and \"name\" heads the nodes' names.");
}
