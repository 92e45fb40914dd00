/* Reads a stored timeline, touching only the pages that a cursor visits. */
#include "core/timeline_stored.h"

/* So many directory entries are fetched together: about as much as one fetch costs anyway. */
#define DIRECTORY_WINDOW 128

typedef struct PageColumn {
    const uint8_t *values;
    int term, width;
    Quantity unit;
} PageColumn;

typedef struct TimelinePage {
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

static const uint8_t *directory_entry(const TimelineCursor *cursor, int number) {
    const Timeline *timeline = cursor->timeline;
    TimelinePage *page = cursor->page;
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

static Instant page_start(const TimelineCursor *cursor, int number) {
    if (number == timeline_page_count(cursor->timeline->step_count))
        return INSTANT_MAX;
    return (Instant)timeline_load(directory_entry(cursor, number), 8);
}

/* The last page is followed by the names, which do no harm. */
static size_t page_offset(const TimelineCursor *cursor, int number) {
    if (number == timeline_page_count(cursor->timeline->step_count))
        return directory_offset(cursor->timeline);
    return timeline_load(directory_entry(cursor, number) + 8, 4);
}

static void load_page(TimelineCursor *cursor, int number) {
    const Timeline *timeline = cursor->timeline;
    TimelinePage *page = cursor->page;

    ng_check_interrupts();
    memset(cursor->amounts, 0, sizeof(Quantity) * timeline->term_count);
    if (page->number == number)
        return;
    page->number = number;
    page->step_count =
        NG_MIN(timeline->step_count - number * TIMELINE_PAGE_STEPS, TIMELINE_PAGE_STEPS);
    page->span.start = page_start(cursor, number);
    size_t offset = page_offset(cursor, number);
    page->span.end = page_start(cursor, number + 1);
    const uint8_t *bytes =
        view(&timeline->source, offset, page_offset(cursor, number + 1) - offset, &page->fetched);

    page->column_count = (int)timeline_load(bytes, TIMELINE_PAGE_HEADER_BYTES) + 1;
    bytes += TIMELINE_PAGE_HEADER_BYTES;
    const uint8_t *values = bytes + (size_t)page->column_count * TIMELINE_COLUMN_BYTES;
    for (int i = 0; i < page->column_count; i++, bytes += TIMELINE_COLUMN_BYTES) {
        int scale = bytes[2], width = bytes[3];
        Quantity odd = i == 0 ? TIMELINE_ODD_OF_SECOND : TIMELINE_ODD_OF_UNIT;
        Quantity unit = (scale & TIMELINE_SCALE_WHOLE ? odd : 1) << (scale & ~TIMELINE_SCALE_WHOLE);
        page->columns[i] = (PageColumn){values, (int)timeline_load(bytes, 2), width, unit};
        values += (size_t)width * page->step_count;
    }
}

/* Reads the eight bytes that end with the number; a page's own header keeps them inside it. */
static inline Quantity column_value(const PageColumn *column, int row) {
    const uint8_t *end = column->values + (size_t)(row + 1) * column->width;
    uint64_t high;

    memcpy(&high, end - sizeof(high), sizeof(high));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    high = __builtin_bswap64(high);
#endif
    if (column->width <= 8)
        return ((int64_t)high >> (64 - 8 * column->width)) * column->unit;
    int rest = column->width - 8;
    Quantity value = (int64_t)high * ((Quantity)1 << 8 * rest);
    return (value + timeline_load(end - column->width, rest)) * column->unit;
}

static inline Instant row_instant(const TimelinePage *page, int row) {
    if (row == page->step_count)
        return page->span.end;
    return (Instant)(page->span.start + column_value(&page->columns[0], row));
}

static inline void enter_row(TimelineCursor *cursor, int row) {
    const TimelinePage *page = cursor->page;

    cursor->span.end = row_instant(page, row + 1);
    for (int i = 1; i < page->column_count; i++)
        cursor->amounts[page->columns[i].term] = column_value(&page->columns[i], row);
}

void timeline_seek(TimelineCursor *cursor, Instant instant) {
    int low = -1, high = timeline_page_count(cursor->timeline->step_count);

    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(page_start(cursor, middle) <= instant ? &low : &high) = middle;
    }
    if (low < 0) {
        memset(cursor->amounts, 0, sizeof(Quantity) * cursor->timeline->term_count);
        cursor->span = (Span){INSTANT_MIN, page_start(cursor, 0)};
        cursor->step = -1;
        return;
    }

    load_page(cursor, low);
    const TimelinePage *page = cursor->page;
    for (low = 0, high = page->step_count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(row_instant(page, middle) <= instant ? &low : &high) = middle;
    }
    cursor->step = page->number * TIMELINE_PAGE_STEPS + low;
    cursor->span.start = low ? row_instant(page, low) : page->span.start;
    enter_row(cursor, low);
}

TimelineCursor timeline_cursor(const Timeline *timeline, Instant instant) {
    TimelineCursor cursor = {
        .timeline = timeline,
        .amounts = NG_NEW(Quantity, timeline->term_count),
        .page =
            ng_alloc_zero(sizeof(TimelinePage) + sizeof(PageColumn) * (timeline->term_count + 1))};

    cursor.page->number = cursor.page->window_number = -1;
    timeline_seek(&cursor, instant);
    return cursor;
}

bool timeline_next(TimelineCursor *cursor) {
    if (cursor->span.end == INSTANT_MAX)
        return false;
    unsigned step = ++cursor->step;
    if (step % TIMELINE_PAGE_STEPS == 0)
        load_page(cursor, (int)(step / TIMELINE_PAGE_STEPS));
    cursor->span.start = cursor->span.end;
    enter_row(cursor, (int)(step % TIMELINE_PAGE_STEPS));
    return true;
}

void timeline_close_cursor(TimelineCursor *cursor) {
    ng_free(cursor->page->fetched);
    ng_free(cursor->page->window);
    ng_free(cursor->page);
    ng_free(cursor->amounts);
}

bool timeline_run_is_zero(const TimelineCursor *cursor) {
    for (int term = 0; term < cursor->timeline->term_count; term++)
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
