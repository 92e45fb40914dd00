#include "connect/translate/translate_xml.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "core/base/name_table.h"
#include "pg/query.h"
#include "pg/xml_scan.h"
#include "pg/xml_text.h"

#define MAX_PREFIXES 100

/* Levels below JobDescription. The readers look no deeper, and refuse what they find there. */
#define MAX_DEPTH 6

/* In document order. */
static const char ELEMENTS_QUERY[] =
    "SELECT * FROM XMLTABLE(XMLNAMESPACES('" JSDL_NAMESPACE "' AS j),"
    " '/descendant::*[self::j:JobDescription or ancestor::j:JobDescription and"
    "      not(ancestor-or-self::j:DataStaging[last()]/parent::j:JobDescription)]'"
    " PASSING XMLPARSE(DOCUMENT $1) COLUMNS"
    " depth pg_catalog.text PATH 'count(ancestor::*[ancestor-or-self::j:JobDescription])',"
    " uri pg_catalog.text PATH 'namespace-uri()',"
    " name pg_catalog.text PATH 'local-name()',"
    " content pg_catalog.text PATH 'normalize-space(self::*[not(*)])',"
    " label pg_catalog.text PATH 'normalize-space(@name)',"
    " value pg_catalog.text PATH 'normalize-space(@value)',"
    " epsilon pg_catalog.text PATH 'normalize-space(@*[local-name() = \"epsilon\"])',"
    " exclusive pg_catalog.text PATH 'normalize-space(@*[local-name() = \"exclusiveBound\"])')"
    " LIMIT $2";

static void declare_prefixes(StringInfo out, XmlScan *scan) {
    NameTable seen = {0};

    while (xml_scan_next(scan)) {
        const char *at = scan->tag + 1;
        size_t length = isalpha((unsigned char)*at) ? strspn(at, JOB_NAME_BYTES ".-") : 0;
        if (length == 0 || at[length] != ':' || job_starts(at, "xml") || seen.count == MAX_PREFIXES)
            continue;
        int known = seen.count;
        if (name_table_intern(&seen, at, length) == known)
            appendStringInfo(out, " xmlns:%s=\"urn:undeclared\"", seen.items[known].text);
    }
}

/* Real documents use prefixes that they never declare, which the server refuses. */
static const char *with_own_root(char *document) {
    XmlScan scan = xml_scan_start(document, "a job");
    StringInfoData out;

    initStringInfo(&out);
    appendStringInfoString(&out, "<document");
    declare_prefixes(&out, &scan);
    appendStringInfo(&out, ">%s</document>", document);
    return out.data;
}

static const char *column(const QueryResult *rows, uint64 row, int number) {
    const char *text = query_text(rows, row, number);
    return text ? xml_text_decode(text) : "";
}

static JsdlElement *build_tree(const QueryResult *rows) {
    JsdlElement *open[MAX_DEPTH + 2] = {0}; /* the last element seen at each depth */

    for (uint64 row = 0; row < rows->count; row++) {
        int depth = pg_strtoint32(column(rows, row, 1));
        if (depth > MAX_DEPTH)
            continue;
        JsdlElement *element = palloc(sizeof(JsdlElement));
        *element = (JsdlElement){column(rows, row, 2), column(rows, row, 3), column(rows, row, 4),
                                 column(rows, row, 5), column(rows, row, 6), column(rows, row, 7),
                                 column(rows, row, 8)};
        if (row > 0 && jsdl_is(element, "JobDescription"))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("the document has more than one JobDescription"));
        if (open[depth])
            open[depth]->next = element;
        else if (depth > 0 && open[depth - 1])
            open[depth - 1]->child = element;
        open[depth] = element;
        open[depth + 1] = NULL;
    }
    return open[0];
}

const JsdlElement *translate_xml_description(const char *document) {
    Datum values[] = {CStringGetTextDatum(with_own_root(xml_text_encode(document))),
                      Int64GetDatum(JOB_MAX_ITEMS + 1)};
    QueryResult rows = query_run_once((SqlQuery){ELEMENTS_QUERY, {TEXTOID, INT8OID}},
                                      (QueryRun){.values = values, .read_only = true});

    if (rows.count > JOB_MAX_ITEMS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a job cannot have more than %d elements", JOB_MAX_ITEMS));
    const JsdlElement *description = build_tree(&rows);
    if (!description)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the document has no JobDescription"),
                errhint("JSDL's elements are in the namespace " JSDL_NAMESPACE "."));
    return description;
}
