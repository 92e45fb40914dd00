/* The inventory formats. Each has a file of its own. */
#ifndef NODEGROUP_NODE_FORMATS_H
#define NODEGROUP_NODE_FORMATS_H

#include "core/formats/nodes/attributes.h"

typedef struct NodeFormat {
    const char *name;

    /* Whether a line of the file, trimmed, gives the format away. */
    bool (*recognizes)(Chars line);
    bool (*read_text)(NodeReader *reader, Chars body);

    /* These serve the JSON and XML forms too, which the server parses. NULL if there are none. */
    const AttributeRule *rules;
    bool (*read_list)(NodeReader *reader, const NodeListing *nodes);
} NodeFormat;

extern const NodeFormat node_format_csv, node_format_keyvalue, node_format_slurm_conf,
    node_format_slurm_topology, node_format_scontrol, node_format_pbsnodes, node_format_qhost,
    node_format_kubernetes, node_format_sinfo;

/* NULL on error. */
const NodeFormat *node_format_named(const char *name, NgError *error);

/* The format of a plain text; CSV unless another recognizes it. */
const NodeFormat *node_format_detect(Chars body);

#endif
