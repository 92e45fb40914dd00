/* Copies a finished search's state into what the caller asked for. */
#include "core/solver/shape_model.h"

#include <math.h>

static bool is_kept(const Plan *plan, int use) {
    return !plan->uses[use].leaf->loose || !shape_gets_nothing(plan, use);
}

static void record_levels(const Plan *plan, Levels *levels) {
    *levels = (Levels){0};
    for (int use = 0; use < plan->use_count; use++)
        levels->of[GOAL_NODES] += plan->uses[use].leaf->pooled && is_kept(plan, use);
    if (!plan->root->source->compact)
        return;
    const Limit *limit = plan->root->limits[0];
    int peak = 1, nodes_on_peaks = 0;
    for (int use = 0; use < plan->use_count; use++) {
        Values values = shape_values(limit->property, plan->uses[use].node);
        for (int v = 0; v < values.count && plan->uses[use].previous < 0; v++) {
            int nodes = limit->nodes_at[values.codes[v]];
            if (nodes > peak)
                nodes_on_peaks = 0;
            peak = NG_MAX(peak, nodes);
            nodes_on_peaks += nodes == peak;
        }
    }
    levels->of[GOAL_VALUES] = limit->open;
    levels->of[GOAL_PEAK] = peak;
    levels->of[GOAL_PEAKS] = nodes_on_peaks / peak;
}

static void record_values(const Plan *plan, Quantity *values) {
    for (const Copy *copy = plan->copies; copy < plan->copies->end; copy++) {
        values[0] = copy->held * QUANTITY_ONE;
        for (int d = 0; d < copy->part->draw_count; d++) {
            bool sums = copy->part->draws[d].total != NULL;
            values[d + 1] = sums ? 0 : copy->bases[d];
            for (int i = 0; i < copy->held && sums; i++)
                values[d + 1] += shape_shares_of(plan, copy->first_use + i)[d];
        }
        values += shape_domain_count(plan);
    }
}

static int key_length(const Copy *copy) {
    int length = 0;
    for (; copy; copy = copy->parent)
        length += copy->part->same_count;
    return length;
}

static ShapeKey record_key(const Copy *copy, ShapeValue **next) {
    ShapeKey key = {.values = *next};
    for (; copy; copy = copy->parent)
        for (int i = 0; i < copy->part->same_count; i++)
            key.values[key.count++] = (ShapeValue){copy->part->same[i]->name, copy->scope->key[i]};
    *next += key.count;
    return key;
}

static double score_of(const Use *use) {
    return use->leaf->part->scores ? use->leaf->part->scores[use->node] : NAN;
}

static int by_row_order(const void *context, int first, int second) {
    const Use *a = (const Use *)context + first, *b = (const Use *)context + second;
    double x = score_of(a), y = score_of(b);
    int order = isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : NG_COMPARE(x, y);
    return order ? order : a->node - b->node;
}

static ShapeRow record_row(const Plan *plan, int index, ResourceAmount **next) {
    const Use *use = &plan->uses[index];
    ShapeRow row = {use->node, use->tasks, score_of(use), {.items = *next}};
    for (int d = 0; d < use->leaf->part->draw_count; d++)
        if (shape_shares_of(plan, index)[d])
            row.share.items[row.share.count++] = (ResourceAmount){
                use->leaf->part->draws[d].term->name, shape_shares_of(plan, index)[d]};
    *next += row.share.count;
    return row;
}

static ShapeScore add_scores(Plan *plan, const ShapeRow *rows, int count) {
    double *scores = BUMP_NEW(&plan->scratch, double, count);
    int *indexes = BUMP_NEW(&plan->scratch, int, count);
    for (int i = 0; i < count; i++) {
        scores[i] = rows[i].score;
        indexes[i] = i;
    }
    return shape_lowest_score(plan, scores, (NodeList){count, indexes}, count);
}

/* All its arrays lie in one block, which starts with the pieces. */
static ShapePlacement record_placement(Plan *plan) {
    size_t key_values = key_length(plan->copies), amounts = 0;
    for (const Copy *copy = plan->copies; copy < plan->copies->end; copy++) {
        key_values += copy->child_count ? 0 : key_length(copy);
        amounts += (size_t)copy->held * copy->part->draw_count;
    }
    ShapePiece *pieces =
        ng_alloc(sizeof(ShapePiece) * plan->leaf_count + sizeof(ShapeRow) * plan->use_count +
                 sizeof(ShapeValue) * key_values + sizeof(ResourceAmount) * amounts);
    ShapeRow *rows = (ShapeRow *)(pieces + plan->leaf_count), *row = rows;
    ShapeValue *value = (ShapeValue *)(rows + plan->use_count);
    ResourceAmount *amount = (ResourceAmount *)(value + key_values);

    ShapePlacement placement = {.key = record_key(plan->copies, &value), .pieces = pieces};
    BumpMark mark = plan->scratch.top;
    for (const Copy *leaf = plan->copies; leaf < plan->copies->end; leaf++) {
        if (leaf->child_count)
            continue;
        ShapePiece *piece = &pieces[placement.piece_count++];
        *piece = (ShapePiece){leaf->part->source, record_key(leaf, &value), 0, row};
        int *order = shape_sorted_indexes(&plan->scratch, leaf->held, by_row_order,
                                          &plan->uses[leaf->first_use]);
        for (int i = 0; i < leaf->held; i++)
            if (is_kept(plan, leaf->first_use + order[i]))
                *row++ = record_row(plan, leaf->first_use + order[i], &amount);
        piece->row_count = (int)(row - piece->rows);
    }
    NG_ASSERT(placement.piece_count == plan->leaf_count && row - rows <= plan->use_count);
    placement.score = add_scores(plan, rows, (int)(row - rows));
    plan->scratch.top = mark;
    return placement;
}

void shape_discard(ShapePlacement *placement) {
    ng_free(placement->pieces);
    *placement = (ShapePlacement){0};
}

void shape_record(Plan *plan, Solution *solution) {
    if (solution->values)
        record_values(plan, solution->values);
    if (!solution->wants_placement)
        return;
    record_levels(plan, &solution->levels);
    shape_discard(&solution->placement);
    solution->placement = record_placement(plan);
}
