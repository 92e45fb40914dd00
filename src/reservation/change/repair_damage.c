#include "reservation/change/repair_damage.h"

#include "pg/clock.h"
#include "reservation/conflicts.h"
#include "reservation/write/device_filling.h"

static bool mend(Damage *damage, int64 node) {
    Allocations own = {0};
    size_t next = 0;

    ALLOCATIONS_FOREACH (row, &damage->rows)
        if (row->node_id == node)
            allocations_add(&own, *row);
    if (!own.count || !devices_mend(own))
        return false;
    ALLOCATIONS_FOREACH (row, &damage->rows)
        if (row->node_id == node)
            *row = own.items[next++];
    id_list_add(&damage->mended, node);
    return true;
}

/* A node stays if nothing but its devices is amiss, and it has others that serve. */
static void mend_devices(Damage *damage, const Conflicts *conflicts, const Unwanted *unwanted) {
    IdList broken = {0}, lost_anyway = {0};

    id_list_add_all(&lost_anyway, &unwanted->nodes);
    NG_FOREACH (conflict, conflicts->items, conflicts->count)
        id_list_add(strcmp(conflict->cause, CONFLICT_DEVICES) == 0 ? &broken : &lost_anyway,
                    conflict->node_id);
    id_list_sort(&broken);
    id_list_sort(&lost_anyway);
    NG_FOREACH (node, broken.items, broken.count)
        if (id_list_find(&lost_anyway, *node) >= 0 || !mend(damage, *node))
            id_list_add(&damage->shrunken, *node);
}

/* For each of the nodes, the instant from which it is lost, or INSTANT_MAX. */
static Instant *find_losses(Damage *damage, const IdList *nodes, bool has_begun,
                            const Unwanted *unwanted) {
    Conflicts conflicts = conflicts_of(&damage->rows);
    Instant *since = NG_NEW(Instant, nodes->count);

    for (size_t i = 0; i < nodes->count; i++)
        since[i] =
            id_list_find(&unwanted->nodes, nodes->items[i]) >= 0 ? unwanted->since : INSTANT_MAX;
    mend_devices(damage, &conflicts, unwanted);
    NG_FOREACH (conflict, conflicts.items, conflicts.count) {
        Instant *of_node = &since[id_list_find(nodes, conflict->node_id)];

        if (id_list_find(&damage->mended, conflict->node_id) >= 0)
            continue;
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
