#include "placement/choice/chooser.h"

#include <math.h>

static int compare_choices(const void *left, const void *right, void *state) {
    const Choice *a = left, *b = right;
    const Chooser *chooser = state;
    int order;

    if (chooser->fit == FIT_TIGHTEST)
        order = NG_COMPARE(a->eligible, b->eligible);
    else if (chooser->fit == FIT_LARGEST)
        order = NG_COMPARE(b->eligible, a->eligible);
    else if (a->null_scores != b->null_scores)
        order = NG_COMPARE(a->null_scores, b->null_scores);
    else
        order = NG_COMPARE(a->score, b->score);
    return order ? order : fleet_compare_keys(chooser->fleet, a->key, b->key, chooser->key_width);
}

static bool beats_best(const Chooser *chooser, const Choice *choice) {
    return compare_choices(choice, chooser->choices, unconstify(Chooser *, chooser)) < 0;
}

bool chooser_wants(const Chooser *chooser, const Ref *key, uint32_t eligible) {
    return eligible >= chooser->node_count &&
           (chooser->keeps_all || !chooser->count || chooser->fit == FIT_RANK ||
            beats_best(chooser, &(Choice){unconstify(Ref *, key), eligible}));
}

bool chooser_might_want(const Chooser *chooser, const Ref *key, ScoreBound bound) {
    const Choice *best = chooser->choices;

    if (!chooser_has_incumbent(chooser))
        return true;
    if (bound.sum > best->score)
        return false;

    /* If none of its scores is below the best group's highest, it can win only a tie, by key. */
    return bound.each < best->nodes[chooser->node_count - 1].score ||
           fleet_compare_keys(chooser->fleet, key, best->key, chooser->key_width) < 0;
}

/*
 * Bounds the sum of the lowest `node_count` scores without selecting them. It is at least the sum
 * of all scores, less the highest for each one that is left out. Most groups lose by this alone.
 */
static ScoreBound bound_of(const double *scores, uint32_t count, uint32_t node_count) {
    double sum = 0, lowest = INFINITY, highest = -INFINITY, numbers = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (isnan(scores[i]))
            continue;
        sum += scores[i];
        lowest = Min(lowest, scores[i]);
        highest = Max(highest, scores[i]);
        numbers++;
    }
    if (numbers < node_count)
        return (ScoreBound){INFINITY, INFINITY};
    double rounding = 1e-15 * numbers * numbers * Max(fabs(highest), fabs(lowest));
    double bound = sum - (numbers - node_count) * highest;
    double by_lowest = node_count * lowest;
    bool may_overflow = !isfinite(bound) || !isfinite(by_lowest);
    return (ScoreBound){lowest, may_overflow ? NAN : Max(bound, by_lowest) - rounding};
}

static const double *read_scores(Chooser *chooser, const Slot *slots, uint32_t count) {
    if (!chooser->scores)
        return NULL;
    if (count > chooser->offered_capacity) {
        ng_free(chooser->offered);
        chooser->offered_capacity = Max(count, 2 * chooser->offered_capacity);
        chooser->offered = ng_alloc(chooser->offered_capacity * sizeof(double));
    }
    scores_read(chooser->scores, slots, count, chooser->offered);
    return chooser->offered;
}

void chooser_offer(Chooser *chooser, const Ref *key, const Slot *slots, uint32_t eligible) {
    Choice *choice = &chooser->spare;

    if (!chooser_wants(chooser, key, eligible))
        return;
    const double *scores = read_scores(chooser, slots, eligible);
    if (scores && chooser->fit == FIT_RANK && chooser_has_incumbent(chooser) &&
        !chooser_might_want(chooser, key, bound_of(scores, eligible, chooser->node_count)))
        return;
    if (!choice->nodes) {
        choice->key = NG_NEW(Ref, chooser->key_width);
        choice->nodes = ng_alloc(chooser->node_count * sizeof(Chosen));
    }
    *choice = (Choice){choice->key, eligible, .nodes = choice->nodes};
    for (int i = 0; i < chooser->key_width; i++)
        choice->key[i] = key[i];
    lowest_of_list(scores, slots, eligible, choice->nodes, chooser->node_count);
    for (uint32_t i = 0; i < chooser->node_count; i++) {
        if (isnan(choice->nodes[i].score))
            choice->null_scores++;
        else
            choice->score += choice->nodes[i].score;
    }

    if (chooser->keeps_all || !chooser->count) {
        NG_PUSH(chooser->choices, chooser->count, chooser->capacity, *choice);
        *choice = (Choice){0};
    } else if (beats_best(chooser, choice)) {
        Choice beaten = chooser->choices[0];
        chooser->choices[0] = *choice;
        *choice = beaten;
    }
}

void chooser_sort(Chooser *chooser) {
    if (chooser->count > 1)
        qsort_interruptible(chooser->choices, (size_t)chooser->count, sizeof(Choice),
                            compare_choices, chooser);
}
