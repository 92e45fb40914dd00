#include "core/formats/nodes/slurm/slurm_text.h"

#include "core/base/text_scan.h"

#define MAX_INCLUDE_DEPTH 32
#define MAX_INCLUDES 10000
#define MAX_INCLUDED_MIB 256
#define MAX_PATH_BYTES 4096

typedef struct SlurmScan {
    NodeReader *reader;
    SlurmLineReader read;
    void *context;
    Chars cluster;
    int includes;
    size_t included_bytes;
} SlurmScan;

bool slurm_line_starts(Chars line, const char *keys) {
    return chars_has_any(line, "=") && chars_is(chars_take_item(&line, "="), keys);
}

static Chars without_comment(Chars line) {
    for (size_t i = 0; i < line.length; i++)
        if (line.text[i] == '#' && (i == 0 || line.text[i - 1] != '\\'))
            return chars_trim(chars_before(line, i));
    return line;
}

static bool take_continued(LineScan *lines, Chars *line) {
    LineScan ahead = *lines;

    if (!chars_take_line(&ahead, line) || ahead.number != lines->number + 1)
        return false;
    *lines = ahead;
    *line = without_comment(*line);
    return true;
}

static bool take_line(NodeReader *reader, LineScan *lines, Chars *line) {
    if (!chars_take_line(lines, line))
        return false;
    reader->line = lines->number;
    *line = without_comment(*line);

    Chars piece = *line;
    if (!chars_take_suffix(&piece, "\\"))
        return true;

    NgText joined = {0};
    bool continues = true;
    ng_text_append(&joined, piece.text, piece.length);
    while (continues && take_continued(lines, &piece)) {
        continues = chars_take_suffix(&piece, "\\");
        if (lines->indent && joined.length && joined.data[joined.length - 1] != ',')
            ng_text_append(&joined, " ", 1);
        ng_text_append(&joined, piece.text, piece.length);
    }
    *line = chars_trim((Chars){joined.data, joined.length});
    return true;
}

/* Slurm writes the cluster's name in place of %c. */
static Chars with_cluster_name(const SlurmScan *scan, Chars path) {
    size_t at = chars_find(path, "%c");
    Chars rest = chars_from(path, at + 2);

    if (at == path.length)
        return path;
    return chars_of(ng_format("%.*s%s%.*s", (int)at, path.text, chars_excerpt(scan->cluster),
                              (int)rest.length, rest.text));
}

/* The user may have left out directories from the start of the path. */
static bool find_file(NodeReader *reader, Chars path, Chars *text) {
    for (; path.length; chars_take_item(&path, "/"))
        if (reader->find_file(reader, path, text))
            return true;
    return false;
}

static bool read_file(SlurmScan *scan, Chars text, int depth);

static bool include(SlurmScan *scan, Chars path, int depth) {
    NodeReader *reader = scan->reader;
    const char *outer = reader->file;
    Chars text;

    path = with_cluster_name(scan, chars_unquote(path));
    if (path.length > MAX_PATH_BYTES || !find_file(reader, path, &text)) {
        ng_fail(&reader->error, NG_INVALID, "included file \"%s\" is missing", chars_excerpt(path));
        return ng_hint(&reader->error,
                       "Pass its text in the argument \"files\", or an empty text if "
                       "it says nothing about nodes or partitions.");
    }
    if (depth == MAX_INCLUDE_DEPTH)
        return ng_fail(&reader->error, NG_LIMIT,
                       "file \"%s\" includes itself, or is more than %d levels down",
                       chars_excerpt(path), MAX_INCLUDE_DEPTH);
    scan->included_bytes += text.length;
    if (++scan->includes > MAX_INCLUDES || scan->included_bytes > (size_t)MAX_INCLUDED_MIB << 20)
        return ng_fail(&reader->error, NG_LIMIT,
                       "a text cannot include more than %d files or %d MiB", MAX_INCLUDES,
                       MAX_INCLUDED_MIB);
    reader->file = chars_excerpt(path);
    if (!read_file(scan, text, depth + 1))
        return false;
    reader->file = outer;
    return true;
}

/* A prompt, or a title or a note, which has no "=" and does not begin as a setting does. */
static bool is_remark(Chars line) {
    return line.length == 0 || line.text[0] == '$' ||
           (!chars_has_any(line, "=") &&
            !chars_is(chars_take_word(&line),
                      "NodeName|PartitionName|NodeSet|DownNodes|SwitchName|BlockName"));
}

static bool read_file(SlurmScan *scan, Chars text, int depth) {
    LineScan lines = {.rest = text};
    Chars line;

    while (take_line(scan->reader, &lines, &line)) {
        Chars rest = line;

        if (chars_is(chars_take_word(&rest), "Include")) {
            if (!include(scan, chars_trim(rest), depth))
                return false;
            continue;
        }
        if (slurm_line_starts(line, "ClusterName"))
            scan->cluster = chars_trim(chars_from(line, chars_find_any(line, "=") + 1));
        if (!is_remark(line) && !scan->read(scan->reader, line, scan->context))
            return false;
    }
    return true;
}

bool slurm_read_lines(NodeReader *reader, Chars body, SlurmLineReader read, void *context) {
    SlurmScan scan = {.reader = reader, .read = read, .context = context, .cluster = chars_of("")};

    if (!read_file(&scan, body, 0))
        return false;
    reader->line = 0;
    return true;
}

static bool take_value(Chars *rest, Chars *value, NgError *error) {
    Chars ahead = *rest;
    bool is_set_off = rest->length && text_is_space(rest->text[0]);

    *value = chars_take_word(&ahead);
    if (is_set_off && chars_has_any(*value, "=")) { /* the next pair: this value is empty */
        value->length = 0;
        return true;
    }
    *rest = chars_trim(*rest);
    if (!chars_take_prefix(rest, "\"")) {
        *rest = ahead;
        return true;
    }
    if (!chars_has_any(*rest, "\""))
        return ng_fail(error, NG_SYNTAX, "a quoted value is never closed");
    *value = chars_take_item(rest, "\"");
    return true;
}

bool slurm_add_pairs(NodeReader *reader, const AttributeRule *rules, Chars line,
                     Attributes *attributes) {
    for (line = chars_trim(line); line.length; line = chars_trim(line)) {
        Chars whole = line, value;
        bool has_value = chars_has_any(line, "=");
        Chars key = chars_take_item(&line, "=");

        if (!has_value || key.length == 0 || chars_has_any(key, " \t"))
            return ng_fail(&reader->error, NG_SYNTAX, "expected Key=value, but found \"%s\"",
                           chars_excerpt(chars_take_word(&whole)));
        if (!take_value(&line, &value, &reader->error) ||
            !attributes_add(reader, rules, attributes, (Attribute){key, value}))
            return false;
    }
    return true;
}

bool slurm_fail_mixed(NodeReader *reader) {
    ng_fail(&reader->error, NG_INVALID, "the text has lines of both slurm.conf and topology.conf");
    return ng_hint(&reader->error,
                   "Import it twice, with the formats slurm_conf and slurm_topology.");
}

bool slurm_fail_orphan(NodeReader *reader, const char *first_key) {
    ng_fail(&reader->error, NG_SYNTAX, "the line lacks its %s", first_key);
    return ng_hint(&reader->error,
                   "If it continues the line above, end that one with a backslash.");
}
