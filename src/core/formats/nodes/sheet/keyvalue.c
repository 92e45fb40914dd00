/* One node or hostlist a line: node1 : city=city1, infiniband=switch03 */
#include "core/formats/nodes/node_formats.h"

#include "core/base/text_scan.h"
#include "core/formats/nodes/sheet/sheet_column.h"

#define SYNTAX_HINT "A line looks like: node1 : city=city1, switch=s3"

typedef struct Keys {
    NodeReader *reader;
    int count, capacity;
    SheetColumn *columns;
    int *last_lines; /* where each key was last stored */
    int next;        /* lines tend to repeat their keys in one order */
} Keys;

typedef struct Pair {
    Chars key, value;
    bool is_quoted;
} Pair;

/* A name may have colons of its own, if a space sets off the one that ends it. */
static size_t find_colon(Chars line) {
    Chars head = chars_before(line, chars_find_any(line, "="));
    size_t colon = chars_find(head, ": ");

    if (colon == head.length)
        colon = chars_find_any(head, ":");
    return colon < head.length ? colon : line.length;
}

static bool recognizes(Chars line) {
    size_t colon = find_colon(line);
    Chars name = chars_trim(chars_before(line, colon));
    Chars pairs = chars_from(line, colon + 1);

    return name.length && !chars_has_any(name, "\";\t ") &&
           (!chars_has_any(name, ",") || chars_has_any(name, "[")) &&
           chars_find_any(pairs, "=") < chars_find_any(pairs, ",;/");
}

static bool fail_syntax(NgError *error, const char *expected, Chars found) {
    ng_fail(error, NG_SYNTAX, "expected %s, but found \"%s\"", expected, chars_excerpt(found));
    return ng_hint(error, SYNTAX_HINT);
}

static bool take_quoted_value(Chars *rest, Pair *pair, NgError *error) {
    TextScan scan = {rest->text, rest->text + rest->length};
    const char *value = text_take_quoted(&scan);

    if (!value)
        return ng_fail(error, NG_SYNTAX, "a quoted value is never closed");
    pair->value = chars_of(value);
    *rest = (Chars){scan.at, text_rest(&scan)};

    Chars stray = chars_take_item(rest, ",;");
    return stray.length == 0 || fail_syntax(error, "a comma", stray);
}

static bool take_pair(Chars *rest, Pair *pair, NgError *error) {
    size_t equals = chars_find_any(*rest, "=,;");

    pair->key = chars_trim(chars_before(*rest, equals));
    if (equals == rest->length || rest->text[equals] != '=' || pair->key.length == 0) {
        fail_syntax(error, "key=value", chars_take_item(rest, ",;"));
        return ng_hint(error, "Put a value in double quotes if it contains a comma, or repeat "
                              "its key to give several.");
    }
    *rest = chars_trim(chars_from(*rest, equals + 1));
    pair->is_quoted = chars_take_prefix(rest, "\"");
    if (pair->is_quoted)
        return take_quoted_value(rest, pair, error);
    pair->value = chars_take_item(rest, ",;");
    return !chars_has_any(pair->value, "=") ||
           fail_syntax(error, "a comma between two pairs", pair->value);
}

/* -1 on error. */
static int find_key(Keys *keys, Chars key) {
    for (int tried = 0; tried < keys->count; tried++) {
        int at = keys->next++ % keys->count;
        keys->next %= keys->count;
        if (chars_equal_folded(keys->columns[at].heading, key))
            return at;
    }
    if (keys->count == SHEET_MAX_COLUMNS) {
        ng_fail(&keys->reader->error, NG_LIMIT, "a file cannot have more than %d different keys",
                SHEET_MAX_COLUMNS);
        return -1;
    }
    NG_PUSH(keys->columns, keys->count, keys->capacity, sheet_column(keys->reader, key));
    return keys->count - 1;
}

/* Observes the pairs until the keys are settled, and stores them after that. */
static bool read_pairs(Keys *keys, Chars pairs) {
    NodeReader *reader = keys->reader;

    for (pairs = chars_trim(pairs); pairs.length; pairs = chars_trim(pairs)) {
        Pair pair = {0};
        int at = take_pair(&pairs, &pair, &reader->error) ? find_key(keys, pair.key) : -1;

        ng_check_interrupts();
        if (at < 0)
            return false;
        if (!keys->last_lines) {
            sheet_observe(reader, &keys->columns[at], pair.value, pair.is_quoted);
            continue;
        }
        if (!sheet_store(reader, &keys->columns[at], pair.value,
                         keys->last_lines[at] == reader->line))
            return false;
        keys->last_lines[at] = reader->line;
    }
    return true;
}

/* A comment starts a line or follows a space, outside quotes. */
static Chars without_comment(Chars line) {
    bool is_quoted = false;

    for (size_t i = 0; i < line.length; i++) {
        is_quoted ^= line.text[i] == '"';
        if (line.text[i] == '#' && !is_quoted &&
            (i == 0 || (text_is_space(line.text[i - 1]) &&
                        (i + 1 == line.length || !text_is_digit(line.text[i + 1])))))
            return chars_trim(chars_before(line, i));
    }
    return line;
}

static bool read_lines(Keys *keys, Chars body) {
    NodeReader *reader = keys->reader;
    LineScan lines = {.rest = body};
    Chars line;

    while (chars_take_line(&lines, &line)) {
        line = without_comment(line);
        if (line.length == 0)
            continue;

        size_t colon = find_colon(line);
        Chars name = chars_trim(chars_before(line, colon));
        reader->line = lines.number;
        if (colon == line.length)
            return fail_syntax(&reader->error, "a name and a colon", line);
        reader_start_node(reader);
        if (!read_pairs(keys, chars_from(line, colon + 1)))
            return false;
        if (keys->last_lines &&
            (!sheet_finish_node(reader) ||
             !(chars_has_any(name, "[,") ? reader_emit_hosts : reader_emit)(reader, name)))
            return false;
    }
    return true;
}

static bool read_text(NodeReader *reader, Chars body) {
    Keys keys = {.reader = reader};

    if (!read_lines(&keys, body))
        return false;
    reader->line = 0;
    keys.last_lines = NG_NEW(int, keys.count + 1);
    if (!sheet_settle(reader, keys.columns, keys.count, ','))
        return false;
    reader->source = sheet_source(node_format_keyvalue.name, keys.columns, keys.count);
    return read_lines(&keys, body);
}

const NodeFormat node_format_keyvalue = {
    .name = "keyvalue", .recognizes = recognizes, .read_text = read_text};
