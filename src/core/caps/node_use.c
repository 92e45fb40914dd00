#include "core/caps/node_use.h"

#include "core/base/sort.h"

typedef struct UseEdge {
    Instant at;
    int sign;
    const CountedClaim *claim;
} UseEdge;

/* The claims that are in force at the sweep's instant. */
typedef struct UseState {
    int claims, alone;
    Quantity shares, capacities, beyond;
} UseState;

void use_runs_add(UseRuns *runs, UseRun run) {
    if (runs->count == runs->capacity) {
        runs->capacity += runs->capacity / 2 + 1;
        runs->items = ng_realloc(runs->items, runs->capacity * sizeof(UseRun));
    }
    runs->items[runs->count++] = run;
}

static void apply(UseState *state, const CountedClaim *claim, int sign) {
    state->claims += sign;
    state->alone += claim->is_alone ? sign : 0;
    state->shares += sign * claim->share;
    if (!claim->is_alone)
        return;
    state->capacities += sign * claim->capacity;
    state->beyond += sign * NG_MAX(claim->share - claim->capacity, 0);
}

/* Claims that hold a node alone together are of one reservation, and agree on its capacity. */
static Quantity amount_of(const UseState *state, const Quota *quota) {
    if (quota->counts_nodes)
        return state->claims ? QUANTITY_ONE : 0;
    return state->alone ? state->capacities / state->alone + state->beyond : state->shares;
}

static int compare_edges(const void *a, const void *b) {
    return NG_COMPARE(((const UseEdge *)a)->at, ((const UseEdge *)b)->at);
}

static void sweep(const CountedClaim *claims, size_t count, UseEdge *edges, UseRuns *runs) {
    UseState state = {0};

    for (size_t i = 0; i < count; i++) {
        edges[2 * i] = (UseEdge){claims[i].during.start, 1, &claims[i]};
        edges[2 * i + 1] = (UseEdge){claims[i].during.end, -1, &claims[i]};
    }
    ng_sort(edges, 2 * count, sizeof(UseEdge), compare_edges);
    for (size_t i = 0; i + 1 < 2 * count; i++) {
        apply(&state, edges[i].claim, edges[i].sign);

        Span during = {edges[i].at, edges[i + 1].at};
        Quantity amount = !span_is_empty(during) ? amount_of(&state, claims->tally->quota) : 0;
        if (amount)
            use_runs_add(runs, (UseRun){claims->tally, during, amount});
    }
}

static int compare_claims(const void *a, const void *b) {
    return NG_COMPARE((uintptr_t)((const CountedClaim *)a)->tally,
                      (uintptr_t)((const CountedClaim *)b)->tally);
}

void node_use_runs(CountedClaims *claims, UseRuns *runs) {
    if (!claims->count)
        return;

    UseEdge *edges = ng_alloc(2 * claims->count * sizeof(UseEdge));
    ng_sort(claims->items, claims->count, sizeof(CountedClaim), compare_claims);
    for (size_t first = 0, end = 0; first < claims->count; first = end) {
        while (end < claims->count && claims->items[end].tally == claims->items[first].tally)
            end++;
        sweep(&claims->items[first], end - first, edges, runs);
    }
    ng_free(edges);
}

static int compare_runs(const void *left, const void *right) {
    const UseRun *a = left, *b = right;

    return a->tally != b->tally ? NG_COMPARE((uintptr_t)a->tally, (uintptr_t)b->tally)
                                : NG_COMPARE(a->during.start, b->during.start);
}

void use_runs_join(UseRuns *runs) {
    size_t kept = 0;

    ng_sort(runs->items, runs->count, sizeof(UseRun), compare_runs);
    for (size_t i = 0; i < runs->count; i++) {
        UseRun run = runs->items[i], *last = kept ? &runs->items[kept - 1] : NULL;

        if (last && last->tally == run.tally && last->amount == run.amount &&
            last->during.end == run.during.start)
            last->during.end = run.during.end;
        else
            runs->items[kept++] = run;
    }
    runs->count = kept;
}
