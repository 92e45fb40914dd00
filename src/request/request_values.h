/* Reads the value of a request key, by the kind that the table of rules gives it. */
#ifndef NODEGROUP_REQUEST_VALUES_H
#define NODEGROUP_REQUEST_VALUES_H

#include "request/request_keys.h"

/* What a request and its patches share while they are read. */
typedef struct RequestReading {
    bool allows_bare_sizes, allows_unknown_hosts; /* These are for requests that were stored. */
    bool any_start;                               /* As for request_parse_supposing. */
    Instant now, waiting_since;                   /* `max_wait` counts from the second. */

    /* A hostlist that several patches inherit is expanded once. */
    int64 host_count;
    List *host_sources, *hostlists;
} RequestReading;

/* Stores the value in the part. It does nothing for RULE_OWN_READER. */
void request_read_value(const RequestRule *rule, const Field *field, RequestReading *reading,
                        RequestPart *part);

const char *request_read_property(const Field *field);

Hostlist *request_read_hosts(const Field *field, RequestReading *reading);

/* Reads a number or a range set. `bare` may be NULL. */
RangeSet request_read_amounts(const Field *field, const BareNumbers *bare, const char *hint);

#endif
