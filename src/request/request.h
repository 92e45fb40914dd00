/* A request, parsed and checked for sense. Whether its terms exist is checked against the fleet. */
#ifndef NODEGROUP_REQUEST_H
#define NODEGROUP_REQUEST_H

#include "pg/host.h"

#include "datatype/timestamp.h"
#include "pgtime.h"
#include "utils/jsonb.h"

#include "core/model/request_part.h"

#define REQUEST_MAX_BYTES 67108864 /* counted once more for each patch */
#define REQUEST_MAX_PATCHES 100
#define REQUEST_MAX_DEPTH 8
#define REQUEST_MAX_PARTS 10000 /* copies expanded */
#define REQUEST_MAX_OCCURRENCES 10000
#define REQUEST_MAX_PROPERTIES 100 /* under one key */
#define REQUEST_MAX_VALUES 100000  /* of one property in `match` */
#define REQUEST_MAX_FILTERS 100
#define REQUEST_MAX_HOSTS 4000000 /* in all its hostlists */

typedef struct RequestTime {
    bool earliest;
    Instant start;    /* never before now; with `earliest`, the first start allowed */
    Instant deadline; /* for the end, or INSTANT_MAX */
    bool has_duration;
    int64 duration; /* INSTANT_MAX if endless; 1 for a look at one instant */

    /*
     * A past start moves to now and keeps its end, so `start` and `duration` stay as written
     * in `origin` and here, and the first window is cut.
     */
    Instant origin;

    bool recurs;
    Interval every;
    Instant until;
    pg_tz *zone;
} RequestTime;

typedef struct Request {
    Jsonb *document; /* with its patch applied, and without `otherwise` */
    RequestPart shape;
    RequestTime time;
} Request;

/* The request itself, then one per patch of `otherwise`. */
typedef struct RequestChoices {
    int count;
    Request *choices;
} RequestChoices;

/* Raises 22023 on a senseless request. Aliases and nodegroup.default_rank are applied. */
RequestChoices request_parse(Jsonb *document, Instant now);

/*
 * Runs `action`, in which the first request that is parsed is a job's. Its sizes may lack their
 * unit, since 0.1.0 stored such requests. This cannot be an argument of request_parse, because the
 * cycle books through the SQL function reserve, whose privileges bind it.
 */
void request_run_for_job(void (*action)(void *), void *argument);

/* What pick(nodes, same) stands for. It has no document. */
RequestChoices request_simple(int nodes, Datum same_array, Instant now);

/* A formula with a syntax error raises it, with its position. `key` says where it was written. */
RequestFormula request_formula(const char *text, size_t length, const char *key);

/* Raises 22023 if the formula compares a size with a small number that has no unit. */
void request_formula_check_sizes(const RequestFormula *formula);

/* Raises an error about the place `position` in a formula. */
__attribute__((noreturn)) void request_formula_raise(const RequestFormula *formula, NgError *error);

void request_define_settings(void);

/* Ascending, disjoint, and none before now. */
typedef struct Windows {
    int count;
    Span *spans;
} Windows;

/*
 * The occurrences when the first starts at `start`: `origin` for a fixed request, a candidate
 * for an earliest one. What lies before time->start is cut off. An end past the last timestamp
 * is INSTANT_MAX. A candidate may leave no window, or a last one that ends after the deadline:
 * the caller checks both.
 */
Windows request_windows(const RequestTime *time, Instant start);

#endif
