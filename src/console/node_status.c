/* The part of the view node_status that comes from the claims on a node. */
#include "index/claim_reader.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "types/resources_datum.h"
#include "tables/device_json.h"
#include "index/scan/keyed_rows.h"

static const char *state_of(const OccupancyStep *step) {
    if (step->maintenance)
        return "maintenance";
    if (step->exclusions)
        return "exclusive";
    if (step->uses)
        return "shared";
    return step->users.count || step->excluders.count ? "cleaning" : "idle";
}

static DeviceShares free_devices(const Occupancy *occupancy, const OccupancyStep *step) {
    const NodeDevices *devices = &occupancy->holder->devices;
    DeviceShares free = {0};

    NG_FOREACH (of, devices->items, occupancy_is_closed(step) ? 0 : devices->count) {
        DeviceAmount room[DEVICES_MAX];

        device_list_room(of->list, occupancy_of_devices(occupancy, step, of->list), room);

        DeviceShares of_term = device_list_shares(of->list, of->term, room);
        free = device_shares_join(&free, &of_term);
    }
    return free;
}

static Resources free_in(const OccupancyStep *step, const Holder *holder,
                         const DeviceShares *devices) {
    const Resources *capacity = &holder->capacity;
    Resources free = {0, NG_NEW(ResourceAmount, capacity->count)};

    for (int i = 0; i < capacity->count && !occupancy_is_closed(step); i++) {
        const char *term = capacity->items[i].term;
        Quantity left = capacity->items[i].amount - step->used[i];

        if (node_devices_find(&holder->devices, term))
            left = Min(left, device_shares_sum(devices, term));
        if (left > 0)
            free.items[free.count++] = (ResourceAmount){term, left};
    }
    return free;
}

/* Whether the claim has ended, but its reservation is using the same again, as after a transfer. */
static bool is_continued(const Claim *claim, const Claims *running) {
    if (claim->during.end > clock_now())
        return false;
    NG_FOREACH (other, running->items, running->count)
        if (other->reservation == claim->reservation && other->kind == claim->kind &&
            resources_compare(&other->amount, &claim->amount) == 0)
            return true;
    return false;
}

/* The end of a continued claim's turnaround changes nothing, and so must not end a step. */
static Holder without_continued(Holder holder) {
    Claims all = holder.claims, running = {0};

    NG_FOREACH (claim, all.items, all.count)
        if (claim->during.start <= clock_now() && clock_now() < claim->during.end)
            claims_add(&running, *claim);
    holder.claims = (Claims){0};
    NG_FOREACH (claim, all.items, all.count)
        if (!is_continued(claim, &running))
            claims_add(&holder.claims, *claim);
    return holder;
}

static void put_status(const ClaimedNode *node, void *rows) {
    Instant now = clock_now();
    Holder holder = without_continued(node->holder);
    Occupancy occupancy = occupancy_of(&holder);
    const OccupancyStep *step = occupancy_at(&occupancy, now);
    DeviceShares devices = free_devices(&occupancy, step);
    Resources free = free_in(step, &node->holder, &devices);
    IdList reservations = {0};
    int64 maintenance = PG_INT64_MAX;

    NG_FOREACH (claim, node->holder.claims.items, node->holder.claims.count) {
        if (claim->during.start > now || claim->during.end <= now)
            continue;
        id_list_add(&reservations, claim->reservation);
        if (claim->kind == CLAIM_MAINTENANCE)
            maintenance = Min(maintenance, claim->reservation);
    }
    id_list_sort(&reservations);

    Datum values[] = {Int64GetDatum(node->id),
                      CStringGetTextDatum(state_of(step)),
                      resources_to_datum(&free),
                      id_list_to_array(&reservations),
                      TimestampTzGetDatum(step->during.end),
                      Int64GetDatum(maintenance),
                      PointerGetDatum(device_shares_to_json(&devices))};
    bool nulls[] = {false,
                    false,
                    false,
                    !reservations.count,
                    step->during.end == INSTANT_MAX,
                    !step->maintenance,
                    !devices.count};
    keyed_rows_put(rows, (RowKey){node->id}, values, nulls, lengthof(values));
}

static size_t read_node(KeyedRows *rows, int64 id) {
    claimed_nodes_visit_wanted((Span){clock_now(), INSTANT_MAX}, &(IdList){1, 1, &id}, put_status,
                               rows);
    return claimed_nodes_are_secured() ? 50 : 6;
}

static void read_fleet(KeyedRows *rows) {
    claimed_nodes_visit((Span){clock_now(), INSTANT_MAX}, put_status, rows);
}

PG_FUNCTION_INFO_V1(nodegroup_claimed_node);
Datum nodegroup_claimed_node(PG_FUNCTION_ARGS) {
    keyed_rows_return(fcinfo, (RowKey){PG_GETARG_INT64(0)}, (KeyedSource){read_node, read_fleet});
    return (Datum)0;
}
