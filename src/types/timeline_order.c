/* The order and the hashes of both timeline types. Equal timelines have equal bytes. */
#include "types/timeline_datum.h"

#include "access/detoast.h"
#include "common/hashfn.h"

/* Orders by size, so that most pairs need not be fetched, and then by the bytes after `skipped`. */
static int compare(FunctionCallInfo fcinfo, size_t skipped) {
    Size size = toast_raw_datum_size(PG_GETARG_DATUM(0));
    Size other_size = toast_raw_datum_size(PG_GETARG_DATUM(1));

    if (size != other_size)
        return size < other_size ? -1 : 1;
    bytea *a = PG_GETARG_BYTEA_PP(0), *b = PG_GETARG_BYTEA_PP(1);
    int order =
        memcmp(VARDATA_ANY(a) + skipped, VARDATA_ANY(b) + skipped, size - VARHDRSZ - skipped);
    PG_FREE_IF_COPY(a, 0);
    PG_FREE_IF_COPY(b, 1);
    return NG_COMPARE(order, 0);
}

static uint64 hash(FunctionCallInfo fcinfo, size_t skipped, uint64 seed) {
    bytea *stored = PG_GETARG_BYTEA_PP(0);
    uint64 result = hash_bytes_extended((const unsigned char *)VARDATA_ANY(stored) + skipped,
                                        (int)(VARSIZE_ANY_EXHDR(stored) - skipped), seed);
    PG_FREE_IF_COPY(stored, 0);
    return result;
}

#define DEFINE_FUNCTION(name, result)                                                              \
    PG_FUNCTION_INFO_V1(name);                                                                     \
    Datum name(PG_FUNCTION_ARGS) {                                                                 \
        return (result);                                                                           \
    }

#define DEFINE_ORDER(type, skipped)                                                                \
    DEFINE_FUNCTION(ng_##type##_eq, BoolGetDatum(compare(fcinfo, skipped) == 0))                   \
    DEFINE_FUNCTION(ng_##type##_ne, BoolGetDatum(compare(fcinfo, skipped) != 0))                   \
    DEFINE_FUNCTION(ng_##type##_lt, BoolGetDatum(compare(fcinfo, skipped) < 0))                    \
    DEFINE_FUNCTION(ng_##type##_le, BoolGetDatum(compare(fcinfo, skipped) <= 0))                   \
    DEFINE_FUNCTION(ng_##type##_gt, BoolGetDatum(compare(fcinfo, skipped) > 0))                    \
    DEFINE_FUNCTION(ng_##type##_ge, BoolGetDatum(compare(fcinfo, skipped) >= 0))                   \
    DEFINE_FUNCTION(ng_##type##_cmp, Int32GetDatum(compare(fcinfo, skipped)))                      \
    DEFINE_FUNCTION(ng_##type##_hash, UInt32GetDatum((uint32)hash(fcinfo, skipped, 0)))            \
    DEFINE_FUNCTION(ng_##type##_hash_extended,                                                     \
                    UInt64GetDatum(hash(fcinfo, skipped, PG_GETARG_INT64(1))))

DEFINE_ORDER(timeline, 0)
DEFINE_ORDER(periodic_timeline, PERIODIC_IDENTITY_AT)
