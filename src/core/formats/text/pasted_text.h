/* Undoes what editors, terminals and chat windows add to a file's text. */
#ifndef NODEGROUP_PASTED_TEXT_H
#define NODEGROUP_PASTED_TEXT_H

#include "core/formats/text/chars.h"

/*
 * Drops colour codes and a Markdown fence. In UTF-8, also drops byte-order marks and zero-width
 * spaces, and makes no-break spaces plain. Lines keep their numbers.
 */
Chars pasted_text_clean(Chars text, bool is_utf8);

#endif
