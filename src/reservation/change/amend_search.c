#include "reservation/change/amend_search.h"

#include "placement/search/least_demand.h"
#include "placement/choice/plain.h"
#include "placement/preempt.h"
#include "placement/search/property_test.h"
#include "placement/choice/search_run.h"
#include "placement/choice/shaped_nodes.h"

#define MAX_SUSPECTS 1000

typedef struct AmendSearch {
    const Amendment *amendment;
    const Spans *windows;
    Search search;    /* Its shape is the answer's. */
    const Mask *open; /* The nodes that the question allows, or NULL for all. */
    AmendAnswer answer;
    int *placed, *kept; /* For each leaf, how many nodes it got, and how many of those it had. */
} AmendSearch;

static Mask open_in(const AmendSearch *attempt, uint32_t block) {
    return attempt->open ? attempt->open[block] : fleet_block(attempt->search.fleet, block)->live;
}

static void add_node(const AmendSearch *attempt, Mask *nodes, int64 id) {
    Slot slot = fleet_find_id(attempt->search.fleet, id);

    if (slot != NO_SLOT)
        mask_set(&nodes[slot / BLOCK_SLOTS], slot,
                 !attempt->open || mask_has(&attempt->open[slot / BLOCK_SLOTS], slot));
}

static Mask *kept_nodes(const AmendSearch *attempt) {
    const IdList *kept = &attempt->search.shape->kept;
    Mask *nodes = NG_NEW(Mask, fleet_block_count(attempt->search.fleet));

    NG_FOREACH (id, kept->items, kept->count)
        add_node(attempt, nodes, *id);
    return nodes;
}

/* The nodes that can join the kept ones under the outermost `same`. */
static const Mask *neighbours(const AmendSearch *attempt) {
    const Fleet *fleet = attempt->search.fleet;
    const RequestPart *shape = attempt->search.shape;
    Mask *nodes = NG_NEW(Mask, fleet_block_count(fleet));

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++)
        nodes[block] = open_in(attempt, block);
    NG_FOREACH (property, shape->same.names, shape->same.count) {
        PropertyTest is_nearby = {.term = fleet_find_term(fleet, *property), .values.width = 1};

        NG_FOREACH (id, shape->kept.items, shape->kept.count) {
            Slot slot = fleet_find_id(fleet, *id);
            Codes values = slot == NO_SLOT ? (Codes){0} : fleet_values(fleet, is_nearby.term, slot);

            NG_FOREACH (value, values.items, values.count)
                key_table_add(&is_nearby.values, value);
        }
        for (uint32_t block = 0; block < fleet_block_count(fleet) && is_nearby.values.count;
             block++)
            nodes[block] = property_test_block(fleet, &is_nearby, block, nodes[block]);
    }
    return nodes;
}

/* For a plain request that needs more nodes, the fast search adds the best of them to the set. */
static void add_best_others(const AmendSearch *attempt, const Mask *nearby, Mask *nodes) {
    RequestPart more = *attempt->search.shape;
    Search search = attempt->search;
    Mask *others = NG_NEW(Mask, fleet_block_count(search.fleet));
    Quantity kept = (Quantity)more.kept.count * QUANTITY_ONE;
    Found found = {0};

    more.kept = (IdList){0};
    if (more.same.count || !plain_serves(&more) || more.nodes.ranges[0].low <= kept)
        return;
    more.nodes = rangeset_of(more.nodes.ranges[0].low - kept);
    more.fit = attempt->amendment->request.shape.fit;
    for (uint32_t block = 0; block < fleet_block_count(search.fleet); block++)
        others[block] = mask_without(nearby[block], nodes[block]);
    search.shape = &more;
    search.allowed = others;
    if (plain_search(&search, &found) == VERDICT_FITS)
        NG_FOREACH (node, found.placement.nodes, found.placement.count)
            add_node(attempt, nodes, node->id);
}

static bool fits_on(AmendSearch *attempt, const Mask *nodes) {
    AmendAnswer *answer = &attempt->answer;
    Found found = {0};

    attempt->search.shape = answer->shape.shape;
    attempt->search.allowed = nodes;
    answer->verdict = search_run(&attempt->search, &found);
    answer->placement = found.placement;
    answer->kept_count = 0;
    attempt->placed = NG_NEW(int, answer->shape.leaf_count);
    attempt->kept = NG_NEW(int, answer->shape.leaf_count);
    NG_FOREACH (node, found.placement.nodes, found.placement.count) {
        bool is_kept =
            id_list_find(&answer->shape.leaves[node->part - 1].part->kept, node->id) >= 0;

        attempt->placed[node->part - 1]++;
        attempt->kept[node->part - 1] += is_kept;
        answer->kept_count += is_kept;
    }
    return answer->verdict == VERDICT_FITS;
}

/* Whether the last placement drops a node of the leaf that the patch lets it keep. */
static bool drops_node(const AmendSearch *attempt, int index) {
    const AmendLeaf *leaf = &attempt->answer.shape.leaves[index];
    const RangeSet *counts = &leaf->part->nodes;
    Quantity most = (Quantity)leaf->part->kept.count;

    if (leaf->asks_less)
        most = Min(most, attempt->placed[index]);
    else if (leaf->part->node_count == NODES_AMONG)
        most = Min(most, counts->ranges[counts->count - 1].high / QUANTITY_ONE);
    return attempt->kept[index] < most;
}

/* Whether it has given up a device that it could have gone on using, for another. */
static bool swaps_devices(const DeviceShares *before, const DeviceShares *after) {
    NG_FOREACH (gone, before->items, before->count) {
        DeviceShares of_term = device_shares_of(after, gone->term);

        if (device_shares_amount(&of_term, gone))
            continue;
        NG_FOREACH (other, of_term.items, of_term.count)
            if (!device_shares_amount(before, other))
                return true;
    }
    return false;
}

/* What has begun stays on its devices, unless the patch says which it may have. */
static bool keeps_devices(const AmendSearch *attempt) {
    const Amendment *amendment = attempt->amendment;
    const Placement *placement = &attempt->answer.placement;

    if (!amendment->has_begun || amendment->names[KEY_DEVICES] || amendment->names[KEY_PARTS])
        return true;
    NG_FOREACH (node, placement->nodes, placement->count) {
        const DeviceShares *before =
            devices_held_on(attempt->answer.shape.leaves[node->part - 1].part, node->id);

        if (before && swaps_devices(before, &node->devices))
            return false;
    }
    return true;
}

static bool keeps_all(const AmendSearch *attempt) {
    for (int i = 0; i < attempt->answer.shape.leaf_count; i++)
        if (drops_node(attempt, i))
            return false;
    return keeps_devices(attempt);
}

/* Takes out the goals, which outrank the kept nodes. False if there were none. */
static bool drop_goals(RequestPart *part) {
    bool had_goals = part->compact || part->balance;

    part->compact = NULL;
    part->balance = false;
    NG_FOREACH (inner, part->parts, part->part_count)
        had_goals |= drop_goals(inner);
    return had_goals;
}

/*
 * The search takes the fewest nodes that serve, so a part must ask for more in order to keep small
 * ones. False if no part can ask for more.
 */
static bool raise_counts(AmendSearch *attempt) {
    bool raised = false;

    for (int i = 0; i < attempt->answer.shape.leaf_count; i++) {
        RequestPart *part = attempt->answer.shape.leaves[i].part;
        RangeSet counts = {1, &(QuantityRange){QUANTITY_ONE, PG_INT32_MAX * QUANTITY_ONE},
                           QUANTITY_ONE};

        if (!drops_node(attempt, i) || part->node_count == NODES_ALL)
            continue;
        if (part->node_count == NODES_AMONG)
            counts = part->nodes;
        counts.ranges = memcpy(NG_NEW(QuantityRange, counts.count), counts.ranges,
                               counts.count * sizeof(QuantityRange));
        rangeset_restrict(&counts, (attempt->placed[i] + 1) * QUANTITY_ONE, QUANTITY_ONE);
        if (!counts.count)
            continue;
        part->node_count = NODES_AMONG;
        part->nodes = counts;
        raised = true;
    }
    return raised;
}

static void start_again(AmendSearch *attempt) {
    attempt->answer.shape = amend_shape(attempt->amendment);
    amend_shape_keep(&attempt->answer.shape, attempt->amendment, attempt->search.fleet);
    attempt->search.shape = attempt->answer.shape.shape;
}

/* Whether more nodes to choose from could give the request more. */
static bool takes_all_it_can(const AmendShape *shape) {
    bool is_greedy = shape->shape->prefer_most;

    NG_FOREACH (leaf, shape->leaves, shape->leaf_count)
        is_greedy |= leaf->part->node_count == NODES_ALL || leaf->part->prefer_most;
    return is_greedy;
}

static bool fits_where_it_is(AmendSearch *attempt, const Mask *nearby) {
    if (attempt->search.shape->kept.count && !takes_all_it_can(&attempt->answer.shape)) {
        Mask *nodes = kept_nodes(attempt);

        add_best_others(attempt, nearby, nodes);
        if (fits_on(attempt, nodes) && keeps_all(attempt))
            return true;
    }
    while (fits_on(attempt, nearby)) {
        if (keeps_all(attempt))
            return true;
        if (!drop_goals(attempt->answer.shape.shape) && !raise_counts(attempt))
            break;
    }
    if (attempt->answer.verdict == VERDICT_FITS)
        attempt->answer.verdict = VERDICT_NO_FIT;
    return false;
}

/* If it keeps no node at all, it is placed as a new request would be. */
static void search_everywhere(AmendSearch *attempt) {
    start_again(attempt);
    if (!fits_on(attempt, attempt->open) || attempt->answer.kept_count)
        return;
    attempt->answer.shape = amend_shape(attempt->amendment);
    fits_on(attempt, attempt->open);
}

/*
 * Lists the nodes whose bookings a refusal should name: the kept nodes that lack room or, if none
 * does, the others that could join them.
 */
static void find_suspects(AmendSearch *attempt, const Mask *nearby) {
    const Fleet *fleet = attempt->search.fleet;
    Search search = attempt->search;
    LeastDemand least = least_demand(fleet, search.shape);
    IdList kept = {0}, full = {0}, booked = {0};

    search.allowed = nearby;
    const Mask *eligible = shaped_nodes_gather(&search)->masks;
    search.pretend_idle = true;
    const Mask *suitable = shaped_nodes_gather(&search)->masks;

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        MASK_FOREACH (at, suitable[block]) {
            int64 id = fleet_id(fleet, block * BLOCK_SLOTS + (Slot)at);
            IdList *list = mask_has(&eligible[block], at)               ? &booked
                           : id_list_find(&search.shape->kept, id) >= 0 ? &kept
                                                                        : &full;

            if (list->count < MAX_SUSPECTS &&
                (list != &booked || mask_has(&fleet_block(fleet, block)->booked, at)))
                id_list_add(list, id);
        }
    }
    attempt->answer.suspects = (Suspects){
        .blocked = kept.count   ? kept
                   : full.count ? full
                                : booked,
        .wanted = {.kind = least.exclusive || search.shape->part_count || !(kept.count + full.count)
                               ? CLAIM_EXCLUSIVE
                               : CLAIM_SHARE,
                   .amount = least.share,
                   .turnaround = search.turnarounds.longest}};
}

/*
 * Rows that stay as they are have their turnaround already, and need no room for the one that their
 * nodes have today. Returns those nodes, or NULL.
 */
static const Mask *unchanged_nodes(const AmendSearch *attempt) {
    const Amendment *amendment = attempt->amendment;
    Spans held = holdings_windows(amendment->holdings.items, amendment->holdings.count);

    if (amendment->moves || spans_without(attempt->windows, &held).count ||
        amendment->names[KEY_PER_NODE] || amendment->names[KEY_EXCLUSIVE])
        return NULL;
    return kept_nodes(attempt);
}

static void search_fleet(Search *search, void *state) {
    AmendSearch *attempt = state;
    const Spans *windows = attempt->windows;

    holdings_use_windows(search, windows, (Span){windows->items[0].start, INSTANT_MAX});
    attempt->search = *search;
    attempt->open = search->allowed;
    start_again(attempt);
    if (search->turnarounds.longest)
        attempt->search.turnarounds.exempt = unchanged_nodes(attempt);

    const Mask *nearby = neighbours(attempt);
    if (fits_where_it_is(attempt, nearby))
        return;
    if (attempt->amendment->has_begun)
        find_suspects(attempt, nearby);
    else
        search_everywhere(attempt);
}

/* The nodes that are leaving anyway are no part of the search, but count towards the caps. */
static Question question_for(const Amendment *amendment, Request request) {
    Question question = holdings_question(&amendment->rows, request);

    question.applicant.heeds = amendment->heeds;
    question.applicant.recurs = amendment->request.time.recurs;
    question.applicant.keeps_preemptible = !amendment->names[KEY_PREEMPTIBLE];
    question.choices.choices->shape.grace = amendment->request.shape.grace;
    question.choices.choices->shape.preempts = amendment->request.shape.preempts;
    if (amendment->preemption)
        preemption_attach(amendment->preemption, &question);
    NG_FOREACH (holding, amendment->holdings.items, amendment->holdings.count) {
        Allocation row = *holding->row;

        if (amendment->moves || amendment->names[KEY_PARTS] ||
            !amendment_is_leaving(amendment, holding))
            continue;
        NG_FOREACH (window, holding->windows.items, holding->windows.count) {
            row.during = *window;
            allocations_add(&question.applicant.staying, row);
        }
    }
    return question;
}

Question amend_question(const Amendment *amendment) {
    return question_for(amendment,
                        (Request){*amend_shape(amendment).shape, amendment->request.time});
}

/* The nodes that go before the end and serve no other part until then. They cannot come back. */
static IdList leaving_nodes(const Amendment *amendment) {
    IdList staying = {0}, leaving = {0};

    NG_FOREACH (holding, amendment->holdings.items, amendment->holdings.count)
        if (!amendment_is_leaving(amendment, holding))
            id_list_add(&staying, holding->row->node_id);
    id_list_sort(&staying);
    NG_FOREACH (holding, amendment->holdings.items, amendment->holdings.count)
        if (!amendment->moves && id_list_find(&staying, holding->row->node_id) < 0)
            id_list_add(&leaving, holding->row->node_id);
    return leaving;
}

AmendAnswer amend_search(const Amendment *amendment, const Spans *windows, const IdList *avoided) {
    AmendSearch attempt = {amendment, windows};
    Question question = question_for(amendment, amendment->request);

    question.scenario.closed = leaving_nodes(amendment);
    id_list_add_all(&question.scenario.closed, avoided);
    place_with_search(&question, 0, search_fleet, &attempt);
    return attempt.answer;
}
