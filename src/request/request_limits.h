/* How large a request may be. */
#ifndef NODEGROUP_REQUEST_LIMITS_H
#define NODEGROUP_REQUEST_LIMITS_H

#define REQUEST_MAX_BYTES 67108864 /* counted once more for each patch */
#define REQUEST_MAX_PATCHES 100
#define REQUEST_MAX_DEPTH 8
#define REQUEST_MAX_PARTS 10000 /* copies expanded */
#define REQUEST_MAX_OCCURRENCES 10000
#define REQUEST_MAX_PROPERTIES 100 /* under one key */
#define REQUEST_MAX_VALUES 100000  /* of one property in `match` */
#define REQUEST_MAX_FILTERS 100
#define REQUEST_MAX_HOSTS 4000000 /* in all its hostlists */

#endif
