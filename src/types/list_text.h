/* Lists that reach a text argument, as drivers and PostgREST write them. */
#ifndef NODEGROUP_LIST_TEXT_H
#define NODEGROUP_LIST_TEXT_H

#include "pg/host.h"

/*
 * The items of {a,b} or of ["a", "b"] as C strings. Any other text is its own only item.
 * Raises for an item that is null or no string.
 */
List *list_text_items(const char *written);

/* Whether the text has one of those two forms. */
bool list_text_is_list(const char *written);

#endif
