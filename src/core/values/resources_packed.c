#include "core/values/resources_packed.h"

/* Returns the end of what it wrote. */
static uint8_t *pack_amount(uint8_t *out, Quantity amount) {
    Magnitude magnitude = quantity_magnitude(amount);
    unsigned zeros = (uint64_t)magnitude ? __builtin_ctzll((uint64_t)magnitude)
                     : magnitude         ? 64 + __builtin_ctzll((uint64_t)(magnitude >> 64))
                                         : 128;
    unsigned scale = NG_MIN(zeros / PACKED_SCALE_BITS, PACKED_MAX_SCALE);
    uint8_t *end = out + 1;

    magnitude >>= scale * PACKED_SCALE_BITS;

    uint64_t high = (uint64_t)(magnitude >> 64), low = (uint64_t)magnitude;
    int length = (magnitude_bit_length(magnitude) + 7) / 8;

    out[0] = (uint8_t)((amount < 0 ? PACKED_NEGATIVE : 0) | scale << 4 | length);
    for (; length > 8; length--)
        *end++ = (uint8_t)(high >> (8 * length - 72));
    for (; length > 0; length--)
        *end++ = (uint8_t)(low >> (8 * length - 8));
    return end;
}

void resources_pack(NgText *out, const Resources *resources) {
    uint8_t *next = (uint8_t *)ng_text_reserve(out, PACKED_HEADER_BYTES);

    *next++ = PACKED_VERSION;
    *next++ = (uint8_t)(resources->count >> 8);
    *next++ = (uint8_t)resources->count;
    out->length += PACKED_HEADER_BYTES;
    NG_FOREACH (item, resources->items, resources->count) {
        size_t name_size = strlen(item->term) + 1;
        uint8_t *name = (uint8_t *)ng_text_reserve(out, name_size + 1 + sizeof(Magnitude));

        memcpy(name, item->term, name_size);
        next = pack_amount(name + name_size, item->amount);
        out->length += (size_t)(next - name);
    }
    *next = 0;
}

static bool fail_framing(NgError *error) {
    return ng_fail(error, NG_BAD_BINARY, "invalid binary data for type resources");
}

bool resources_unpack(const char *bytes, size_t length, Resources *result, NgError *error) {
    const uint8_t *at = (const uint8_t *)bytes, *end = at + length;

    if (length > 0 && at[0] != PACKED_VERSION)
        return ng_fail(error, NG_BAD_BINARY, "unsupported format version %d of type resources",
                       at[0]);
    if (length < PACKED_HEADER_BYTES)
        return fail_framing(error);
    result->count = packed_term_count(at);
    if (result->count > RESOURCES_MAX_TERMS)
        return fail_framing(error);
    result->items = ng_alloc(sizeof(ResourceAmount) * (size_t)result->count);
    at += PACKED_HEADER_BYTES;
    for (int i = 0; i < result->count; i++) {
        const uint8_t *name_end = memchr(at, '\0', (size_t)(end - at));
        if (!name_end || end - name_end < 2)
            return fail_framing(error);
        result->items[i].term = (const char *)at;
        at = name_end + 2;

        PackedTag tag = packed_tag(name_end[1]);
        Magnitude magnitude = 0;
        if (tag.size > end - at || tag.size * 8 + tag.shift > 127)
            return fail_framing(error);
        while (tag.size-- > 0)
            magnitude = magnitude << 8 | *at++;
        Quantity amount = (Quantity)(magnitude << tag.shift);
        result->items[i].amount = tag.negative ? -amount : amount;
    }
    return at == end || fail_framing(error);
}

void resources_convert_names(Resources *resources, NameConverter convert) {
    for (int i = 0; i < resources->count; i++) {
        const char *term = resources->items[i].term;
        resources->items[i].term = convert(term, (int)strlen(term));
    }
}
