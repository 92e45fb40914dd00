/*
 * The dual simplex method, with bound flipping. Few rows are tight at a time, so only the kernel of
 * the basis is inverted: the tight rows by the basic columns. All columns are bounded, so a basis
 * stays dual feasible when the search moves their bounds.
 *
 * It computes in floating point, but says "no" only with a Farkas certificate that holds in exact
 * integers. Rounding can therefore cost an answer, and never make one wrong.
 */
#include "core/solver/shape_program.h"

#include <math.h>

#define MAX_KERNEL 1000
#define NOISE 1e-11 /* Anything smaller counts as zero. */
#define MIN_PIVOT 1e-7
#define TOLERANCE 1e-8     /* A constraint may be broken by so much. */
#define PROOF_SCALE 0x1p50 /* The largest multiplier of a certificate. */
#define OPERATIONS_PER_STEP 8
#define DENSE_DISCOUNT 4 /* So many operations on a dense row take as long as one elsewhere. */

/* A column or a tight row's slack that could enter the basis. */
typedef struct Entering {
    int column; /* or -1 */
    int place;  /* of the tight row */
    double ratio, pivot;
} Entering;

struct Simplex {
    const Program *program;
    int64_t operations; /* Those not yet paid for. */

    /*
     * Deep in the search most columns are fixed, so the work is kept to the others and their rows.
     */
    int free_count, free_entries, live_count;
    int *free_columns, *live_rows;

    /* Per column. */
    double *values, *reduced_costs, *pivot_row;
    int *places; /* In the kernel, or -1. */

    /* Per row. Each is scaled so that its largest coefficient is 1. */
    double *scales, *norms, *excess;
    double *factors; /* Scratch. It is all zero between uses. */
    bool *is_live;

    /* Per place in the kernel. inverse[p * stride + q] is for basic[p] and tight[q]. */
    int size, stride;
    int *basic, *tight, *nonzero;
    double *inverse, *duals, *work;
    Entering *candidates;
};

/* Charges the operations so far to the attempt. Returns false once that has to stop. */
static bool pay(Simplex *simplex, int64_t steps) {
    steps += simplex->operations / OPERATIONS_PER_STEP;
    simplex->operations %= OPERATIONS_PER_STEP;
    return shape_spend(simplex->program->plan, steps);
}

static double *inverse_row(const Simplex *simplex, int place) {
    return &simplex->inverse[(size_t)place * simplex->stride];
}

/* Dense rows are worked through two numbers at a time. Their order is fixed, and so the result. */
typedef double DoublePair __attribute__((vector_size(16), aligned(8), may_alias));

static void add_multiple(Simplex *simplex, double *to, const double *from, double factor,
                         int count) {
    int i = 0;
    for (; i + 4 <= count; i += 4) {
        *(DoublePair *)&to[i] += factor * *(const DoublePair *)&from[i];
        *(DoublePair *)&to[i + 2] += factor * *(const DoublePair *)&from[i + 2];
    }
    for (; i < count; i++)
        to[i] += factor * from[i];
    simplex->operations += 2 + count / DENSE_DISCOUNT;
}

static double length_of(Simplex *simplex, const double *row, int count) {
    DoublePair low = {0}, high = {0};
    int i = 0;
    for (; i + 4 <= count; i += 4) {
        low += *(const DoublePair *)&row[i] * *(const DoublePair *)&row[i];
        high += *(const DoublePair *)&row[i + 2] * *(const DoublePair *)&row[i + 2];
    }
    double sum = low[0] + low[1] + high[0] + high[1];
    for (; i < count; i++)
        sum += row[i] * row[i];
    simplex->operations += 8 + count / DENSE_DISCOUNT;
    return sqrt(sum);
}

static void move(Simplex *simplex, int column, double value) {
    const Program *program = simplex->program;
    double change = value - simplex->values[column];
    if (change == 0)
        return;
    simplex->values[column] = value;
    ENTRIES_FOREACH (entry, program->by_column, program->columns[column])
        simplex->excess[entry->row] += change * entry->coefficient * simplex->scales[entry->row];
    simplex->operations +=
        2 * (int64_t)(program->columns[column].end - program->columns[column].first);
}

static void empty_basis(Simplex *simplex) {
    const Program *program = simplex->program;
    simplex->size = 0;
    for (int row = 0; row < program->row_count; row++)
        simplex->excess[row] = -(double)program->rows[row].bound * simplex->scales[row];
    for (int column = 0; column < program->column_count; column++) {
        simplex->values[column] = 0;
        simplex->places[column] = -1;
    }
}

static void note_free(Simplex *simplex, int column) {
    simplex->free_columns[simplex->free_count++] = column;
    ENTRIES_FOREACH (entry, simplex->program->by_column, simplex->program->columns[column]) {
        simplex->free_entries++;
        if (!simplex->is_live[entry->row])
            simplex->live_rows[simplex->live_count++] = entry->row;
        simplex->is_live[entry->row] = true;
    }
}

/* Sums the tight rows, times their factors in `work`, into the free columns of `pivot_row`. */
static void sum_tight_rows(Simplex *simplex) {
    const Program *program = simplex->program;
    int64_t by_rows = 0;
    for (int q = 0; q < simplex->size; q++) {
        const ProgramRow *row = &program->rows[simplex->tight[q]];
        simplex->factors[simplex->tight[q]] = simplex->work[q] * simplex->scales[simplex->tight[q]];
        by_rows += simplex->work[q] != 0 ? row->end - row->first : 0;
    }
    bool by_columns = simplex->free_entries < by_rows;
    for (int i = 0; i < simplex->free_count; i++) {
        double sum = 0;
        if (by_columns)
            ENTRIES_FOREACH (entry, program->by_column, program->columns[simplex->free_columns[i]])
                sum += simplex->factors[entry->row] * entry->coefficient;
        simplex->pivot_row[simplex->free_columns[i]] = sum;
    }
    for (int q = 0; q < simplex->size; q++) {
        double factor = simplex->factors[simplex->tight[q]];
        simplex->factors[simplex->tight[q]] = 0;
        if (!by_columns && factor != 0)
            ENTRIES_FOREACH (entry, program->by_row, program->rows[simplex->tight[q]])
                simplex->pivot_row[entry->column] += factor * entry->coefficient;
    }
    simplex->operations += NG_MIN(simplex->free_entries, by_rows) + 4 * (int64_t)simplex->size;
}

/* Puts each column outside the basis at the bound that its reduced cost calls for. */
static void start(Simplex *simplex) {
    const Program *program = simplex->program;
    memset(simplex->is_live, false, program->row_count);
    simplex->free_count = simplex->live_count = simplex->free_entries = 0;
    for (int j = 0; j < program->column_count; j++) {
        if (program->columns[j].low < program->columns[j].high)
            note_free(simplex, j);
        else if (simplex->places[j] < 0)
            move(simplex, j, program->columns[j].low);
    }
    memcpy(simplex->work, simplex->duals, sizeof(double) * simplex->size);
    sum_tight_rows(simplex);
    for (int i = 0; i < simplex->free_count; i++) {
        int j = simplex->free_columns[i];
        const ProgramColumn *column = &program->columns[j];
        double cost = simplex->reduced_costs[j] = column->cost + simplex->pivot_row[j];
        bool high = fabs(cost) < NOISE ? simplex->values[j] >= column->high : cost < 0;
        if (simplex->places[j] < 0)
            move(simplex, j, high ? column->high : column->low);
    }
    simplex->operations += 2 * (int64_t)program->column_count + simplex->free_entries;
}

/* Moves the basic columns so that the tight rows are tight again. This also mends rounding. */
static void settle(Simplex *simplex) {
    int count = 0;
    for (int q = 0; q < simplex->size; q++) {
        simplex->work[count] = simplex->excess[simplex->tight[q]];
        if (fabs(simplex->work[count]) > NOISE)
            simplex->nonzero[count++] = q;
    }
    for (int p = 0; p < simplex->size && count; p++) {
        const double *row = inverse_row(simplex, p);
        double change = 0;
        for (int i = 0; i < count; i++)
            change -= row[simplex->nonzero[i]] * simplex->work[i];
        move(simplex, simplex->basic[p], simplex->values[simplex->basic[p]] + change);
    }
    simplex->operations += (int64_t)simplex->size * (count + 2);
}

/* A row that is exceeded, or else a basic column that is beyond a bound. */
typedef struct Infeasibility {
    int row; /* or -1 */
    int place, sign;
    double amount;
} Infeasibility;

static Infeasibility worst_violation(Simplex *simplex) {
    const Program *program = simplex->program;
    Infeasibility worst = {.row = -1};
    double distance = 0;
    for (int p = 0; p < simplex->size; p++) {
        const ProgramColumn *column = &program->columns[simplex->basic[p]];
        double value = simplex->values[simplex->basic[p]];
        double amount = NG_MAX(value - column->high, column->low - value);
        if (amount <= TOLERANCE)
            continue;
        /* The length of its row of the inverse makes this the dual steepest edge. */
        double length = length_of(simplex, inverse_row(simplex, p), simplex->size);
        if (amount / length > distance) {
            distance = amount / length;
            worst = (Infeasibility){-1, p, value > column->high ? 1 : -1, amount};
        }
    }
    for (int i = 0; i < simplex->live_count; i++) {
        int row = simplex->live_rows[i];
        double amount = simplex->excess[row];
        if (amount > TOLERANCE && amount > distance * simplex->norms[row]) {
            distance = amount / simplex->norms[row];
            worst = (Infeasibility){row, simplex->size, -1, amount};
        }
    }
    simplex->operations += simplex->live_count + 2 * (int64_t)simplex->size;
    return worst;
}

/* Adds a row to the kernel, with its own slack as the basic variable that is about to leave. */
static void grow_kernel(Simplex *simplex, int row) {
    const Program *program = simplex->program;
    int last = simplex->size++;
    double *added = memset(inverse_row(simplex, last), 0, sizeof(double) * last);
    ENTRIES_FOREACH (entry, program->by_row, program->rows[row]) {
        if (simplex->places[entry->column] < 0)
            continue;
        add_multiple(simplex, added, inverse_row(simplex, simplex->places[entry->column]),
                     -entry->coefficient * simplex->scales[row], last);
    }
    for (int p = 0; p < last; p++)
        inverse_row(simplex, p)[last] = 0;
    added[last] = 1;
    simplex->tight[last] = row;
    simplex->basic[last] = -1;
    simplex->duals[last] = 0;
}

/* Drops a tight row whose slack has entered the basis, and the place that the slack took. */
static void shrink_kernel(Simplex *simplex, int place, int tight) {
    int last = --simplex->size;
    if (place != last) {
        memcpy(inverse_row(simplex, place), inverse_row(simplex, last),
               sizeof(double) * (last + 1));
        simplex->basic[place] = simplex->basic[last];
        simplex->places[simplex->basic[place]] = place;
    }
    for (int p = 0; p < last; p++)
        inverse_row(simplex, p)[tight] = inverse_row(simplex, p)[last];
    simplex->tight[tight] = simplex->tight[last];
    simplex->duals[tight] = simplex->duals[last];
}

/* The factor of a tight row in the sum of rows that isolates the violation. */
static double multiplier(const Simplex *simplex, Infeasibility violation, int tight) {
    double factor = -violation.sign * inverse_row(simplex, violation.place)[tight];
    return fabs(factor) > NOISE ? factor : 0;
}

/* Works out how each column bears on the violation, and lists those that could lessen it. */
static int list_candidates(Simplex *simplex, Infeasibility violation) {
    const Program *program = simplex->program;
    int count = 0;
    for (int q = 0; q < simplex->size; q++) {
        double factor = simplex->work[q] = multiplier(simplex, violation, q);
        if (factor < -MIN_PIVOT)
            simplex->candidates[count++] =
                (Entering){-1, q, NG_MAX(simplex->duals[q], 0) / -factor, -factor};
    }
    sum_tight_rows(simplex);
    for (int i = 0; i < simplex->free_count; i++) {
        int j = simplex->free_columns[i];
        const ProgramColumn *column = &program->columns[j];
        if (simplex->places[j] >= 0)
            continue;
        double side = simplex->values[j] == column->low ? 1 : -1;
        double pivot = -side * simplex->pivot_row[j];
        if (pivot > MIN_PIVOT)
            simplex->candidates[count++] =
                (Entering){j, 0, NG_MAX(side * simplex->reduced_costs[j], 0) / pivot, pivot};
    }
    simplex->operations += 4 * (int64_t)simplex->free_count;
    return count;
}

/*
 * The ratio test. A column that cannot end the violation within its bounds is flipped to its other
 * bound, and the next one is tried. Returns NULL if all together cannot end it, or if the attempt
 * has stopped.
 */
static const Entering *choose_entering(Simplex *simplex, int count, double violation) {
    Entering *candidates = simplex->candidates;
    for (int flipped = 0; flipped < count && pay(simplex, 0); flipped++) {
        int best = flipped;
        for (int i = flipped + 1; i < count; i++) {
            double gap = candidates[i].ratio - candidates[best].ratio;
            if (gap < -NOISE || (gap <= NOISE && candidates[i].pivot > candidates[best].pivot))
                best = i;
        }
        simplex->operations += count - flipped;
        Entering next = candidates[best];
        candidates[best] = candidates[flipped];
        candidates[flipped] = next;
        const ProgramColumn *columns = simplex->program->columns;
        if (next.column >= 0)
            violation -= next.pivot * (columns[next.column].high - columns[next.column].low);
        if (next.column >= 0 && violation > TOLERANCE)
            continue;
        for (int i = 0; i < flipped; i++) {
            int j = candidates[i].column;
            move(simplex, j, columns[j].low + columns[j].high - simplex->values[j]);
        }
        return &candidates[flipped];
    }
    return NULL;
}

/*
 * Whether the sum of rows that isolates the violation exceeds its bound, whatever the columns are.
 */
static bool is_certificate(Simplex *simplex, Infeasibility violation) {
    const Program *program = simplex->program;
    BumpMark mark = program->plan->scratch.top;
    Quantity *sums = BUMP_ZERO(&program->plan->scratch, Quantity, program->column_count), least = 0;
    double largest = NOISE;
    for (int q = 0; q < simplex->size; q++) {
        simplex->work[q] = multiplier(simplex, violation, q) * simplex->scales[simplex->tight[q]];
        largest = NG_MAX(largest, simplex->work[q]);
    }
    for (int q = 0; q < simplex->size; q++) {
        double share = simplex->work[q] / largest;
        if (!(share > 0 && share <= 1))
            continue;
        const ProgramRow *row = &program->rows[simplex->tight[q]];
        Quantity factor = (int64_t)(share * PROOF_SCALE);
        least -= factor * row->bound;
        ENTRIES_FOREACH (entry, program->by_row, *row)
            sums[entry->column] += factor * entry->coefficient;
        simplex->operations += 2 * (int64_t)(row->end - row->first);
    }
    for (int j = 0; j < program->column_count; j++)
        least += sums[j] * (sums[j] > 0 ? program->columns[j].low : program->columns[j].high);
    simplex->operations += 3 * (int64_t)program->column_count;
    program->plan->scratch.top = mark;
    return least > 0;
}

/* Leaves in `work` how fast each basic variable falls as the entering one rises. */
static void pivot_column(Simplex *simplex, const Entering *entering) {
    const Program *program = simplex->program;
    for (int p = 0; p < simplex->size; p++)
        simplex->work[p] = entering->column < 0 ? inverse_row(simplex, p)[entering->place] : 0;
    if (entering->column < 0)
        return;
    ENTRIES_FOREACH (entry, program->by_column, program->columns[entering->column]) {
        int q = 0;
        while (q < simplex->size && simplex->tight[q] != entry->row)
            q++;
        double coefficient = entry->coefficient * simplex->scales[entry->row];
        for (int p = 0; p < simplex->size && q < simplex->size; p++)
            simplex->work[p] += coefficient * inverse_row(simplex, p)[q];
        simplex->operations += simplex->size;
    }
}

static void update_inverse(Simplex *simplex, int place) {
    double *pivot = inverse_row(simplex, place);
    int count = 0;
    for (int q = 0; q < simplex->size; q++) {
        pivot[q] = fabs(pivot[q]) > NOISE ? pivot[q] / simplex->work[place] : 0;
        if (pivot[q] != 0)
            simplex->nonzero[count++] = q;
    }
    for (int p = 0; p < simplex->size; p++) {
        double *row = inverse_row(simplex, p), factor = simplex->work[p];
        if (p == place || fabs(factor) <= NOISE)
            continue;
        if (count * DENSE_DISCOUNT > simplex->size) {
            add_multiple(simplex, row, pivot, -factor, simplex->size);
            continue;
        }
        for (int i = 0; i < count; i++)
            row[simplex->nonzero[i]] -= factor * pivot[simplex->nonzero[i]];
        simplex->operations += count;
    }
    simplex->operations += 8 * (int64_t)simplex->size;
}

static void exchange(Simplex *simplex, Infeasibility violation, const Entering *entering) {
    const Program *program = simplex->program;
    int leaving = simplex->basic[violation.place];
    for (int i = 0; i < simplex->free_count; i++) {
        int j = simplex->free_columns[i];
        simplex->reduced_costs[j] += entering->ratio * simplex->pivot_row[j];
    }
    for (int q = 0; q < simplex->size; q++)
        simplex->duals[q] += entering->ratio * multiplier(simplex, violation, q);
    if (leaving >= 0) {
        const ProgramColumn *column = &program->columns[leaving];
        simplex->places[leaving] = -1;
        simplex->reduced_costs[leaving] = -violation.sign * entering->ratio;
        move(simplex, leaving, violation.sign > 0 ? column->high : column->low);
    }
    pivot_column(simplex, entering);
    update_inverse(simplex, violation.place);
    if (entering->column < 0) {
        shrink_kernel(simplex, violation.place, entering->place);
    } else {
        simplex->basic[violation.place] = entering->column;
        simplex->places[entering->column] = violation.place;
    }
}

static bool has_drifted(const Simplex *simplex) {
    for (int q = 0; q < simplex->size; q++)
        if (!(fabs(simplex->excess[simplex->tight[q]]) <= TOLERANCE))
            return true;
    return false;
}

static ShapeVerdict iterate(Simplex *simplex, int *pivots) {
    start(simplex);
    /* A kernel that is mostly about fixed columns costs more to keep than to build again. */
    if (simplex->free_count < simplex->size) {
        empty_basis(simplex);
        start(simplex);
    }
    while (pay(simplex, 8)) {
        settle(simplex);
        if (has_drifted(simplex))
            settle(simplex);
        if (has_drifted(simplex) || simplex->size == simplex->stride)
            break;
        Infeasibility violation = worst_violation(simplex);
        if (!violation.sign)
            return SHAPE_FITS;
        if (--*pivots < 0)
            break;
        if (violation.row >= 0)
            grow_kernel(simplex, violation.row);
        const Entering *entering =
            choose_entering(simplex, list_candidates(simplex, violation), violation.amount);
        if (!entering) {
            bool proved = is_certificate(simplex, violation);
            simplex->size -= violation.row >= 0;
            return proved ? SHAPE_NO_FIT : SHAPE_UNDECIDED;
        }
        exchange(simplex, violation, entering);
    }
    return SHAPE_UNDECIDED;
}

ShapeVerdict shape_simplex_solve(Simplex *simplex, int *pivots) {
    ShapeVerdict verdict = iterate(simplex, pivots);
    if (verdict != SHAPE_UNDECIDED || *pivots < 0)
        return verdict;
    /* The inverse gathers rounding errors, so a fresh start may still decide. */
    empty_basis(simplex);
    return iterate(simplex, pivots);
}

const double *shape_simplex_values(const Simplex *simplex) {
    return simplex->values;
}

Simplex *shape_simplex(const Program *program) {
    Bump *memory = &program->plan->memory;
    int columns = program->column_count, rows = program->row_count;
    int stride = NG_MIN(NG_MIN(columns, rows), MAX_KERNEL) + 1;
    Simplex *simplex = BUMP_NEW(memory, Simplex, 1);
    *simplex = (Simplex){.program = program,
                         .values = BUMP_NEW(memory, double, columns),
                         .reduced_costs = BUMP_NEW(memory, double, columns),
                         .pivot_row = BUMP_ZERO(memory, double, columns),
                         .places = BUMP_NEW(memory, int, columns),
                         .scales = BUMP_NEW(memory, double, rows),
                         .norms = BUMP_NEW(memory, double, rows),
                         .excess = BUMP_NEW(memory, double, rows),
                         .factors = BUMP_ZERO(memory, double, rows),
                         .is_live = BUMP_NEW(memory, bool, rows),
                         .free_columns = BUMP_NEW(memory, int, columns),
                         .live_rows = BUMP_NEW(memory, int, rows),
                         .stride = stride,
                         .basic = BUMP_NEW(memory, int, stride),
                         .tight = BUMP_NEW(memory, int, stride),
                         .nonzero = BUMP_NEW(memory, int, stride),
                         .inverse = BUMP_NEW(memory, double, (size_t)stride *stride),
                         .duals = BUMP_NEW(memory, double, stride),
                         .work = BUMP_NEW(memory, double, stride),
                         .candidates = BUMP_NEW(memory, Entering, columns + stride)};
    for (int row = 0; row < rows; row++) {
        double largest = 1, squares = 0;
        ENTRIES_FOREACH (entry, program->by_row, program->rows[row]) {
            largest = NG_MAX(largest, fabs((double)entry->coefficient));
            squares += (double)entry->coefficient * entry->coefficient;
        }
        simplex->scales[row] = 1 / largest;
        simplex->norms[row] = sqrt(squares) / largest;
    }
    empty_basis(simplex);
    return simplex;
}
