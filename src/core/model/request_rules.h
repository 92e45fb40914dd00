/*
 * The table of a request's keys. The parser, the check of terms, eligibility, explain, its advice,
 * conflicts and repair all loop over it, and act on an entry's kind of value and what it binds.
 * So a new key of a known kind needs only its entry, and its member of RequestPart.
 */
#ifndef NODEGROUP_REQUEST_RULES_H
#define NODEGROUP_REQUEST_RULES_H

#include "core/model/request_part.h"
#include "core/values/term.h"

/* This is the order in which a hint lists the keys. Nothing else depends on it. */
typedef enum RequestKey {
    KEY_NODES,
    KEY_SAME,
    KEY_MATCH,
    KEY_FILTER,
    KEY_HOSTS,
    KEY_PER_NODE,
    KEY_TOTAL,
    KEY_TASKS,
    KEY_PER_TASK,
    KEY_DEVICES,
    KEY_POOLED,
    KEY_EXCLUSIVE,
    KEY_RANK,
    KEY_FIT,
    KEY_MAX_PER,
    KEY_MAX_GROUPS,
    KEY_COMPACT,
    KEY_BALANCE,
    KEY_PARTS,
    KEY_COPIES,
    KEY_SHARE_NODES,
    KEY_APART,
    KEY_PREFER,
    KEY_START,
    KEY_NOT_BEFORE,
    KEY_MAX_WAIT,
    KEY_DEADLINE,
    KEY_DURATION,
    KEY_END,
    KEY_EVERY,
    KEY_UNTIL,
    KEY_DAYS,
    KEY_TIME_ZONE,
    KEY_PREEMPTIBLE,
    KEY_PREEMPT,
    KEY_LABELS,
    KEY_OWNER,
    KEY_SUPPOSE,
    KEY_OTHERWISE,
    KEY_COUNT,
} RequestKey;

/* Where a key may be written. */
typedef enum RuleScope {
    SCOPE_ANY_PART,
    SCOPE_LEAF,      /* It cannot stand beside `parts`. */
    SCOPE_INNER,     /* It can stand only within `parts`. */
    SCOPE_OUTERMOST, /* It cannot stand within `parts`. */
} RuleScope;

/* How a key's value is written, and with that the type of its items in RequestPart. */
typedef enum RuleKind {
    RULE_OWN_READER, /* The value depends on other keys, and has a reader of its own. */
    RULE_BOOLEAN,    /* bool */
    RULE_NUMBER,     /* int, at least 1 */
    RULE_CHOICE,     /* int or bool, the index in `words` */
    RULE_PROPERTY,   /* const char * */
    RULE_PROPERTIES, /* const char *, a TermList */
    RULE_EXCLUSIVE,  /* The same, or a boolean for RequestPart.exclusive. */
    RULE_LIMITS,     /* PropertyLimit */
    RULE_MATCHES,    /* MatchRule */
    RULE_FORMULA,    /* RequestFormula */
    RULE_FILTERS,    /* RequestFormula, a list */
    RULE_HOSTS,      /* Hostlist * */
    RULE_DEMANDS,    /* Demand */
    RULE_AMOUNTS,    /* ResourceAmount */
    RULE_DEVICES,    /* DeviceRule */
    RULE_LABELS,     /* Any object. It is only checked, and stays in the stored request. */
} RuleKind;

/* What a key asks of the chosen nodes, for as long as they are held. */
typedef enum RuleEffect {
    EFFECT_NONE,
    EFFECT_SELECTS,    /* Each node must meet it alone. */
    EFFECT_SAME,       /* The nodes share a value of the property. */
    EFFECT_MAX_PER,    /* So many nodes at most have one value. */
    EFFECT_MAX_VALUES, /* The nodes have so many values at most. */
    EFFECT_APART,      /* No two inner parts share a value. */
    EFFECT_ARRANGES,   /* It guides the choice of the nodes together, but no change breaks it. */
} RuleEffect;

/* Where in RequestPart a value lies: either a list, or one item that is zero while absent. */
typedef struct RuleStorage {
    uint16_t count_at; /* Zero for one item. */
    uint16_t items_at, item_size;
} RuleStorage;

typedef struct RequestRule {
    const char *name; /* It is also that of its argument of the SQL function request(). */
    RuleScope scope;
    RuleKind kind;
    RuleStorage storage;
    TermKind term_kind; /* Unless undeclared, each item begins with the name of such a term. */
    RuleEffect effect;

    bool is_inherited;               /* The default is the outer part's value, and else zero. */
    bool lifts_forced;               /* It asks for its terms or its hosts: see forced_terms.h. */
    bool is_json;                    /* request() reads a text argument as JSON. */
    const char *const *words;        /* For RULE_CHOICE. The list ends with NULL. */
    const struct RequestRule *needs; /* A key without which this one means nothing. */
    const struct RequestRule *rival; /* The key that it stands instead of, in a patch too. */
    const char *hint;                /* For a bad value, or for a key that is out of place. */

    /* A refusal says "1 node `verb[0]` `phrase`..." or "2 nodes `verb[1]` `phrase`...". */
    const char *verb[2], *phrase;
    int explain_order; /* explain applies the rules in this order, from 1. Zero means never. */
    int relax_order;   /* The same for its advice to leave a rule out. The mildest comes first. */
    const char *cause; /* What the view conflicts says if a placement breaks the rule, or NULL. */
} RequestRule;

#define RULE_LAST_ORDER 20

extern const RequestRule request_rules[KEY_COUNT];

#define RULES_FOREACH(rule)                                                                        \
    for (const RequestRule *(rule) = request_rules; (rule) < request_rules + KEY_COUNT; (rule)++)

/* Visits the rules that have the member `order`, in that order. */
#define RULES_IN_ORDER(rule, order)                                                                \
    for (int rule##_turn = 1; rule##_turn <= RULE_LAST_ORDER; rule##_turn++)                       \
        RULES_FOREACH (rule)                                                                       \
            if ((rule)->order == rule##_turn)

/* The name need not end with a NUL. Returns NULL if there is no such key. */
const RequestRule *rule_named(const char *name, size_t length);

static inline RequestKey rule_key(const RequestRule *rule) {
    return (RequestKey)(rule - request_rules);
}

/* How many items the part has under this key. A single value counts as one unless it is zero. */
static inline int rule_count(const RequestRule *rule, const RequestPart *part) {
    const char *base = (const char *)part;
    const void *item = base + rule->storage.items_at;
    const void *pointer;

    if (rule->storage.count_at)
        return *(const int *)(base + rule->storage.count_at);
    if (rule->storage.item_size < sizeof(int))
        return rule->storage.item_size && *(const bool *)item;
    if (rule->storage.item_size == sizeof(int))
        return *(const int *)item != 0;
    memcpy((void *)&pointer, item, sizeof(pointer));
    return pointer != NULL;
}

/* The item's type is the one that the rule's kind names. */
const void *rule_item(const RequestRule *rule, const RequestPart *part, int index);

/* The term that an item names, or NULL if the rule names none. */
const char *rule_term(const RequestRule *rule, const RequestPart *part, int index);

/* Whether only nodes that have the rule's properties are eligible, whatever the values. */
static inline bool rule_requires_property(const RequestRule *rule) {
    return rule->term_kind == TERM_PROPERTY && rule->kind != RULE_MATCHES;
}

/* Stores `count` items, which a list goes on pointing to. A single value takes none or one. */
void rule_store(const RequestRule *rule, RequestPart *part, const void *items, int count);

void rule_copy(const RequestRule *rule, RequestPart *to, const RequestPart *from);

/* Takes out one item, and with the last the keys that need it. Shared lists stay as they are. */
void rule_remove(const RequestRule *rule, RequestPart *part, int index);

/* Whether the part has a rule that each node must meet alone. */
bool rules_select_nodes(const RequestPart *part);

/* Whether the part's own keys ask for the nodes that a forced term keeps. */
bool rules_ask_for(const RequestPart *part, const char *term);

#endif
