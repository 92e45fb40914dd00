/* Encodes steps, a page at a time, in the one form that a timeline has. */
#include "core/timeline/timeline_stored.h"

/*
 * Division by an odd number is done by multiplying with its inverse modulo 2^128. The product is
 * below this bound exactly if the division leaves no remainder.
 */
#define QUOTIENT_BOUND ((Magnitude)1 << 113)

/* The inverses modulo 2^128 of TIMELINE_ODD_OF_UNIT and of its square. */
#define INVERSE_OF_UNIT                                                                            \
    ((Magnitude)UINT64_C(0x6e978d4fdf3b645a) << 64 | UINT64_C(0x1cac083126e978d5))
#define INVERSE_OF_SECOND (INVERSE_OF_UNIT * INVERSE_OF_UNIT)

typedef struct ColumnEncoding {
    const Quantity *values;
    size_t stride;
    int count;
    Magnitude multiplier;
    int shift, width;
} ColumnEncoding;

static void open_row(TimelineWriter *writer) {
    writer->amounts = writer->rows + (size_t)(writer->row_count + 1) * (writer->term_count + 1) + 1;
}

TimelineWriter timeline_writer(const char *const *terms, int term_count) {
    static const char blank[TIMELINE_HEADROOM + TIMELINE_HEADER_BYTES];
    TimelineWriter writer = {.terms = terms, .term_count = term_count, .row_capacity = 3};

    writer.used = NG_NEW(bool, term_count);
    writer.rows = NG_NEW(Quantity, (writer.row_capacity + 1) * (term_count + 1));
    open_row(&writer);
    ng_text_append(&writer.bytes, blank, sizeof(blank));
    return writer;
}

bool timeline_fail_too_large(NgError *error) {
    ng_fail(error, NG_LIMIT, "timeline is too large");
    return ng_hint(error, "A timeline may have %d steps and take %d bytes.", TIMELINE_MAX_STEPS,
                   TIMELINE_MAX_BYTES);
}

/* A column of zeros gets no width. */
static void set_layout(ColumnEncoding *column, Magnitude multiplier, Magnitude bits,
                       Magnitude magnitudes) {
    column->multiplier = multiplier;
    column->shift = bits ? magnitude_bit_length(bits & -bits) - 1 : 0;
    column->width = bits ? magnitude_bit_length(magnitudes >> column->shift) / 8 + 1 : 0;
}

/*
 * Works out the column's layout after dividing by an odd factor. False if some value is no
 * multiple.
 */
static bool measure(ColumnEncoding *column, Magnitude multiplier) {
    Magnitude bits = 0, magnitudes = 0;

    for (int i = 0; i < column->count; i++) {
        Quantity value = (Quantity)((Magnitude)column->values[i * column->stride] * multiplier);
        bits |= value;
        magnitudes |= value ^ (value >> 127);
    }
    set_layout(column, multiplier, bits, magnitudes);
    return magnitudes < QUOTIENT_BOUND;
}

/*
 * Does what `measure` does at a third of the cost, but also fails where 64 bits are too few to
 * tell.
 */
static bool measure_narrow(ColumnEncoding *column, Magnitude multiplier, uint64_t odd) {
    uint64_t bits = 0, magnitudes = 0, excess = 0;

    for (int i = 0; i < column->count; i++) {
        Quantity wide = column->values[i * column->stride];
        int64_t value = (int64_t)((uint64_t)wide * (uint64_t)multiplier);
        excess |= (int64_t)(wide >> 64) ^ ((int64_t)wide >> 63);
        bits |= value;
        magnitudes |= value ^ (value >> 63);
    }
    set_layout(column, multiplier, bits, magnitudes);
    return !excess && magnitudes < INT64_MAX / odd;
}

static ColumnEncoding plan_column(const TimelineWriter *writer, int index) {
    size_t stride = (size_t)writer->term_count + 1;
    ColumnEncoding column = {
        .values = writer->rows + stride + index, .stride = stride, .count = writer->row_count};
    Magnitude inverse = index == 0 ? INVERSE_OF_SECOND : INVERSE_OF_UNIT;
    uint64_t odd = index == 0 ? TIMELINE_ODD_OF_SECOND : TIMELINE_ODD_OF_UNIT;

    if (!measure_narrow(&column, inverse, odd) && !measure(&column, inverse) &&
        !measure_narrow(&column, 1, 1))
        measure(&column, 1);
    return column;
}

static void append_column(NgText *out, ColumnEncoding column) {
    uint8_t buffer[(TIMELINE_PAGE_STEPS + 1) * sizeof(Quantity)], *at = buffer;

    if (column.shift + column.width * 8 <= 64) {
        for (int i = 0; i < column.count; i++, at += column.width) {
            uint64_t value =
                (uint64_t)column.values[i * column.stride] * (uint64_t)column.multiplier;
            timeline_store(at, value >> column.shift, 8);
        }
    } else {
        for (int i = 0; i < column.count; i++, at += column.width) {
            Magnitude value = (Magnitude)column.values[i * column.stride] * column.multiplier;
            Quantity scaled = (Quantity)value >> column.shift;
            timeline_store(at, (uint64_t)scaled, 8);
            timeline_store(at + 8, (uint64_t)(scaled >> 64), 8);
        }
    }
    ng_text_append(out, (const char *)buffer, at - buffer);
}

static void append_number(NgText *out, uint64_t value, int width) {
    uint8_t bytes[sizeof(value)];
    timeline_store(bytes, value, sizeof(bytes));
    ng_text_append(out, (const char *)bytes, width);
}

static bool check_range(const ColumnEncoding *column, const char *term, NgError *error) {
    /* What is narrow enough is in range whatever was divided out. */
    if (column->shift + column->width * 8 <= 70)
        return true;
    for (int i = 0; i < column->count; i++)
        if (!quantity_check(column->values[i * column->stride], error))
            return ng_fail(error, error->code, "amount of \"%s\" is out of range", term);
    return true;
}

static bool flush_page(TimelineWriter *writer, NgError *error) {
    size_t stride = (size_t)writer->term_count + 1;
    Quantity first = writer->rows[stride];
    ColumnEncoding *columns = ng_alloc(sizeof(ColumnEncoding) * stride);
    int present = 0;

    ng_check_interrupts();
    NG_ASSERT(writer->row_count > 0 && writer->row_count <= TIMELINE_PAGE_STEPS);
    for (int row = 1; row <= writer->row_count; row++)
        writer->rows[row * stride] -= first;
    columns[0] = plan_column(writer, 0);
    for (int term = 0; term < writer->term_count; term++) {
        const ColumnEncoding *column = &columns[term + 1];
        columns[term + 1] = plan_column(writer, term + 1);
        if (!writer->partial && !check_range(column, writer->terms[term], error))
            return false;
        writer->used[term] |= column->width > 0;
        present += column->width > 0;
    }

    append_number(&writer->directory, (uint64_t)first, 8);
    append_number(&writer->directory, writer->bytes.length - TIMELINE_HEADROOM, 4);
    append_number(&writer->bytes, present, TIMELINE_PAGE_HEADER_BYTES);
    for (size_t i = 0; i < stride; i++) {
        uint64_t scale = columns[i].shift | (columns[i].multiplier == 1 ? 0 : TIMELINE_SCALE_WHOLE);
        if (i == 0 || columns[i].width)
            append_number(&writer->bytes,
                          (i ? i - 1 : 0) | scale << 16 | (uint64_t)columns[i].width << 24,
                          TIMELINE_COLUMN_BYTES);
    }
    for (size_t i = 0; i < stride; i++)
        if (columns[i].width)
            append_column(&writer->bytes, columns[i]);
    ng_free(columns);

    memcpy(writer->rows, writer->rows + writer->row_count * stride, stride * sizeof(Quantity));
    writer->step_count += writer->row_count;
    writer->row_count = 0;
    open_row(writer);
    return (writer->step_count <= TIMELINE_MAX_STEPS &&
            writer->bytes.length + writer->directory.length <= TIMELINE_MAX_BYTES) ||
           timeline_fail_too_large(error);
}

bool timeline_make_room(TimelineWriter *writer, NgError *error) {
    if (writer->row_count == TIMELINE_PAGE_STEPS)
        return flush_page(writer, error);
    writer->row_capacity = NG_MIN(writer->row_capacity * 4, TIMELINE_PAGE_STEPS);
    writer->rows = ng_realloc(writer->rows, sizeof(Quantity) * (writer->row_capacity + 1) *
                                                (writer->term_count + 1));
    open_row(writer);
    return true;
}

/* Terms that stayed zero are left out, which gives those after them new numbers. */
static void renumber_terms(TimelineWriter *writer) {
    int *numbers = NG_NEW(int, writer->term_count);

    for (int term = 1; term < writer->term_count; term++)
        numbers[term] = numbers[term - 1] + writer->used[term - 1];
    for (size_t entry = 0; entry < writer->directory.length; entry += TIMELINE_ENTRY_BYTES) {
        size_t offset = timeline_load((const uint8_t *)writer->directory.data + entry + 8, 4);
        uint8_t *page = (uint8_t *)writer->bytes.data + TIMELINE_HEADROOM + offset;
        for (size_t i = timeline_load(page, TIMELINE_PAGE_HEADER_BYTES); i > 0; i--) {
            uint8_t *term = page + TIMELINE_PAGE_HEADER_BYTES + i * TIMELINE_COLUMN_BYTES;
            timeline_store(term, numbers[timeline_load(term, 2)], 2);
        }
    }
    ng_free(numbers);
}

bool timeline_finish_writing(TimelineWriter *writer, Instant end, Timeline *result,
                             NgError *error) {
    memset(writer->amounts, 0, sizeof(Quantity) * writer->term_count);
    if ((end != INSTANT_MAX && !timeline_write_step(writer, end, error)) ||
        (writer->row_count > 0 && !flush_page(writer, error)))
        return false;

    size_t names = writer->bytes.length - TIMELINE_HEADROOM;
    int used = 0;
    for (int term = 0; term < writer->term_count; term++) {
        if (writer->used[term])
            ng_text_append(&writer->bytes, writer->terms[term], strlen(writer->terms[term]) + 1);
        used += writer->used[term];
    }
    if (used < writer->term_count)
        renumber_terms(writer);
    ng_text_append(&writer->bytes, writer->directory.data, writer->directory.length);

    uint8_t *header = (uint8_t *)writer->bytes.data + TIMELINE_HEADROOM;
    header[0] = TIMELINE_VERSION;
    timeline_store(header + TIMELINE_TERMS_AT, used, 2);
    timeline_store(header + TIMELINE_STEPS_AT, writer->step_count, 4);
    timeline_store(header + TIMELINE_NAMES_AT, names, 4);
    ng_free(writer->used);
    ng_free(writer->rows);
    ng_free(writer->directory.data);
    TimelineSource source = {.bytes = header, .size = writer->bytes.length - TIMELINE_HEADROOM};
    return timeline_open(source, result, error);
}
