/* What each rule says about one more node. These run for every node, so they are inline. */
#ifndef NODEGROUP_SHAPE_RULES_H
#define NODEGROUP_SHAPE_RULES_H

#include "core/solver/shape_model.h"

#include <math.h>

/* Whether one node comes before another in the request's order. */
static inline bool shape_precedes(const double *scores, int a, int b) {
    if (!scores)
        return a < b;
    double x = scores[a], y = scores[b];
    if (isnan(x) != isnan(y))
        return !isnan(x);
    return x < y || (!(x > y) && a < b);
}

/* Whether the node has room for the bases and one task, and can give the leaf anything at all. */
static inline bool shape_has_room(const Part *part, const Quantity *bases, int node) {
    bool asks = false, gets = part->source->tasks > 0;
    for (int i = 0; i < part->draw_count; i++) {
        const Draw *draw = &part->draws[i];
        Quantity least = bases[i] + draw->per_task, room = shape_draw_room(draw, node);
        if (least > 0 && room < least)
            return false;
        bool spreads = draw->spread && shape_highest(draw->total) > 0;
        asks |= spreads;
        gets |= least > 0 || (spreads && room > 0);
    }
    return gets || !asks;
}

static inline bool shape_could_use(const Copy *copy, int node) {
    return copy->part->eligible[node] &&
           (!copy->raised || shape_has_room(copy->part, copy->bases, node));
}

static inline bool shape_keeps_same(const Part *part, const Property *property) {
    for (int i = 0; i < part->same_count; i++)
        if (part->same[i] == property)
            return true;
    return false;
}

/* Whether the parent's `apart` allows only one copy of the part in each group of its `same`. */
static inline bool shape_is_alone_in_group(const Part *part) {
    for (int i = 0; part->parent && i < part->parent->own_aparts; i++)
        if (shape_keeps_same(part, part->parent->aparts[i]->property))
            return true;
    return false;
}

/* The most that a node can supply towards a requirement other than the surrogate. */
static inline Quantity shape_capacity(const Part *part, const Quantity *bases,
                                      const Requirement *requirement, int node) {
    if (requirement->kind == REQUIRE_TERM) {
        const Draw *draw = &part->draws[requirement->draw];
        Quantity room = NG_MIN(shape_draw_room(draw, node), shape_highest(draw->total));
        if (room < 0 || (draw->per_node && !rangeset_at_most(draw->per_node, room, &room)))
            return 0;
        return room;
    }
    Quantity tasks = part->source->tasks;
    for (int i = 0; i < part->draw_count; i++) {
        const Draw *draw = &part->draws[i];
        if (!draw->per_task)
            continue;
        Quantity room = shape_draw_room(draw, node) - bases[i];
        Quantity fitting = room > 0 ? shape_divide(room, draw->per_task) : 0;
        tasks = NG_MIN(tasks, fitting);
    }
    return tasks;
}

/*
 * Whether an earlier leaf within the part's active copy has taken the node, so that it is counted.
 */
static inline bool shape_holds(const Plan *plan, const Part *part, int node) {
    return part->child_count && plan->last_use[node] > part->active->first_use;
}

static inline int shape_limit_values(const Limit *limit) {
    return limit->compact ? NG_MIN(limit->values, limit->owner->active->levels[GOAL_VALUES])
                          : limit->values;
}

static inline int shape_limit_per_value(const Limit *limit) {
    return limit->compact ? NG_MIN(limit->per_value, limit->owner->active->levels[GOAL_PEAK])
                          : limit->per_value;
}

/* Whether each further node uses up some of a max_per. A node that is shared might not. */
static inline bool shape_limit_caps(const Limit *limit) {
    return !limit->owner->overlaps && shape_limit_per_value(limit) != NO_LIMIT;
}

/* Whether finished copies keep the part from the node, by having taken it or by `apart`. */
static inline bool shape_blocked(const Plan *plan, const Part *part, int node) {
    if (!plan->barred)
        return false;
    if (plan->barred[node] || (part->source->whole && plan->last_use[node]))
        return true;
    for (int i = 0; i < part->apart_count; i++) {
        Values values = shape_values(part->aparts[i]->property, node);
        for (int v = 0; v < values.count; v++)
            if (part->aparts[i]->taken[values.codes[v]])
                return true;
    }
    return false;
}

static inline bool shape_limit_takes(const Limit *limit, int node) {
    const int *levels = limit->owner->active->levels;
    Values values = shape_values(limit->property, node);
    int per_value = shape_limit_per_value(limit), open = limit->open, peaks = limit->peaks;
    for (int v = 0; v < values.count; v++) {
        int nodes = limit->nodes_at[values.codes[v]];
        if (nodes >= per_value)
            return false;
        open += nodes == 0;
        peaks += nodes + 1 == levels[GOAL_PEAK];
    }
    return open <= shape_limit_values(limit) && (!limit->compact || peaks <= levels[GOAL_PEAKS]);
}

static inline bool shape_within_limits(const Plan *plan, const Part *part, int node) {
    for (int i = 0; i < part->limit_count; i++) {
        const Limit *limit = part->limits[i];
        if (!shape_holds(plan, limit->owner, node) && !shape_limit_takes(limit, node))
            return false;
    }
    return true;
}

/* Whether the leaf may take the node next, by all the rules and by symmetry breaking. */
static inline bool shape_allowed(const Plan *plan, const Copy *leaf, int node) {
    const Part *part = leaf->part;
    if (shape_blocked(plan, part, node) || !shape_within_limits(plan, part, node))
        return false;
    bool shared = plan->last_use && plan->last_use[node];
    if ((leaf->raised || shared) && !shape_has_room(part, leaf->bases, node))
        return false;
    if (plan->caps && !shape_caps_allow(plan, leaf, node))
        return false;
    return !leaf->refuted || !shape_is_refuted(plan, leaf, node);
}

#endif
