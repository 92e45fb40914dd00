/* Fleets and requests for the tests of the shape search. Properties are "a", "b" and "c". */
#ifndef NODEGROUP_SHAPE_FIXTURE_H
#define NODEGROUP_SHAPE_FIXTURE_H

#include "unit.h"

#include "core/solver/shape.h"

#define PROPERTIES 3
#define TERMS 2

static const char *const property_names[PROPERTIES] = {"a", "b", "c"};
static const char *const term_names[TERMS] = {"cpus", "memory"};

typedef struct TestFleet {
    int count;
    ShapeProperty properties[PROPERTIES];
    uint32_t *codes[PROPERTIES];
    Quantity *free[TERMS];
    double *scores;   /* or NULL */
    bool *passes[32]; /* by a part's `filter_count`, which stands for its filter here */
} TestFleet;

static inline const Quantity *fixture_free(void *fleet, const char *term) {
    return ((TestFleet *)fleet)->free[term[0] == 'm'];
}

static inline ShapeProperty fixture_property(void *fleet, const char *name) {
    return ((TestFleet *)fleet)->properties[name[0] - 'a'];
}

static inline ShapeCandidates fixture_candidates(void *state, const RequestPart *const *path,
                                                 int length) {
    TestFleet *fleet = state;
    const Demands *share = &path[length - 1]->per_node;
    const bool *filtered = fleet->passes[path[length - 1]->filter_count];
    bool *passes = NG_NEW(bool, fleet->count);

    for (int node = 0; node < fleet->count; node++) {
        passes[node] = !filtered || filtered[node];
        for (int i = 0; i < share->count; i++)
            passes[node] &= fixture_free(fleet, share->items[i].term)[node] >=
                            share->items[i].amounts.ranges[0].low;
    }
    return (ShapeCandidates){filtered || share->count ? passes : NULL, fleet->scores};
}

static inline int fixture_compare(void *fleet, const char *property, uint32_t a, uint32_t b,
                                  bool kinds) {
    (void)fleet;
    (void)kinds;
    (void)property;
    return (a > b) - (a < b);
}

/* No node has a property or anything free yet. */
static inline TestFleet new_fleet(int count) {
    TestFleet fleet = {.count = count};
    for (int p = 0; p < PROPERTIES; p++) {
        fleet.codes[p] = NG_NEW(uint32_t, 4 * count);
        fleet.properties[p] = (ShapeProperty){fleet.codes[p], NULL, count + 8, false};
    }
    for (int t = 0; t < TERMS; t++)
        fleet.free[t] = NG_NEW(Quantity, count);
    return fleet;
}

static inline ShapeFleet source_of(TestFleet *fleet) {
    return (ShapeFleet){.node_count = fleet->count,
                        .state = fleet,
                        .free_amounts = fixture_free,
                        .property = fixture_property,
                        .candidates = fixture_candidates,
                        .compare = fixture_compare};
}

static inline ShapeAnswer search_within(TestFleet *fleet, const RequestPart *request,
                                        ShapeQuestion question, ShapeBudget *budget) {
    ShapeFleet source = source_of(fleet);
    return shape_search(request, &source, question, budget);
}

static inline ShapeAnswer search(TestFleet *fleet, const RequestPart *request,
                                 ShapeQuestion question) {
    ShapeBudget budget = shape_budget(SHAPE_DEFAULT_STEPS);
    return search_within(fleet, request, question, &budget);
}

static inline RangeSet set_of(const char *text) {
    RangeSet set = {0};
    CHECK(rangeset_parse(text, strlen(text), &set, &(NgError){0}));
    return set;
}

/* Whole nodes. `nodes` is a range set or "all". */
static inline RequestPart whole(const char *nodes) {
    RequestPart part = {.copies = 1, .whole = true, .node_count = NODES_ALL};
    if (strcmp(nodes, "all") != 0) {
        part.node_count = NODES_AMONG;
        part.nodes = set_of(nodes);
    }
    return part;
}

static inline RequestPart open_part(void) {
    return (RequestPart){.copies = 1, .node_count = NODES_OPEN};
}

static inline RequestPart parts_of(int count, const RequestPart *parts) {
    RequestPart part = open_part();
    part.part_count = count;
    part.parts = memcpy(NG_NEW(RequestPart, count), parts, sizeof(RequestPart) * count);
    return part;
}

/* One letter per property. */
static inline TermList names_of(const char *letters) {
    TermList list = {0, NG_NEW(const char *, PROPERTIES)};
    for (; *letters; letters++)
        list.names[list.count++] = property_names[*letters - 'a'];
    return list;
}

static inline void add_limit(PropertyLimits *limits, int property, int limit) {
    if (!limits->items)
        limits->items = NG_NEW(PropertyLimit, PROPERTIES);
    limits->items[limits->count++] = (PropertyLimit){property_names[property], limit};
}

static inline void add_demand(RequestPart *part, Demands *demands, int term, const char *amounts) {
    if (!demands->given)
        *demands = (Demands){true, 0, NG_NEW(Demand, TERMS)};
    demands->items[demands->count++] = (Demand){term_names[term], set_of(amounts)};
    part->whole = false;
}

static inline void set_tasks(RequestPart *part, int tasks, const char *per_task) {
    part->tasks = tasks;
    part->whole = false;
    CHECK(resources_parse(per_task, strlen(per_task), &part->per_task, &(NgError){0}));
}

#endif
