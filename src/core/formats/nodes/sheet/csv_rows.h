/* Cuts CSV text into rows and cells. */
#ifndef NODEGROUP_CSV_ROWS_H
#define NODEGROUP_CSV_ROWS_H

#include "core/base/chars.h"

/* A spreadsheet can pad a row with this many empty cells. */
#define CSV_MAX_CELLS 16384

typedef struct CsvScan {
    Chars rest;
    char delimiter;
    int lines_passed;
} CsvScan;

/* Starts zeroed, and can be used again. Cells are trimmed and unquoted. */
typedef struct CsvRow {
    int count, capacity;
    Chars *cells;
    int filled; /* cells that are not empty; 0 at the end of the text */
    int width;  /* up to the last of those */
    int line;
} CsvRow;

/* Skips empty rows, rules and comments. On an error, the row's line tells where it is. */
bool csv_take_row(CsvScan *scan, CsvRow *row, NgError *error);

#endif
