/*
 * The bytes of a resources value. Equal values have equal bytes, on any machine.
 *
 *   1 byte    format version
 *   2 bytes   number of terms, high byte first
 *   per term  its name and a NUL; a tag; the magnitude in thousandths, high byte first
 *
 * A tag holds the sign (bit 7), how many factors of 1024 were taken out of the magnitude
 * (bits 4 to 6) and the magnitude's length in bytes (bits 0 to 3).
 */
#ifndef NODEGROUP_RESOURCES_PACKED_H
#define NODEGROUP_RESOURCES_PACKED_H

#include "core/values/resources.h"

#define PACKED_VERSION 1
#define PACKED_HEADER_BYTES 3
#define PACKED_NEGATIVE 0x80
#define PACKED_MAX_SCALE 7
#define PACKED_MAX_SIZE 15
#define PACKED_SHORT_SIZE 5
#define PACKED_SCALE_BITS 10

void resources_pack(NgText *out, const Resources *resources);

/*
 * Checks the framing only, so bytes from outside go through resources_normalize next.
 * The names point into the bytes.
 */
bool resources_unpack(const char *bytes, size_t length, Resources *result, NgError *error);

/* Names travel in the client's encoding. `convert` gives a name in the other one, or itself. */
typedef char *(*NameConverter)(const char *name, int length);
void resources_convert_names(Resources *resources, NameConverter convert);

typedef struct PackedTag {
    bool negative;
    int shift; /* in bits */
    int size;
} PackedTag;

static inline PackedTag packed_tag(uint8_t tag) {
    return (PackedTag){tag & PACKED_NEGATIVE, (tag >> 4 & PACKED_MAX_SCALE) * PACKED_SCALE_BITS,
                       tag & PACKED_MAX_SIZE};
}

static inline int packed_term_count(const uint8_t *header) {
    return header[1] << 8 | header[2];
}

/* Reads trusted bytes in place, for a caller that knows which terms to expect. */
typedef struct PackedScan {
    const uint8_t *at, *end;
    int term_count;
} PackedScan;

/* False for another version. */
static inline bool packed_open(const char *bytes, size_t length, PackedScan *scan) {
    const uint8_t *header = (const uint8_t *)bytes;

    if (length < PACKED_HEADER_BYTES || header[0] != PACKED_VERSION)
        return false;
    *scan = (PackedScan){header + PACKED_HEADER_BYTES, header + length, packed_term_count(header)};
    return true;
}

/* `size` counts the NUL. Most names take two comparisons that overlap, which need no call. */
static inline bool packed_take_term(PackedScan *scan, const char *name, size_t size) {
    const uint8_t *at = scan->at;

    if ((size_t)(scan->end - at) <= size ||
        (size < 4 || size > 8
             ? memcmp(at, name, size) != 0
             : memcmp(at, name, 4) != 0 || memcmp(at + size - 4, name + size - 4, 4) != 0))
        return false;
    scan->at += size;
    return true;
}

/* The amount is digits × 2^shift. False if the digits take more than PACKED_SHORT_SIZE bytes. */
static inline bool packed_take_short_amount(PackedScan *scan, int64_t *digits, int *shift) {
    PackedTag tag = packed_tag(*scan->at);

    if (tag.size > PACKED_SHORT_SIZE)
        return false;
    scan->at += 1 + tag.size;

    /* So many bytes lie behind whatever the size, and a loop's end would often be guessed wrong. */
    const uint8_t *last = scan->at - PACKED_SHORT_SIZE;
    uint32_t low = (uint32_t)last[1] << 24 | last[2] << 16 | last[3] << 8 | last[4];
    int64_t magnitude = ((int64_t)last[0] << 32 | low) & ((INT64_C(1) << 8 * tag.size) - 1);
    *digits = tag.negative ? -magnitude : magnitude;
    *shift = tag.shift;
    return true;
}

#endif
