/* The text of another system's file, as a user has pasted or loaded it. */
#ifndef NODEGROUP_USER_TEXT_H
#define NODEGROUP_USER_TEXT_H

#include "pg/host.h"

#include "core/formats/text/pasted_text.h"

/* Applies pasted_text_clean to a text in the database's encoding, and returns one in the same. */
Chars user_text_clean(const char *text, size_t length);

#endif
