#include "core/dag/fair_tree.h"

#include <math.h>
#include <stdlib.h>

/* Level values that differ by less than this part of themselves differ only by rounding. */
#define TIE_TOLERANCE 1e-12

typedef struct AccountFamily {
    int first_child, next_sibling; /* These list the children, up to -1. */
    double shares, usage;          /* The sums over the children. */
} AccountFamily;

typedef struct FairVisit {
    int account;
    bool is_owner;
    bool is_tied; /* It shares the rank of the one that is visited before it. */
    double value;
} FairVisit;

typedef struct FairWalk {
    FairAccount *accounts;
    AccountFamily *families; /* One for each account, and the root's at index -1. */
    FairVisit *stack;        /* The next to be visited is on top. */
    int height;
} FairWalk;

static void gather_families(FairWalk *walk, int count) {
    for (int i = -1; i < count; i++)
        walk->families[i].first_child = -1;
    for (int i = count - 1; i >= 0; i--) {
        FairAccount *account = &walk->accounts[i];
        AccountFamily *family = &walk->families[account->parent];

        NG_ASSERT(account->parent < i);
        if (!account->is_owner)
            account->usage = walk->families[i].usage;
        walk->families[i].next_sibling = family->first_child;
        family->first_child = i;
        family->shares += account->shares;
        family->usage += account->usage;
    }
}

static double level_value(const FairAccount *account, const AccountFamily *family) {
    if (account->shares <= 0)
        return 0;
    if (account->usage <= 0)
        return INFINITY;
    return account->shares / family->shares * (family->usage / account->usage);
}

/* Pushes the children of an account, in no order. */
static void push_children(FairWalk *walk, int parent) {
    const AccountFamily *family = &walk->families[parent];

    for (int i = family->first_child; i >= 0; i = walk->families[i].next_sibling)
        walk->stack[walk->height++] = (FairVisit){.account = i,
                                                  .is_owner = walk->accounts[i].is_owner,
                                                  .value = level_value(&walk->accounts[i], family)};
}

static int compare_visits(const void *left, const void *right) {
    const FairVisit *a = left, *b = right;

    return a->value != b->value ? NG_COMPARE(a->value, b->value) : a->is_owner - b->is_owner;
}

/* Orders all from `bottom` up as siblings. Among tied ones, the owners are visited first. */
static void order_siblings(FairWalk *walk, int bottom, bool first_is_tied) {
    FairVisit *siblings = &walk->stack[bottom];
    int count = walk->height - bottom;

    qsort(siblings, (size_t)count, sizeof(FairVisit), compare_visits);
    for (int i = count - 2; i >= 0; i--)
        if (siblings[i].value >= siblings[i + 1].value * (1 - TIE_TOLERANCE))
            siblings[i].value = siblings[i + 1].value;
    qsort(siblings, (size_t)count, sizeof(FairVisit), compare_visits);
    for (int i = 0; i < count; i++)
        siblings[i].is_tied =
            i + 1 < count ? siblings[i].value == siblings[i + 1].value : first_is_tied;
}

/* Replaces the account on top, and those that are tied with it, by all their children. */
static void descend(FairWalk *walk, int *tied) {
    bool first_is_tied = walk->stack[walk->height - 1].is_tied;
    int count = 0;

    do
        tied[count++] = walk->stack[--walk->height].account;
    while (walk->height && walk->stack[walk->height - 1].is_tied);

    int bottom = walk->height;
    for (int i = 0; i < count; i++)
        push_children(walk, tied[i]);
    order_siblings(walk, bottom, first_is_tied);
}

void fair_tree_rank(FairAccount *accounts, int count) {
    AccountFamily *families = NG_NEW(AccountFamily, count + 1);
    FairWalk walk = {
        .accounts = accounts, .families = families + 1, .stack = NG_NEW(FairVisit, count + 1)};
    int *tied = NG_NEW(int, count + 1);
    int owners = 0, rank = 0;

    NG_FOREACH (account, accounts, count)
        owners += account->is_owner;
    gather_families(&walk, count);
    push_children(&walk, -1);
    order_siblings(&walk, 0, false);
    for (int unranked = owners; walk.height;) {
        FairVisit visit = walk.stack[walk.height - 1];

        if (!visit.is_owner) {
            descend(&walk, tied);
            continue;
        }
        walk.height--;
        rank = visit.is_tied ? rank : unranked;
        accounts[visit.account].factor = (double)rank / owners;
        unranked--;
    }
    ng_free(tied);
    ng_free(walk.stack);
    ng_free(families);
}
