#include "workflow/cycle/fair_share.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/base/sort.h"
#include "core/dag/fair_tree.h"
#include "pg/result_row.h"
#include "pg/run_as.h"
#include "workflow/cycle/faded_usage.h"

/* What is known of a name. */
typedef struct NamedAccount {
    int parent; /* The number of a name, or -1. */
    double shares;
    bool has_children, is_on_path;
    int branch; /* Its place in the tree as an account with children, or -1. */
    int leaf;   /* Its place there as an owner, or -1. */
} NamedAccount;

struct FairShares {
    NameTable names;
    NamedAccount *named; /* One for each name. */
    FadedUsage *usage;
    int count, capacity;
    FairAccount *tree;
};

typedef struct RankedOwner {
    const char *name;
    const FairAccount *account;
} RankedOwner;

static int number_of(FairShares *shares, const char *name) {
    return name ? name_table_intern(&shares->names, name, strlen(name)) : -1;
}

/* It steps from one owner to the next in the index, however many DAGs each has. */
static void add_owners_of_dags(FairShares *shares) {
    static SqlQuery read = {
        "WITH RECURSIVE owners (owner) AS (SELECT min(owner) FROM nodegroup.dags UNION ALL"
        "  SELECT (SELECT min(d.owner) FROM nodegroup.dags d WHERE d.owner > o.owner)"
        "  FROM owners o WHERE o.owner IS NOT NULL) TABLE owners"};
    QueryResult rows = query_run(&read, (QueryRun){.read_only = true});

    for (uint64 i = 0; i < rows.count; i++)
        number_of(shares, query_text(&rows, i, 1));
}

static void read_accounts(FairShares *shares) {
    static SqlQuery read = {"SELECT name, parent, shares FROM nodegroup.accounts"};
    QueryResult rows = query_run(&read, (QueryRun){.read_only = true});
    size_t most = (size_t)shares->names.count + 2 * rows.count;

    shares->named = NG_NEW(NamedAccount, most);
    NG_FOREACH (named, shares->named, most)
        *named = (NamedAccount){.parent = -1, .shares = 1, .branch = -1, .leaf = -1};
    for (uint64 i = 0; i < rows.count; i++) {
        NamedAccount *named = &shares->named[number_of(shares, query_text(&rows, i, 1))];

        named->parent = number_of(shares, query_text(&rows, i, 2));
        named->shares = DatumGetFloat8(query_value(&rows, i, 3, NULL));
        if (named->parent >= 0)
            shares->named[named->parent].has_children = true;
    }
}

static int add_to_tree(FairShares *shares, FairAccount account) {
    NG_PUSH(shares->tree, shares->count, shares->capacity, account);
    return shares->count - 1;
}

/* Adds the account and those above it. A cycle, which a restore may bring, is cut open. */
static int branch_of(FairShares *shares, int name) {
    IdList path = {0};

    for (; name >= 0 && !shares->named[name].is_on_path; name = shares->named[name].parent) {
        shares->named[name].is_on_path = true;
        id_list_add(&path, name);
    }

    int branch = name < 0 ? -1 : shares->named[name].branch;
    while (path.count) {
        NamedAccount *named = &shares->named[path.items[--path.count]];
        branch = named->branch = add_to_tree(shares, (FairAccount){branch, named->shares});
    }
    return branch;
}

/* An owner that has accounts below it competes with them as one more child, with one share. */
static void add_leaf(FairShares *shares, int name) {
    NamedAccount *named = &shares->named[name];
    FairAccount leaf = {.parent = branch_of(shares, named->has_children ? name : named->parent),
                        .shares = named->has_children ? 1 : named->shares,
                        .is_owner = true,
                        .usage = faded_usage_of(shares->usage, name)};

    named->leaf = add_to_tree(shares, leaf);
}

FairShares *fair_shares_read(const NameTable *owners, bool settles) {
    FairShares *shares = NG_NEW(FairShares, 1);

    NG_FOREACH (owner, owners->items, owners->count)
        number_of(shares, owner->text);
    shares->usage = faded_usage_read(&shares->names, settles);
    add_owners_of_dags(shares);

    int owner_count = shares->names.count;
    read_accounts(shares);
    for (int name = 0; name < shares->names.count; name++)
        if (name < owner_count || !shares->named[name].has_children)
            add_leaf(shares, name);
    fair_tree_rank(shares->tree, shares->count);
    return shares;
}

double fair_shares_factor(const FairShares *shares, int owner) {
    return shares->tree[shares->named[owner].leaf].factor;
}

void fair_shares_charge(FairShares *shares, int owner, const Allocations *rows) {
    faded_usage_charge(shares->usage, owner, rows);
    shares->tree[shares->named[owner].leaf].usage = faded_usage_of(shares->usage, owner);
    fair_tree_rank(shares->tree, shares->count);
}

static int compare_ranked(const void *left, const void *right) {
    const RankedOwner *a = left, *b = right;
    int order = NG_COMPARE(b->account->factor, a->account->factor);

    return order ? order : strcmp(a->name, b->name);
}

PG_FUNCTION_INFO_V1(workflow_fair_shares);
Datum workflow_fair_shares(PG_FUNCTION_ARGS) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    RunAs before = run_as_begin(GetUserId(), 0);
    FairShares *shares = fair_shares_read(&(NameTable){0}, false);
    RankedOwner *ranked = NG_NEW(RankedOwner, shares->names.count);
    size_t count = 0;

    run_as_end(before);
    for (int name = 0; name < shares->names.count; name++)
        if (shares->named[name].leaf >= 0)
            ranked[count++] = (RankedOwner){shares->names.items[name].text,
                                            &shares->tree[shares->named[name].leaf]};
    ng_sort(ranked, count, sizeof(RankedOwner), compare_ranked);
    NG_FOREACH (owner, ranked, count) {
        Datum values[] = {CStringGetTextDatum(owner->name), Float8GetDatum(owner->account->shares),
                          Float8GetDatum(owner->account->usage),
                          Float8GetDatum(owner->account->factor)};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
