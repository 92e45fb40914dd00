/*
 * A node's own allocations say what it held, whatever has become of it. Only the claims of held
 * groups depend on what the node was. Where they could differ from today's, they are gathered from
 * the nodes' states first, and take the place of those that today's properties give.
 */
#include "history/past_claims.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "tables/turnarounds.h"
#include "history/node_states.h"

typedef struct GroupClaim {
    int64 node_id;
    const char *name;
    Claim claim;
} GroupClaim;

typedef struct PastClaims {
    Span range;
    MemoryContext context;
    bool replaces_groups;
    size_t count, capacity;
    GroupClaim *items; /* In the order of their nodes. */
    IdList nodes;      /* The distinct nodes of the items. */
    IdList firsts;     /* Where the items of each node begin, or -1 once it has been visited. */
    ClaimedNodeVisitor visit;
    void *state;
} PastClaims;

/* The query keeps the user's search_path, as row security may need it, and so qualifies all. */
static bool is_any_group_held(Instant since) {
    SqlQuery query = {"SELECT FROM ONLY nodegroup.allocations WHERE exclusive_groups IS NOT NULL"
                      " AND " HELD_AFTER_SQL("$1") " LIMIT 1",
                      {TIMESTAMPTZOID}};

    return query_run_once(query, (QueryRun){.values = (Datum[]){TimestampTzGetDatum(since)},
                                            .read_only = true})
        .count;
}

/* A claim is cut where the node's state begins or ends within the range. */
static void gather_group_claims(const NodeState *node, void *state) {
    PastClaims *past = state;
    MemoryContext caller = MemoryContextSwitchTo(past->context);
    Span lasts = {node->during.start == past->range.start ? INSTANT_MIN : node->during.start,
                  node->during.end == past->range.end ? INSTANT_MAX : node->during.end};

    NG_FOREACH (claim, node->holder.claims.items, node->holder.claims.count) {
        Span within = span_overlap(claim_held_span(claim), node->during);

        if (claim->kind != CLAIM_GROUP || span_is_empty(within))
            continue;
        NG_PUSH(past->items, past->count, past->capacity,
                ((GroupClaim){node->node_id, pstrdup(node->name), *claim}));

        Claim *kept = &past->items[past->count - 1].claim;
        turnaround_cut(&kept->during, &kept->turnaround, lasts);
    }
    MemoryContextSwitchTo(caller);
}

static int compare_group_claims(const void *left, const void *right) {
    const GroupClaim *a = left, *b = right;

    return a->node_id != b->node_id ? NG_COMPARE(a->node_id, b->node_id)
                                    : NG_COMPARE(a->claim.during.end, b->claim.during.end);
}

static void gather(PastClaims *past) {
    node_states_visit_held(past->range, gather_group_claims, past);
    ng_sort(past->items, past->count, sizeof(GroupClaim), compare_group_claims);
    for (size_t i = 0; i < past->count; i++) {
        if (i && past->items[i].node_id == past->items[i - 1].node_id)
            continue;
        id_list_add(&past->nodes, past->items[i].node_id);
        id_list_add(&past->firsts, (int64)i);
    }
}

static void visit_as_it_was(const ClaimedNode *today, void *state) {
    PastClaims *past = state;
    ClaimedNode node = *today;
    ptrdiff_t at = id_list_find(&past->nodes, node.id);

    if (past->replaces_groups) {
        node.holder.claims = (Claims){0};
        NG_FOREACH (claim, today->holder.claims.items, today->holder.claims.count)
            if (claim->kind != CLAIM_GROUP)
                claims_add(&node.holder.claims, *claim);
    }
    if (at >= 0) {
        const GroupClaim *item = &past->items[past->firsts.items[at]];

        for (; item < past->items + past->count && item->node_id == node.id; item++)
            claims_add(&node.holder.claims, item->claim);
        node.name = node.name ? node.name : item[-1].name;
        past->firsts.items[at] = -1;
    }
    if (!node.name && node.allocations.count)
        node.name = node.allocations.items[0].node;
    if (node.holder.claims.count)
        past->visit(&node, past->state);
}

void past_claims_visit(Span range, const IdList *wanted, ClaimedNodeVisitor visit, void *state) {
    PastClaims past = {
        .range = range, .context = CurrentMemoryContext, .visit = visit, .state = state};
    ClaimReader reader;

    claim_reader_open(&reader, GetActiveSnapshot(), range);
    past.replaces_groups = range.start < clock_now() && node_states_differ_since(range.start) &&
                           is_any_group_held(range.start);
    if (past.replaces_groups)
        gather(&past);
    claimed_nodes_visit_wanted(range, wanted, visit_as_it_was, &past);

    /* The reader passes row security by, so only the node's own row is taken from it. */
    for (size_t i = 0; i < past.nodes.count; i++) {
        if (past.firsts.items[i] < 0)
            continue;
        ClaimedNode node = claim_reader_node(&reader, past.nodes.items[i]);
        node.allocations = (Allocations){0};
        node.holder.claims = (Claims){0};
        visit_as_it_was(&node, &past);
    }
    claim_reader_close(&reader);
}
