#include "reservation/guard.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/calendar.h"
#include "core/spans.h"
#include "reservation/node_locks.h"

/* A node and what is booked on it. */
typedef struct Site {
    TrueNode node;
    Allocations allocations;
} Site;

typedef struct Guard {
    Truth truth;
    Allocations holders;    /* all that hold groups */
    TrueNode *holder_nodes; /* one for each */
    size_t neighbour_count; /* the nodes of the groups that the added rows hold */
    Site *neighbours;
} Guard;

NodeIds guard_lock(const Allocations *allocations) {
    NodeIds ids = truth_nodes_concerned(allocations);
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

/* Bookings on their way into a calendar. */
typedef struct Bookings {
    int count, capacity;
    Booking *items;
} Bookings;

static void add_booking(Bookings *bookings, Booking booking) {
    if (booking.during.start < booking.during.end)
        NG_PUSH(bookings->items, bookings->count, bookings->capacity, booking);
}

static Calendar calendar_of(const Bookings *bookings) {
    size_t size;
    return bookings->count ? calendar_open(calendar_build(bookings->items, bookings->count, &size))
                           : (Calendar){0};
}

/* Here a term is known by its place in the node's capacity, from 1. */
static Ref term_in(const Resources *capacity, const char *name) {
    for (int i = 0; i < capacity->count; i++)
        if (strcmp(capacity->items[i].term, name) == 0)
            return (Ref)i + 1;
    return 0;
}

static Calendar amounts_booked(const Site *site) {
    Bookings bookings = {0};

    ALLOCATIONS_FOREACH (row, &site->allocations) {
        TermAmount *share = NG_NEW(TermAmount, row->share.count);
        for (int i = 0; i < row->share.count; i++)
            share[i] = (TermAmount){Max(row->share.items[i].amount, 0),
                                    term_in(&site->node.capacity, row->share.items[i].term)};
        add_booking(&bookings,
                    (Booking){row->during, .share_count = row->share.count, .share = share});
    }
    return calendar_of(&bookings);
}

static void check_amounts(const Site *site, const Allocation *rows, size_t count) {
    Calendar booked = amounts_booked(site);

    for (const Allocation *row = rows; row < rows + count; row++) {
        for (int i = 0; i < row->share.count; i++) {
            const char *name = row->share.items[i].term;
            Ref term = term_in(&site->node.capacity, name);
            if (!term || calendar_peak_in(&booked, &row->during, 1, term) >
                             site->node.capacity.items[term - 1].amount)
                refuse(row, psprintf("More %s would be booked than the node has.", name));
        }
    }
}

typedef struct Presence {
    int64 reservation;
    Span during;
} Presence;

/* Who is on a node or holds one of its groups, and when any of them wants it alone. */
typedef struct Company {
    size_t count, capacity;
    Presence *items;
    Spans closed;
} Company;

static void add_presence(Company *company, const Allocation *row, bool closes) {
    NG_PUSH(company->items, company->count, company->capacity,
            (Presence){row->reservation, row->during});
    if (closes)
        spans_add(&company->closed, row->during);
}

static int compare_presences(const void *left, const void *right) {
    const Presence *a = left, *b = right;
    if (a->reservation != b->reservation)
        return a->reservation > b->reservation ? 1 : -1;
    return (a->during.start > b->during.start) - (a->during.start < b->during.start);
}

/* When two reservations are present. The parts of one never exclude each other. */
static Spans times_shared(Company *company) {
    Spans stays = {0};
    Span range = {INSTANT_MAX, INSTANT_MAX};

    if (company->count < 2)
        return stays;
    qsort(company->items, company->count, sizeof(Presence), compare_presences);
    for (size_t i = 0; i < company->count; i++) {
        Span during = company->items[i].during, *last = i ? &stays.items[stays.count - 1] : NULL;
        if (last && company->items[i].reservation == company->items[i - 1].reservation &&
            during.start <= last->end)
            last->end = Max(last->end, during.end);
        else
            spans_add(&stays, during);
        range.start = Min(range.start, during.start);
    }
    return spans_deep_enough(&stays, 2, range, false);
}

/* When one wants the node alone, and another is there. */
static Spans times_of_clash(const Guard *guard, const Site *site) {
    Company company = {0};
    Spans clashes = {0};

    ALLOCATIONS_FOREACH (row, &site->allocations)
        add_presence(&company, row, row->maintenance || row->exclusive);
    for (size_t i = 0; i < guard->holders.count; i++)
        if (truth_holds_group(&guard->holders.items[i], &guard->holder_nodes[i], &site->node))
            add_presence(&company, &guard->holders.items[i], true);

    Spans shared = times_shared(&company);
    spans_merge(&company.closed);
    for (size_t i = 0, k = 0; i < shared.count && k < company.closed.count;) {
        Span a = shared.items[i], b = company.closed.items[k];
        if (Max(a.start, b.start) < Min(a.end, b.end))
            spans_add(&clashes, (Span){Max(a.start, b.start), Min(a.end, b.end)});
        i += a.end <= b.end;
        k += b.end <= a.end;
    }
    return clashes;
}

static void check_others(const Guard *guard, const Site *site, const Allocation *rows,
                         size_t count) {
    Spans clashes = times_of_clash(guard, site);

    for (const Allocation *row = rows; row < rows + count; row++) {
        const Span *clash = spans_ending_after(&clashes, row->during.start);
        if (clash && clash->start < row->during.end && !row->maintenance)
            refuse(row, row->exclusive
                            ? "It cannot be held exclusively: it is booked or closed at that time."
                            : "It is closed for maintenance or held exclusively at that time.");
    }
}

static Calendar booked_in_groups(const Guard *guard, const Site *site, const Allocation *holder) {
    Bookings bookings = {0};

    for (const Site *near = guard->neighbours; near < guard->neighbours + guard->neighbour_count;
         near++) {
        if (!near->allocations.count || !truth_holds_group(holder, &site->node, &near->node))
            continue;
        ALLOCATIONS_FOREACH (other, &near->allocations)
            if (other->reservation != holder->reservation && !other->maintenance)
                add_booking(&bookings, (Booking){other->during});
    }
    return calendar_of(&bookings);
}

static void check_groups(const Guard *guard, const Site *site, const Allocation *rows,
                         size_t count) {
    const TermList *known = NULL;
    Calendar booked = {0};

    for (const Allocation *row = rows; row < rows + count; row++) {
        if (!row->exclusive_groups.count)
            continue;
        if (!known || !term_lists_equal(known, &row->exclusive_groups))
            booked = booked_in_groups(guard, site, row);
        known = &row->exclusive_groups;
        if (calendar_flags_in(&booked, &row->during, 1))
            refuse(row, "Another reservation uses a group that it would hold exclusively.");
    }
}

/* False for history on a node that is gone. */
static bool check_node(const TrueNode *node, const Allocation *rows, size_t count) {
    for (const Allocation *row = rows; row < rows + count; row++) {
        if (row->during.end <= GetCurrentStatementStartTimestamp())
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
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].reservation == rows[first].reservation)
            end++;
        check_groups(guard, site, &rows[first], end - first);
        CHECK_FOR_INTERRUPTS();
    }
    check_amounts(site, rows, count);
}

static int compare_by_node(const void *left, const void *right) {
    const Allocation *a = left, *b = right;
    if (a->node_id != b->node_id)
        return a->node_id > b->node_id ? 1 : -1;
    return (a->reservation > b->reservation) - (a->reservation < b->reservation);
}

static void read_groups(Guard *guard, const Allocations *added, const NodeIds *concerned) {
    truth_group_holders(&guard->truth, &guard->holders);
    guard->holder_nodes = NG_NEW(TrueNode, guard->holders.count);
    for (size_t i = 0; i < guard->holders.count; i++)
        guard->holder_nodes[i] = truth_node(&guard->truth, guard->holders.items[i].node_id);

    guard->neighbour_count = allocations_hold_groups(added) ? concerned->count : 0;
    guard->neighbours = NG_NEW(Site, guard->neighbour_count);
    for (size_t i = 0; i < guard->neighbour_count; i++)
        guard->neighbours[i] = read_site(guard, concerned->items[i]);
}

void guard_check(Allocations *added, const NodeIds *locked) {
    Guard guard = {0};

    if (!added->count)
        return;
    qsort(added->items, added->count, sizeof(Allocation), compare_by_node);

    /* Whoever booked these nodes before has committed by now, so a new snapshot sees it all. */
    truth_open(&guard.truth, allocations_range(added));
    read_groups(&guard, added, locked);

    MemoryContext caller = CurrentMemoryContext;
    guard.truth.context = AllocSetContextCreate(caller, "nodegroup guard", ALLOCSET_DEFAULT_SIZES);
    for (size_t first = 0, end = 0; first < added->count; first = end) {
        while (end < added->count && added->items[end].node_id == added->items[first].node_id)
            end++;
        Site site = read_site(&guard, added->items[first].node_id);
        MemoryContextSwitchTo(guard.truth.context);
        check_site(&guard, &site, &added->items[first], end - first);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(guard.truth.context);
    }
    MemoryContextDelete(guard.truth.context);
    truth_close(&guard.truth);
}
