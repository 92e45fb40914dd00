/* What slurm.conf, topology.conf and the output of scontrol have in common. */
#ifndef NODEGROUP_SLURM_H
#define NODEGROUP_SLURM_H

#include "core/formats/nodes/node_reader.h"

/* Whether the line starts with one of the keys, which have "|" between them, and an "=". */
bool slurm_line_starts(Chars line, const char *keys);

/* The next line of a configuration file, without comments and with its continuations. */
bool slurm_take_line(NodeReader *reader, LineScan *lines, Chars *line);

/* Adds the Key=value pairs of such a line. */
bool slurm_add_pairs(NodeReader *reader, Chars line, Attributes *attributes);

/* Fails for a text with both nodes and switches, of which a reader would take only one kind. */
bool slurm_fail_mixed(NodeReader *reader);

/* Fails for a line that begins in the middle of a node's or a switch's settings. */
bool slurm_fail_orphan(NodeReader *reader, const char *first_key);

/* Fills in the record from a node's attributes, under the names that either source uses. */
bool slurm_read_node(NodeReader *reader, const Attributes *attributes);

#endif
