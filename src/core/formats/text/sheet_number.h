/* Numbers as spreadsheets show them: 0,5 and 1.234,5 and 262 144. */
#ifndef NODEGROUP_SHEET_NUMBER_H
#define NODEGROUP_SHEET_NUMBER_H

#include "core/base/chars.h"

/*
 * The cell with its leading number in plain form, given the decimal mark. Whatever follows the
 * number is kept. False if there is no number, or its separators do not suit that mark.
 */
bool sheet_number(Chars cell, char mark, Chars *plain);

#endif
