#include "inventory/window_datum.h"

#include "catalog/pg_type.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

/* Type cache entries are never freed. */
static TypeCacheEntry *range_type(void) {
    static TypeCacheEntry *entry;
    if (!entry)
        entry = lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO);
    return entry;
}

Span window_from_datum(Datum range) {
    RangeBound lower, upper;
    bool empty;

    range_deserialize(range_type(), DatumGetRangeTypeP(range), &lower, &upper, &empty);
    if (empty)
        return (Span){0, 0};
    return (Span){lower.infinite ? INSTANT_MIN : DatumGetTimestampTz(lower.val),
                  upper.infinite ? INSTANT_MAX : DatumGetTimestampTz(upper.val)};
}

static Datum serialize(Span span, bool includes_end, bool empty) {
    RangeBound lower = {TimestampTzGetDatum(span.start), span.start == INSTANT_MIN, true, true};
    RangeBound upper = {TimestampTzGetDatum(span.end), span.end == INSTANT_MAX, includes_end,
                        false};

#if PG_VERSION_NUM >= 160000
    return RangeTypePGetDatum(range_serialize(range_type(), &lower, &upper, empty, NULL));
#else
    return RangeTypePGetDatum(range_serialize(range_type(), &lower, &upper, empty));
#endif
}

Datum window_to_datum(Span window) {
    return serialize(window, false, window.start >= window.end);
}

Datum window_instant_to_datum(Instant instant) {
    return serialize((Span){instant, instant}, true, false);
}
