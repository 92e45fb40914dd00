#include "connect/translate/translate_xml.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"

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
    " exclusive pg_catalog.text PATH 'normalize-space(@*[local-name() = \"exclusiveBound\"])')";

static void declare_prefixes(StringInfo out, XmlScan *scan) {
    JobList seen = {0};

    while (xml_scan_next(scan)) {
        const char *at = scan->tag + 1;
        size_t length = isalpha((unsigned char)*at) ? strspn(at, JOB_NAME_BYTES ".-") : 0;
        if (length == 0 || at[length] != ':' || job_starts(at, "xml") || seen.count == MAX_PREFIXES)
            continue;
        const char *prefix = pnstrdup(at, length);
        int i = 0;
        while (i < seen.count && strcmp(seen.items[i], prefix) != 0)
            i++;
        if (i == seen.count) {
            job_push(&seen, prefix);
            appendStringInfo(out, " xmlns:%s=\"urn:undeclared\"", prefix);
        }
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

static const char *column(uint64 row, int number) {
    const char *text = SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, number);
    return text ? xml_text_decode(text) : "";
}

static JsdlElement *build_tree(MemoryContext context) {
    JsdlElement *open[MAX_DEPTH + 2] = {0}; /* the last element seen at each depth */
    MemoryContext caller = MemoryContextSwitchTo(context);

    for (uint64 row = 0; row < SPI_processed; row++) {
        int depth = pg_strtoint32(column(row, 1));
        if (depth > MAX_DEPTH)
            continue;
        JsdlElement *element = palloc(sizeof(JsdlElement));
        *element = (JsdlElement){column(row, 2), column(row, 3), column(row, 4), column(row, 5),
                                 column(row, 6), column(row, 7), column(row, 8)};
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
    MemoryContextSwitchTo(caller);
    return open[0];
}

const JsdlElement *translate_xml_description(const char *document) {
    MemoryContext caller = CurrentMemoryContext;
    Datum text = CStringGetTextDatum(with_own_root(xml_text_encode(document)));
    Oid type = TEXTOID;

    SPI_connect();
    SPI_execute_with_args(ELEMENTS_QUERY, 1, &type, &text, NULL, true, JOB_MAX_ITEMS + 1);
    if (SPI_processed > JOB_MAX_ITEMS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a job cannot have more than %d elements", JOB_MAX_ITEMS));
    const JsdlElement *description = build_tree(caller);
    SPI_finish();
    if (!description)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the document has no JobDescription"),
                errhint("JSDL's elements are in the namespace " JSDL_NAMESPACE "."));
    return description;
}
