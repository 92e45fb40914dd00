/* Formulas as requests carry them, and the site's default rank. */
#ifndef NODEGROUP_REQUEST_FORMULA_H
#define NODEGROUP_REQUEST_FORMULA_H

#include "pg/host.h"

#include "core/model/request_part.h"

/* A formula with a syntax error raises it, with its position. `key` says where it was written. */
RequestFormula request_formula(const char *text, size_t length, const char *key);

/* Raises 22023 if the formula compares a size with a small number that has no unit. */
void request_formula_check_sizes(const RequestFormula *formula);

/* Raises an error about the place `position` in a formula. */
__attribute__((noreturn)) void request_formula_raise(const RequestFormula *formula, NgError *error);

/* The formula is absent if nodegroup.default_rank is empty. */
RequestFormula request_default_rank(void);

void request_define_settings(void);

#endif
