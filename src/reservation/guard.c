#include "reservation/guard.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/calendar.h"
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

/* The rows are of one reservation, whose own parts never exclude each other. */
static void check_others(const Guard *guard, const Site *site, const Allocation *rows,
                         size_t count) {
    Bookings bookings = {0};

    ALLOCATIONS_FOREACH (other, &site->allocations)
        if (other->reservation != rows->reservation)
            add_booking(&bookings, (Booking){other->during, other->maintenance, other->exclusive});
    for (size_t i = 0; i < guard->holders.count; i++) {
        const Allocation *holder = &guard->holders.items[i];
        if (holder->reservation != rows->reservation &&
            truth_holds_group(holder, &guard->holder_nodes[i], &site->node))
            add_booking(&bookings, (Booking){holder->during, .exclusive = true});
    }

    Calendar others = calendar_of(&bookings);
    for (const Allocation *row = rows; row < rows + count; row++) {
        int flags = row->maintenance ? 0 : calendar_flags_in(&others, &row->during, 1);
        if (flags & STEP_CLOSED)
            refuse(row, "It is closed for maintenance or held exclusively at that time.");
        if (flags && row->exclusive)
            refuse(row, "Another reservation uses it, so it cannot be held exclusively.");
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
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].reservation == rows[first].reservation)
            end++;
        check_others(guard, site, &rows[first], end - first);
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
