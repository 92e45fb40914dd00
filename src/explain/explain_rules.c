/* How many nodes each rule leaves, for the request and then for each of its parts. */
#include "explain/explain_report.h"

#include <math.h>

#include "placement/eligibility/eligibility.h"
#include "placement/search/forced_terms.h"
#include "placement/eligibility/formula_columns.h"
#include "placement/search/least_demand.h"
#include "tables/nodes/vocabulary.h"

#define MAX_PARTS_SHOWN 16
#define MAX_VALUES_SHOWN 5

typedef struct NodeCounting {
    Explanation *explanation;
    const Search *search;
    Search idle;
    uint32_t blocks;
    int parts_shown;
    const RequestPart *path[REQUEST_MAX_DEPTH + 1];
    Mask *suitable, *eligible; /* Nodes that some part could use if idle, and as things are. */
} NodeCounting;

/* The nodes that one part's rules have left so far. */
typedef struct Funnel {
    NodeCounting *counting;
    const char *part; /* Its path, or NULL for the request itself. */
    Mask *left;
    int64 count, needed;
} Funnel;

static ExplainRow *add_row(Funnel *funnel, const char *step, int64 count, const char *detail) {
    Explanation *explanation = funnel->counting->explanation;

    funnel->count = Min(funnel->count, count);
    ExplainRow *row = explain_row(step, funnel->count,
                                  funnel->part ? psprintf("%s: %s", funnel->part, detail) : detail);
    explain_put_text(row, "part", funnel->part);
    explain_put_number(row, "needed", funnel->needed);
    explanation->rules = lappend(explanation->rules, row);
    if (!explanation->shortage && funnel->count < funnel->needed)
        explanation->shortage =
            explain_row("cause", row->nodes,
                        psprintf("%s, but at least %lld %s needed", row->detail,
                                 (long long)funnel->needed, funnel->needed == 1 ? "is" : "are"));
    return row;
}

/* Adds a row that counts the nodes left. `one` and `many` are its verb's singular and plural. */
static ExplainRow *add_left(Funnel *funnel, const char *step, const char *one, const char *many,
                            const char *rest) {
    int64 count = 0;

    for (uint32_t block = 0; block < funnel->counting->blocks; block++)
        count += mask_count(funnel->left[block]);
    return add_row(
        funnel, step, count,
        psprintf("%s %s %s", explain_count(count, "node"), count == 1 ? one : many, rest));
}

/* To explain the impossible, bookings and drained nodes are left out of account. */
static const Search *counted_search(const NodeCounting *counting) {
    return counting->explanation->impossible ? &counting->idle : counting->search;
}

static void sift(Funnel *funnel, const NodeRules *rules) {
    Eligibility *eligibility = eligibility_create(counted_search(funnel->counting), rules);

    for (uint32_t block = 0; block < funnel->counting->blocks; block++)
        if (mask_any(funnel->left[block]))
            funnel->left[block] =
                mask_and(funnel->left[block], *eligibility_block(eligibility, block));
}

static void sift_by_filter(Funnel *funnel, const RequestFormula *filter) {
    FormulaBinding *binding = formula_columns_bind_filter(counted_search(funnel->counting), filter);

    for (uint32_t block = 0; block < funnel->counting->blocks; block++)
        formula_columns_filter(binding, block, &funnel->left[block]);
}

static const char *match_wording(const MatchRule *rule) {
    NgText text = {0};

    ng_text_printf(&text, "%s =", rule->property);
    for (int i = 0; i < Min(rule->count, MAX_VALUES_SHOWN); i++) {
        const PropertyValue *value = &rule->values[i];
        const char *quote = value->kind == PROPERTY_STRING ? "\"" : "";
        ng_text_printf(&text, "%s %s%s%s", i ? " or" : "", quote,
                       ng_excerpt(value->text, (size_t)value->length), quote);
    }
    if (rule->count > MAX_VALUES_SHOWN)
        ng_text_printf(&text, " or %s", explain_count(rule->count - MAX_VALUES_SHOWN, "other"));
    return text.data;
}

/* Returns a clause that names the listed hosts which are drained, or an empty string. */
static const char *drained_among(const NodeCounting *counting, const Hostlist *hosts) {
    const Search *search = counted_search(counting);
    Eligibility *available = eligibility_create(search, &(NodeRules){.timeless = true});
    Hostlist drained = {0, NG_NEW(char *, hosts->count)};
    bool is_one = true;
    NgText folded = {0};

    for (int i = 0; i < hosts->count; i++) {
        Slot slot = fleet_find_name(search->fleet, hosts->names[i]);

        ng_check_interrupts_at((size_t)i);
        if (slot == NO_SLOT || eligibility_has(available, slot))
            continue;
        drained.names[drained.count++] = hosts->names[i];
        is_one &= strcmp(drained.names[0], hosts->names[i]) == 0;
    }
    if (!drained.count)
        return "";
    hostlist_fold(&folded, &drained);
    return psprintf(" (%s %s drained)", explain_excerpt(folded.data), is_one ? "is" : "are");
}

/* Applies one item of a rule that each node must meet, and adds its row. */
static void add_selection(Funnel *funnel, const RequestRule *rule, const RequestPart *part,
                          int index) {
    const void *item = rule_item(rule, part, index);
    const char *name = explain_item_name(rule, part, index);
    const char *what = rule->kind == RULE_MATCHES ? match_wording(item)
                       : rule->kind == RULE_HOSTS ? drained_among(funnel->counting, part->hosts)
                       : name                     ? explain_excerpt(name)
                                                  : "";
    RequestPart only = {0};

    rule_store(rule, &only, item, 1);
    if (rule->kind == RULE_FILTERS)
        sift_by_filter(funnel, item);
    else
        sift(funnel, &(NodeRules){.part_count = 1,
                                  .parts = &(const RequestPart *){&only},
                                  .timeless = true,
                                  .ignores_forced = true});
    explain_put_item_name(add_left(funnel, rule->name, rule->verb[0], rule->verb[1],
                                   psprintf("%s%s", rule->phrase, what)),
                          rule, name);
}

static void add_name(TermList *list, const char *name) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    list->names = ng_realloc((void *)list->names, sizeof(char *) * (list->count + 1));
    list->names[list->count++] = name;
}

/* Adds the properties that the part groups, limits or spreads on. */
static void add_required(TermList *list, const RequestPart *part) {
    RULES_IN_ORDER (rule, explain_order)
        for (int i = 0; rule_requires_property(rule) && i < rule_count(rule, part); i++)
            add_name(list, rule_term(rule, part, i));
}

static void add_properties(Funnel *funnel, const RequestPart *part) {
    TermList required = {0};

    add_required(&required, part);
    for (int i = 0; i < required.count; i++) {
        const char *name = required.names[i];
        sift(funnel, &(NodeRules){.required = &(TermList){1, &name}, .timeless = true});
        explain_put_text(
            add_left(funnel, "property", "has", "have", psprintf("a value for %s", name)), "term",
            name);
    }
}

/* A forced term gets a row only if it rules out some of the nodes that are left. */
static void add_forced(Funnel *funnel, const NodeRules *rules) {
    const Search *search = funnel->counting->search;
    TermList unasked =
        forced_terms_unasked(search->fleet, &search->forced, rules->parts, rules->part_count);

    NG_FOREACH (name, unasked.names, unasked.count) {
        Ref term = fleet_find_term(search->fleet, *name);
        bool rules_out = false;

        for (uint32_t block = 0; block < funnel->counting->blocks; block++) {
            Mask left = forced_terms_exclude(search->fleet, term, block, funnel->left[block]);
            rules_out |= mask_any(mask_without(funnel->left[block], left));
            funnel->left[block] = left;
        }
        if (rules_out)
            explain_put_text(
                add_left(funnel, "forced", "remains", "remain",
                         psprintf("without those kept for requests that name %s", *name)),
                "term", *name);
    }
}

static const char *when(const NodeCounting *counting) {
    const Windows *windows = &counting->search->windows;
    const char *start = windows->spans[0].start == counting->search->now
                            ? "now"
                            : explain_time(windows->spans[0].start);

    if (!explain_request(counting->explanation)->time.has_duration)
        return windows->spans[0].start == counting->search->now ? start : psprintf("at %s", start);
    if (windows->count > 1)
        return psprintf("in all %d occurrences from %s", windows->count, start);
    if (windows->spans[0].end == INSTANT_MAX)
        return psprintf("from %s on", start);
    return psprintf("from %s to %s", start, explain_time(windows->spans[0].end));
}

/* Adds a row for the key `devices`. Returns a clause that counts the devices that are drained. */
static const char *add_devices(Funnel *funnel, const NodeRules *rules) {
    const Search *search = funnel->counting->search;
    DeviceNeeds needs =
        device_needs_of(search, &(Room){search->fleet}, rules->parts, rules->part_count);
    int64 drained = 0;

    NG_FOREACH (need, needs.items, needs.count) {
        bool is_ruled = device_rule_width(&need->rule) > 0;

        for (uint32_t block = 0; block < funnel->counting->blocks; block++) {
            funnel->left[block] =
                device_needs_keep_met(&(DeviceNeeds){1, need}, block, funnel->left[block]);
            MASK_FOREACH (at, funnel->left[block]) {
                const DeviceList *list = device_need_list(need, block * BLOCK_SLOTS + (Slot)at);
                drained += list && !need->leaf->whole ? device_set_count(&list->unavailable) : 0;
            }
        }
        if (is_ruled)
            explain_put_text(add_left(funnel, "devices", "has", "have",
                                      psprintf("enough %s that meet \"devices\"", need->name)),
                             "term", need->name);
    }
    return drained ? psprintf(" (%s %s not available)", explain_count(drained, "device"),
                              drained == 1 ? "is" : "are")
                   : "";
}

static void add_room(Funnel *funnel, const NodeRules *rules) {
    const char *share = vocabulary_print(rules->share);

    if (rules->share->count) {
        sift(funnel, &(NodeRules){.share = rules->share, .timeless = true});
        explain_put_text(
            add_left(funnel, "capacity", "is", "are", psprintf("large enough for %s", share)),
            "share", share);
    }

    const char *drained = add_devices(funnel, rules);
    if (funnel->counting->explanation->impossible)
        return;
    sift(funnel, rules);
    if (rules->share->count)
        add_left(funnel, "free", "has", "have",
                 psprintf("%s free %s%s", share, when(funnel->counting), drained));
    else
        add_left(funnel, "free", "is", "are", psprintf("free %s", when(funnel->counting)));
}

static int descending(const void *a, const void *b) {
    return NG_COMPARE(*(const uint32_t *)b, *(const uint32_t *)a);
}

/* The most nodes that lie on so many values of the property, with so many on each. */
static int64 most_within(const Funnel *funnel, const char *property, uint32_t values,
                         uint32_t per_value) {
    Partition groups =
        explain_partition(funnel->counting->search->fleet, &(TermList){1, &property}, funnel->left);
    uint32_t *sizes = NG_NEW(uint32_t, groups.keys.count);
    int64 most = 0;

    for (uint32_t i = 0; i < groups.keys.count; i++)
        sizes[i] = Min(groups.starts[i + 1] - groups.starts[i], per_value);
    qsort(sizes, groups.keys.count, sizeof(uint32_t), descending);
    for (uint32_t i = 0; i < Min(groups.keys.count, values); i++)
        most += sizes[i];
    return Min(most, funnel->count);
}

static void add_limit(Funnel *funnel, const RequestRule *rule, const PropertyLimit *item) {
    bool per_value = rule->effect == EFFECT_MAX_PER;
    uint32_t limit = (uint32_t)item->limit;
    int64 most = most_within(funnel, item->property, per_value ? UINT32_MAX : limit,
                             per_value ? limit : UINT32_MAX);
    const char *bound = per_value ? psprintf("with at most %u per", limit)
                                  : psprintf("within %s of", explain_count(limit, "value"));
    const char *detail =
        psprintf("%s can be taken %s %s", explain_count(most, "node"), bound, item->property);

    explain_put_item_name(add_row(funnel, rule->name, most, detail), rule, item->property);
}

static void add_spread(Funnel *funnel, const RequestPart *part) {
    RULES_IN_ORDER (rule, explain_order)
        for (int i = 0; rule->kind == RULE_LIMITS && i < rule_count(rule, part); i++)
            add_limit(funnel, rule, rule_item(rule, part, i));
    if (!part->same.count)
        return;

    int64 largest =
        explain_largest_group(funnel->counting->search->fleet, &part->same, funnel->left);
    ExplainRow *row = add_row(funnel, "same", largest,
                              psprintf("the largest group with the same %s has %s%s",
                                       explain_names(&part->same), explain_count(largest, "node"),
                                       funnel->counting->explanation->impossible ? "" : " free"));
    explain_put_number(row, "largest", largest);
}

static void add_eligible(Mask *nodes, const Search *search, const NodeRules *rules) {
    Eligibility *eligibility = eligibility_create(search, rules);
    const Mask *eligible = eligibility_all(eligibility);

    for (uint32_t block = 0; block < fleet_block_count(search->fleet); block++)
        nodes[block] = mask_or(nodes[block], eligible[block]);
    ng_free(eligibility->masks);
}

/* `funnel` is NULL for a part that gets no rows. */
static void visit_leaf(NodeCounting *counting, int depth, Funnel *funnel) {
    const RequestPart *part = counting->path[depth];
    Resources share = least_demand(counting->search->fleet, part).share;
    TermList required = {0};
    NodeRules rules = {depth + 1, counting->path, &share, &required};

    for (int i = 0; i <= depth; i++)
        add_required(&required, counting->path[i]);
    if (funnel) {
        add_forced(funnel, &rules);
        add_room(funnel, &rules);
    }
    add_eligible(counting->suitable, &counting->idle, &rules);
    add_eligible(counting->eligible, counted_search(counting), &rules);
}

/* Returns 1 where no number of nodes would do, so that the rows about amounts give the cause. */
static int64 least_nodes(const NodeCounting *counting, const RequestPart *part) {
    Quantity count = least_demand(counting->search->fleet, part).node_count;
    return count > PG_INT32_MAX ? 1 : (int64)count;
}

static void visit(NodeCounting *counting, int depth, Funnel *funnel);

static void visit_parts(NodeCounting *counting, int depth, Funnel *funnel) {
    const RequestPart *part = counting->path[depth];
    size_t size = counting->blocks * sizeof(Mask);
    Mask *any = NG_NEW(Mask, counting->blocks);

    for (int i = 0; i < part->part_count; i++) {
        counting->path[depth + 1] = &part->parts[i];
        if (!funnel || counting->parts_shown++ >= MAX_PARTS_SHOWN) {
            visit(counting, depth + 1, NULL);
            if (funnel)
                memcpy(any, funnel->left, size);
            continue;
        }
        Funnel inner = {counting, explain_part_path(funnel->part, i),
                        memcpy(ng_alloc(size), funnel->left, size), funnel->count,
                        least_nodes(counting, &part->parts[i])};
        visit(counting, depth + 1, &inner);
        for (uint32_t block = 0; block < counting->blocks; block++)
            any[block] = mask_or(any[block], inner.left[block]);
    }
    if (funnel) {
        funnel->left = any;
        add_left(funnel, "parts", "suits", "suit", "at least one part");
    }
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static void visit(NodeCounting *counting, int depth, Funnel *funnel) {
    const RequestPart *part = counting->path[depth];

    ng_check_interrupts();
    if (funnel) {
        RULES_IN_ORDER (rule, explain_order)
            for (int i = 0; rule->phrase && i < rule_count(rule, part); i++)
                add_selection(funnel, rule, part, i);
        add_properties(funnel, part);
    }
    if (part->part_count)
        visit_parts(counting, depth, funnel);
    else
        visit_leaf(counting, depth, funnel);
    if (funnel)
        add_spread(funnel, part);
}

static void count_on_fleet(Search *search, void *state) {
    Explanation *explanation = state;
    uint32_t blocks = fleet_block_count(search->fleet);

    explanation->rules = explanation->groups = NIL;
    explanation->shortage = NULL;
    explanation->suspects = (Suspects){0};
    if (explanation->windows.count)
        search->windows = explanation->windows;
    explanation->windows = search->windows;

    NodeCounting counting = {explanation,
                             search,
                             *search,
                             blocks,
                             .path = {search->shape},
                             .suitable = NG_NEW(Mask, blocks),
                             .eligible = NG_NEW(Mask, blocks)};
    Funnel funnel = {&counting, NULL, NG_NEW(Mask, blocks), PG_INT64_MAX,
                     least_nodes(&counting, search->shape)};

    counting.idle.pretend_idle = true;
    counting.idle.allowed = NULL;
    for (uint32_t block = 0; block < blocks; block++)
        funnel.left[block] = fleet_block(search->fleet, block)->live;
    add_left(&funnel, "nodes", "is", "are", "registered");
    if (!explanation->impossible) {
        sift(&funnel, &(NodeRules){.timeless = true});
        add_left(&funnel, "available", "is", "are", "available");
    }
    visit(&counting, 0, &funnel);
    explanation->needed = funnel.needed;
    explanation->most = funnel.count;
    if (!explanation->fits)
        explain_nearest_groups(explanation, search, counting.suitable, counting.eligible);
}

void explain_count_nodes(Explanation *explanation) {
    place_with_search(explanation->question, explanation->choice, count_on_fleet, explanation);
}
