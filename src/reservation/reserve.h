/* Picking and booking at once. */
#ifndef NODEGROUP_RESERVE_H
#define NODEGROUP_RESERVE_H

#include "placement/place.h"

typedef struct Reserved {
    int64 id; /* zero if the answer's verdict is not that it fits */
    Question question;
    Answer answer;
} Reserved;

/* `name` may be NULL, and so may `owner` for the current user. Checks no EXECUTE privilege. */
Reserved reserve_request(Jsonb *document, const char *name, const char *owner);

#endif
