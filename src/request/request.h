/* A request, parsed and checked for sense. Whether its terms exist is checked against the fleet. */
#ifndef NODEGROUP_REQUEST_H
#define NODEGROUP_REQUEST_H

#include "pg/host.h"

#include "utils/jsonb.h"

#include "core/base/id_list.h"
#include "request/request_formula.h"
#include "request/request_limits.h"
#include "request/request_windows.h"

typedef struct Request {
    RequestPart shape;
    RequestTime time;
} Request;

/* The request itself, then one per patch of `otherwise`. */
typedef struct RequestChoices {
    int count;
    Request *choices;
    const char *owner; /* The key `owner`, or NULL. */
} RequestChoices;

/*
 * Raises 22023 on a senseless request, and on one with the key `suppose`, which nothing may book.
 * Aliases and nodegroup.default_rank are applied.
 */
RequestChoices request_parse(Jsonb *document, Instant now);

/* The key `suppose`, as it was written. Zeroed, it supposes nothing. */
typedef struct Supposition {
    IdList released;       /* In ascending order. */
    Hostlist *unavailable; /* May be NULL. */
} Supposition;

/*
 * The same for a function that books nothing, and so takes `suppose`. With `any_start`, each choice
 * is read as if it had an earliest start and no `max_wait`, even beside an `end`.
 */
RequestChoices request_parse_supposing(Jsonb *document, Instant now, bool any_start,
                                       Supposition *supposed);

/*
 * Like request_parse, for a job. Its `max_wait` counts from `ready_since`, and its sizes may lack
 * their unit, since 0.1.0 stored such requests.
 */
RequestChoices request_parse_job(Jsonb *document, Instant now, Instant ready_since);

/* Builds the request that pick(nodes, same) stands for. */
RequestChoices request_simple(int nodes, Datum same_array, Instant now);

#endif
