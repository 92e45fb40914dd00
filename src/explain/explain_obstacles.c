/*
 * The bookings that are in a request's way. The checker of claims finds them, and a query then
 * describes those that the user may see.
 */
#include "explain/explain_report.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "index/claim_reader.h"
#include "pg/extension.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"

#define MAX_RESERVATIONS_SHOWN 10
#define MAX_RESERVATIONS_BRIEF 3

/*
 * Both queries return the columns of the enum below, the first of them only up to REASON. $1 has
 * the suspected nodes, $2 and $3 the pairs of Obstacles, $4 the windows, $5 the most rows that are
 * wanted, and $6 the nodes that the scenario closes.
 */
#define DRAINED_QUERY                                                                              \
    "SELECT count, hosts,"                                                                         \
    "  jsonb_strip_nulls(jsonb_build_object('hosts', hosts, 'reason', reason)), reason"            \
    " FROM (SELECT reason, count(*), nodegroup.hostlist_agg(name) AS hosts FROM nodegroup.nodes"   \
    "  WHERE id = ANY ($1) AND (NOT available OR id = ANY ($6)) GROUP BY reason) drained"          \
    " ORDER BY count DESC, hosts COLLATE \"C\" LIMIT $5"

#define BOOKED_QUERY(reservations)                                                                 \
    "SELECT count, hosts, jsonb_strip_nulls(jsonb_build_object('reservation', reservation,"        \
    "  'name', name, 'owner', owner, 'reason', reason, 'hosts', hosts, 'during', span)),"          \
    "  reason, reservation, name, owner, maintenance, holds, lower(span), upper(span), cleaned"    \
    " FROM (SELECT reservation, count(DISTINCT node_id), nodegroup.hostlist_agg(node) AS hosts,"   \
    "   range_merge(range_agg(during)) AS span, bool_or(maintenance) AS maintenance,"              \
    "   max(array_to_string(exclusive_groups, ' and ')) AS holds,"                                 \
    "   max(" HELD_UNTIL_SQL                                                                       \
    ") FILTER (WHERE turnaround > '0' AND NOT upper_inf(during)) AS cleaned"                       \
    "  FROM nodegroup.allocations, (SELECT range_agg(w) FROM unnest($4) w) asked (windows)"        \
    "  WHERE reservation = ANY ($2) AND tstzrange(lower(during), " HELD_UNTIL_SQL ") && windows"   \
    "   AND " HELD_UNTIL_SQL " > lower($4[1])"                                                     \
    "   AND ((reservation, node_id) IN (SELECT * FROM unnest($2, $3))"                             \
    "    OR exclusive_groups IS NOT NULL AND (reservation, 0) IN (SELECT * FROM unnest($2, $3)))"  \
    "  GROUP BY reservation ORDER BY 2 DESC, 1 LIMIT $5) booked"                                   \
    " LEFT JOIN " reservations " ON id = reservation ORDER BY count DESC, reservation"

#define NO_RESERVATIONS "(SELECT 0, NULL, NULL, NULL WHERE false) r (id, name, owner, reason)"

enum {
    COUNT = 1,
    HOSTS,
    DATA,
    REASON,
    RESERVATION,
    NAME,
    OWNER,
    MAINTENANCE,
    HOLDS,
    START,
    END,
    CLEANED
};

static const char *if_given(const char *before, const char *text, const char *after) {
    return text ? psprintf("%s%s%s", before, explain_excerpt(text), after) : "";
}

static void add_obstacle(Explanation *explanation, const char *step, const QueryResult *rows,
                         uint64 at, const char *detail) {
    ExplainRow *row =
        explain_row(step, pg_strtoint64(query_text(rows, at, COUNT)),
                    psprintf("%s%s", detail, if_given(" (", query_text(rows, at, REASON), ")")));
    const char *object = query_text(rows, at, DATA);

    appendBinaryStringInfo(&row->data, object + 1, (int)strlen(object) - 2);
    explanation->obstacles = lappend(explanation->obstacles, row);
}

static void add_drained(Explanation *explanation, const QueryResult *rows, uint64 at) {
    add_obstacle(explanation, "unavailable", rows, at,
                 psprintf("%s %s not available", explain_excerpt(query_text(rows, at, HOSTS)),
                          strcmp(query_text(rows, at, COUNT), "1") == 0 ? "is" : "are"));
}

static void add_booked(Explanation *explanation, const QueryResult *rows, uint64 at) {
    const char *hosts = explain_excerpt(query_text(rows, at, HOSTS)),
               *end = query_text(rows, at, END);
    const char *span =
        psprintf("from %s %s%s", query_text(rows, at, START), end ? psprintf("to %s", end) : "on",
                 if_given(", with turnaround to ", query_text(rows, at, CLEANED), ""));

    if (*query_text(rows, at, MAINTENANCE) == 't')
        add_obstacle(explanation, "maintenance", rows, at,
                     psprintf("maintenance %s closes %s %s", query_text(rows, at, RESERVATION),
                              hosts, span));
    else
        add_obstacle(explanation, "reservation", rows, at,
                     psprintf("reservation %s%s%s holds %s%s %s", query_text(rows, at, RESERVATION),
                              if_given(" \"", query_text(rows, at, NAME), "\""),
                              if_given(" of ", query_text(rows, at, OWNER), ""), hosts,
                              if_given(" and the whole ", query_text(rows, at, HOLDS), ""), span));
}

/* Pairs of a reservation and a node. The node is zero for a claim on a whole group. */
typedef struct Obstacles {
    IdList reservations, nodes;
    Spans windows;
    const Question *question;
} Obstacles;

static void note_obstacle(Obstacles *found, const Claim *claim, int64 node_id, Span during,
                          int64 turnaround) {
    const Span *window = spans_ending_after(
        &found->windows, Max(during.start, INSTANT_MIN + turnaround) - turnaround);
    size_t count = found->nodes.count;

    node_id = claim->kind == CLAIM_GROUP ? 0 : node_id;
    if (!window || window->start >= during.end ||
        (count && found->nodes.items[count - 1] == node_id &&
         found->reservations.items[count - 1] == claim->reservation))
        return;
    id_list_add(&found->reservations, claim->reservation);
    id_list_add(&found->nodes, node_id);
}

/* Tells the violations that the wanted claim has a part in from those that were there anyway. */
static bool could_cause(const Claim *wanted, const Violation *violation) {
    switch (violation->cause) {
    case VIOLATION_EXCLUDED:
        return wanted->kind != CLAIM_SHARE;
    case VIOLATION_NOT_ALONE:
        return wanted->kind != CLAIM_GROUP;
    case VIOLATION_CAPACITY:
        return resources_amount(&wanted->amount, violation->term) > 0;
    default:
        return false;
    }
}

/* Applies the scenario's releases and endings. False if nothing is left of the claim. */
static bool outlasts_release(const Question *question, Claim *claim) {
    if (!endings_cut(question->scenario.endings, claim->reservation, &claim->during))
        return false;
    return id_list_find(&question->scenario.released, claim->reservation) < 0 ||
           (question->scenario.leaves_turnaround &&
            turnaround_release(&claim->during, claim->turnaround, question->now));
}

static bool has_devices_of(const Claim *claim, const Resources *wanted) {
    NG_FOREACH (share, claim->devices.items, claim->devices.count)
        if (resources_amount(wanted, share->term) > 0)
            return true;
    return false;
}

/* A claim is in the way if the wanted one would violate it, or if it closes a wanted node. */
static void find_on_nodes(Obstacles *found, ClaimReader *reader, const IdList *ids, Claim wanted) {
    int64 longest = wanted.turnaround;
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext per_node =
        AllocSetContextCreate(caller, "nodegroup claims", ALLOCSET_DEFAULT_SIZES);

    NG_FOREACH (id, ids->items, ids->count) {
        MemoryContextSwitchTo(per_node);
        ClaimedNode node = claim_reader_node(reader, *id);
        Holder holder = node.holder;
        size_t kept = 0;

        if (wanted.kind != CLAIM_GROUP)
            wanted.turnaround = Min(longest, node.turnaround);
        NG_FOREACH (claim, holder.claims.items, holder.claims.count)
            if (outlasts_release(found->question, claim))
                holder.claims.items[kept++] = *claim;
        holder.claims.count = kept;
        claims_add(&holder.claims, wanted);

        Claims others = {.count = holder.claims.count - 1, .items = holder.claims.items};
        Occupancy occupancy = occupancy_of(&holder);
        Violations violations = claims_check(&occupancy, &others);

        size_t known = found->nodes.count;

        MemoryContextSwitchTo(caller);
        NG_FOREACH (violation, violations.items, violations.count)
            if (could_cause(&wanted, violation))
                note_obstacle(found, violation->claim, *id, violation->during, wanted.turnaround);
        NG_FOREACH (claim, others.items, others.count)
            if (claim->kind == CLAIM_MAINTENANCE && wanted.kind != CLAIM_GROUP)
                note_obstacle(found, claim, *id, claim->during, wanted.turnaround);

        /* If the sums leave room, the devices that would serve are taken. */
        bool is_unexplained = found->nodes.count == known;
        NG_FOREACH (claim, others.items, others.count)
            if (is_unexplained && has_devices_of(claim, &wanted.amount))
                note_obstacle(found, claim, *id, claim_held_span(claim), wanted.turnaround);
        MemoryContextReset(per_node);
    }
    MemoryContextDelete(per_node);
}

static Obstacles find_obstacles(const Explanation *explanation) {
    const Windows *windows = &explanation->windows;
    const Suspects *suspects = &explanation->suspects;
    Obstacles found = {.windows = {.count = windows->count, .items = windows->spans},
                       .question = explanation->question};
    Claim wanted = suspects->wanted;
    ClaimReader reader;

    wanted.during = (Span){windows->spans[0].start, windows->spans[windows->count - 1].end};
    claim_reader_open(&reader, explanation->question->snapshot, claim_held_span(&wanted));
    find_on_nodes(&found, &reader, &suspects->blocked, wanted);
    find_on_nodes(
        &found, &reader, &suspects->neighbours,
        (Claim){.kind = CLAIM_GROUP, .during = wanted.during, .turnaround = wanted.turnaround});
    claim_reader_close(&reader);
    return found;
}

static Datum window_array(const Windows *windows, int64 turnaround) {
    ArrayBuildState *ranges = NULL;

    for (int i = 0; i < windows->count; i++)
        ranges = accumArrayResult(ranges,
                                  window_to_datum(turnaround_span(windows->spans[i], turnaround)),
                                  false, TSTZRANGEOID, CurrentMemoryContext);
    return makeArrayResult(ranges, CurrentMemoryContext);
}

static void add_all(Explanation *explanation, const char *query, Datum *values,
                    void (*add)(Explanation *, const QueryResult *, uint64)) {
    QueryResult rows = query_run_once((SqlQuery){query,
                                                 {INT8ARRAYOID, INT8ARRAYOID, INT8ARRAYOID,
                                                  TSTZRANGEARRAYOID, INT4OID, INT8ARRAYOID}},
                                      (QueryRun){.values = values, .read_only = true});

    for (uint64 at = 0; at < rows.count; at++)
        add(explanation, &rows, at);
}

void explain_find_obstacles(Explanation *explanation) {
    if (!explanation->suspects.blocked.count)
        return;

    Obstacles found = find_obstacles(explanation);
    Datum values[] = {
        id_list_to_array(&explanation->suspects.blocked),
        id_list_to_array(&found.reservations),
        id_list_to_array(&found.nodes),
        window_array(&explanation->windows, explanation->suspects.wanted.turnaround),
        Int32GetDatum(explanation->brief ? MAX_RESERVATIONS_BRIEF : MAX_RESERVATIONS_SHOWN),
        id_list_to_array(&explanation->question->scenario.closed)};
    bool may_name = pg_class_aclcheck(extension_relation("reservations"), GetUserId(),
                                      ACL_SELECT) == ACLCHECK_OK;
    RunAs before = run_as_begin(GetUserId(), 0);

    add_all(explanation,
            may_name ? BOOKED_QUERY("nodegroup.reservations") : BOOKED_QUERY(NO_RESERVATIONS),
            values, add_booked);
    add_all(explanation, DRAINED_QUERY, values, add_drained);
    run_as_end(before);
}
