/*
 * XMLTABLE takes and gives UTF-8 whatever the database's encoding. In any other, a document goes
 * through it as ASCII, with _xE9_ for a byte, which is valid wherever a letter is.
 */
#ifndef NODEGROUP_XML_TEXT_H
#define NODEGROUP_XML_TEXT_H

#include "pg/host.h"

/* Returns a copy. */
char *xml_text_encode(const char *document);

/* For each text that is taken out of an encoded document. */
const char *xml_text_decode(const char *text);

#endif
