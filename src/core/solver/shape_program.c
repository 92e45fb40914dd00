/*
 * Solves an integer program by depth-first branch and bound. Each branch is narrowed by bounds
 * propagation, and then by the linear relaxation, whose fractions tell where to branch next.
 */
#include "core/solver/shape_program.h"

#include <math.h>

#define MAX_ENTRIES (1 << 20)
#define INTEGRALITY 1e-6
#define PIVOTS_BEFORE_BRANCHING 50

int shape_program_column(Program *program, ProgramColumn column) {
    NG_PUSH(program->columns, program->column_count, program->column_capacity, column);
    return program->column_count - 1;
}

void shape_program_term(Program *program, int column, int coefficient) {
    NG_ASSERT(coefficient <= PROGRAM_MAX_COEFFICIENT && -coefficient <= PROGRAM_MAX_COEFFICIENT);
    ProgramEntry entry = {program->row_count, column, coefficient};
    program->plan->stopped |= program->entry_count == MAX_ENTRIES;
    if (coefficient && shape_spend(program->plan, 2))
        NG_PUSH(program->by_row, program->entry_count, program->entry_capacity, entry);
}

/* A row that no values could break is left out. */
void shape_program_at_most(Program *program, int64_t bound) {
    ProgramRow row = {bound, program->row_count ? program->rows[program->row_count - 1].end : 0,
                      program->entry_count};
    int64_t most = 0;
    for (int i = row.first; i < row.end; i++) {
        const ProgramEntry *entry = &program->by_row[i];
        const ProgramColumn *column = &program->columns[entry->column];
        most += (int64_t)entry->coefficient * (entry->coefficient > 0 ? column->high : column->low);
    }
    if (most <= bound || program->plan->stopped)
        program->entry_count = row.first;
    else
        NG_PUSH(program->rows, program->row_count, program->row_capacity, row);
}

/* The bounds that a column had before they were narrowed. */
typedef struct Narrowing {
    int column, low, high;
} Narrowing;

typedef struct Branch {
    int column, split; /* The column is first held above `split`, and then at or below it. */
    int narrowings;    /* How many there were before it. */
} Branch;

typedef struct Tree {
    Program *program;
    Simplex *simplex;

    /* Per row. */
    int64_t *slack;  /* Its bound, less the least that its sum can be. */
    int64_t *widest; /* The most that one of its terms can vary. */
    bool *is_pending;
    int pending_count, *pending;

    int narrowing_count, narrowing_capacity, branch_count, branch_capacity;
    Narrowing *narrowings;
    Branch *branches;
} Tree;

static void index_columns(Program *program) {
    program->by_column = BUMP_NEW(&program->plan->memory, ProgramEntry, program->entry_count);
    for (int i = 0; i < program->entry_count; i++)
        program->columns[program->by_row[i].column].end++;
    for (int j = 0, first = 0; j < program->column_count; j++) {
        ProgramColumn *column = &program->columns[j];
        column->first = first;
        first += column->end;
        column->end = column->first;
    }
    for (int i = 0; i < program->entry_count; i++)
        program->by_column[program->columns[program->by_row[i].column].end++] = program->by_row[i];
}

static void note_row(Tree *tree, int row) {
    if (!tree->is_pending[row] && tree->slack[row] < tree->widest[row]) {
        tree->is_pending[row] = true;
        tree->pending[tree->pending_count++] = row;
    }
}

static void set_bounds(Tree *tree, Narrowing bounds) {
    ProgramColumn *column = &tree->program->columns[bounds.column];
    ENTRIES_FOREACH (entry, tree->program->by_column, *column) {
        int64_t change =
            entry->coefficient > 0 ? bounds.low - column->low : bounds.high - column->high;
        tree->slack[entry->row] -= change * entry->coefficient;
        if (change * entry->coefficient > 0)
            note_row(tree, entry->row);
    }
    column->low = bounds.low;
    column->high = bounds.high;
    shape_spend(tree->program->plan, 1 + (column->end - column->first) / 4);
}

static void narrow(Tree *tree, int column, int low, int high) {
    const ProgramColumn *old = &tree->program->columns[column];
    NG_ASSERT(old->low <= low && low <= high && high <= old->high);
    Narrowing before = {column, old->low, old->high};
    NG_PUSH(tree->narrowings, tree->narrowing_count, tree->narrowing_capacity, before);
    set_bounds(tree, (Narrowing){column, low, high});
}

/* Narrows each column to what the slack of its rows allows. Returns false if a row has none. */
static bool propagate(Tree *tree) {
    const Program *program = tree->program;
    bool holds = true;
    while (tree->pending_count) {
        int row = tree->pending[--tree->pending_count];
        int64_t slack = tree->slack[row];
        tree->is_pending[row] = false;
        holds &= slack >= 0;
        if (!holds || !shape_spend(program->plan,
                                   1 + (program->rows[row].end - program->rows[row].first) / 4))
            continue;
        ENTRIES_FOREACH (entry, program->by_row, program->rows[row]) {
            const ProgramColumn *column = &program->columns[entry->column];
            int64_t size = NG_MAX(entry->coefficient, -entry->coefficient);
            if (size * (column->high - column->low) <= slack)
                continue;
            if (entry->coefficient > 0)
                narrow(tree, entry->column, column->low, column->low + (int)(slack / size));
            else
                narrow(tree, entry->column, column->high - (int)(slack / size), column->high);
        }
    }
    return holds;
}

/* The column is first held above this. */
static int split_of(const Tree *tree, int column) {
    return tree->program->columns[column].is_gate
               ? 0
               : (int)shape_simplex_values(tree->simplex)[column];
}

/*
 * Returns the column to branch on, or -1: of those of first priority, the one that is furthest
 * above its split. It must be fractional if the relaxation is solved, and otherwise a gate.
 */
static int choose_column(const Tree *tree, bool solved) {
    const double *values = shape_simplex_values(tree->simplex);
    const ProgramColumn *columns = tree->program->columns;
    int best = -1;
    double largest = 0;
    for (int j = 0; j < tree->program->column_count; j++) {
        if (columns[j].low == columns[j].high || !(solved || columns[j].is_gate))
            continue;
        double fraction = values[j] - split_of(tree, j);
        if (fraction < INTEGRALITY || (solved && fraction > 1 - INTEGRALITY))
            continue;
        if (best < 0 || columns[j].priority < columns[best].priority ||
            (columns[j].priority == columns[best].priority && fraction > largest)) {
            best = j;
            largest = fraction;
        }
    }
    shape_spend(tree->program->plan, tree->program->column_count / 4);
    return best;
}

static void descend(Tree *tree, int column) {
    Branch branch = {column, split_of(tree, column), tree->narrowing_count};
    NG_PUSH(tree->branches, tree->branch_count, tree->branch_capacity, branch);
    narrow(tree, column, branch.split + 1, tree->program->columns[column].high);
}

/* Undoes the latest branch, and takes its other side. */
static void backtrack(Tree *tree) {
    Branch branch = tree->branches[--tree->branch_count];
    while (tree->narrowing_count > branch.narrowings)
        set_bounds(tree, tree->narrowings[--tree->narrowing_count]);
    narrow(tree, branch.column, tree->program->columns[branch.column].low, branch.split);
}

/* While many gates are free the relaxation is slow and weak, so the search does not wait for it. */
static ShapeVerdict explore(Tree *tree) {
    for (;;) {
        int pivots = PIVOTS_BEFORE_BRANCHING;
        ShapeVerdict verdict =
            propagate(tree) ? shape_simplex_solve(tree->simplex, &pivots) : SHAPE_NO_FIT;
        bool paused = pivots < 0;
        int column = verdict == SHAPE_FITS || paused ? choose_column(tree, !paused) : -1;
        if (column >= 0)
            descend(tree, column);
        else if (verdict == SHAPE_NO_FIT && tree->branch_count)
            backtrack(tree);
        else if (!paused)
            return verdict;
    }
}

ShapeVerdict shape_program_solve(Program *program) {
    Bump *memory = &program->plan->memory;
    if (program->plan->stopped)
        return SHAPE_UNDECIDED;
    index_columns(program);
    Tree tree = {.program = program,
                 .simplex = shape_simplex(program),
                 .slack = BUMP_NEW(memory, int64_t, program->row_count),
                 .widest = BUMP_ZERO(memory, int64_t, program->row_count),
                 .is_pending = BUMP_ZERO(memory, bool, program->row_count),
                 .pending = BUMP_NEW(memory, int, program->row_count)};
    for (int row = 0; row < program->row_count; row++) {
        tree.slack[row] = program->rows[row].bound;
        for (int i = program->rows[row].first; i < program->rows[row].end; i++) {
            const ProgramColumn *column = &program->columns[program->by_row[i].column];
            int64_t coefficient = program->by_row[i].coefficient;
            int64_t low = coefficient * column->low, high = coefficient * column->high;
            tree.slack[row] -= NG_MIN(low, high);
            tree.widest[row] = NG_MAX(tree.widest[row], NG_MAX(high - low, low - high));
        }
        note_row(&tree, row);
    }
    ShapeVerdict verdict = explore(&tree);
    for (int j = 0; j < program->column_count && verdict == SHAPE_FITS; j++)
        program->columns[j].low = (int)lround(shape_simplex_values(tree.simplex)[j]);
    ng_free(tree.narrowings);
    ng_free(tree.branches);
    return verdict;
}

void shape_program_free(Program *program) {
    ng_free(program->columns);
    ng_free(program->rows);
    ng_free(program->by_row);
}
