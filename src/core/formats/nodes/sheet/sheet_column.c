#include "core/formats/nodes/sheet/sheet_column.h"

#include "core/base/sort.h"
#include "core/base/text_scan.h"
#include "core/formats/text/measure.h"
#include "core/formats/text/sheet_number.h"

#define SPACES " \t\r\n"
#define ABSENT_WORDS "-|n/a|#n/a|nan|null|(null)|\\N|\xE2\x80\x93|\xE2\x80\x94"
#define ABSENT_AMOUNT_WORDS "na|none|?"
#define ERROR_WORDS "#div/0!|#name?|#null!|#num!|#ref!|#value!"

/* What inventories such as NetBox's say of a machine that does and does not take work. */
#define OPEN_STATUSES                                                                              \
    "active|up|online|ready|idle|allocated|alloc|mixed|mix|free|available|in service|production"
#define CLOSED_STATUSES                                                                            \
    "offline|planned|staged|failed|inventory|decommissioning|decommissioned|retired|down|drain|"   \
    "drained|draining|maintenance|maint|broken|dead|disabled|inactive|unavailable|notready|not "   \
    "ready|out of service"

/* Lower case, with one underscore for each run of separators. */
static char *join_words(Chars heading, const char *separators) {
    NgText name = {0};

    while (heading.length) {
        Chars word = chars_take_item(&heading, separators);
        if (word.length && name.length)
            ng_text_append(&name, "_", 1);
        ng_text_append(&name, word.text, word.length);
    }
    return ng_copy_lower(name.data, name.length);
}

static char *simplify(Chars heading) {
    static const char *const counting[] = {"# of ", "#", "number of ", "no. of "};
    NgText plain = {0};

    for (size_t i = 0; i < NG_LENGTH(counting); i++)
        if (heading.length > strlen(counting[i]) && chars_take_prefix(&heading, counting[i]))
            break;
    while (heading.length) {
        /* The brackets of Chinese and Japanese keyboards. */
        if (chars_take_prefix(&heading, "\xEF\xBC\x88") ||
            chars_take_prefix(&heading, "\xEF\xBC\x89")) {
            ng_text_append(&plain, " ", 1);
        } else {
            ng_text_append(&plain, heading.text, 1);
            heading = chars_from(heading, 1);
        }
    }
    return join_words((Chars){plain.data, plain.length}, SPACES "_-()[]/");
}

static bool is_amount(TermMeaning meaning) {
    return meaning.kind == TERM_RESOURCE || meaning.kind == TERM_METRIC;
}

static bool ends_in_bytes(const char *simple) {
    const char *last = strrchr(simple, '_');
    return last && chars_is(chars_of(last + 1), "b|byte|bytes");
}

/* ram_gb, from "RAM (GB)", or memory_in_mib. */
static TermMeaning look_up_with_unit(const NodeReader *reader, const char *simple) {
    const char *last = strrchr(simple, '_');
    int64_t multiplier = 1;
    NgError ignored = {0};

    if (!last || (!ends_in_bytes(simple) &&
                  !quantity_unit(last + 1, strlen(last + 1), &multiplier, &ignored)))
        return (TermMeaning){0};

    Chars stem = {simple, (size_t)(last - simple)};
    chars_take_suffix(&stem, "_in");
    TermMeaning meaning = reader->look_up(chars_copy(stem));
    meaning.unit = multiplier * QUANTITY_ONE;
    return meaning;
}

/* The property that a heading about a node's processors stands for, or NULL. */
static const char *processor_term(const char *simple) {
    static const struct {
        const char *headings, *term;
    } terms[] = {
        {"sockets|socket_count|cpu_sockets|num_sockets", "sockets"},
        {"cores_per_socket|corespersocket|cores_socket|cores_per_cpu|cores_cpu|cores_per_processor",
         "cores_per_socket"},
        {"threads_per_core|threadspercore|threads_core", "threads_per_core"}};

    for (size_t i = 0; i < NG_LENGTH(terms); i++)
        if (chars_is(chars_of(simple), terms[i].headings))
            return terms[i].term;
    return NULL;
}

SheetColumn sheet_column(const NodeReader *reader, Chars heading) {
    SheetColumn column = {.heading = heading, .term = join_words(heading, SPACES)};

    if (heading.length > TERM_NAME_MAX_BYTES)
        return column;

    TermMeaning meaning = reader->look_up(column.term);
    column.is_known = meaning.kind != TERM_UNDECLARED;
    column.is_list = column.is_known && strcmp(meaning.name, "features") == 0;
    column.is_status = chars_is(heading, "status|state");
    if (!column.is_known) {
        const char *simple = simplify(heading);
        meaning = reader->look_up(simple);
        if (meaning.kind == TERM_PROPERTY)
            column.term = simple;
        else if (meaning.kind == TERM_UNDECLARED && processor_term(simple))
            column.term = processor_term(simple);
        else if (meaning.kind == TERM_UNDECLARED)
            meaning = look_up_with_unit(reader, simple);
    }
    if (is_amount(meaning)) {
        column.use = meaning.kind == TERM_RESOURCE ? COLUMN_RESOURCE : COLUMN_METRIC;
        column.term = meaning.name;
        column.unit = meaning.unit;
        column.says_bytes = meaning.is_size && ends_in_bytes(simplify(heading));
    } else if (chars_is(heading, "available")) {
        column.use = COLUMN_AVAILABLE;
    }
    column.is_known |= column.use != COLUMN_PROPERTY;
    return column;
}

static bool is_absent(const SheetColumn *column, Chars cell) {
    return cell.length == 0 ||
           (!text_is_digit(cell.text[0]) &&
            (chars_is(cell, ABSENT_WORDS) ||
             (column->use != COLUMN_PROPERTY && chars_is(cell, ABSENT_AMOUNT_WORDS))));
}

/* Only an exponent with a sign counts: 2.5E+00 is a number, but 2E10 may be the name of a room. */
static bool is_scientific(Chars text) {
    return measure_number_length(text.text, text.length) == text.length &&
           chars_has_any(chars_from(text, chars_find_any(text, "eE")), "+-");
}

static bool read_number(const SheetColumn *column, Chars cell, int mark, Chars *plain) {
    Measure measure;
    NgError ignored = {0};

    if (!sheet_number(cell, mark == MARK_POINT ? '.' : ',', plain))
        return false;
    if (column->use == COLUMN_PROPERTY) /* 1,234 and 10.100.200 are labels too often */
        return plain->length == cell.length &&
               (reader_is_plain_number(*plain) || is_scientific(*plain));
    return plain->text == cell.text ||
           measure_parse(plain->text, plain->length, &measure, &ignored);
}

/*
 * Notes how fractions are written. Measurements have them all at one length or all at their
 * shortest, so a column with both 1.1 and 1.10 holds labels.
 */
static void observe_fraction(SheetColumn *column, Chars cell) {
    size_t digits = chars_from(cell, chars_find_any(cell, ".,") + 1).length;

    if (digits == 0 || chars_has_any(cell, "eE"))
        return;
    column->has_padded_fraction |= digits > 1 && cell.text[cell.length - 1] == '0';
    column->has_mixed_fractions |= column->fraction_digits && column->fraction_digits != digits;
    column->fraction_digits = digits;
}

/* Such as 007 or 1,234. Its column holds labels, whose other numbers are no amounts either. */
static bool is_label_number(Chars cell) {
    return chars_has_only(cell, "0123456789.,+-") && chars_has_any(cell, "0123456789");
}

void sheet_observe(const NodeReader *reader, SheetColumn *column, Chars cell, bool is_label) {
    if (column->use > COLUMN_METRIC || is_absent(column, cell))
        return;

    Chars with_point, with_comma;
    bool is_boolean = chars_is(cell, "true|false");
    int marks = (read_number(column, cell, MARK_POINT, &with_point) ? MARK_POINT : 0) |
                (read_number(column, cell, MARK_COMMA, &with_comma) ? MARK_COMMA : 0);

    column->has_label |= is_label || (!marks && is_label_number(cell));
    if (!marks) {
        column->boolean_count += is_boolean;
        column->word_count += !is_boolean && !chars_has_any(cell, "0123456789");
        if (!column->stray_count++) {
            column->stray = cell;
            column->stray_line = reader->line;
        }
        return;
    }
    column->number_count++;
    column->ruled_out |= MARK_EITHER & ~marks;
    if (marks == MARK_EITHER && !column->ambiguous_line && !chars_equal(with_point, with_comma)) {
        column->ambiguous = cell;
        column->ambiguous_line = reader->line;
    }
    observe_fraction(column, cell);
}

/*
 * A word such as "tbd", or a few cells such as "3?", leave the other cells numbers or booleans.
 * As text, they would be unequal to every number in a filter.
 */
static void settle_property(SheetColumn *column, char delimiter) {
    bool has_commas = column->ruled_out & MARK_POINT;
    bool is_version = strstr(column->term, "version") || strstr(column->term, "release");
    int code_count = column->stray_count - column->word_count - column->boolean_count;

    column->mark = has_commas ? MARK_COMMA : MARK_POINT;
    if (column->has_label)
        return;
    if (column->boolean_count && !column->number_count && !code_count)
        column->kind = FIELD_BOOLEAN;
    else if (code_count < column->number_count && !is_version && column->ruled_out != MARK_EITHER &&
             !(has_commas && delimiter == ',') &&
             !(column->has_padded_fraction && column->has_mixed_fractions))
        column->kind = FIELD_NUMBER;
}

static FieldKind kind_of_cell(const SheetColumn *column, Chars cell) {
    Chars plain;
    bool fits = column->kind == FIELD_BOOLEAN ? chars_is(cell, "true|false")
                                              : column->kind == FIELD_NUMBER &&
                                                    read_number(column, cell, column->mark, &plain);

    return fits ? column->kind : FIELD_STRING;
}

static void warn_of_stray(NodeReader *reader, const SheetColumn *column) {
    int line = reader->line;

    if (column->kind != FIELD_NUMBER || !column->stray_count)
        return;
    reader->line = column->stray_line;
    reader_warn(reader,
                ng_format("\"%s\" is read as text, unlike the numbers under \"%s\"",
                          chars_excerpt(column->stray), chars_excerpt(column->heading)),
                NULL);
    reader->line = line;
}

static bool settle_mark(NodeReader *reader, SheetColumn *column, int ruled_out_in_file,
                        char delimiter) {
    int ruled_out = column->ruled_out ? column->ruled_out : ruled_out_in_file;

    column->mark = ruled_out == MARK_POINT ? MARK_COMMA : MARK_POINT;
    if (!column->ambiguous_line || ruled_out == MARK_POINT || ruled_out == MARK_COMMA ||
        (delimiter != ';' && !chars_has_any(column->ambiguous, ",")))
        return true;
    reader->line = column->ambiguous_line;
    ng_fail(&reader->error, NG_INVALID,
            "\"%s\" under \"%s\" may have a decimal mark or a thousands separator",
            chars_excerpt(column->ambiguous), chars_excerpt(column->heading));
    return ng_hint(&reader->error, "Save the numbers without thousands separators, and any "
                                   "fraction with more or fewer than three digits.");
}

/* "CPU" and "GPU" head a model's name as often as a count. */
static bool names_a_model(const SheetColumn *column) {
    return column->use == COLUMN_RESOURCE && column->stray_count && !column->number_count &&
           chars_is(column->heading, "cpu|gpu|processor");
}

static bool check_distinct(NodeReader *reader, const SheetColumn *columns, int last) {
    const SheetColumn *column = &columns[last];

    for (int i = 0; i < last && column->use < COLUMN_NAME; i++) {
        if (columns[i].use == column->use && strcmp(columns[i].term, column->term) == 0) {
            ng_fail(&reader->error, NG_INVALID, "\"%s\" and \"%s\" both stand for \"%s\"",
                    chars_excerpt(columns[i].heading), chars_excerpt(column->heading),
                    chars_excerpt(chars_of(column->term)));
            return ng_hint(&reader->error, "Rename or remove one of them.");
        }
    }
    return true;
}

bool sheet_settle(NodeReader *reader, SheetColumn *columns, int count, char delimiter) {
    int ruled_out = 0;
    bool has_available = false, counts_sockets = false;

    /* Beside "Cores per CPU", a column "CPUs" counts the sockets. */
    NG_FOREACH (column, columns, count)
        counts_sockets |= strcmp(column->term, "cores_per_socket") == 0 &&
                          chars_find(column->heading, "socket") == column->heading.length;

    for (int i = 0; i < count; i++) {
        SheetColumn *column = &columns[i];
        if (names_a_model(column)) {
            column->use = COLUMN_PROPERTY;
            column->term = ng_copy_lower(column->heading.text, column->heading.length);
        }
        if (counts_sockets && column->use == COLUMN_RESOURCE &&
            chars_is(chars_of(simplify(column->heading)),
                     "cpu|cpus|processor|processors|cpu_count|num_cpus")) {
            column->use = COLUMN_PROPERTY;
            column->term = "sockets";
        }
        if (column->use == COLUMN_RESOURCE || column->use == COLUMN_METRIC)
            ruled_out |= column->ruled_out;
        has_available |= column->use == COLUMN_AVAILABLE;
    }
    for (int i = 0; i < count; i++) {
        SheetColumn *column = &columns[i];
        if (has_available && chars_is(column->heading, "reason"))
            column->use = COLUMN_REASON;
        column->is_status &= !has_available;
        if (column->use == COLUMN_PROPERTY) {
            settle_property(column, delimiter);
            warn_of_stray(reader, column);
        } else if (!settle_mark(reader, column, ruled_out, delimiter)) {
            return false;
        }
        if (!check_distinct(reader, columns, i))
            return false;
    }
    return true;
}

static bool store_availability(NodeReader *reader, Chars cell) {
    if (chars_is(cell, "true|t|yes|y|on|1"))
        reader->record.availability = NODE_AVAILABLE;
    else if (chars_is(cell, "false|f|no|n|off|0"))
        reader->record.availability = NODE_UNAVAILABLE;
    else
        return ng_fail(&reader->error, NG_SYNTAX, "available: \"%s\" is neither true nor false",
                       chars_excerpt(cell));
    return true;
}

/* Any other status is a site's own, and is only a property. */
static void store_status(NodeRecord *record, Chars cell) {
    if (chars_is(cell, CLOSED_STATUSES)) {
        record->availability = NODE_UNAVAILABLE;
        record->reason = cell;
    } else if (chars_is(cell, OPEN_STATUSES) && record->availability == NODE_UNSTATED) {
        record->availability = NODE_AVAILABLE;
    }
}

/* The cell of a number or an amount, in the form that a quantity is read from. */
static Chars plain_number(const SheetColumn *column, Chars cell) {
    Chars plain;

    if (sheet_number(cell, column->mark == MARK_POINT ? '.' : ',', &plain))
        cell = plain;
    if (column->says_bytes && measure_number_length(cell.text, cell.length) == cell.length)
        return chars_of(ng_format("%.*sB", (int)cell.length, cell.text));
    return cell;
}

static bool store_resource(NodeReader *reader, SheetColumn *column, Chars cell) {
    Quantity amount;

    if (!reader_quantity(reader, column->term, cell, column->unit, &amount))
        return false;
    column->sum += amount;
    return reader_add_amount(reader, column->term, amount);
}

static int compare_terms(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

const char *sheet_source(const char *format, const SheetColumn *columns, int count) {
    const char **terms = NG_NEW(const char *, count + 1);
    size_t term_count = 0;
    NgText source = {0};

    NG_FOREACH (column, columns, count)
        if (column->use < COLUMN_NAME)
            terms[term_count++] = column->term;
    ng_sort((void *)terms, term_count, sizeof(*terms), compare_terms);
    ng_text_printf(&source, "%s", format);
    NG_FOREACH (term, terms, term_count)
        ng_text_printf(&source, " %s", *term);
    return source.data;
}

bool sheet_is_total(NodeReader *reader, SheetColumn *column, Chars cell) {
    Quantity amount, since = column->sum - column->subtotal;

    column->subtotal = column->sum;
    return reader_quantity(reader, column->term, plain_number(column, cell), column->unit,
                           &amount) &&
           (amount == column->sum || amount == since);
}

bool sheet_store(NodeReader *reader, SheetColumn *column, Chars cell, bool is_repeat) {
    if (column->use >= COLUMN_NAME || is_absent(column, cell))
        return true;
    if (cell.text[0] == '#' && chars_is(cell, ERROR_WORDS))
        return ng_fail(&reader->error, NG_INVALID, "\"%s\" has the spreadsheet error %s",
                       chars_excerpt(column->heading), chars_excerpt(cell));
    if (is_repeat && column->use != COLUMN_PROPERTY)
        return ng_fail(&reader->error, NG_INVALID, "\"%s\" is given more than once",
                       chars_excerpt(column->heading));
    if (column->use == COLUMN_AVAILABLE)
        return store_availability(reader, cell);
    if (column->use == COLUMN_REASON) {
        reader->record.reason = cell;
        return true;
    }
    if (column->is_status)
        store_status(&reader->record, cell);
    if (column->is_list) {
        reader_add_list(reader, column->term, cell, ",;|\r\n");
        return true;
    }

    FieldKind kind = kind_of_cell(column, cell);
    if (column->use != COLUMN_PROPERTY || kind == FIELD_NUMBER)
        cell = plain_number(column, cell);
    if (column->use == COLUMN_RESOURCE)
        return store_resource(reader, column, cell);
    if (column->use == COLUMN_METRIC)
        return reader_add_metric(reader, column->term, cell, column->unit);
    if (is_repeat)
        reader_add_property(reader, column->term, kind, cell);
    else
        reader_add_field(&reader->record.properties, (NodeField){.term = column->term,
                                                                 .heading = column->heading,
                                                                 .kind = kind,
                                                                 .text = cell});
    return true;
}

/* False if the record has no number under the term. */
static bool find_count(const NodeRecord *record, const char *term, Chars *count) {
    NG_FOREACH (field, record->properties.items, record->properties.count) {
        if (field->kind == FIELD_NUMBER && strcmp(field->term, term) == 0) {
            *count = field->text;
            return true;
        }
    }
    return false;
}

bool sheet_finish_node(NodeReader *reader) {
    Chars sockets, cores, threads = chars_of("1");
    Quantity cpus;

    if (reader_find_amount(reader, "cpus") || !find_count(&reader->record, "sockets", &sockets) ||
        !find_count(&reader->record, "cores_per_socket", &cores))
        return true;
    find_count(&reader->record, "threads_per_core", &threads);
    return reader_quantity(reader, "cpus", sockets, QUANTITY_ONE, &cpus) &&
           reader_quantity(reader, "cpus", cores, cpus, &cpus) &&
           reader_add_resource(reader, "cpus", threads, cpus);
}
