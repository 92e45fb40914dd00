#include "types/timeline_datum.h"

#include "access/detoast.h"
#include "common/int.h"
#include "utils/timestamp.h"

/* Below this, one fetch of everything costs less than several of pieces. */
#define FETCH_WHOLE_BYTES 16384

StaticAssertDecl(TIMELINE_HEADROOM == VARHDRSZ, "a timeline becomes a datum in place");
StaticAssertDecl(TIMELINE_FIRST_INSTANT == MIN_TIMESTAMP &&
                     TIMELINE_LAST_INSTANT == END_TIMESTAMP - 1,
                 "an Instant is a timestamptz");

void timeline_accumulate(TimelineBuilder *builder, Span span, const Resources *amount) {
    NgError error = {0};
    if (!timeline_builder_add(builder, span, amount, &error))
        ng_raise(&error);
}

Datum timeline_builder_datum(const TimelineBuilder *builder) {
    Timeline sum;
    NgError error = {0};

    if (!timeline_builder_sum(builder, false, &sum, &error))
        ng_raise(&error);
    return timeline_to_datum(&sum);
}

static void fetch_piece(void *stored, size_t offset, size_t length, uint8_t *into) {
    struct varlena *piece = detoast_attr_slice(stored, (int32)offset, (int32)length);

    if (VARSIZE_ANY_EXHDR(piece) != length)
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored timeline ends too soon"));
    memcpy(into, VARDATA_ANY(piece), length);
    pfree(piece);
}

static TimelineSource source_of(Datum datum) {
    struct varlena *stored = (struct varlena *)DatumGetPointer(datum);

    if (VARATT_IS_EXTERNAL_ONDISK(stored)) {
        struct varatt_external pointer;
        VARATT_EXTERNAL_GET_POINTER(pointer, stored);
        if (!VARATT_EXTERNAL_IS_COMPRESSED(pointer) && pointer.va_rawsize > FETCH_WHOLE_BYTES)
            return (TimelineSource){
                .fetch = fetch_piece, .state = stored, .size = pointer.va_rawsize - VARHDRSZ};
    }
    stored = pg_detoast_datum_packed(stored);
    return (TimelineSource){.bytes = (const uint8_t *)VARDATA_ANY(stored),
                            .size = VARSIZE_ANY_EXHDR(stored)};
}

Timeline timeline_from_datum(Datum datum) {
    Timeline timeline;
    NgError error = {0};

    if (!timeline_open(source_of(datum), &timeline, &error))
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("%s", error.message));
    return timeline;
}

PeriodicTimeline periodic_from_datum(Datum datum) {
    PeriodicTimeline periodic;
    NgError error = {0};

    if (!periodic_open(source_of(datum), &periodic, &error))
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("%s", error.message));
    return periodic;
}

/* A timeline that was made in memory has TIMELINE_HEADROOM free bytes before it. */
static Datum add_header(TimelineSource source) {
    Assert(source.bytes);
    void *datum = unconstify(uint8_t *, source.bytes) - VARHDRSZ;
    SET_VARSIZE(datum, source.size + VARHDRSZ);
    return PointerGetDatum(datum);
}

Datum timeline_to_datum(const Timeline *timeline) {
    return add_header(timeline->source);
}

Datum periodic_to_datum(const PeriodicTimeline *periodic) {
    return add_header(periodic_store(periodic));
}

int64 timeline_interval_length(const Interval *interval, const char *argument) {
    int64 length;

#ifdef INTERVAL_NOT_FINITE
    if (INTERVAL_NOT_FINITE(interval))
        return INTERVAL_IS_NOEND(interval) ? INSTANT_MAX : INSTANT_MIN;
#endif
    if (interval->month != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s cannot have months or years", argument),
                errhint("Their length varies. Write it in days, which count as 24 hours."));
    if (pg_mul_s64_overflow(interval->day, USECS_PER_DAY, &length) ||
        pg_add_s64_overflow(length, interval->time, &length))
        ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                errmsg("%s is out of range", argument));
    return length;
}

int64 timeline_finite_length(const Interval *interval, const char *argument) {
    return timeline_require_finite(timeline_interval_length(interval, argument), argument);
}

Instant timeline_require_finite(Instant instant, const char *argument) {
    if (!instant_is_finite(instant))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be finite", argument));
    return instant;
}
