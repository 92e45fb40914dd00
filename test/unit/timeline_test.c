#include "core/timeline/timeline_builder.h"
#include "timeline_ticks.h"
#include "unit.h"

static Timeline parsed(const char *text) {
    Timeline timeline = {0};
    CHECK(timeline_parse(text, &ticks, &timeline, &(NgError){0}));
    return timeline;
}

static PeriodicTimeline parsed_periodic(const char *text) {
    PeriodicTimeline periodic = {0};
    CHECK(periodic_parse(text, &ticks, &periodic, &(NgError){0}));
    return periodic;
}

static const char *printed(Timeline timeline) {
    NgText text = {0};
    CHECK(timeline_print(&text, &timeline, &ticks, &(NgError){0}));
    return text.data;
}

static NgErrorCode refusal(const char *text) {
    NgError error = {0};
    if (text[0] == 'r')
        periodic_parse(text, &ticks, &(PeriodicTimeline){0}, &error);
    else
        timeline_parse(text, &ticks, &(Timeline){0}, &error);
    return error.code;
}

static const char *hex(TimelineSource source) {
    NgText text = {0};
    for (size_t i = 0; i < source.size; i++)
        ng_text_printf(&text, "%02x", source.bytes[i]);
    return text.data;
}

static void stored_bytes_are_pinned(void) {
    CHECK_TEXT(hex(parsed("").source), "01"
                                       "0000"
                                       "00000000"
                                       "0b000000");
    CHECK_TEXT(hex(parsed("[1000000,4000000) a=8,b=-0.129").source),
               "01020002000000"   /* version, terms, steps */
               "21000000"         /* the names' offset */
               "0200"             /* terms in the page */
               "00008601"         /* whole seconds, one byte */
               "00008601"         /* a: in eights, one byte */
               "01000002"         /* b: in thousandths, two bytes */
               "000301007fff0000" /* 0 and 3; 1 and 0; -129 and 0 */
               "61006200"
               "40420f00000000000b000000");
    PeriodicTimeline periodic = parsed_periodic("repeat [2,7)");
    CHECK_TEXT(hex(periodic_store(&periodic)), "0102000000000000000500000000000000"
                                               "010000000000000b000000");
}

/* Two pages, no bound at either end, and columns wider than eight bytes. */
static void stored_pages_are_pinned(void) {
    NgText text = {0};

    ng_text_printf(&text, "[,0) a=1P; [0,255) a=0.001; [255,) b=1048576P; [256,) b=-0.001");
    for (int i = 1; i < 255; i += 2)
        ng_text_printf(&text, "; [%d,%d) a=0.001", i, i + 1);
    const char *bytes = hex(parsed(text.data).source);
    CHECK_TEXT(ng_copy_text(bytes, 78),
               "01020002010000371100000100" /* 258 steps; the first page has one term */
               "0000000900000008"           /* nine bytes of time, and eight of a */
               "000000000000000000"         /* no start */
               "000000000000008000" /* 0, which is 2^63 later */);
    CHECK_TEXT(bytes + (size_t)2 * 0x1115,
               "0100000000010100000b"   /* the second page: one byte of time, and eleven of b */
               "0001"                   /* 255 and 256 */
               "000000000000000000fa00" /* 1048576P */
               "fffffffffffffffffff900" /* 0.001 less */
               "61006200"
               "00000000000000800b000000"
               "ff0000000000000015110000");
}

static void other_versions_are_refused(void) {
    TimelineSource source = {.bytes = (const uint8_t *)"\2", .size = 1};
    CHECK(!timeline_open(source, &(Timeline){0}, &(NgError){0}));
    CHECK(!periodic_open(source, &(PeriodicTimeline){0}, &(NgError){0}));
}

static void text_forms(void) {
    CHECK_TEXT(printed(parsed(" [5,9)a=1;[1,5) A = 1 ; [3,3) b=1; ")), "[1,9) a=1");
    CHECK_TEXT(printed(parsed("[1,2) a;b=1,\"c=;\"=2; [2,3) ;=1")),
               "[1,2) a;b=1,\"c=;\"=2; [2,3) ;=1");
    CHECK(refusal("a=1") == NG_SYNTAX);
    CHECK(refusal("[1,2") == NG_SYNTAX);
    CHECK(refusal("[1,2)") == NG_SYNTAX);
    CHECK(refusal("[1,2); [2,3) a=1") == NG_SYNTAX);
    CHECK(refusal("[1,2) a=1 [2,3) a=1") == NG_SYNTAX);
    CHECK(refusal("[1,2) a=1;;") == NG_SYNTAX);
    CHECK(refusal("rep") == NG_SYNTAX);
    CHECK(refusal("repeat [1,2) [1,2) a=1") == NG_SYNTAX);
    CHECK(refusal("repeat [1,)") == NG_INVALID);
    CHECK(refusal("repeat [1,1)") == NG_INVALID);
    CHECK(refusal("repeat [1,2): [1,) a=1") == NG_INVALID);
}

static void damaged_binary_is_refused(void) {
    Timeline timeline = parsed("[1,2) a=1; [3,4) a=2"), received;
    NgText sent = {0};
    int accepted = 0;

    CHECK(timeline_send(&sent, &timeline, &ticks, &(NgError){0}));
    for (size_t length = 0; length <= sent.length; length++) {
        NgError error = {0};
        char *cut = memcpy(ng_alloc(length), sent.data, length);
        accepted += timeline_receive(cut, length, &ticks, &received, &error);
        CHECK(error.code == NG_OK || error.code == NG_BAD_BINARY);
    }
    CHECK(accepted == 3);

    sent.data[16] = 4; /* the first run now overlaps the second */
    CHECK(!timeline_receive(sent.data, sent.length, &ticks, &received, &(NgError){0}));
}

static void only_the_final_sum_must_be_in_range(void) {
    const char *most = "[1,2) a=1048576P", *least = "[1,2) a=-1048576P";
    TimelineBuilder builder = {.word_limit = 1};
    Timeline up = parsed(most), down = parsed(least), sum;
    NgError error = {0};

    for (int i = 0; i < 79; i++)
        CHECK(timeline_builder_add_timeline(&builder, i < 40 ? &up : &down, &error));
    CHECK(timeline_builder_sum(&builder, false, &sum, &error) && same_bytes(sum.source, up.source));
    CHECK(refusal(ng_format("%s; [1,2) a=0.001", most)) == NG_OUT_OF_RANGE);
    CHECK(refusal(ng_format("%s; [1,2) a=-0.001", least)) == NG_OUT_OF_RANGE);
    CHECK(refusal("repeat [0,1): [0,2000000) a=1P") == NG_OUT_OF_RANGE);
}

/* The second time round the term is known, and its bytes are read in place. */
static void packed_amounts_of_every_size(void) {
    static const char *const names[] = {"a", "cpu", "memory", "virtual_memory"};

    for (int bits = 0; bits < 78; bits++) {
        for (size_t i = 0; i < NG_LENGTH(names); i++) {
            Quantity amount = (((Quantity)1 << bits) + bits % 3 / 2) * (i % 2 ? -1 : 1);
            TimelineBuilder builder = {0};
            NgText packed = {0};
            NgError error = {0};
            Timeline sum;

            resources_pack(&packed, &(Resources){1, &(ResourceAmount){names[i], amount}});
            for (int round = 0; round < 2; round++)
                CHECK(timeline_builder_add_packed(&builder, ALL_TIME, packed.data, packed.length,
                                                  &error));
            CHECK(timeline_builder_sum(&builder, false, &sum, &error) &&
                  timeline_at(&sum, 0).items[0].amount == 2 * amount);
        }
    }
}

static void the_ends_of_time(void) {
    const char *text = "[,-211813488000000000) a=1; [9223371331199999999,) a=2";
    Timeline timeline = parsed(text), result;
    Resources none = {0}, two = timeline_at(&timeline, INSTANT_MAX);

    CHECK_TEXT(printed(timeline), text);
    CHECK(!timeline_shift(&timeline, 1, &result, &(NgError){0}));
    CHECK(!timeline_shift(&timeline, -1, &result, &(NgError){0}));
    CHECK(timeline_first_fit(&timeline, &two, 5, INSTANT_MIN) == TIMELINE_LAST_INSTANT);
    CHECK(timeline_first_fit(&timeline, &none, INSTANT_MAX - 1, INSTANT_MIN) == INSTANT_MIN);
    Span always = {TIMELINE_FIRST_INSTANT, INSTANT_MAX};
    CHECK(timeline_sampled_max(&timeline, always, 1).items[0].amount == 2 * QUANTITY_ONE);
}

static void limits(void) {
    PeriodicTimeline blinking = parsed_periodic("repeat [0,2): [0,1) a=1");
    PeriodicTimeline steady = parsed_periodic("repeat [0,2): [0,2) a=1");
    Timeline slice;
    NgError error = {0};

    CHECK(!periodic_slice(&blinking, (Span){0, 100000000}, &slice, &error) &&
          error.code == NG_LIMIT);
    CHECK(!periodic_slice(&blinking, ALL_TIME, &slice, &error) && error.code == NG_INVALID);
    CHECK(periodic_slice(&steady, ALL_TIME, &slice, &error));
    CHECK_TEXT(printed(slice), "[,) a=1");

    NgText many = {0};
    for (int i = 0; i < RESOURCES_MAX_TERMS; i++)
        ng_text_printf(&many, "[%d,%d) t%d=1;", i, i + 1, i);
    Timeline widest = parsed(many.data);
    CHECK(widest.term_count == RESOURCES_MAX_TERMS && timeline_survives(&widest));
    CHECK(refusal(ng_format("%s [0,1) more=1", many.data)) == NG_LIMIT);
}

static size_t bytes_fetched;

static void count_fetch(void *bytes, size_t offset, size_t length, uint8_t *into) {
    bytes_fetched += length;
    memcpy(into, (const uint8_t *)bytes + offset, length);
}

/* The instants bunch at ever smaller scales, which takes the sort through many levels. */
static void a_lookup_fetches_little_of_a_long_timeline(void) {
    TimelineBuilder builder = {0};
    Resources one = {1, &(ResourceAmount){"a", QUANTITY_ONE}};
    Timeline timeline;
    NgError error = {0};
    const int count = 200000;
    Instant *starts = NG_NEW(Instant, count);

    for (int i = 0; i < count; i++) {
        starts[i] = (Instant)unit_random(UINT64_C(1) << (1 + unit_random(62)));
        CHECK(timeline_builder_add(&builder, (Span){starts[i], INSTANT_MAX}, &one, &error));
    }
    CHECK(timeline_builder_sum(&builder, false, &timeline, &error));
    TimelineSource remote = {
        .fetch = count_fetch, .state = (void *)timeline.source.bytes, .size = timeline.source.size};

    for (int probe = 0; probe < 20; probe++) {
        int begun = 0;
        for (int i = 0; i < count; i++)
            begun += starts[i] <= starts[probe];
        bytes_fetched = 0;
        CHECK(timeline_open(remote, &timeline, &error));
        CHECK(timeline_at(&timeline, starts[probe]).items[0].amount == begun * QUANTITY_ONE);
        CHECK(bytes_fetched < remote.size / 40);
    }
}

int main(void) {
    RUN(stored_bytes_are_pinned);
    RUN(stored_pages_are_pinned);
    RUN(other_versions_are_refused);
    RUN(text_forms);
    RUN(damaged_binary_is_refused);
    RUN(only_the_final_sum_must_be_in_range);
    RUN(packed_amounts_of_every_size);
    RUN(the_ends_of_time);
    RUN(limits);
    RUN(a_lookup_fetches_little_of_a_long_timeline);
    return unit_finish();
}
