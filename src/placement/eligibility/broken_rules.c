/*
 * The rules are tested in three passes: those on single nodes, then `same`, then the limits. A node
 * that is to be replaced anyway is the first to be blamed for a limit, which keeps the set small.
 */
#include "placement/eligibility/broken_rules.h"

#include <math.h>

#include "core/model/request_rules.h"
#include "pg/json_value.h"
#include "placement/eligibility/device_need.h"
#include "placement/search/fleet_terms.h"
#include "placement/eligibility/formula_columns.h"
#include "placement/search/property_test.h"
#include "request/request_stored.h"

/* A held node that the fleet has. */
typedef struct HeldMember {
    const HeldNode *held;
    Slot slot;
    int copy;               /* The inner copy that it is in, of the part that is being tested. */
    bool breaks[KEY_COUNT]; /* Which causes have been reported. */
} HeldMember;

/* The members of one copy of a part, which lie in a row. */
typedef struct CopyMembers {
    HeldMember *items;
    int count;
} CopyMembers;

/* One item of a rule on single nodes, made ready once for all copies of its part. */
typedef struct PreparedRule {
    PropertyTest match;
    FormulaBinding *filter;
    KeyTable listed;  /* The slots of the listed hosts. */
    int vacant_names; /* How many listed names no node has. */
} PreparedRule;

typedef struct PlacementCheck {
    Search idle;
    KeyTable leaving; /* The slots of the nodes that are drained or have been reported. */
    KeyTable prepared_items;
    List *prepared;
    BrokenRuleReport report;
    void *state;
} PlacementCheck;

typedef enum CheckPass {
    PASS_NODES,
    PASS_GROUPS,
    PASS_LIMITS,
} CheckPass;

static void blame(PlacementCheck *check, HeldMember *member, const RequestRule *rule) {
    if (!member->breaks[rule_key(rule)])
        check->report(check->state, member->held, rule->cause);
    member->breaks[rule_key(rule)] = true;
    key_table_add(&check->leaving, &member->slot);
}

static bool stays(const PlacementCheck *check, const HeldMember *member) {
    return key_table_find(&check->leaving, &member->slot) == NO_KEY;
}

static void list_hosts(const Fleet *fleet, const Hostlist *hosts, PreparedRule *prepared) {
    for (int i = 0; i < hosts->count; i++) {
        Slot slot = fleet_find_name(fleet, hosts->names[i]);
        if (slot == NO_SLOT)
            prepared->vacant_names++;
        else
            key_table_add(&prepared->listed, &slot);
        ng_check_interrupts();
    }
}

static PreparedRule *prepare(PlacementCheck *check, const RequestRule *rule, const void *item) {
    const Fleet *fleet = check->idle.fleet;
    int number = (int)key_table_add(&check->prepared_items, (Ref[]){KEY_WORDS((uintptr_t)item)});

    if (number < list_length(check->prepared))
        return list_nth(check->prepared, number);

    PreparedRule *prepared = NG_NEW(PreparedRule, 1);
    prepared->listed.width = 1;
    if (rule->kind == RULE_MATCHES) {
        prepared->match = property_test_create(fleet, ((const MatchRule *)item)->property, item);
    } else if (rule->kind == RULE_FILTERS) {
        RequestFormula lasting = fleet_terms_under_any_use(fleet, item);
        prepared->filter = formula_columns_bind(&check->idle, &lasting);
    } else {
        Assert(rule->kind == RULE_HOSTS);
        list_hosts(fleet, *(Hostlist *const *)item, prepared);
    }
    check->prepared = lappend(check->prepared, prepared);
    return prepared;
}

/* No table keeps a node's former name. It may have been any listed one that no node has now. */
static bool is_listed(PreparedRule *hosts, const HeldMember *member) {
    if (key_table_find(&hosts->listed, &member->slot) != NO_KEY)
        return true;
    if (!member->held->is_running || hosts->vacant_names == 0)
        return false;
    hosts->vacant_names--;
    key_table_add(&hosts->listed, &member->slot);
    return true;
}

/* A device that is gone breaks no rule, since its claim is in conflict anyway. */
static bool has_allowed_devices(const PlacementCheck *check, const char *term,
                                const HeldMember *member) {
    const RequestPart *path[REQUEST_MAX_DEPTH + 1];
    int depth = request_leaf_path(check->idle.shape, member->held->part, path);
    DeviceNeeds needs = device_needs_of(&check->idle, &(Room){check->idle.fleet}, path, depth);
    DeviceNeed *need = device_needs_find(&needs, term);
    const DeviceList *list = need ? device_need_list(need, member->slot) : NULL;
    DeviceShares held = device_shares_of(&member->held->devices, term);
    DeviceSet taken = {0};

    if (!list || !held.count)
        return !need || device_need_is_met(need, member->slot);
    NG_FOREACH (share, held.items, held.count)
        if (device_list_find(list, share->device) >= 0)
            device_set_add(&taken, device_list_find(list, share->device));

    DeviceGroups groups = device_need_groups(need, member->slot);
    return device_groups_cover(&groups, &taken);
}

static void check_each(PlacementCheck *check, const RequestRule *rule, const void *item,
                       CopyMembers members) {
    PreparedRule *prepared = rule->kind == RULE_DEVICES ? NULL : prepare(check, rule, item);

    NG_FOREACH (member, members.items, members.count) {
        Slot slot = member->slot;
        bool passes;

        if (!prepared)
            passes = has_allowed_devices(check, ((const DeviceRule *)item)->term, member);
        else if (rule->kind == RULE_MATCHES)
            passes = property_test_node(check->idle.fleet, &prepared->match, slot);
        else if (rule->kind == RULE_FILTERS)
            passes = fabs(formula_evaluate_one(prepared->filter, slot / BLOCK_SLOTS,
                                               slot % BLOCK_SLOTS)) > 0;
        else
            passes = is_listed(prepared, member);
        if (!passes)
            blame(check, member, rule);
    }
}

/* How well one value of a property is supported, within one inner copy or in all of them. */
typedef struct ValueSupport {
    Ref value;
    int copy;
    int nodes, staying; /* Distinct nodes, and those of them that are not leaving anyway. */
    bool is_stored;     /* A node was chosen for this value. */
} ValueSupport;

/* One property of one copy's members. */
typedef struct ValueTally {
    const Fleet *fleet;
    Ref term;
    int count;
    ValueSupport *values;
} ValueTally;

static Codes values_of(const ValueTally *tally, const HeldMember *member) {
    return fleet_values(tally->fleet, tally->term, member->slot);
}

static bool is_stored(const Fleet *fleet, const HeldMember *member, const char *property,
                      Ref value) {
    Jsonb *key = member->held->group_key;
    const JsonbValue *json = key ? json_find(&key->root, property) : NULL;
    PropertyValue stored;

    return json && json_property_value(json, &stored) && fleet_find_value(fleet, &stored) == value;
}

/* Nodes that have already left their group do not count for `same`. */
static ValueTally take_tally(const PlacementCheck *check, const RequestRule *rule,
                             const char *property, CopyMembers members) {
    const Fleet *fleet = check->idle.fleet;
    int capacity = 1;
    ValueTally tally = {.fleet = fleet,
                        .term = fleet_find_term(fleet, property),
                        .values = NG_NEW(ValueSupport, capacity)};
    KeyTable numbers = {.width = 2}, counted = {.width = 2};

    NG_FOREACH (member, members.items, members.count) {
        Codes values = values_of(&tally, member);
        int copy = rule->effect == EFFECT_APART ? member->copy : 0;
        uint32_t seen = counted.count;

        if ((rule->effect == EFFECT_SAME && member->breaks[rule_key(rule)]) ||
            key_table_add(&counted, (Ref[]){member->slot, (Ref)copy}) < seen)
            continue;
        NG_FOREACH (value, values.items, values.count) {
            int number = (int)key_table_add(&numbers, (Ref[]){*value, (Ref)copy});
            if (number == tally.count)
                NG_PUSH(tally.values, tally.count, capacity,
                        (ValueSupport){.value = *value, .copy = copy});

            ValueSupport *support = &tally.values[number];
            support->nodes++;
            support->staying += stays(check, member);
            support->is_stored = support->is_stored || is_stored(fleet, member, property, *value);
        }
    }
    return tally;
}

/* The best come first. */
static int compare_support(const void *left, const void *right, void *fleet) {
    const ValueSupport *a = left, *b = right;

    if (a->nodes != b->nodes)
        return b->nodes - a->nodes;
    if (a->is_stored != b->is_stored)
        return b->is_stored - a->is_stored;
    if (a->staying != b->staying)
        return b->staying - a->staying;
    return a->value == b->value ? a->copy - b->copy
                                : fleet_compare_values(fleet, a->value, b->value);
}

static int compare_staying_support(const void *left, const void *right, void *fleet) {
    const ValueSupport *a = left, *b = right;
    return a->staying != b->staying ? b->staying - a->staying : compare_support(a, b, fleet);
}

/*
 * Decides which values are kept: the `limit` best, and each for one copy only. Then it blames the
 * nodes that have another value, or for `same` those that lack the kept one.
 */
static void keep_best_values(PlacementCheck *check, const RequestRule *rule, const char *property,
                             int limit, CopyMembers members) {
    ValueTally tally = take_tally(check, rule, property, members);
    bool needs_one = rule->effect == EFFECT_SAME;
    KeyTable taken = {.width = 1}, kept = {.width = 2};

    if (tally.count > 1)
        qsort_arg(tally.values, tally.count, sizeof(ValueSupport),
                  needs_one ? compare_support : compare_staying_support,
                  unconstify(Fleet *, tally.fleet));
    NG_FOREACH (support, tally.values, Min(tally.count, limit))
        if (key_table_add(&taken, &support->value) == kept.count)
            key_table_add(&kept, (Ref[]){support->value, (Ref)support->copy});

    NG_FOREACH (member, members.items, members.count) {
        Codes values = values_of(&tally, member);
        Ref copy = rule->effect == EFFECT_APART ? (Ref)member->copy : 0;
        int kept_values = 0;

        NG_FOREACH (value, values.items, values.count)
            kept_values += key_table_find(&kept, (Ref[]){*value, copy}) != NO_KEY;
        if (kept_values == 0 || (!needs_one && kept_values < values.count))
            blame(check, member, rule);
    }
}

/* The nodes that a limit on each value has let in so far. */
typedef struct ValueCounts {
    KeyTable nodes, values;
    int *counts; /* For each of the values. */
    int capacity;
} ValueCounts;

static int *count_on(ValueCounts *admitted, Ref value) {
    int known = (int)admitted->values.count;
    int number = (int)key_table_add(&admitted->values, &value);

    if (number == known)
        NG_PUSH(admitted->counts, known, admitted->capacity, 0);
    return &admitted->counts[number];
}

static bool admit(ValueCounts *admitted, Slot slot, Codes values, int limit) {
    if (key_table_find(&admitted->nodes, &slot) != NO_KEY)
        return true;
    NG_FOREACH (value, values.items, values.count)
        if (*count_on(admitted, *value) >= limit)
            return false;
    NG_FOREACH (value, values.items, values.count)
        ++*count_on(admitted, *value);
    key_table_add(&admitted->nodes, &slot);
    return true;
}

/* The nodes that stay get the first places, and the others what is left. */
static void check_max_per(PlacementCheck *check, const RequestRule *rule,
                          const PropertyLimit *limit, CopyMembers members) {
    const Fleet *fleet = check->idle.fleet;
    Ref term = fleet_find_term(fleet, limit->property);
    ValueCounts admitted = {
        .nodes.width = 1, .values.width = 1, .counts = NG_NEW(int, 1), .capacity = 1};

    for (int round = 0; round < 2; round++) {
        NG_FOREACH (member, members.items, members.count) {
            Codes values = fleet_values(fleet, term, member->slot);
            if (stays(check, member) == (round == 0) &&
                (!values.count || !admit(&admitted, member->slot, values, limit->limit)))
                blame(check, member, rule);
        }
    }
}

static void check_item(PlacementCheck *check, const RequestRule *rule, const RequestPart *part,
                       int index, CopyMembers members) {
    const void *item = rule_item(rule, part, index);
    const char *property = rule_term(rule, part, index);

    switch (rule->effect) {
    case EFFECT_SELECTS:
        check_each(check, rule, item, members);
        break;
    case EFFECT_SAME:
        keep_best_values(check, rule, property, 1, members);
        break;
    case EFFECT_MAX_PER:
        check_max_per(check, rule, item, members);
        break;
    case EFFECT_MAX_VALUES:
        keep_best_values(check, rule, property, ((const PropertyLimit *)item)->limit, members);
        break;
    case EFFECT_APART:
        keep_best_values(check, rule, property, PG_INT32_MAX, members);
        break;
    default:
        elog(ERROR, "request key \"%s\" has no test for a placement", rule->name);
    }
}

static CheckPass pass_of(const RequestRule *rule) {
    return rule->effect == EFFECT_SELECTS ? PASS_NODES
           : rule->effect == EFFECT_SAME  ? PASS_GROUPS
                                          : PASS_LIMITS;
}

static void check_rules(PlacementCheck *check, CheckPass pass, const RequestPart *part,
                        CopyMembers members) {
    RULES_FOREACH (rule)
        for (int i = 0; rule->cause && pass_of(rule) == pass && i < rule_count(rule, part); i++)
            check_item(check, rule, part, i, members);
}

/*
 * Tests one copy of a part, whose leaves are numbered from `leaf`. An outer group comes before the
 * groups within it, and inner limits before outer ones. Recursion ends at REQUEST_MAX_DEPTH.
 */
static void check_copy(PlacementCheck *check, CheckPass pass, const RequestPart *part, int leaf,
                       CopyMembers members) {
    HeldMember *next = members.items, *end = next + members.count;

    ng_check_interrupts();
    if (pass != PASS_LIMITS)
        check_rules(check, pass, part, members);
    while (next < end && next->held->part < leaf)
        next++;
    NG_FOREACH (inner, part->parts, part->part_count) {
        int leaves = request_leaf_count(inner);

        for (int i = 0; i < inner->copies; i++, leaf += leaves) {
            CopyMembers own = {.items = next};

            for (; next < end && next->held->part < leaf + leaves; next++)
                own.count++;
            if (own.count)
                check_copy(check, pass, inner, leaf, own);
            NG_FOREACH (member, own.items, own.count)
                member->copy = leaf;
        }
    }
    if (pass == PASS_LIMITS)
        check_rules(check, pass, part, members);
}

static int compare_keys(Jsonb *a, Jsonb *b) {
    return a && b ? compareJsonbContainers(&a->root, &b->root) : (a != NULL) - (b != NULL);
}

static int compare_members(const void *left, const void *right, void *by_key) {
    const HeldNode *a = ((const HeldMember *)left)->held, *b = ((const HeldMember *)right)->held;
    int order = NG_COMPARE(a->part, b->part);

    if (order == 0 && *(bool *)by_key)
        order = compare_keys(a->group_key, b->group_key);
    return order ? order : NG_COMPARE(a->node_id, b->node_id);
}

static void check_group_key(PlacementCheck *check, Jsonb *key, CopyMembers members) {
    JsonbIterator *iterator = JsonbIteratorInit(&key->root);
    JsonbValue name;

    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&iterator, &name, true));)
        if (token == WJB_KEY)
            keep_best_values(check, &request_rules[KEY_SAME],
                             pnstrdup(name.val.string.val, name.val.string.len), 1, members);
}

static void check_group_keys(PlacementCheck *check, CopyMembers members) {
    for (HeldMember *next = members.items, *end = next + members.count; next < end;) {
        const HeldNode *first = next->held;
        CopyMembers alike = {.items = next};

        for (; next < end && next->held->part == first->part &&
               compare_keys(next->held->group_key, first->group_key) == 0;
             next++)
            alike.count++;
        if (first->group_key)
            check_group_key(check, first->group_key, alike);
        ng_check_interrupts();
    }
}

void broken_rules_find(const Fleet *fleet, Instant now, const RequestPart *shape, HeldNode *nodes,
                       int count, BrokenRuleReport report, void *state) {
    PlacementCheck check = {
        .idle = {.fleet = fleet, .shape = shape, .now = now, .pretend_idle = true},
        .leaving.width = 1,
        .prepared_items.width = 2,
        .report = report,
        .state = state};
    CopyMembers members = {.items = NG_NEW(HeldMember, count)};
    bool by_key = shape == NULL;

    NG_FOREACH (node, nodes, count) {
        Slot slot = fleet_find_id(fleet, node->node_id);
        if (slot == NO_SLOT)
            continue;
        members.items[members.count++] = (HeldMember){.held = node, .slot = slot};
        if (!mask_has(&fleet_block(fleet, slot / BLOCK_SLOTS)->available, slot))
            key_table_add(&check.leaving, &slot);
    }
    qsort_arg(members.items, members.count, sizeof(HeldMember), compare_members, &by_key);
    if (by_key)
        check_group_keys(&check, members);
    for (CheckPass pass = PASS_NODES; shape && pass <= PASS_LIMITS; pass++)
        check_copy(&check, pass, shape, 1, members);
}
