/* Keeps what lastval() gives a session while the extension draws ids of its own. */
#ifndef NODEGROUP_LAST_VALUE_H
#define NODEGROUP_LAST_VALUE_H

#include "postgres.h"

typedef struct LastValue {
    bool is_known;
    int64 value;
} LastValue;

/* Neither raises an error, short of a cancellation. */
LastValue last_value_save(void);
void last_value_restore(LastValue last);

#endif
