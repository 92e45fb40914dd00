#include "core/resources_packed.h"

#define FORMAT_VERSION 1
#define HEADER_BYTES 3
#define TAG_NEGATIVE 0x80
#define TAG_MAX_SCALE 7
#define TAG_MAX_LENGTH 15
#define SCALE_BITS 10

static void pack_amount(NgText *out, Quantity amount) {
    uint8_t buffer[1 + sizeof(Magnitude)];
    uint8_t *end = buffer + sizeof(buffer), *first = end;
    Magnitude magnitude = quantity_magnitude(amount);
    int scale = 0;

    for (; scale < TAG_MAX_SCALE && magnitude % (1 << SCALE_BITS) == 0; scale++)
        magnitude >>= SCALE_BITS;
    for (; magnitude; magnitude >>= 8)
        *--first = (uint8_t)magnitude;
    int length = (int)(end - first);
    *--first = (uint8_t)((amount < 0 ? TAG_NEGATIVE : 0) | scale << 4 | length);
    ng_text_append(out, (const char *)first, (size_t)length + 1);
}

void resources_pack(NgText *out, const Resources *resources) {
    char header[HEADER_BYTES] = {FORMAT_VERSION, (char)(resources->count >> 8),
                                 (char)resources->count};
    ng_text_append(out, header, sizeof(header));
    for (int i = 0; i < resources->count; i++) {
        ng_text_append(out, resources->items[i].term, strlen(resources->items[i].term) + 1);
        pack_amount(out, resources->items[i].amount);
    }
}

static bool fail_framing(NgError *error) {
    return ng_fail(error, NG_BAD_BINARY, "invalid binary data for type resources");
}

bool resources_unpack(const char *bytes, size_t length, Resources *result, NgError *error) {
    const uint8_t *at = (const uint8_t *)bytes, *end = at + length;

    if (length > 0 && at[0] != FORMAT_VERSION)
        return ng_fail(error, NG_BAD_BINARY, "unsupported format version %d of type resources",
                       at[0]);
    if (length < HEADER_BYTES)
        return fail_framing(error);
    result->count = at[1] << 8 | at[2];
    if (result->count > RESOURCES_MAX_TERMS)
        return fail_framing(error);
    result->items = ng_alloc(sizeof(ResourceAmount) * (size_t)result->count);
    at += HEADER_BYTES;
    for (int i = 0; i < result->count; i++) {
        const uint8_t *name_end = memchr(at, '\0', (size_t)(end - at));
        if (!name_end || end - name_end < 2)
            return fail_framing(error);
        result->items[i].term = (const char *)at;
        at = name_end + 2;

        int tag = name_end[1];
        int size = tag & TAG_MAX_LENGTH, shift = (tag >> 4 & TAG_MAX_SCALE) * SCALE_BITS;
        Magnitude magnitude = 0;
        if (size > end - at || size * 8 + shift > 127)
            return fail_framing(error);
        while (size-- > 0)
            magnitude = magnitude << 8 | *at++;
        Quantity amount = (Quantity)(magnitude << shift);
        result->items[i].amount = tag & TAG_NEGATIVE ? -amount : amount;
    }
    return at == end || fail_framing(error);
}
