#include "caps/cap_claims.h"

typedef struct ClaimGathering {
    UseReader *reader;
    NameTable keys;
    KeyTable numbers;
    List *claims;
} ClaimGathering;

static void add_claim(ClaimGathering *gathering, CapClaim like, NodeUse *use) {
    Ref key[] = {(Ref)like.cap->number, like.quota ? (Ref)like.quota->number + 1 : 0,
                 like.cap->scope == CAP_EACH ? (Ref)use->owner : 0,
                 (Ref)name_table_intern(&gathering->keys, like.key, strlen(like.key))};
    int number = (int)key_table_add(&gathering->numbers, key);

    if (number == list_length(gathering->claims))
        gathering->claims =
            lappend(gathering->claims, memcpy(palloc(sizeof(CapClaim)), &like, sizeof(CapClaim)));

    CapClaim *claim = list_nth(gathering->claims, number);
    claim->uses = lappend(claim->uses, use);
    spans_add(&claim->windows, use->during);
}

static void add_use(ClaimGathering *gathering, UsedNode *node, NodeUse *use, const Cap *cap) {
    List *keys = use_reader_keys(gathering->reader, node, cap);

    if (keys && cap_may_bar(cap) && !is_pooled_node(node->id))
        add_claim(gathering, (CapClaim){cap, NULL, use->owner, ""}, use);
    NG_FOREACH (quota, cap->quotas, keys ? cap->quota_count : 0) {
        CountedClaim counted;

        if (quota->bars_nodes || !use_reader_count(gathering->reader, node, use, quota, &counted))
            continue;
        for (int i = 0; i < list_length(keys); i++)
            add_claim(gathering, (CapClaim){cap, quota, use->owner, list_nth(keys, i)}, use);
    }
}

static int compare_claims(const ListCell *a, const ListCell *b) {
    return ((const CapClaim *)lfirst(a))->cap->number - ((const CapClaim *)lfirst(b))->cap->number;
}

List *cap_claims_of(UseReader *reader, const NodeUses *uses) {
    ClaimGathering gathering = {reader, .numbers.width = 4};
    UsedNode node = {0};
    ListCell *cell;

    NG_FOREACH (use, uses->items, uses->count) {
        const List *binding = caps_binding(reader->caps, use->owner);

        ng_check_interrupts();
        if (node.id != use->node)
            node = (UsedNode){.id = use->node};
        foreach (cell, binding)
            if (cap_counts(lfirst(cell), use->is_preemptible))
                add_use(&gathering, &node, use, lfirst(cell));
    }
    foreach (cell, gathering.claims)
        spans_merge(&((CapClaim *)lfirst(cell))->windows);
    list_sort(gathering.claims, compare_claims);
    return gathering.claims;
}

Counts *cap_claims_count(Caps *caps, const List *claims, Snapshot snapshot) {
    Counts *counts = counts_at(caps, snapshot);
    ListCell *cell;

    foreach (cell, claims) {
        const CapClaim *claim = lfirst(cell);

        if (claim->quota)
            counts_counter(counts, claim->quota, claim->owner);
    }
    counts_load(counts, snapshot);
    return counts;
}

Tally *cap_claim_tally(Counts *counts, const CapClaim *claim) {
    return counts_tally(counts, counts_counter(counts, claim->quota, claim->owner), claim->key);
}

Spans cap_claim_excess(const CapClaim *claim, const UseProfile *profile, Instant now) {
    Spans windows = spans_cut_to(&claim->windows, tally_range(claim->quota, now)), excess = {0};

    profile_add_excess(profile, &windows, &excess);
    return excess;
}
