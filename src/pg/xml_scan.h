/*
 * libxml2 cannot be interrupted, is quadratic in attributes and namespaces, and reads on after an
 * error. So a document is scanned first, and refused if it could keep the parser busy.
 */
#ifndef NODEGROUP_XML_SCAN_H
#define NODEGROUP_XML_SCAN_H

#include "pg/host.h"

#define XML_MAX_DEPTH 50

/* Of a tag and those that enclose it. */
typedef struct XmlLoad {
    int attributes, bytes;
} XmlLoad;

typedef struct XmlScan {
    const char *tag; /* the latest tag, comment, CDATA section or processing instruction */
    const char *at;  /* just after it */
    int line, depth; /* there */
    XmlLoad loads[XML_MAX_DEPTH + 1];

    const char *subject; /* such as "a job": what the limits on tags and bytes apply to */
    const char *subject_start;
    int subject_tags;
} XmlScan;

/* Blanks out the document's XML declaration, since the text is decoded already. */
XmlScan xml_scan_start(char *document, const char *subject);

/* False at the end of the document. Raises on one that is past a limit or cannot be followed. */
bool xml_scan_next(XmlScan *scan);

static inline void xml_scan_next_subject(XmlScan *scan) {
    scan->subject_start = scan->at;
    scan->subject_tags = 0;
}

#endif
