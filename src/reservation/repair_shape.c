#include "reservation/repair_shape.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "request/request_stored.h"
#include "pg/json_value.h"

/* A value of `same` that kept nodes have settled. */
typedef struct Settled {
    const char *property;
    JsonbValue value;
    const struct Settled *outer;
} Settled;

/* An inner part that asks for lost shares. Pinned parts have none. */
typedef struct Vacancy {
    const Allocation *lost;
    const Settled *settled;
} Vacancy;

/* Holdings in a row. */
typedef struct Run {
    const Holding *first, *end;
} Run;

typedef struct Builder {
    RepairShape result;
    bool resplit, shares_nodes;
    const RequestPart *path[REQUEST_MAX_DEPTH + 1];
} Builder;

static const RequestPart bare_part = {.node_count = NODES_OPEN, .copies = 1};

/* Capacity doubles at each power of two. */
static RequestPart *add_part(RequestPart *outer, RequestPart inner) {
    if (!(outer->part_count & (outer->part_count - 1)))
        outer->parts =
            ng_realloc(outer->parts, sizeof(RequestPart) * Max(1, 2 * outer->part_count));
    outer->parts[outer->part_count] = inner;
    return &outer->parts[outer->part_count++];
}

static RequestPart leaf_of(int nodes, const Resources *share) {
    RequestPart leaf = {.node_count = NODES_AMONG,
                        .nodes = rangeset_of(nodes * QUANTITY_ONE),
                        .per_node = {true, share->count, NG_NEW(Demand, share->count)},
                        .copies = 1};

    for (int i = 0; i < share->count; i++)
        leaf.per_node.items[i] =
            (Demand){share->items[i].term, rangeset_of(share->items[i].amount)};
    return leaf;
}

static void take_whole(RequestPart *leaf) {
    leaf->per_node = (Demands){0};
    leaf->whole = leaf->exclusive = true;
}

static RequestPart *add_pinned(Builder *builder, RequestPart *outer, const Holding *kept, int count,
                               const Resources *share) {
    RequestPart leaf = leaf_of(count, share);

    leaf.hosts = NG_NEW(Hostlist, 1);
    *leaf.hosts = (Hostlist){count, NG_NEW(char *, count)};
    for (int i = 0; i < count; i++)
        leaf.hosts->names[i] = unconstify(char *, kept[i].row->node);
    builder->result.leaves = lappend(builder->result.leaves, NULL);
    return add_part(outer, leaf);
}

static bool selects(const RequestPart *part) {
    return part->match_count || part->filter_count || part->hosts || part->exclusive_groups.count;
}

static MatchRule settled_rule(const Settled *settled) {
    const JsonbValue *json = &settled->value;
    PropertyValue *value = NG_NEW(PropertyValue, 1);

    if (json->type == jbvString)
        *value = (PropertyValue){PROPERTY_STRING,
                                 .text = pnstrdup(json->val.string.val, json->val.string.len)};
    else if (json->type == jbvNumeric)
        *value = (PropertyValue){PROPERTY_NUMBER, .text = numeric_normalize(json->val.numeric)};
    else
        *value = (PropertyValue){PROPERTY_BOOLEAN, .text = json->val.boolean ? "true" : "false"};
    value->length = (int)strlen(value->text);
    return (MatchRule){settled->property, 1, value};
}

/* Rules about single nodes bind the new ones only, so they are wrapped round each vacancy. */
static void add_vacancy(Builder *builder, RequestPart *outer, int depth, RequestPart leaf,
                        Vacancy vacancy) {
    int capacity = 0;

    for (const Settled *settled = vacancy.settled; settled; settled = settled->outer)
        NG_PUSH(leaf.matches, leaf.match_count, capacity, settled_rule(settled));
    for (int i = 0; i <= depth; i++) {
        const RequestPart *part = builder->path[i];
        leaf.exclusive |= part->exclusive;
        leaf.rank = part->rank.compiled ? part->rank : leaf.rank;
        if (!selects(part))
            continue;
        outer = add_part(outer, bare_part);
        outer->match_count = part->match_count;
        outer->matches = part->matches;
        outer->filter_count = part->filter_count;
        outer->filters = part->filters;
        outer->hosts = part->hosts;
        outer->exclusive_groups = part->exclusive_groups;
    }
    add_part(outer, leaf);
    builder->result.leaves =
        lappend(builder->result.leaves, memcpy(palloc(sizeof(Vacancy)), &vacancy, sizeof(Vacancy)));
}

static bool has_demand(const Demands *demands, const char *term) {
    for (int i = 0; i < demands->count; i++)
        if (strcmp(demands->items[i].term, term) == 0)
            return true;
    return false;
}

/* What the lost shares add up to, under the part's own rules for dividing it. */
static RequestPart resplit_leaf(const RequestPart *part, const Holding *lost, int count) {
    RequestPart leaf = leaf_of(count, &(Resources){0});

    leaf.per_task = part->per_task;
    for (int i = 0; i < count; i++)
        leaf.tasks += lost[i].row->tasks;
    leaf.total.items = NG_NEW(Demand, part->total.count);
    for (int k = 0; k < part->total.count; k++) {
        const char *term = part->total.items[k].term;
        Quantity sum = 0;
        for (int i = 0; i < count; i++)
            sum += resources_amount(&lost[i].row->share, term);
        if (sum)
            leaf.total.items[leaf.total.count++] = (Demand){term, rangeset_of(sum)};
    }
    leaf.total.given = leaf.total.count > 0;

    leaf.per_node.items = NG_NEW(Demand, part->per_node.count);
    for (int k = 0; k < part->per_node.count; k++) {
        Demand demand = part->per_node.items[k];
        Quantity taken = resources_amount(&lost->row->share, demand.term);
        if (!has_demand(&leaf.total, demand.term) &&
            !resources_amount(&part->per_task, demand.term))
            demand.amounts = rangeset_of(taken);
        if (taken || has_demand(&leaf.total, demand.term))
            leaf.per_node.items[leaf.per_node.count++] = demand;
    }
    if (part->node_count == NODES_OPEN && (leaf.tasks || leaf.total.given))
        leaf.node_count = NODES_OPEN;
    return leaf;
}

/* The kept come first. Equal ones can be one inner part. */
static int compare_holdings(const void *left, const void *right, void *state) {
    const Holding *a = left, *b = right;
    const bool *by_share = state; /* for the kept, and for the lost */

    if (a->lost != b->lost || !by_share[a->lost])
        return a->lost - b->lost;
    int order = resources_compare(&b->row->share, &a->row->share);
    return order ? order : b->row->tasks - a->row->tasks;
}

static void fill_leaf(Builder *builder, RequestPart *copy, int depth, Run run,
                      const Settled *settled) {
    const RequestPart *part = builder->path[depth];
    bool divisible = part->tasks || part->total.given, resplit = divisible && builder->resplit;
    bool by_share[] = {builder->shares_nodes && !part->whole, !resplit && !part->whole};
    size_t count = (size_t)(run.end - run.first);
    Holding *sorted = memcpy(ng_alloc(count * sizeof(Holding)), run.first, count * sizeof(Holding));

    qsort_arg(sorted, count, sizeof(Holding), compare_holdings, by_share);
    for (const Holding *first = sorted, *end = sorted; first < sorted + count; first = end) {
        while (end < sorted + count && compare_holdings(first, end, by_share) == 0)
            end++;
        int alike = (int)(end - first);
        const Resources *share = by_share[first->lost] ? &first->row->share : &(Resources){0};

        if (!first->lost) {
            RequestPart *pinned = add_pinned(builder, copy, first, alike, share);
            if (part->whole && builder->shares_nodes)
                take_whole(pinned);
            continue;
        }
        RequestPart leaf = resplit ? resplit_leaf(part, first, alike) : leaf_of(alike, share);
        if (part->whole)
            take_whole(&leaf);
        builder->result.can_resplit |= divisible;
        add_vacancy(builder, copy, depth, leaf, (Vacancy){first->row, settled});
    }
}

static const Holding *find_holding(Run run, bool lost) {
    for (const Holding *holding = run.first; holding < run.end; holding++)
        if (holding->lost == lost)
            return holding;
    return NULL;
}

static bool is_settled(const Settled *settled, const char *property) {
    while (settled && strcmp(settled->property, property) != 0)
        settled = settled->outer;
    return settled != NULL;
}

/* Leaves to the search those properties of `same` that no kept node has settled. */
static const Settled *settle(RequestPart *copy, const TermList *same, Run run,
                             const Settled *settled) {
    const Holding *kept = find_holding(run, false);
    Jsonb *key = kept ? kept->row->group_key : NULL;

    copy->same.names = NG_NEW(const char *, same->count);
    for (int i = 0; i < same->count; i++) {
        const char *name = same->names[i];
        if (is_settled(settled, name))
            continue;
        const JsonbValue *value =
            key && JB_ROOT_IS_OBJECT(key)
                ? getKeyJsonValueFromContainer(&key->root, name, (int)strlen(name), NULL)
                : NULL;
        if (value && IsAJsonbScalar(value) && value->type != jbvNull) {
            Settled *more = palloc(sizeof(Settled));
            *more = (Settled){name, *value, settled};
            settled = more;
        } else {
            copy->same.names[copy->same.count++] = name;
        }
    }
    return settled;
}

static void fill_copy(Builder *builder, RequestPart *copy, int depth, int first_leaf, Run run,
                      const Settled *settled);

/* Intact copies need only take up their nodes, so one part can stand for all of them. */
static void fill_parts(Builder *builder, RequestPart *copy, int depth, int leaf, Run run,
                       const Settled *settled) {
    const RequestPart *part = builder->path[depth];
    Holding *intact = NG_NEW(Holding, run.end - run.first);
    Run own = {run.first, run.first};
    int intact_count = 0;

    NG_FOREACH (inner, part->parts, part->part_count) {
        int leaves = request_leaf_count(inner);
        for (int i = 0; i < inner->copies; i++, leaf += leaves) {
            for (own.first = own.end; own.end < run.end && own.end->row->part < leaf + leaves;)
                own.end++;
            builder->path[depth + 1] = inner;
            if (find_holding(own, true) || (builder->shares_nodes && own.first < own.end))
                fill_copy(builder, add_part(copy, bare_part), depth + 1, leaf, own, settled);
            else
                while (own.first < own.end)
                    intact[intact_count++] = *own.first++;
        }
    }
    if (intact_count)
        add_pinned(builder, copy, intact, intact_count, &(Resources){0});
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void fill_copy(Builder *builder, RequestPart *copy, int depth, int first_leaf, Run run,
                      const Settled *settled) {
    const RequestPart *part = builder->path[depth];

    CHECK_FOR_INTERRUPTS();
    copy->share_nodes = part->share_nodes;
    if (find_holding(run, true)) {
        settled = settle(copy, &part->same, run, settled);
        copy->fit = part->fit;
        copy->max_per = part->max_per;
        copy->max_groups = part->max_groups;
        copy->compact = part->compact;
        copy->balance = part->balance;
        copy->apart = part->apart;
    }
    if (part->part_count)
        fill_parts(builder, copy, depth, first_leaf, run, settled);
    else
        fill_leaf(builder, copy, depth, run, settled);
}

static bool shares_nodes(const RequestPart *part) {
    bool shares = part->share_nodes;

    for (int i = 0; i < part->part_count && !shares; i++)
        shares = shares_nodes(&part->parts[i]);
    return shares;
}

RepairShape repair_shape(const RequestPart *request, const Holding *holdings, int count,
                         bool resplit) {
    Builder builder = {{bare_part}, resplit, shares_nodes(request), {request}};

    fill_copy(&builder, &builder.result.shape, 0, 1, (Run){holdings, holdings + count}, NULL);
    return builder.result;
}

static Jsonb *full_key(const Settled *settled, Jsonb *chosen) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (; settled; settled = settled->outer) {
        JsonbValue name = json_string(settled->property);
        JsonbValue value = settled->value;
        pushJsonbValue(&state, WJB_KEY, &name);
        pushJsonbValue(&state, WJB_VALUE, &value);
    }
    Jsonb *known = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
    return DatumGetJsonbP(
        DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(known), JsonbPGetDatum(chosen)));
}

bool repair_shape_row(const RepairShape *repair, const PlacedNode *node, Allocation *row) {
    const Vacancy *vacancy = list_nth(repair->leaves, node->part - 1);

    if (!vacancy)
        return false;
    *row = (Allocation){.reservation = vacancy->lost->reservation,
                        .node_id = node->id,
                        .node = node->name,
                        .share = node->share,
                        .exclusive = node->exclusive,
                        .exclusive_groups = node->exclusive_groups,
                        .part = vacancy->lost->part,
                        .tasks = node->tasks ? node->tasks : vacancy->lost->tasks,
                        .group_key = full_key(vacancy->settled, node->group_key)};
    return true;
}
