/* Integer programs against enumeration, and the requests that need them against known answers. */
#include "shape_fixture.h"

#include "core/solver/shape_program.h"

#define COLUMNS 7
#define ROWS 6
#define HIGH 2

typedef struct System {
    int coefficients[ROWS][COLUMNS];
    int64_t bounds[ROWS];
} System;

static bool solves(const System *system, const int *values) {
    for (int row = 0; row < ROWS; row++) {
        int64_t sum = 0;
        for (int j = 0; j < COLUMNS; j++)
            sum += (int64_t)system->coefficients[row][j] * values[j];
        if (sum > system->bounds[row])
            return false;
    }
    return true;
}

static bool has_solution(const System *system) {
    int values[COLUMNS] = {0};
    while (!solves(system, values)) {
        int j = 0;
        while (j < COLUMNS && ++values[j] > HIGH)
            values[j++] = 0;
        if (j == COLUMNS)
            return false;
    }
    return true;
}

/* The rows pass close by one point, so that about half the systems have a solution. */
static System random_system(int largest) {
    System system = {0};
    for (int j = 0; j < COLUMNS; j++) {
        int value = (int)unit_random(HIGH + 1);
        for (int row = 0; row < ROWS; row++) {
            int *coefficient = &system.coefficients[row][j];
            *coefficient = row % 2 && unit_random(8) ? -system.coefficients[row - 1][j]
                                                     : (int)unit_random(2 * largest + 1) - largest;
            system.bounds[row] += (int64_t)*coefficient * value;
        }
    }
    for (int row = 0; row < ROWS; row++)
        system.bounds[row] += (int)unit_random(4) - (unit_random(3) == 0);
    return system;
}

static void programs_agree_with_enumeration(void) {
    int solved = 0, cases = 3000;
    for (int i = 0; i < cases; i++) {
        System system = random_system((int[]){1, 9, 1000, 100000}[i % 4]);
        Program program = {.plan = &(Plan){.attempt.allowance = 10000000}};
        for (int j = 0; j < COLUMNS; j++)
            shape_program_column(&program,
                                 (ProgramColumn){.high = HIGH, .cost = (double)unit_random(3)});
        for (int row = 0; row < ROWS; row++) {
            for (int j = 0; j < COLUMNS; j++)
                shape_program_term(&program, j, system.coefficients[row][j]);
            shape_program_at_most(&program, system.bounds[row]);
        }
        ShapeVerdict verdict = shape_program_solve(&program);
        int values[COLUMNS];
        for (int j = 0; j < COLUMNS; j++)
            values[j] = program.columns[j].low;
        CHECK(verdict == (has_solution(&system) ? SHAPE_FITS : SHAPE_NO_FIT));
        CHECK(verdict != SHAPE_FITS || solves(&system, values));
        solved += verdict == SHAPE_FITS;
        unit_free_all();
    }
    CHECK(solved > cases / 10 && solved < cases - cases / 10);
}

#define SIDE 150

/* Kuhn's augmenting paths, where each node is an edge between its values of "a" and "b". */
static bool augment(const TestFleet *fleet, uint32_t a, uint32_t *partners, bool *seen) {
    for (int node = 0; node < fleet->count; node++) {
        uint32_t b = fleet->codes[1][node];
        if (fleet->codes[0][node] != a || seen[b])
            continue;
        seen[b] = true;
        if (!partners[b] || augment(fleet, partners[b], partners, seen)) {
            partners[b] = a;
            return true;
        }
    }
    return false;
}

static void two_limits_reach_the_maximum_matching(void) {
    for (int round = 0; round < 5; round++) {
        TestFleet fleet = new_fleet(3 * SIDE);
        for (int node = 0; node < fleet.count; node++)
            for (int p = 0; p < 2; p++)
                fleet.codes[p][node] = 1 + unit_random(SIDE);
        uint32_t partners[SIDE + 1] = {0};
        int most = 0;
        for (uint32_t a = 1; a <= SIDE; a++)
            most += augment(&fleet, a, partners, (bool[SIDE + 1]){0});
        for (int nodes = most; nodes <= most + 1; nodes++) {
            RequestPart request = whole(ng_format("%d", nodes));
            add_limit(&request.max_per, 0, 1);
            add_limit(&request.max_per, 1, 1);
            CHECK(search(&fleet, &request, SHAPE_BEST).verdict ==
                  (nodes == most ? SHAPE_FITS : SHAPE_NO_FIT));
        }
    }
}

int main(void) {
    RUN(programs_agree_with_enumeration);
    RUN(two_limits_reach_the_maximum_matching);
    return unit_finish();
}
