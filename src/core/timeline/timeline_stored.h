/*
 * The bytes of a timeline. Numbers are stored low byte first.
 *
 *   header     version (1), terms (2), steps (4), offset of the names (4)
 *   pages      of TIMELINE_PAGE_STEPS steps each, but for the last
 *   names      each with a NUL
 *   directory  per page, the instant of its first step (8) and its offset (4)
 *
 * A step is an instant and the amounts from then on. They are zero before the first step, and no
 * step repeats those before it. A page stores its steps by column:
 *
 *   1 count    of its terms that are not zero throughout the page (2)
 *   per column its term (2), scale (1) and width (1); the first column is the time since the
 *              page's first step, and has 0 for its term
 *   per column one signed number of that width for each step
 *
 * A scale holds how many factors of two were taken out of the column (bits 0 to 6), and whether
 * the odd factor of a whole second or a whole unit was (bit 7). All that can be is taken out, and
 * the width is the least that serves.
 */
#ifndef NODEGROUP_TIMELINE_STORED_H
#define NODEGROUP_TIMELINE_STORED_H

#include "core/timeline/timeline.h"

#define TIMELINE_VERSION 1
#define TIMELINE_HEADER_BYTES 11
#define TIMELINE_TERMS_AT 1
#define TIMELINE_STEPS_AT 3
#define TIMELINE_NAMES_AT 7
#define TIMELINE_PAGE_STEPS 256
#define TIMELINE_PAGE_HEADER_BYTES 2
#define TIMELINE_COLUMN_BYTES 4
#define TIMELINE_ENTRY_BYTES 12
#define TIMELINE_SCALE_WHOLE 0x80
#define TIMELINE_ODD_OF_SECOND 15625
#define TIMELINE_ODD_OF_UNIT 125

static inline uint64_t timeline_load(const uint8_t *bytes, int width) {
    uint64_t value = 0;
    for (int i = width - 1; i >= 0; i--)
        value = value << 8 | bytes[i];
    return value;
}

static inline void timeline_store(uint8_t *bytes, uint64_t value, int width) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    memcpy(bytes, &value, width);
}

static inline int timeline_page_count(int step_count) {
    return (step_count + TIMELINE_PAGE_STEPS - 1) / TIMELINE_PAGE_STEPS;
}

void timeline_read_bytes(const TimelineSource *source, size_t offset, size_t length, uint8_t *into);

typedef struct TimelineWriter {
    const char *const *terms;
    int term_count;
    bool partial; /* amounts are not held to QUANTITY_MAX */
    bool *used;
    int step_count;
    NgText bytes, directory;

    /* Rows of an instant and its amounts: the step before the open page, then that page's. */
    Quantity *rows;
    int row_count, row_capacity;
    Quantity *amounts; /* of the row that comes next */
} TimelineWriter;

/* The terms are in byte order. */
TimelineWriter timeline_writer(const char *const *terms, int term_count);

bool timeline_make_room(TimelineWriter *writer, NgError *error);

/* The caller has set all of writer->amounts. Each instant is later than the one before. */
static inline bool timeline_write_step(TimelineWriter *writer, Instant instant, NgError *error) {
    ptrdiff_t stride = writer->term_count + 1;
    Quantity *amounts = writer->amounts;

    for (const Quantity *amount = amounts; amount < amounts + stride - 1; amount++) {
        if (*amount != amount[-stride]) {
            amounts[-1] = instant;
            writer->amounts += stride;
            return ++writer->row_count < writer->row_capacity || timeline_make_room(writer, error);
        }
    }
    return true;
}

static inline bool timeline_write(TimelineWriter *writer, Instant instant, const Quantity *amounts,
                                  NgError *error) {
    Quantity *row = writer->amounts;

    for (int term = 0, count = writer->term_count; term < count; term++)
        row[term] = amounts[term];
    return timeline_write_step(writer, instant, error);
}

/* The amounts are zero from `end` on. */
bool timeline_finish_writing(TimelineWriter *writer, Instant end, Timeline *result, NgError *error);

bool timeline_fail_too_large(NgError *error);

#endif
