#include "unit.h"

#include "core/values/rangeset.h"

static const char *printed(const RangeSet *set) {
    NgText out = {0};
    rangeset_print(&out, set, false);
    return out.data;
}

static RangeSet parsed(const char *text) {
    RangeSet set = {0};
    NgError error = {0};
    CHECK(rangeset_parse(text, strlen(text), &set, &error));
    return set;
}

static const char *canonical(const char *text) {
    RangeSet set = parsed(text);
    return printed(&set);
}

static NgErrorCode refusal(const char *text) {
    RangeSet set;
    NgError error = {0};
    CHECK(!rangeset_parse(text, strlen(text), &set, &error) && error.message);
    return error.code;
}

static void reads_ranges_and_multiranges(void) {
    CHECK_TEXT(canonical("4"), "4");
    CHECK_TEXT(canonical(" [ 4 , 16 ] "), "[4,16]");
    CHECK_TEXT(canonical("(4,16)"), "[5,15]");
    CHECK_TEXT(canonical("[\"4\",\"5\")"), "4");
    CHECK_TEXT(canonical("{[8,),[2,2]}"), "{[2,2],[8,)}");
    CHECK_TEXT(canonical("{4, 2, 3, empty, 8}"), "{[2,4],[8,8]}");
    CHECK_TEXT(canonical("[,]"), "(,)");
    CHECK_TEXT(canonical("(-Infinity,-3)"), "(,-4]");
    CHECK_TEXT(canonical("[3,inf)"), "[3,)");
    CHECK_TEXT(canonical("(2,3)"), "{}");
    CHECK_TEXT(canonical("EMPTY"), "{}");
    CHECK_TEXT(canonical("{ }"), "{}");
}

static void a_fraction_makes_thousandths(void) {
    CHECK_TEXT(canonical("(0.5,2)"), "[0.501,1.999]");
    CHECK_TEXT(canonical("{(1,2),[7.5,7.5]}"), "{[1.001,1.999],[7.5,7.5]}");
    CHECK_TEXT(canonical("(0.999,3]"), "(0.999,3.001)");
    CHECK(parsed("[1.0,3.0]").step == QUANTITY_ONE);
    CHECK(rangeset_of(500).step == 1);

    RangeSet sizes = parsed("[1.5k,2 KiB)");
    CHECK(sizes.step == QUANTITY_ONE);
    CHECK(sizes.ranges[0].low == 1536 * QUANTITY_ONE);
    CHECK(sizes.ranges[0].high == 2047 * QUANTITY_ONE);
}

static bool count_in_kib(const BareNumbers *self, Quantity *number, NgError *error) {
    (void)self;
    return quantity_multiply(*number, 1024 * QUANTITY_ONE, number, error);
}

static void scales_only_bare_bounds(void) {
    const char *text = "[2,1MiB]";
    RangeSet set;
    NgError error = {0};
    CHECK(rangeset_parse_in(text, strlen(text), &(BareNumbers){.convert = count_in_kib}, &set,
                            &error));
    CHECK(set.ranges[0].low == 2048 * QUANTITY_ONE);
    CHECK(set.ranges[0].high == 1048576 * QUANTITY_ONE);
}

static void restricts(void) {
    RangeSet set = parsed("{(,2.5],[2.7,2.9],[2.95,4],[6.5,)}");
    rangeset_restrict(&set, QUANTITY_ONE, QUANTITY_ONE);
    CHECK_TEXT(printed(&set), "{[1,4],[7,)}");
}

static void refuses_bad_text(void) {
    const char *malformed[] = {"",       "[",      "[1",    "[1,2",    "[1]",     "[1,2,3]",
                               "{[1,2]", "[1,2]x", "{1,}",  "{,1}",    "{{1}}",   "1,2",
                               "[a,2]",  "[inf,)", "[1,2}", "{1 [2,]", "(,-inf)", "4-8"};
    for (size_t i = 0; i < NG_LENGTH(malformed); i++)
        CHECK(refusal(malformed[i]) == NG_SYNTAX);
    CHECK(refusal("[5,2]") == NG_INVALID);
    CHECK(refusal("[1,1e40]") == NG_OUT_OF_RANGE);

    NgText many = {0};
    for (int i = 0; i <= RANGESET_MAX_RANGES; i++)
        ng_text_printf(&many, "%c%d", i ? ',' : '{', 2 * i);
    ng_text_printf(&many, "}");
    CHECK(refusal(many.data) == NG_LIMIT);
}

enum {
    REACH = 8000, /* the model's thousandths, on either side of zero */
};

/* Writes a random multirange and marks its members. */
static const char *random_set(bool *members) {
    NgText text = {0};
    int grain = unit_random(2) ? 1000 : 250;
    bool has_fraction = false;
    ng_text_printf(&text, "{empty");
    for (uint64_t left = unit_random(5); left > 0; left--) {
        int low = grain * (int)unit_random(10000 / grain) - 6000;
        int high = low + grain * (int)unit_random(4);
        int low_open = (int)unit_random(2), high_open = (int)unit_random(2);
        ng_text_printf(&text, ",%c%g,%g%c", "[("[low_open], low / 1000.0, high / 1000.0,
                       "])"[high_open]);
        has_fraction |= low % 1000 || high % 1000;
        for (int at = low + low_open; at <= high - high_open; at++)
            members[at] = true;
    }
    ng_text_printf(&text, "}");
    for (int at = -REACH; at <= REACH && !has_fraction; at++)
        members[at] &= at % 1000 == 0;
    return text.data;
}

static void check_nearest(const RangeSet *set, const bool *members, int bound) {
    int above = bound, below = bound;
    while (above <= REACH && !members[above])
        above++;
    while (below >= -REACH && !members[below])
        below--;
    Quantity member;
    CHECK(rangeset_at_least(set, bound, &member) ? member == above : above > REACH);
    CHECK(rangeset_at_most(set, bound, &member) ? member == below : below < -REACH);
}

static void agrees_with_a_table_of_members(void) {
    for (int round = 0; round < 300; round++) {
        bool *members = NG_NEW(bool, 2 * REACH + 1) + REACH;
        RangeSet set = parsed(random_set(members));
        RangeSet reread = parsed(printed(&set));
        for (int probe = 0; probe < 20; probe++) {
            int bound = 250 * (int)unit_random(57) - 7001 + (int)unit_random(3);
            check_nearest(probe % 2 ? &set : &reread, members, bound);
        }
    }
}

int main(void) {
    RUN(reads_ranges_and_multiranges);
    RUN(a_fraction_makes_thousandths);
    RUN(scales_only_bare_bounds);
    RUN(restricts);
    RUN(refuses_bad_text);
    RUN(agrees_with_a_table_of_members);
    return unit_finish();
}
