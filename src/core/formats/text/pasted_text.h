/* Undoes what editors, terminals and chat windows add to a file's text. */
#ifndef NODEGROUP_PASTED_TEXT_H
#define NODEGROUP_PASTED_TEXT_H

#include "core/base/chars.h"

/*
 * Drops colour codes, byte-order marks, zero-width spaces and a Markdown fence from a text in
 * UTF-8, and makes its no-break spaces plain. Lines keep their numbers.
 */
Chars pasted_text_clean(Chars text);

#endif
