/* The formula terms asked(), whole() and left_over(). */
#ifndef NODEGROUP_DEVICE_MEASURES_H
#define NODEGROUP_DEVICE_MEASURES_H

#include "placement/search/fleet_terms.h"
#include "placement/search/search.h"

static inline bool measures_devices(FormulaMeasure measure) {
    return measure == MEASURE_ASKED || measure == MEASURE_WHOLE || measure == MEASURE_LEFT_OVER;
}

/* They speak of the search's part. The result lasts as long as the search. */
FormulaColumn device_measure_column(const Search *search, const ResolvedTerm *term);

/* Whether the formula's value depends on the part that it is evaluated for. */
bool formula_reads_request(const RequestFormula *formula);

#endif
