#include "reservation/guard.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/fleet/calendar.h"
#include "core/base/sort.h"
#include "core/base/spans.h"
#include "pg/clock.h"
#include "reservation/held_groups.h"
#include "reservation/node_locks.h"

/* A node and what is booked on it. */
typedef struct Site {
    TrueNode node;
    Allocations allocations;
} Site;

typedef struct Presence {
    int64 reservation;
    Span during;
} Presence;

typedef struct Presences {
    size_t count, capacity;
    Presence *items;
} Presences;

/* A group that some allocation holds. */
typedef struct HeldGroup {
    Presences holders;
    Presences users; /* complete only if an added row is among the holders */

    const Allocation *asked_for; /* a row, and when other reservations than its own are users */
    Spans used_by_others;
} HeldGroup;

typedef struct Guard {
    MemoryContext context;
    Truth truth;
    HeldGroups groups;
} Guard;

uint64 guard_checks_made;

NodeIds guard_lock(const Allocations *allocations) {
    NodeIds ids = held_groups_nodes_concerned(allocations);
    node_locks_take(&ids);
    return ids;
}

static __attribute__((noreturn)) void refuse(const Allocation *row, const char *why) {
    ereport(ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("node \"%s\" has no room for reservation %lld from %s", row->node,
                   (long long)row->reservation, timestamptz_to_str(row->during.start)),
            errdetail("%s", why),
            errhint("nodegroup.reserve finds nodes and times that have room."));
}

/* Here a term is known by its place in the node's capacity, from 1. */
static Ref term_in(const Resources *capacity, const char *name) {
    for (int i = 0; i < capacity->count; i++)
        if (strcmp(capacity->items[i].term, name) == 0)
            return (Ref)i + 1;
    return 0;
}

static Calendar amounts_booked(const Site *site) {
    Booking *bookings = NG_NEW(Booking, site->allocations.count);
    int count = 0;
    size_t size;

    ALLOCATIONS_FOREACH (row, &site->allocations) {
        TermAmount *share = NG_NEW(TermAmount, row->share.count);
        for (int i = 0; i < row->share.count; i++)
            share[i] = (TermAmount){Max(row->share.items[i].amount, 0),
                                    term_in(&site->node.capacity, row->share.items[i].term)};
        if (row->during.start < row->during.end)
            bookings[count++] =
                (Booking){row->during, .share_count = row->share.count, .share = share};
    }
    return count ? calendar_open(calendar_build(bookings, count, &size)) : (Calendar){0};
}

static void check_amounts(const Site *site, const Allocation *rows, size_t count) {
    Calendar booked = amounts_booked(site);

    NG_FOREACH (row, rows, count) {
        for (int i = 0; i < row->share.count; i++) {
            const char *name = row->share.items[i].term;
            Ref term = term_in(&site->node.capacity, name);
            if (!term || calendar_peak_in(&booked, &row->during, 1, term) >
                             site->node.capacity.items[term - 1].amount)
                refuse(row, psprintf("More %s would be booked than the node has.", name));
        }
    }
}

static void add_presence(Presences *presences, int64 reservation, Span during) {
    NG_PUSH(presences->items, presences->count, presences->capacity,
            (Presence){reservation, during});
}

static int compare_presences(const void *left, const void *right) {
    const Presence *a = left, *b = right;
    if (a->reservation != b->reservation)
        return a->reservation > b->reservation ? 1 : -1;
    return (a->during.start > b->during.start) - (a->during.start < b->during.start);
}

/* Joins those of one reservation that overlap or touch. Its parts never exclude each other. */
static void merge_presences(Presences *presences) {
    Presence *last = presences->items;

    if (presences->count < 2)
        return;
    qsort(presences->items, presences->count, sizeof(Presence), compare_presences);
    for (const Presence *next = last + 1; next < presences->items + presences->count; next++) {
        if (next->reservation == last->reservation && next->during.start <= last->during.end)
            last->during.end = Max(last->during.end, next->during.end);
        else
            *++last = *next;
    }
    presences->count = (size_t)(last - presences->items) + 1;
}

/* When two reservations are present. */
static Spans times_shared(Presences *company) {
    Spans stays = {0};
    Span range = {INSTANT_MAX, INSTANT_MAX};

    merge_presences(company);
    if (company->count < 2)
        return stays;
    for (size_t i = 0; i < company->count; i++) {
        spans_add(&stays, company->items[i].during);
        range.start = Min(range.start, company->items[i].during.start);
    }
    return spans_deep_enough(&stays, 2, range, false);
}

/* When one wants the node alone, and another is there or holds one of its groups. */
static Spans times_of_clash(const Guard *guard, const Site *site) {
    List *groups = held_groups_around(&guard->groups, site->node.properties);
    Presences company = {0};
    Spans closed = {0}, clashes = {0};
    ListCell *cell;

    ALLOCATIONS_FOREACH (row, &site->allocations) {
        add_presence(&company, row->reservation, row->during);
        if (row->maintenance || row->exclusive)
            spans_add(&closed, row->during);
    }
    foreach (cell, groups) {
        const Presences *holders = &((HeldGroup *)lfirst(cell))->holders;
        for (size_t i = 0; i < holders->count; i++) {
            add_presence(&company, holders->items[i].reservation, holders->items[i].during);
            spans_add(&closed, holders->items[i].during);
        }
    }

    Spans shared = times_shared(&company);
    spans_merge(&closed);
    for (size_t i = 0, k = 0; i < shared.count && k < closed.count;) {
        Span a = shared.items[i], b = closed.items[k];
        if (Max(a.start, b.start) < Min(a.end, b.end))
            spans_add(&clashes, (Span){Max(a.start, b.start), Min(a.end, b.end)});
        i += a.end <= b.end;
        k += b.end <= a.end;
    }
    return clashes;
}

static bool meets(const Spans *merged, Span span) {
    const Span *next = spans_ending_after(merged, span.start);
    return next && next->start < span.end;
}

static void check_others(const Guard *guard, const Site *site, const Allocation *rows,
                         size_t count) {
    Spans clashes = times_of_clash(guard, site);

    NG_FOREACH (row, rows, count) {
        if (meets(&clashes, row->during) && !row->maintenance)
            refuse(row, row->exclusive
                            ? "It cannot be held exclusively: it is booked or closed at that time."
                            : "It is closed for maintenance or held exclusively at that time.");
    }
}

static const Spans *used_by_others(const Guard *guard, HeldGroup *group, const Allocation *row) {
    if (group->asked_for && group->asked_for->reservation == row->reservation)
        return &group->used_by_others;

    MemoryContext caller = MemoryContextSwitchTo(guard->context);
    group->asked_for = row;
    group->used_by_others.count = 0;
    for (size_t i = 0; i < group->users.count; i++)
        if (group->users.items[i].reservation != row->reservation)
            spans_add(&group->used_by_others, group->users.items[i].during);
    spans_merge(&group->used_by_others);
    MemoryContextSwitchTo(caller);
    return &group->used_by_others;
}

static void check_groups(const Guard *guard, const Site *site, const Allocation *row) {
    List *groups = held_groups_by(&guard->groups, row, &site->node);
    ListCell *cell;

    foreach (cell, groups)
        if (meets(used_by_others(guard, lfirst(cell), row), row->during))
            refuse(row, "Another reservation uses a group that it would hold exclusively.");
}

/* False for history on a node that is gone. */
static bool check_node(const TrueNode *node, const Allocation *rows, size_t count) {
    NG_FOREACH (row, rows, count) {
        if (row->during.end <= clock_now())
            continue;
        if (!node->name || strcmp(node->name, row->node) != 0)
            ereport(
                ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
                errmsg("there is no node \"%s\" with id %lld", row->node, (long long)row->node_id),
                errhint("Leave node_id out, and it is looked up."));
        if (!node->available && !row->maintenance)
            refuse(row, "It is not available.");
    }
    return node->name != NULL;
}

static Site read_site(Guard *guard, int64 id) {
    Site site = {truth_node(&guard->truth, id)};
    truth_allocations(&guard->truth, id, &site.allocations);
    return site;
}

/* The rows are all on one node, ordered by reservation. */
static void check_site(const Guard *guard, const Site *site, const Allocation *rows, size_t count) {
    if (!check_node(&site->node, rows, count))
        return;
    check_others(guard, site, rows, count);
    for (size_t i = 0; i < count; i++)
        check_groups(guard, site, &rows[i]);
    check_amounts(site, rows, count);
}

static int compare_by_node(const void *left, const void *right) {
    const Allocation *a = left, *b = right;
    if (a->node_id != b->node_id)
        return a->node_id > b->node_id ? 1 : -1;
    return (a->reservation > b->reservation) - (a->reservation < b->reservation);
}

static void read_holders(Guard *guard) {
    Allocations holders = {0};
    List *all = NIL;
    ListCell *cell;

    truth_group_holders(&guard->truth, &holders);
    ALLOCATIONS_FOREACH (row, &holders) {
        TrueNode node = truth_node(&guard->truth, row->node_id);
        List *groups = held_groups_add(&guard->groups, row, &node);

        foreach (cell, groups) {
            HeldGroup *group = lfirst(cell);
            all = group->holders.count ? all : lappend(all, group);
            add_presence(&group->holders, row->reservation, row->during);
        }
    }
    foreach (cell, all)
        merge_presences(&((HeldGroup *)lfirst(cell))->holders);
}

static void read_users(Guard *guard, int64 node_id) {
    Site site = read_site(guard, node_id);
    List *groups = held_groups_around(&guard->groups, site.node.properties);
    ListCell *cell;

    foreach (cell, groups)
        ALLOCATIONS_FOREACH (row, &site.allocations)
            if (!row->maintenance)
                add_presence(&((HeldGroup *)lfirst(cell))->users, row->reservation, row->during);
}

void guard_check(Allocations *added, const NodeIds *locked) {
    Guard guard = {CurrentMemoryContext, .groups.payload_size = sizeof(HeldGroup)};

    if (!added->count)
        return;
    guard_checks_made++;
    ng_sort(added->items, added->count, sizeof(Allocation), compare_by_node);

    /* Whoever booked these nodes before has committed by now, so a new snapshot sees it all. */
    truth_open(&guard.truth, allocations_range(added));
    read_holders(&guard);
    if (allocations_hold_groups(added))
        for (size_t i = 0; i < locked->count; i++)
            read_users(&guard, locked->items[i]);

    guard.truth.context =
        AllocSetContextCreate(guard.context, "nodegroup guard", ALLOCSET_DEFAULT_SIZES);
    for (size_t first = 0, end = 0; first < added->count; first = end) {
        while (end < added->count && added->items[end].node_id == added->items[first].node_id)
            end++;
        Site site = read_site(&guard, added->items[first].node_id);
        MemoryContextSwitchTo(guard.truth.context);
        check_site(&guard, &site, &added->items[first], end - first);
        MemoryContextSwitchTo(guard.context);
        MemoryContextReset(guard.truth.context);
    }
    MemoryContextDelete(guard.truth.context);
    truth_close(&guard.truth);
}

void guard_lock_and_check(Allocations *added) {
    if (!added->count)
        return;
    NodeIds locked = guard_lock(added);
    guard_check(added, &locked);
}
