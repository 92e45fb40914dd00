/* The lines of Slurm's configuration files. */
#ifndef NODEGROUP_SLURM_TEXT_H
#define NODEGROUP_SLURM_TEXT_H

#include "core/formats/nodes/attributes.h"

/* Whether the line starts with one of the keys, which have "|" between them, and an "=". */
bool slurm_line_starts(Chars line, const char *keys);

typedef bool (*SlurmLineReader)(NodeReader *reader, Chars line, void *context);

/*
 * Hands over each line that has a setting, without comments and with its continuations. The lines
 * of an included file come in place of its Include. The reader's file and line tell where each is.
 */
bool slurm_read_lines(NodeReader *reader, Chars body, SlurmLineReader read, void *context);

/* Adds the Key=value pairs of such a line. */
bool slurm_add_pairs(NodeReader *reader, const AttributeRule *rules, Chars line,
                     Attributes *attributes);

/* Fails for a text with both nodes and switches, of which a reader would take only one kind. */
bool slurm_fail_mixed(NodeReader *reader);

/* Fails for a line that begins in the middle of a node's or a switch's settings. */
bool slurm_fail_orphan(NodeReader *reader, const char *first_key);

#endif
