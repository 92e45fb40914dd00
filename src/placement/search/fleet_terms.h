/* What the names in a request mean on a fleet, and the errors for those that mean nothing. */
#ifndef NODEGROUP_FLEET_TERMS_H
#define NODEGROUP_FLEET_TERMS_H

#include "request/request.h"

#include "core/fleet/fleet.h"
#include "core/values/term.h"

typedef enum FormulaMeaning {
    MEANS_TERM,
    MEANS_NAME,
    MEANS_METRICS_AGE,
    MEANS_SLOTS,        /* It is cpus on a node that has no slots of its own. */
    MEANS_LOAD_PER_CPU, /* np_load_avg and its like, which are computed unless reported. */
} FormulaMeaning;

typedef struct ResolvedTerm {
    FormulaMeaning meaning;
    const char *name; /* An alias has been resolved. */
    Ref term;         /* Zero if the fleet never had it. */
    double unit;      /* The alias's unit, or 1. */
    const char *load; /* For MEANS_LOAD_PER_CPU, the metric that it is computed from. */
    FormulaMeasure measure;
    bool is_resource; /* Then it is zero, and not NULL, on a node that lacks it. */
} ResolvedTerm;

/* Never raises. A name that means nothing is NULL on every node. */
ResolvedTerm fleet_terms_resolve(const Fleet *fleet, const RequestFormula *formula, int number);

/* Whether the formula reads amounts that bookings change. */
bool fleet_terms_reads_room(const Fleet *fleet, const RequestFormula *formula);

/* Returns a filter that is true wherever some load or report could make `filter` true. */
RequestFormula fleet_terms_under_any_load(const Fleet *fleet, const RequestFormula *filter);

/* The same for bookings too. What is left speaks of properties and capacity, on an idle node. */
RequestFormula fleet_terms_under_any_use(const Fleet *fleet, const RequestFormula *filter);

/* Raises 22023 for the first name in the part, or in those within, that is unknown or misused. */
void fleet_terms_check(const Fleet *fleet, const RequestPart *part);

/* The same for one name. `key` is NULL if it is not from a request. */
void fleet_terms_check_name(const Fleet *fleet, const char *name, TermKind kind, const char *key);

/* The same for an item of a hostlist that names no node. A range may have holes. */
void fleet_terms_check_hosts(const Fleet *fleet, const Hostlist *hosts, const char *key);

/* Whether the part, or one within, has a formula that might read a metric. */
bool fleet_terms_need_metrics(const RequestPart *part);

#endif
