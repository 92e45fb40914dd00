/* The JSON and XML forms of inventories, which the server's own parsers take apart. */
#ifndef NODEGROUP_NODE_DOCUMENTS_H
#define NODEGROUP_NODE_DOCUMENTS_H

#include "pg/host.h"

#include "core/formats/nodes/node_formats.h"

bool node_documents_recognize(Chars body);

/* `format` is the one that the user named, or NULL. Raises on error. */
void node_documents_read(NodeReader *reader, Chars body, const NodeFormat *format);

#endif
