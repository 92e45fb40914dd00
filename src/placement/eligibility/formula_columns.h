/* Serves a formula's terms from the fleet's columns. */
#ifndef NODEGROUP_FORMULA_COLUMNS_H
#define NODEGROUP_FORMULA_COLUMNS_H

#include "placement/search/search.h"

/* Resources read as what is free throughout the search's windows. */
FormulaBinding *formula_columns_bind(const Search *search, const RequestFormula *formula);

/* Binds a filter. A search that pretends the fleet idle lets no node fail it for its load. */
FormulaBinding *formula_columns_bind_filter(const Search *search, const RequestFormula *filter);

/* Keeps the nodes for which the formula is true. */
void formula_columns_filter(FormulaBinding *filter, uint32_t block, Mask *mask);

#endif
