#include "reservation/repair_damage.h"

#include "pg/clock.h"
#include "reservation/conflicts.h"

/* For each of the nodes, the instant from which it is lost, or INSTANT_MAX. */
static Instant *find_losses(Damage *damage, const IdList *nodes, bool has_begun,
                            const Unwanted *unwanted) {
    Conflicts conflicts = conflicts_of(&damage->rows);
    Instant *since = NG_NEW(Instant, nodes->count);

    for (size_t i = 0; i < nodes->count; i++)
        since[i] =
            id_list_find(&unwanted->nodes, nodes->items[i]) >= 0 ? unwanted->since : INSTANT_MAX;
    NG_FOREACH (conflict, conflicts.items, conflicts.count) {
        Instant *of_node = &since[id_list_find(nodes, conflict->node_id)];

        *of_node = Min(*of_node, has_begun ? conflict->during.start : INSTANT_MIN);
        if (strcmp(conflict->cause, CONFLICT_CAPACITY) == 0)
            id_list_add(&damage->shrunken, conflict->node_id);
    }
    id_list_sort(&damage->shrunken);
    return since;
}

Damage damage_of(const Reservation *reservation, const Unwanted *unwanted) {
    Damage damage = {.rows = ledger_allocations(reservation->id, clock_now()),
                     .losses = {INSTANT_MAX, INSTANT_MIN}};
    IdList nodes = allocations_nodes(&damage.rows);
    Hostlist names = {0, NG_NEW(char *, damage.rows.count)};
    NgText hosts = {0};
    Instant *since =
        find_losses(&damage, &nodes, holdings_have_begun(reservation, &damage.rows), unwanted);

    ALLOCATIONS_FOREACH (row, &damage.rows) {
        if (row->during.end <= since[id_list_find(&nodes, row->node_id)])
            continue;
        id_list_add(&damage.lost, row->node_id);
        names.names[names.count++] = unconstify(char *, row->node);
    }
    id_list_sort(&damage.lost);
    damage.since = NG_NEW(Instant, damage.lost.count);
    for (size_t i = 0; i < damage.lost.count; i++) {
        damage.since[i] = Max(clock_now(), since[id_list_find(&nodes, damage.lost.items[i])]);
        damage.losses = span_hull(damage.losses, (Span){damage.since[i], damage.since[i] + 1});
    }
    if (names.count)
        hostlist_fold(&hosts, &names);
    damage.lost_hosts = ng_excerpt(hosts.data ? hosts.data : "", hosts.length);
    return damage;
}
