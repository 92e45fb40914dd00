/*
 * An integer program: bounded integer columns, and rows that each hold a sum of them at or below a
 * bound. The question is whether it has a solution. Costs only steer the search.
 */
#ifndef NODEGROUP_SHAPE_PROGRAM_H
#define NODEGROUP_SHAPE_PROGRAM_H

#include "core/solver/shape_model.h"

/* No coefficient is larger, so that the sums of a proof fit into 128 bits. */
#define PROGRAM_MAX_COEFFICIENT (1 << 24)

typedef struct ProgramEntry {
    int row, column, coefficient;
} ProgramEntry;

typedef struct ProgramColumn {
    int low, high;
    int priority; /* The search branches on the lowest first. */
    bool is_gate; /* It is 0 or 1, and at 0 it fixes many other columns. */
    double cost;
    int first, end; /* Its entries in `by_column`. */
} ProgramColumn;

typedef struct ProgramRow {
    int64_t bound;
    int first, end; /* Its entries in `by_row`. */
} ProgramRow;

/* Starts zeroed, but for the plan, whose attempt pays for the work and lends the memory. */
typedef struct Program {
    Plan *plan;
    int column_count, column_capacity, row_count, row_capacity, entry_count, entry_capacity;
    ProgramColumn *columns;
    ProgramRow *rows;
    ProgramEntry *by_row, *by_column;
} Program;

#define ENTRIES_FOREACH(entry, entries, line)                                                      \
    for (const ProgramEntry *(entry) = (entries) + (line).first, *end_ = (entries) + (line).end;   \
         (entry) < end_; (entry)++)

/* shape_program.c. A row is written as its terms and then its bound. */
int shape_program_column(Program *program, ProgramColumn column);
void shape_program_term(Program *program, int column, int coefficient);
void shape_program_at_most(Program *program, int64_t bound);

/* If there is a solution, it is left in the `low` of each column. */
ShapeVerdict shape_program_solve(Program *program);
void shape_program_free(Program *program);

/* shape_simplex.c: the linear relaxation, in which columns may take fractions. */
typedef struct Simplex Simplex;
Simplex *shape_simplex(const Program *program);

/*
 * Starts from the last basis, and takes for granted each row whose columns are all fixed. It counts
 * `pivots` down. If that ends below zero, the verdict is undecided and another call can go on.
 */
ShapeVerdict shape_simplex_solve(Simplex *simplex, int *pivots);
const double *shape_simplex_values(const Simplex *simplex);

#endif
