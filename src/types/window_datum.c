#include "types/window_datum.h"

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

/*
 * range_deserialize would copy every range that has a short header. The stored form is the type's
 * OID, the bounds that there are, and the flags.
 */
Span window_from_datum(Datum range) {
    struct varlena *stored = PG_DETOAST_DATUM_PACKED(range);
    const char *bound = VARDATA_ANY(stored) + sizeof(Oid);
    char flags = VARDATA_ANY(stored)[VARSIZE_ANY_EXHDR(stored) - 1];
    Span span = {INSTANT_MIN, INSTANT_MAX};

    if (flags & RANGE_EMPTY)
        return (Span){0, 0};
    if (RANGE_HAS_LBOUND(flags)) {
        memcpy(&span.start, bound, sizeof(Instant));
        bound += sizeof(Instant);
    }
    if (RANGE_HAS_UBOUND(flags))
        memcpy(&span.end, bound, sizeof(Instant));
    return span;
}

static Datum serialize(Span span, bool includes_end, bool empty) {
    RangeBound lower = {TimestampTzGetDatum(span.start), span.start == INSTANT_MIN,
                        span.start != INSTANT_MIN, true};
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

Datum window_closed_to_datum(Instant first, Instant last) {
    return serialize((Span){first, last}, true, false);
}
