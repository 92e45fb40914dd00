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

static bool is_number(const char *name) {
    return !name[strspn(name, "0123456789")];
}

/* A name such as a UUID means the same device whichever others have gone. */
static TermList numbers_among(TermList names) {
    TermList numbers = {0, NG_NEW(const char *, names.count)};

    NG_FOREACH (name, names.names, names.count)
        if (is_number(*name))
            numbers.names[numbers.count++] = *name;
    return numbers;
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

/*
 * Like the guard, it reads past the transaction's snapshot and past row security. A wrong guess
 * among alike devices harms only a job that is running: its device could be given out again under
 * another number.
 */
PG_FUNCTION_INFO_V1(nodegroup_refuse_booked_numbers);
Datum nodegroup_refuse_booked_numbers(PG_FUNCTION_ARGS) {
    int64 node_id = PG_GETARG_INT64(0);
    const char *term = TextDatumGetCString(PG_GETARG_DATUM(1));
    TermList names = term_list_from_array(PG_GETARG_DATUM(2));
    bool is_guess = PG_GETARG_BOOL(3);
    Instant now = clock_now();
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    ClaimReader reader;

    claim_reader_open(&reader, latest, (Span){now, is_guess ? now + 1 : INSTANT_MAX});

    ClaimedNode node = claim_reader_node(&reader, node_id);
    const char *booked = find_booked(&node.holder, term, is_guess ? numbers_among(names) : names);

    claim_reader_close(&reader);
    UnregisterSnapshot(latest);
    if (!booked || !may_change_devices(node_id))
        PG_RETURN_VOID();
    if (is_guess)
        ereport(
            ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("node \"%s\": nothing says which devices of %s are gone, and \"%s\" is in use",
                   node.name, term, booked),
            errdetail("If the others have been numbered anew, it could be given out twice."),
            errhint("First make the lost devices, and no others, unavailable in "
                    "nodegroup.devices, or wait for the booking to end."));
    ereport(ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("node \"%s\": the booked device \"%s\" of %s would not keep its %s", node.name,
                   booked, term, is_number(booked) ? "number" : "name"),
            errdetail("The new list gives it to another device, or gives the device another."),
            errhint("Wait for the booking to end, or make the device unavailable and repair "
                    "the booking. If the device is the same, correct its properties in "
                    "nodegroup.devices."));
}
