/* Reads a stored timeline, touching only the pages that a cursor visits. */
#include "core/timeline/timeline_stored.h"

/* So many directory entries are fetched together: about as much as one fetch costs anyway. */
#define DIRECTORY_WINDOW 128

/* So many numbers are decoded together, unless one run has more. */
#define BATCH_NUMBERS 192

typedef struct PageColumn {
    const uint8_t *values;
    int place, width;
    Quantity unit;
} PageColumn;

typedef struct TimelinePage {
    const Timeline *timeline;
    const int *places; /* NULL if the cursor has the timeline's own terms */
    Quantity *rows;
    int row_capacity;
    int next_step; /* the first that is not decoded */

    int number; /* or -1 */
    int step_count;
    Span span; /* from its first step to the next page's */
    uint8_t *fetched;
    int window_number;
    uint8_t *window;
    int column_count;
    PageColumn columns[];
} TimelinePage;

void timeline_read_bytes(const TimelineSource *source, size_t offset, size_t length,
                         uint8_t *into) {
    if (!source->fetch)
        memcpy(into, source->bytes + source->offset + offset, length);
    else if (length > 0)
        source->fetch(source->state, source->offset + offset, length, into);
}

/* Bytes in place if they are in memory, and else in `*buffer`. */
static const uint8_t *view(const TimelineSource *source, size_t offset, size_t length,
                           uint8_t **buffer) {
    if (!source->fetch)
        return source->bytes + source->offset + offset;
    *buffer = ng_realloc(*buffer, length);
    timeline_read_bytes(source, offset, length, *buffer);
    return *buffer;
}

static size_t directory_offset(const Timeline *timeline) {
    return timeline->source.size -
           (size_t)timeline_page_count(timeline->step_count) * TIMELINE_ENTRY_BYTES;
}

bool timeline_open(TimelineSource source, Timeline *result, NgError *error) {
    uint8_t header[TIMELINE_HEADER_BYTES] = {0};

    timeline_read_bytes(&source, 0, NG_MIN(sizeof(header), source.size), header);
    if (header[0] != TIMELINE_VERSION)
        return ng_fail(error, NG_BAD_BINARY, "unsupported format version %d of type timeline",
                       header[0]);
    *result = (Timeline){.source = source,
                         .step_count = (int)timeline_load(header + TIMELINE_STEPS_AT, 4),
                         .term_count = (int)timeline_load(header + TIMELINE_TERMS_AT, 2)};

    size_t offset = timeline_load(header + TIMELINE_NAMES_AT, 4);
    size_t length = directory_offset(result) - offset;
    result->terms = (const char **)ng_alloc(sizeof(char *) * result->term_count + length);
    char *name = (char *)(result->terms + result->term_count);
    timeline_read_bytes(&source, offset, length, (uint8_t *)name);
    for (int term = 0; term < result->term_count; term++, name += strlen(name) + 1)
        result->terms[term] = name;
    return true;
}

Timeline timeline_copy(const Timeline *timeline) {
    size_t size = timeline->source.size;
    uint8_t *bytes = (uint8_t *)ng_alloc(TIMELINE_HEADROOM + size) + TIMELINE_HEADROOM;
    Timeline copy = {0};

    timeline_read_bytes(&timeline->source, 0, size, bytes);
    timeline_open((TimelineSource){.bytes = bytes, .size = size}, &copy, &(NgError){0});
    return copy;
}

void timeline_free(Timeline *timeline) {
    ng_free((void *)(timeline->source.bytes - TIMELINE_HEADROOM));
    ng_free((void *)timeline->terms);
}

static const uint8_t *directory_entry(TimelinePage *page, int number) {
    const Timeline *timeline = page->timeline;
    size_t offset = directory_offset(timeline) + (size_t)number * TIMELINE_ENTRY_BYTES;
    size_t within = (size_t)(number % DIRECTORY_WINDOW) * TIMELINE_ENTRY_BYTES;

    if (!timeline->source.fetch)
        return view(&timeline->source, offset, TIMELINE_ENTRY_BYTES, &page->window);
    if (page->window_number != number / DIRECTORY_WINDOW) {
        size_t left = timeline->source.size - (offset - within);
        view(&timeline->source, offset - within,
             NG_MIN(left, (size_t)DIRECTORY_WINDOW * TIMELINE_ENTRY_BYTES), &page->window);
        page->window_number = number / DIRECTORY_WINDOW;
    }
    return page->window + within;
}

static Instant page_start(TimelinePage *page, int number) {
    if (number == timeline_page_count(page->timeline->step_count))
        return INSTANT_MAX;
    return (Instant)timeline_load(directory_entry(page, number), 8);
}

/* The end of the last page is not stored, so the names that follow it are read with it. */
static size_t page_offset(TimelinePage *page, int number) {
    if (number == timeline_page_count(page->timeline->step_count))
        return directory_offset(page->timeline);
    return timeline_load(directory_entry(page, number) + 8, 4);
}

static PageColumn read_column(const uint8_t *header, const uint8_t *values, Quantity odd) {
    int scale = header[2];
    Quantity unit = (scale & TIMELINE_SCALE_WHOLE ? odd : 1) << (scale & ~TIMELINE_SCALE_WHOLE);

    return (PageColumn){values, (int)timeline_load(header, 2), header[3], unit};
}

static void load_page(TimelinePage *page, int number) {
    const Timeline *timeline = page->timeline;

    ng_check_interrupts();
    if (page->number == number)
        return;
    NG_ASSERT(number < timeline_page_count(timeline->step_count));
    page->number = number;
    page->step_count =
        NG_MIN(timeline->step_count - number * TIMELINE_PAGE_STEPS, TIMELINE_PAGE_STEPS);
    page->span.start = page_start(page, number);
    size_t offset = page_offset(page, number);
    page->span.end = page_start(page, number + 1);
    const uint8_t *bytes =
        view(&timeline->source, offset, page_offset(page, number + 1) - offset, &page->fetched);

    page->column_count = (int)timeline_load(bytes, TIMELINE_PAGE_HEADER_BYTES) + 1;
    bytes += TIMELINE_PAGE_HEADER_BYTES;
    page->columns[0] = read_column(
        bytes, bytes + (size_t)page->column_count * TIMELINE_COLUMN_BYTES, TIMELINE_ODD_OF_SECOND);
    for (int i = 1; i < page->column_count; i++) {
        PageColumn *column = &page->columns[i];
        const uint8_t *values = column[-1].values + (size_t)column[-1].width * page->step_count;

        *column =
            read_column(bytes + (size_t)i * TIMELINE_COLUMN_BYTES, values, TIMELINE_ODD_OF_UNIT);
        if (page->places)
            column->place = page->places[column->place];
    }
}

/* The eight bytes that end with a number; a page's own header keeps them inside it. */
static inline int64_t load_ending_at(const uint8_t *end) {
    uint64_t bytes;

    memcpy(&bytes, end - sizeof(bytes), sizeof(bytes));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    bytes = __builtin_bswap64(bytes);
#endif
    return (int64_t)bytes;
}

static inline Quantity column_value(const PageColumn *column, int row) {
    const uint8_t *end = column->values + (size_t)(row + 1) * column->width;

    if (column->width <= 8)
        return (load_ending_at(end) >> (64 - 8 * column->width)) * column->unit;
    int rest = column->width - 8;
    Quantity value = load_ending_at(end) * ((Quantity)1 << 8 * rest);
    return (value + timeline_load(end - column->width, rest)) * column->unit;
}

/* Writes `base` plus the value of each of so many rows, `stride` apart. */
static inline void decode_column(PageColumn column, int row, int count, Instant base,
                                 Quantity *into, ptrdiff_t stride) {
    if (column.width > 8 || column.unit > INT64_MAX) {
        for (int i = 0; i < count; i++)
            into[i * stride] = base + column_value(&column, row + i);
        return;
    }

    const uint8_t *end = column.values + (size_t)row * column.width;
    int64_t unit = (int64_t)column.unit;
    int shift = 64 - 8 * column.width;
    for (int i = 0; i < count; i++) {
        end += column.width;
        into[i * stride] = base + (Quantity)(load_ending_at(end) >> shift) * unit;
    }
}

/* Puts the cursor on the first of the runs that start at so many rows of its page. */
static void decode_runs(TimelineCursor *cursor, int row, int count) {
    TimelinePage *page = cursor->page;
    ptrdiff_t stride = cursor->term_count + 1;
    Quantity *ends = page->rows + cursor->term_count;
    bool ends_page = row + count == page->step_count;

    NG_ASSERT(count <= page->row_capacity && row + count <= page->step_count);
    if (page->column_count < stride)
        memset(page->rows, 0, sizeof(Quantity) * count * stride);
    for (int i = 1; i < page->column_count; i++)
        decode_column(page->columns[i], row, count, 0, page->rows + page->columns[i].place, stride);
    decode_column(page->columns[0], row + 1, count - ends_page, page->span.start, ends, stride);
    if (ends_page)
        ends[(count - 1) * stride] = page->span.end;

    page->next_step = page->number * TIMELINE_PAGE_STEPS + row + count;
    cursor->amounts = page->rows;
    cursor->rows_end = page->rows + count * stride;
}

void timeline_decode_ahead(TimelineCursor *cursor) {
    TimelinePage *page = cursor->page;
    int row = page->next_step % TIMELINE_PAGE_STEPS;

    load_page(page, page->next_step / TIMELINE_PAGE_STEPS);
    decode_runs(cursor, row, NG_MIN(page->step_count - row, page->row_capacity));
}

static Quantity column_extreme(const PageColumn *column, int count, bool greatest) {
    if (column->width > 8) {
        Quantity extreme = column_value(column, 0);
        for (int row = 1; row < count; row++) {
            Quantity value = column_value(column, row);
            extreme = greatest ? NG_MAX(extreme, value) : NG_MIN(extreme, value);
        }
        return extreme;
    }

    /* Each load has bytes of the number before it at its low end, which only break ties. */
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (int row = 1; row <= count; row++) {
        int64_t value = load_ending_at(column->values + (size_t)row * column->width);
        least = NG_MIN(least, value);
        most = NG_MAX(most, value);
    }
    return ((greatest ? most : least) >> (64 - 8 * column->width)) * column->unit;
}

Span timeline_fold_pages(TimelineCursor *cursor, Instant end, bool greatest, Quantity *extremes) {
    TimelinePage *page = cursor->page;
    int number = page->number + 1, pages = timeline_page_count(page->timeline->step_count);
    Instant start = page_start(page, number);

    for (; number < pages && page_start(page, number + 1) <= end; number++) {
        load_page(page, number);
        for (int term = 0, next = 1; term < cursor->term_count; term++) {
            bool is_stored = next < page->column_count && page->columns[next].place == term;
            Quantity amount =
                is_stored ? column_extreme(&page->columns[next++], page->step_count, greatest) : 0;
            extremes[term] =
                greatest ? NG_MAX(extremes[term], amount) : NG_MIN(extremes[term], amount);
        }
    }
    return (Span){start, page_start(page, number)};
}

static Instant row_instant(const TimelinePage *page, int row) {
    return (Instant)(page->span.start + (row ? column_value(&page->columns[0], row) : 0));
}

static void seek_before_first_step(TimelineCursor *cursor) {
    TimelinePage *page = cursor->page;

    cursor->span = (Span){INSTANT_MIN, page_start(page, 0)};
    memset(page->rows, 0, sizeof(Quantity) * cursor->term_count);
    page->rows[cursor->term_count] = cursor->span.end;
    page->next_step = 0;
    cursor->amounts = page->rows;
    cursor->rows_end = page->rows + cursor->term_count + 1;
}

void timeline_seek(TimelineCursor *cursor, Instant instant) {
    TimelinePage *page = cursor->page;
    int low = -1, high = timeline_page_count(page->timeline->step_count);

    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(page_start(page, middle) <= instant ? &low : &high) = middle;
    }
    if (low < 0) {
        seek_before_first_step(cursor);
        return;
    }

    load_page(page, low);
    for (low = 0, high = page->step_count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(row_instant(page, middle) <= instant ? &low : &high) = middle;
    }
    decode_runs(cursor, low, 1);
    cursor->span = (Span){row_instant(page, low), (Instant)cursor->amounts[cursor->term_count]};
}

TimelineCursor timeline_wider_cursor(const Timeline *timeline, const int *places, int term_count,
                                     Instant instant) {
    TimelinePage *page =
        ng_alloc(sizeof(TimelinePage) + sizeof(PageColumn) * (timeline->term_count + 1));
    int rows = NG_MAX(NG_MIN(BATCH_NUMBERS / (term_count + 1), timeline->step_count), 1);
    TimelineCursor cursor = {.term_count = term_count, .page = page};

    *page = (TimelinePage){.timeline = timeline,
                           .places = places,
                           .rows = ng_alloc(sizeof(Quantity) * rows * (term_count + 1)),
                           .row_capacity = rows,
                           .number = -1,
                           .window_number = -1};
    timeline_seek(&cursor, instant);
    return cursor;
}

TimelineCursor timeline_cursor(const Timeline *timeline, Instant instant) {
    return timeline_wider_cursor(timeline, NULL, timeline->term_count, instant);
}

void timeline_close_cursor(TimelineCursor *cursor) {
    ng_free(cursor->page->fetched);
    ng_free(cursor->page->window);
    ng_free(cursor->page->rows);
    ng_free(cursor->page);
}

bool timeline_run_is_zero(const TimelineCursor *cursor) {
    for (int term = 0; term < cursor->term_count; term++)
        if (cursor->amounts[term] != 0)
            return false;
    return true;
}

Resources timeline_resources(const Timeline *timeline, const Quantity *amounts) {
    Resources resources = {0, ng_alloc(sizeof(ResourceAmount) * timeline->term_count)};

    for (int term = 0; term < timeline->term_count; term++)
        if (amounts[term] != 0)
            resources.items[resources.count++] =
                (ResourceAmount){timeline->terms[term], amounts[term]};
    return resources;
}
