/* Finds the delimiter of a CSV file, and its header among whatever stands above the table. */
#ifndef NODEGROUP_CSV_HEADER_H
#define NODEGROUP_CSV_HEADER_H

#include "core/formats/nodes/sheet/csv_rows.h"
#include "core/formats/nodes/node_reader.h"

/* Leaves the scan after the header. */
bool csv_find_header(NodeReader *reader, Chars body, CsvScan *scan, CsvRow *header);

/* The column whose heading says that it holds the nodes' names, or -1. */
int csv_name_column(const CsvRow *header);

#endif
