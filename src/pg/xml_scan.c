#include "pg/xml_scan.h"

#include "miscadmin.h"

#define MAX_TAGS 100000
#define MAX_BYTES (8 << 20)
#define MAX_OPEN_ATTRIBUTES 100
#define MAX_OPEN_BYTES 8192
#define OPEN_BYTES_PER_TAG 1024

#define SPACE " \t\r\n"

static bool is_at(const XmlScan *scan, const char *text) {
    return *scan->at == *text && strncmp(scan->at, text, strlen(text)) == 0;
}

static void refuse_form(const XmlScan *scan, const char *problem) {
    ereport(ERROR, errcode(ERRCODE_INVALID_XML_DOCUMENT), errmsg("invalid XML document"),
            errdetail("Line %d has %s.", scan->line, problem));
}

static void check_limit(const XmlScan *scan, const char *subject, int64 count, int limit,
                        const char *things) {
    if (count > limit)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("%s cannot have more than %d %s", subject, limit, things),
                errdetail("The limit is passed in line %d.", scan->line));
}

static void count_tag(XmlScan *scan) {
    if (++scan->subject_tags > MAX_TAGS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("%s cannot have more than %d tags", scan->subject, MAX_TAGS),
                errdetail("Attributes, comments and each \"&\" count as tags, and a tag inside "
                          "long ones counts more than once."));
}

/* At a character that XML forbids, libxml2 would leave a comment and parse the rest as tags. */
static void advance(XmlScan *scan) {
    unsigned char byte = *scan->at;

    if (!byte)
        refuse_form(scan, "a tag, comment or CDATA section that is not closed");
    if ((byte < ' ' && !strchr(SPACE, byte)) || is_at(scan, "\xEF\xBF\xBE") ||
        is_at(scan, "\xEF\xBF\xBF"))
        refuse_form(scan, "a character that XML does not allow");
    if (byte == '&')
        count_tag(scan);
    scan->line += byte == '\n';
    scan->at++;
    check_limit(scan, scan->subject, scan->at - scan->subject_start, MAX_BYTES, "bytes of XML");
}

/* False if the next text does not start with `opening`. */
static bool skip_section(XmlScan *scan, const char *opening, const char *forbidden,
                         const char *closing) {
    if (!is_at(scan, opening))
        return false;
    for (scan->at += strlen(opening); !is_at(scan, closing); advance(scan))
        if (is_at(scan, forbidden))
            refuse_form(scan, psprintf("\"%s\" after \"%s\"", forbidden, opening));
    scan->at += strlen(closing);
    return true;
}

/* Returns how many attributes it has. */
static int skip_tag(XmlScan *scan) {
    int attributes = 0;
    char quote = 0;

    for (scan->at++; quote || *scan->at != '>'; advance(scan)) {
        if (*scan->at == '<')
            refuse_form(scan, "\"<\" inside a tag");
        if (quote && *scan->at == quote) {
            quote = 0;
        } else if (!quote && (*scan->at == '"' || *scan->at == '\'')) {
            quote = *scan->at;
            attributes++;
        }
    }
    scan->at++;
    return attributes;
}

static void open_element(XmlScan *scan, int attributes) {
    const char *subject = "an XML tag, with those that enclose it,";
    XmlLoad load = scan->loads[scan->depth];

    load.attributes += attributes;
    load.bytes += (int)(scan->at - scan->tag);
    check_limit(scan, subject, load.attributes, MAX_OPEN_ATTRIBUTES, "attributes");
    check_limit(scan, subject, load.bytes, MAX_OPEN_BYTES, "bytes");
    check_limit(scan, "an XML document", scan->depth + 1, XML_MAX_DEPTH, "levels of nesting");
    /* libxml2 compares its prefix with each one that the enclosing tags declare. */
    scan->subject_tags += attributes + scan->loads[scan->depth].bytes / OPEN_BYTES_PER_TAG;
    if (scan->at[-2] != '/')
        scan->loads[++scan->depth] = load;
}

XmlScan xml_scan_start(char *document, const char *subject) {
    char *first = document + strspn(document, SPACE);
    const char *last = strncmp(first, "<?xml", strlen("<?xml")) == 0 ? strstr(first, "?>") : NULL;

    for (; last && first < last + strlen("?>"); first++)
        *first = *first == '\n' ? '\n' : ' ';
    return (XmlScan){.at = document, .line = 1, .subject = subject, .subject_start = document};
}

bool xml_scan_next(XmlScan *scan) {
    CHECK_FOR_INTERRUPTS();
    for (; *scan->at != '<'; advance(scan)) {
        if (!*scan->at)
            return false;
        if (is_at(scan, "]]>"))
            refuse_form(scan, "\"]]>\" outside a CDATA section");
    }

    scan->tag = scan->at;
    if (is_at(scan, "<!DOCTYPE"))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("an XML document cannot have a DOCTYPE"),
                errhint("Remove it, and write out any entities that it declares."));
    if (!skip_section(scan, "<!--", "--", "-->") && !skip_section(scan, "<?", "<", "?>") &&
        !skip_section(scan, "<![CDATA[", "]]>", "]]>")) {
        int attributes = skip_tag(scan);
        if (scan->tag[1] != '/')
            open_element(scan, attributes);
        else if (scan->depth-- == 0)
            refuse_form(scan, "an end tag that closes nothing");
    }
    count_tag(scan);
    return true;
}
