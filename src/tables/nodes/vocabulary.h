/*
 * The tables terms and aliases, cached per backend. Names are given in lower case. Results last
 * until the next vocabulary_refresh.
 */
#ifndef NODEGROUP_VOCABULARY_H
#define NODEGROUP_VOCABULARY_H

#include "pg/host.h"

#include "access/htup.h"
#include "utils/relcache.h"

#include "core/values/resources.h"
#include "core/values/term.h"

typedef struct TermAlias {
    const char *term;
    Quantity unit; /* what a bare 1 under the other name is in the term's own unit */
} TermAlias;

/* Reloads if the tables changed. The rest take no lock and read no table. */
void vocabulary_refresh(void);

TermKind vocabulary_kind(const char *name);

/* All that is known of a name, which may be an alias. This is a TermLookup. */
TermMeaning vocabulary_meaning(const char *name);

/* Whether a term is declared with the unit bytes. */
bool vocabulary_is_size(const char *term);

/*
 * Checks a number that was written with no unit under `name`, which is a term or an alias. It fails
 * if the number would be a size under 1 MiB, which is nearly always a forgotten unit. An alias's
 * unit counts as a unit.
 */
bool vocabulary_check_size(const char *name, Quantity number, NgError *error);

/* NULL if the name is no alias. */
const TermAlias *vocabulary_alias(const char *name);

/*
 * The same for a name written where only one kind belongs, as in a node's metrics: NULL also if
 * the term is declared as another kind. `cpu` is cpus in a capacity, but stays Grid Engine's load
 * value among metrics and a model's name among properties.
 */
const TermAlias *vocabulary_alias_as(const char *name, TermKind kind);

/* The property that the name stands for. This result outlasts a refresh. */
static inline const char *vocabulary_property(const char *name) {
    const TermAlias *alias = vocabulary_alias_as(name, TERM_PROPERTY);
    return alias ? pstrdup(alias->term) : name;
}

/*
 * A `resources` value does not remember whether an amount had a unit. Fails for one that seems to
 * have had one, under an alias that brings its own: RealMemory=2GiB.
 */
bool vocabulary_check_bare(const ResourceAmount *item, NgError *error);

/* The text of the resources type, but with a unit also on the sizes that the site has declared. */
const char *vocabulary_print(const Resources *resources);

/* The canonical spelling of a term's value, or the value itself. */
const char *vocabulary_value(const char *term, const char *value);

/* The declared terms, for hints. */
List *vocabulary_names(void);

/* A text column of a row of either table. NULL if it is null, or the table has no such column. */
char *vocabulary_column(Relation table, HeapTuple row, const char *name);

#endif
