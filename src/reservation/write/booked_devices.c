/* Keeps a new list of devices from changing what the numbers in unfinished allocations mean. */
#include "index/claim_reader.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"

/* Anybody else would learn of bookings that are hidden from them. */
static bool may_change_devices(int64 node_id) {
    SqlQuery query = {
        "SELECT FROM nodegroup.nodes WHERE id OPERATOR(pg_catalog.=) $1"
        " AND pg_catalog.has_column_privilege('nodegroup.nodes', 'devices', 'UPDATE')",
        {INT8OID}};

    return query_run_once(query, (QueryRun){.values = (Datum[]){Int64GetDatum(node_id)}}).count;
}

static const char *find_booked(const Holder *holder, const char *term, TermList numbers) {
    NG_FOREACH (claim, holder->claims.items, holder->claims.count) {
        ng_check_interrupts();
        NG_FOREACH (number, numbers.names, numbers.count)
            if (device_shares_amount(&claim->devices, &(DeviceShare){term, *number}))
                return *number;
    }
    return NULL;
}

/* Like the guard, it reads past the transaction's snapshot and past row security. */
PG_FUNCTION_INFO_V1(nodegroup_refuse_booked_numbers);
Datum nodegroup_refuse_booked_numbers(PG_FUNCTION_ARGS) {
    int64 node_id = PG_GETARG_INT64(0);
    const char *term = TextDatumGetCString(PG_GETARG_DATUM(1));
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    ClaimReader reader;

    claim_reader_open(&reader, latest, (Span){clock_now(), INSTANT_MAX});

    ClaimedNode node = claim_reader_node(&reader, node_id);
    const char *booked = find_booked(&node.holder, term, term_list_from_array(PG_GETARG_DATUM(2)));

    claim_reader_close(&reader);
    UnregisterSnapshot(latest);
    if (booked && may_change_devices(node_id))
        ereport(ERROR, errcode(ERRCODE_NG_BUSY),
                errmsg("node \"%s\": the booked device \"%s\" of %s would not keep its number",
                       node.name, booked, term),
                errdetail("By the new list, the number is another device's or the device has "
                          "another."),
                errhint("Wait for the booking to end, or make the device unavailable and repair "
                        "the booking. If the device is the same, correct its properties in "
                        "nodegroup.devices."));
    PG_RETURN_VOID();
}
