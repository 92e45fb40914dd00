#include "core/formats/nodes/slurm/sinfo_table.h"

#define DELIMITERS "|;,\t"
#define DEFAULT_WIDTH 20 /* of a column of sinfo -O */

/* sinfo cuts a heading to the width of its column. One that is shorter than this must be whole. */
#define MIN_CUT_HEADING 5

/* From Slurm's source up to release 26.11. */
static const SinfoColumn known_columns[] = {
    {"NODELIST", SINFO_NODE, "NodeName"},
    {"HOSTNAMES", SINFO_NODE, "NodeHostname"},
    {"NODES", SINFO_NODE, "NodeCount"},
    {"NODES(A/I/O/T)", SINFO_NODE, "NodeSummary"},
    {"STATE", SINFO_NODE, "State"},
    {"STATECOMPLETE", SINFO_NODE, "State"},
    {"REASON", SINFO_NODE, "Reason"},
    {"CPUS", SINFO_NODE, "CPUs"},
    {"CPUS(A/I/O/T)", SINFO_NODE, "CpuSummary"},
    {"S:C:T", SINFO_NODE, "Layout"},
    {"SOCKETS", SINFO_NODE, "Sockets"},
    {"CORES", SINFO_NODE, "CoresPerSocket"},
    {"THREADS", SINFO_NODE, "ThreadsPerCore"},
    {"MEMORY", SINFO_NODE, "RealMemory"},
    {"TMP_DISK", SINFO_NODE, "TmpDisk"},
    {"WEIGHT", SINFO_NODE, "Weight"},
    {"AVAIL", SINFO_PARTITION, "State"},
    {"AVAIL_FEATURES", SINFO_NODE, "Features"},
    {"FEATURES", SINFO_NODE, "Features"},
    {"GRES", SINFO_NODE, "Gres"},
    {"CPU_LOAD", SINFO_NODE, "CPULoad"},
    {"FREE_MEM", SINFO_NODE, "FreeMem"},
    {"PARTITION", SINFO_PARTITION, "PartitionName"},
    {"TIMELIMIT", SINFO_PARTITION, "MaxTime"},
    {"DEFAULTTIME", SINFO_PARTITION, "DefaultTime"},
    {"JOB_SIZE", SINFO_PARTITION, "JobSize"},
    {"MAX_CPUS_PER_NODE", SINFO_PARTITION, "MaxCPUsPerNode"},
    {"OVERSUBSCRIBE", SINFO_PARTITION, "OverSubscribe"},
    {"SHARE", SINFO_PARTITION, "OverSubscribe"},
    {"ACTIVE_FEATURES", SINFO_INERT, ""},
    {"ALLOCMEM", SINFO_INERT, ""},
    {"ALLOCNODES", SINFO_INERT, ""},
    {"CLUSTER", SINFO_INERT, ""},
    {"COMMENT", SINFO_INERT, ""},
    {"EXTRA", SINFO_INERT, ""},
    {"GRES_USED", SINFO_INERT, ""},
    {"GROUPS", SINFO_INERT, ""},
    {"NODE_ADDR", SINFO_INERT, ""},
    {"NODES(A/I)", SINFO_INERT, ""},
    {"PORT", SINFO_INERT, ""},
    {"PREEMPT_MODE", SINFO_INERT, ""},
    {"PRIO_JOB_FACTOR", SINFO_INERT, ""},
    {"PRIO_TIER", SINFO_INERT, ""},
    {"PRIORITY", SINFO_INERT, ""},
    {"RESERVATION", SINFO_INERT, ""},
    {"ROOT", SINFO_INERT, ""},
    {"TIMESTAMP", SINFO_INERT, ""},
    {"USER", SINFO_INERT, ""},
    {"VERSION", SINFO_INERT, ""},
};

static const SinfoColumn *find_column(Chars heading) {
    const SinfoColumn *cut = NULL;

    NG_FOREACH (column, known_columns, NG_LENGTH(known_columns)) {
        Chars whole = chars_of(column->heading);
        if (chars_equal_folded(whole, heading))
            return column;
        if (!cut && heading.length >= MIN_CUT_HEADING && heading.length < whole.length &&
            chars_equal(chars_before(whole, heading.length), heading))
            cut = column;
    }
    return cut;
}

/* A comma may part the columns, and also the names in a hostlist or a Gres. */
static Chars take_cell(const SinfoHeader *header, Chars *rest) {
    size_t end = 0;

    if (!header->delimiter)
        return chars_take_word(rest);
    for (bool is_enclosed = false, is_quoted = false; end < rest->length; end++) {
        char byte = rest->text[end];
        if (byte == header->delimiter && !is_quoted && !(is_enclosed && byte == ','))
            break;
        is_quoted ^= byte == '"' && rest->text[0] == '"';
        is_enclosed = byte == '[' || byte == '(' || (is_enclosed && byte != ']' && byte != ')');
    }

    Chars cell = chars_trim(chars_before(*rest, end));
    *rest = chars_from(*rest, end + 1);
    return chars_unquote(cell);
}

int sinfo_column_of(const SinfoHeader *header, const char *headings) {
    for (int i = 0; i < header->count; i++)
        if (header->columns[i] && chars_is(chars_of(header->columns[i]->heading), headings))
            return i;
    return -1;
}

/*
 * Whether the line is a header with the nodes' names. A spreadsheet may have a heading of sinfo's
 * too, so most must be sinfo's, and HOSTNAMES must be in capitals.
 */
static bool read_header(Chars line, SinfoHeader *header) {
    size_t delimiter = chars_find_any(line, DELIMITERS);
    bool has_names = false;
    int unknown = 0;

    header->line = line;
    header->count = 0;
    header->delimiter = (char)(delimiter < line.length ? line.text[delimiter] : 0);
    for (; line.length && header->count < SINFO_MAX_COLUMNS; header->count++) {
        Chars heading = take_cell(header, &line);

        header->headings[header->count] = heading;
        header->columns[header->count] = find_column(heading);
        has_names |= chars_is(heading, "NODELIST") || chars_equal(heading, chars_of("HOSTNAMES"));
        unknown += heading.length && !header->columns[header->count];
    }
    return has_names && line.length == 0 && 2 * unknown < header->count;
}

bool sinfo_is_header(Chars line) {
    SinfoHeader header;

    return (chars_find(line, "NODELIST") < line.length ||
            chars_find(line, "HOSTNAMES") < line.length) &&
           read_header(line, &header);
}

/* Whether the text is no more than a rule or empty cells. */
static bool is_blank(Chars text) {
    return chars_has_only(text, "-=+\" " DELIMITERS);
}

static bool fail_row(NodeReader *reader, const char *comparison) {
    ng_fail(&reader->error, NG_SYNTAX, "row has %s columns than the header", comparison);
    return ng_hint(&reader->error,
                   "Part the columns with \"|\", as in sinfo -N -o \"%%N|%%P|%%T\".");
}

/*
 * Where white space parts the columns, words beyond their number belong to a column of free text.
 * A row lacks words where it has no reservation, or no nodes.
 */
static bool split_aligned(NodeReader *reader, const SinfoHeader *header, Chars line, Chars *cells) {
    int surplus = chars_count_words(line) - header->count;
    int free_text = sinfo_column_of(header, "REASON|COMMENT|EXTRA");

    if (surplus > 0 && free_text < 0)
        return fail_row(reader, "more");
    for (int i = 0; i < header->count; i++) {
        if (surplus < 0 && i == sinfo_column_of(header, "RESERVATION")) {
            cells[i] = chars_of("");
            surplus++;
            continue;
        }
        cells[i] = chars_take_word(&line);
        for (; surplus > 0 && i == free_text; surplus--) {
            Chars word = chars_take_word(&line);
            cells[i].length = (size_t)(word.text + word.length - cells[i].text);
        }
    }
    return surplus == 0 ||
           (surplus == -1 && sinfo_column_of(header, "NODELIST") == header->count - 1 &&
            sinfo_column_of(header, "NODES|NODES(A/I/O/T)") >= 0) ||
           fail_row(reader, "fewer");
}

/* Empty cells at the end of a line of tabs are lost with its white space. */
static bool split_delimited(NodeReader *reader, const SinfoHeader *header, Chars line,
                            Chars *cells) {
    bool ends_empty = header->delimiter == '\t' || line.text[line.length - 1] == header->delimiter;

    for (int i = 0; i < header->count; i++) {
        if (line.length == 0 && !ends_empty)
            return fail_row(reader, "fewer");
        cells[i] = take_cell(header, &line);
    }
    return is_blank(line) || fail_row(reader, "more");
}

bool sinfo_split_row(NodeReader *reader, const SinfoHeader *header, Chars line, Chars *cells) {
    return (header->delimiter ? split_delimited : split_aligned)(reader, header, line, cells);
}

/* sinfo -M puts a cluster's name above its rows. */
bool sinfo_is_row(const SinfoHeader *header, Chars line) {
    return !is_blank(line) && !strchr("#$", line.text[0]) && !chars_equal(line, header->line) &&
           !chars_take_prefix(&line, "CLUSTER: ");
}

/* The padding after a heading shows the width of its column, and so does a heading that is cut. */
static size_t width_of(const SinfoHeader *header, int column) {
    Chars heading = header->headings[column];

    if (header->columns[column] && heading.length < strlen(header->columns[column]->heading))
        return heading.length;
    if (header->delimiter || header->count == 1)
        return 0;
    if (column == header->count - 1)
        return heading.text - header->headings[column - 1].text == DEFAULT_WIDTH ? DEFAULT_WIDTH
                                                                                 : 0;

    size_t width = (size_t)(header->headings[column + 1].text - heading.text) - 1;
    return width > heading.length && width != DEFAULT_WIDTH - 1 ? width : 0;
}

bool sinfo_find_header(NodeReader *reader, LineScan *lines, SinfoHeader *header) {
    Chars line;

    do {
        if (!chars_take_line(lines, &line)) {
            ng_fail(&reader->error, NG_SYNTAX,
                    "found no header of sinfo with NODELIST or HOSTNAMES");
            return ng_hint(&reader->error, "Run sinfo without -h.");
        }
    } while (line.text[0] == '#' || !read_header(line, header));

    reader->line = lines->number;
    for (int i = 0; i < header->count; i++) {
        header->widths[i] = width_of(header, i);
        if (header->headings[i].length && !header->columns[i]) {
            ng_fail(&reader->error, NG_INVALID, "sinfo has no column \"%s\"",
                    chars_excerpt(header->headings[i]));
            return ng_hint(&reader->error,
                           "Remove the column or, if two have run together, part all with \"|\". "
                           "Name the format csv for a spreadsheet.");
        }
    }
    return true;
}
