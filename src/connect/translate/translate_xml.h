/* Parses a JSDL document with the server's own XML support. */
#ifndef NODEGROUP_TRANSLATE_XML_H
#define NODEGROUP_TRANSLATE_XML_H

#include "pg/host.h"

#include "core/formats/jobs/jsdl/job_jsdl.h"

/* The document's one JobDescription, with its Application and Resources. Raises on a bad one. */
const JsdlElement *translate_xml_description(const char *document);

#endif
