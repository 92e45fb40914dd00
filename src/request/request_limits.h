/* How large a request may be. */
#ifndef NODEGROUP_REQUEST_LIMITS_H
#define NODEGROUP_REQUEST_LIMITS_H

#define REQUEST_MAX_BYTES 67108864 /* A request counts once more for each patch. */
#define REQUEST_MAX_PATCHES 100
#define REQUEST_MAX_DEPTH 8
#define REQUEST_MAX_PARTS 10000 /* Each copy counts. */
#define REQUEST_MAX_OCCURRENCES 10000
#define REQUEST_MAX_PROPERTIES 100    /* This is for each key. */
#define REQUEST_MAX_VALUES 100000     /* This is for each property in `match`. */
#define REQUEST_MAX_LABEL_BYTES 65536 /* This is for the labels as JSON text. */
#define REQUEST_MAX_RELEASED 1000000  /* This is for each list in `suppose`. */
#define REQUEST_MAX_FILTERS 100
#define REQUEST_MAX_HOSTS 4000000 /* This is for all hostlists together. */
#define REQUEST_MAX_GRACE_DAYS 365

#endif
