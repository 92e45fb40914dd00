/* What the vocabulary says about a name, in a form that server-free code can be given. */
#ifndef NODEGROUP_TERM_H
#define NODEGROUP_TERM_H

#include "core/values/quantity.h"

typedef enum TermKind {
    TERM_UNDECLARED,
    TERM_PROPERTY,
    TERM_RESOURCE,
    TERM_METRIC,
} TermKind;

typedef struct TermMeaning {
    const char *name; /* The term itself, also where an alias was looked up. */
    TermKind kind;
    Quantity unit; /* What a bare 1 is worth under the name that was looked up. */
    bool aliased;
    bool is_size; /* The term's unit is bytes. */
} TermMeaning;

/* Looks up a name in lower case. */
typedef TermMeaning (*TermLookup)(const char *name);

#endif
