#include "core/model/request_rules.h"

#define MEMBER(name) (((RequestPart *)NULL)->name)
#define SINGLE(name)                                                                               \
    { .items_at = offsetof(RequestPart, name), .item_size = sizeof(__typeof__(MEMBER(name))) }
#define LIST(count, items)                                                                         \
    {                                                                                              \
        .count_at = offsetof(RequestPart, count), .items_at = offsetof(RequestPart, items),        \
        .item_size = sizeof(__typeof__(*MEMBER(items)))                                            \
    }

#define TASKS_HINT "Give both, as in {\"tasks\": 8, \"per_task\": \"cpus=2\"}."
#define RELATION_HINT "Write it beside the \"parts\" that it relates."

static const char *const fits[] = {
    [FIT_TIGHTEST] = "tightest", [FIT_LARGEST] = "largest", [FIT_RANK] = "rank", NULL};
static const char *const preferences[] = {"least", "most", NULL};

const RequestRule request_rules[KEY_COUNT] = {
    [KEY_NODES] = {.name = "nodes", .scope = SCOPE_LEAF, .relax_order = 10},
    [KEY_SAME] = {.name = "same",
                  .kind = RULE_PROPERTIES,
                  .storage = LIST(same.count, same.names),
                  .term_kind = TERM_PROPERTY,
                  .effect = EFFECT_SAME,
                  .explain_order = 4,
                  .relax_order = 4,
                  .cause = "group"},
    [KEY_MATCH] = {.name = "match",
                   .kind = RULE_MATCHES,
                   .storage = LIST(match_count, matches),
                   .term_kind = TERM_PROPERTY,
                   .effect = EFFECT_SELECTS,
                   .lifts_forced = true,
                   .verb = {"has", "have"},
                   .phrase = "",
                   .explain_order = 2,
                   .relax_order = 8,
                   .cause = "match"},
    [KEY_FILTER] = {.name = "filter",
                    .kind = RULE_FILTERS,
                    .storage = LIST(filter_count, filters),
                    .effect = EFFECT_SELECTS,
                    .verb = {"meets", "meet"},
                    .phrase = "the filter ",
                    .explain_order = 3,
                    .relax_order = 7,
                    .cause = "filter"},
    [KEY_HOSTS] = {.name = "hosts",
                   .kind = RULE_HOSTS,
                   .storage = SINGLE(hosts),
                   .effect = EFFECT_SELECTS,
                   .lifts_forced = true,
                   .verb = {"is", "are"},
                   .phrase = "among the listed hosts",
                   .explain_order = 1,
                   .relax_order = 9,
                   .cause = "hosts"},
    [KEY_PER_NODE] = {.name = "per_node",
                      .scope = SCOPE_LEAF,
                      .kind = RULE_DEMANDS,
                      .storage = LIST(per_node.count, per_node.items),
                      .term_kind = TERM_RESOURCE,
                      .lifts_forced = true,
                      .relax_order = 12},
    [KEY_TOTAL] = {.name = "total",
                   .scope = SCOPE_LEAF,
                   .kind = RULE_DEMANDS,
                   .storage = LIST(total.count, total.items),
                   .term_kind = TERM_RESOURCE,
                   .lifts_forced = true},
    [KEY_TASKS] = {.name = "tasks",
                   .scope = SCOPE_LEAF,
                   .kind = RULE_NUMBER,
                   .storage = SINGLE(tasks),
                   .needs = &request_rules[KEY_PER_TASK],
                   .hint = TASKS_HINT},
    [KEY_PER_TASK] = {.name = "per_task",
                      .scope = SCOPE_LEAF,
                      .kind = RULE_AMOUNTS,
                      .storage = LIST(per_task.count, per_task.items),
                      .term_kind = TERM_RESOURCE,
                      .lifts_forced = true,
                      .needs = &request_rules[KEY_TASKS],
                      .hint = TASKS_HINT},
    [KEY_DEVICES] =
        {.name = "devices",
         .kind = RULE_DEVICES,
         .storage = LIST(device_rule_count, device_rules),
         .term_kind = TERM_RESOURCE,
         .effect = EFFECT_SELECTS,
         .hint = "Write {\"gpus\": {\"match\": {\"gpu_type\": \"a100\"}, \"same\": [\"nvlink\"]}}.",
         .relax_order = 11,
         .cause = "devices"},
    [KEY_EXCLUSIVE] = {.name = "exclusive",
                       .kind = RULE_EXCLUSIVE,
                       .storage = LIST(exclusive_groups.count, exclusive_groups.names),
                       .term_kind = TERM_PROPERTY,
                       .effect = EFFECT_SELECTS,
                       .explain_order = 6,
                       .relax_order = 5},
    [KEY_POOLED] = {.name = "pooled",
                    .scope = SCOPE_OUTERMOST,
                    .kind = RULE_AMOUNTS,
                    .storage = LIST(pooled.count, pooled.items)},
    [KEY_RANK] = {.name = "rank", .kind = RULE_FORMULA, .storage = SINGLE(rank)},
    [KEY_FIT] = {.name = "fit",
                 .kind = RULE_CHOICE,
                 .storage = SINGLE(fit),
                 .effect = EFFECT_ARRANGES,
                 .is_inherited = true,
                 .words = fits,
                 .hint = "Write \"tightest\", \"largest\" or \"rank\"."},
    [KEY_MAX_PER] = {.name = "max_per",
                     .kind = RULE_LIMITS,
                     .storage = LIST(max_per.count, max_per.items),
                     .term_kind = TERM_PROPERTY,
                     .effect = EFFECT_MAX_PER,
                     .explain_order = 7,
                     .relax_order = 1,
                     .cause = "max_per"},
    [KEY_MAX_GROUPS] = {.name = "max_groups",
                        .kind = RULE_LIMITS,
                        .storage = LIST(max_groups.count, max_groups.items),
                        .term_kind = TERM_PROPERTY,
                        .effect = EFFECT_MAX_VALUES,
                        .explain_order = 8,
                        .relax_order = 2,
                        .cause = "max_groups"},
    [KEY_COMPACT] = {.name = "compact",
                     .kind = RULE_PROPERTY,
                     .storage = SINGLE(compact),
                     .term_kind = TERM_PROPERTY,
                     .effect = EFFECT_ARRANGES,
                     .explain_order = 9,
                     .relax_order = 6},
    [KEY_BALANCE] = {.name = "balance",
                     .kind = RULE_BOOLEAN,
                     .storage = SINGLE(balance),
                     .effect = EFFECT_ARRANGES,
                     .needs = &request_rules[KEY_COMPACT],
                     .hint = "Name the property to balance over, as in \"compact\": \"switch\"."},
    [KEY_PARTS] = {.name = "parts", .storage = LIST(part_count, parts), .is_json = true},
    [KEY_COPIES] = {.name = "copies",
                    .scope = SCOPE_INNER,
                    .kind = RULE_NUMBER,
                    .storage = SINGLE(copies),
                    .hint = "Say how many times the part is wanted."},
    [KEY_SHARE_NODES] = {.name = "share_nodes",
                         .kind = RULE_BOOLEAN,
                         .storage = SINGLE(share_nodes),
                         .needs = &request_rules[KEY_PARTS],
                         .hint = RELATION_HINT},
    [KEY_APART] = {.name = "apart",
                   .kind = RULE_PROPERTIES,
                   .storage = LIST(apart.count, apart.names),
                   .term_kind = TERM_PROPERTY,
                   .effect = EFFECT_APART,
                   .needs = &request_rules[KEY_PARTS],
                   .hint = RELATION_HINT,
                   .explain_order = 5,
                   .relax_order = 3,
                   .cause = "apart"},
    [KEY_PREFER] = {.name = "prefer",
                    .kind = RULE_CHOICE,
                    .storage = SINGLE(prefer_most),
                    .is_inherited = true,
                    .words = preferences,
                    .hint = "Write \"least\" or \"most\"."},
    [KEY_START] = {.name = "start", .scope = SCOPE_OUTERMOST},
    [KEY_NOT_BEFORE] = {.name = "not_before", .scope = SCOPE_OUTERMOST},
    [KEY_MAX_WAIT] = {.name = "max_wait", .scope = SCOPE_OUTERMOST},
    [KEY_DEADLINE] = {.name = "deadline", .scope = SCOPE_OUTERMOST},
    [KEY_DURATION] = {.name = "duration",
                      .scope = SCOPE_OUTERMOST,
                      .rival = &request_rules[KEY_END]},
    [KEY_END] = {.name = "end", .scope = SCOPE_OUTERMOST, .rival = &request_rules[KEY_DURATION]},
    [KEY_EVERY] = {.name = "every", .scope = SCOPE_OUTERMOST},
    [KEY_UNTIL] = {.name = "until", .scope = SCOPE_OUTERMOST},
    [KEY_DAYS] = {.name = "days", .scope = SCOPE_OUTERMOST},
    [KEY_TIME_ZONE] = {.name = "time_zone", .scope = SCOPE_OUTERMOST},
    [KEY_PREEMPTIBLE] = {.name = "preemptible",
                         .scope = SCOPE_OUTERMOST,
                         .storage = SINGLE(grace),
                         .hint = "Write true, or how long it may run first, as in \"30 minutes\"."},
    [KEY_PREEMPT] = {.name = "preempt",
                     .scope = SCOPE_OUTERMOST,
                     .kind = RULE_BOOLEAN,
                     .storage = SINGLE(preempts)},
    [KEY_LABELS] = {.name = "labels",
                    .scope = SCOPE_OUTERMOST,
                    .kind = RULE_LABELS,
                    .hint = "Write a JSON object, such as {\"ticket\": 4711}."},
    [KEY_OWNER] = {.name = "owner", .scope = SCOPE_OUTERMOST},
    [KEY_SUPPOSE] = {.name = "suppose", .scope = SCOPE_OUTERMOST},
    [KEY_OTHERWISE] = {.name = "otherwise", .scope = SCOPE_OUTERMOST, .is_json = true},
};

const RequestRule *rule_named(const char *name, size_t length) {
    RULES_FOREACH (rule)
        if (length > 0 && rule->name[0] == name[0] && strncmp(rule->name, name, length) == 0 &&
            rule->name[length] == '\0')
            return rule;
    return NULL;
}

static const char *first_item(const RequestRule *rule, const RequestPart *part) {
    const char *items = (const char *)part + rule->storage.items_at;

    if (rule->storage.count_at)
        memcpy((void *)&items, items, sizeof(items));
    return items;
}

const void *rule_item(const RequestRule *rule, const RequestPart *part, int index) {
    NG_ASSERT(index >= 0 && index < rule_count(rule, part));
    return first_item(rule, part) + (size_t)index * rule->storage.item_size;
}

const char *rule_term(const RequestRule *rule, const RequestPart *part, int index) {
    return rule->term_kind ? *(const char *const *)rule_item(rule, part, index) : NULL;
}

void rule_store(const RequestRule *rule, RequestPart *part, const void *items, int count) {
    char *value = (char *)part + rule->storage.items_at;

    NG_ASSERT(rule->storage.count_at || count <= 1);
    if (rule->storage.count_at) {
        memcpy((char *)part + rule->storage.count_at, &count, sizeof(count));
        memcpy(value, (const void *)&items, sizeof(items));
    } else if (count) {
        memcpy(value, items, rule->storage.item_size);
    } else {
        memset(value, 0, rule->storage.item_size);
    }
}

void rule_copy(const RequestRule *rule, RequestPart *to, const RequestPart *from) {
    rule_store(rule, to, first_item(rule, from), rule_count(rule, from));
}

void rule_remove(const RequestRule *rule, RequestPart *part, int index) {
    int left = rule_count(rule, part) - 1;
    size_t size = rule->storage.item_size, before = size * (size_t)index;
    char *rest = ng_alloc(size * (size_t)left);

    memcpy(rest, first_item(rule, part), before);
    memcpy(rest + before, first_item(rule, part) + before + size, size * (size_t)left - before);
    rule_store(rule, part, rest, left);
    RULES_FOREACH (other)
        if (other->needs == rule && left == 0)
            rule_store(other, part, NULL, 0);
}

bool rules_select_nodes(const RequestPart *part) {
    RULES_FOREACH (rule)
        if (rule->effect == EFFECT_SELECTS && rule_count(rule, part))
            return true;
    return false;
}

/* A key that names no terms is `hosts`. Every node that is eligible under it has been listed. */
bool rules_ask_for(const RequestPart *part, const char *term) {
    RULES_FOREACH (rule)
        for (int i = 0; rule->lifts_forced && i < rule_count(rule, part); i++)
            if (!rule->term_kind || strcmp(rule_term(rule, part, i), term) == 0)
                return true;
    NG_FOREACH (devices, part->device_rules, part->device_rule_count)
        NG_FOREACH (match, devices->matches, devices->match_count)
            if (strcmp(match->property, term) == 0)
                return true;
    return part->written && rules_ask_for(part->written, term);
}
