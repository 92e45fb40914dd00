#include "formula_fleet.h"
#include "unit.h"

#define GIVES(text, expected) CHECK(gives(text, expected))
#define REFUSED(text, code, position) CHECK(refused(text, code, position))

static const uint64_t everyone[FORMULA_BLOCK / 64] = {~0ULL, ~0ULL, ~0ULL, ~0ULL};

static const char *spell_architecture(void *state, const char *constant) {
    (void)state;
    return strcmp(constant, "amd64") == 0 ? "x86_64" : constant;
}

static double evaluate(const char *text) {
    FleetTerm terms[] = {
        {.name = "num_proc", .values = &NUMBER(4)},
        {.name = "slots", .values = &NUMBER(3)},
        {.name = "np_load_avg", .values = &NUMBER(0.25)},
        {.name = "yes", .values = &NUMBER(1)},
        {.name = "no", .values = &NUMBER(0)},
        {.name = "minus_zero", .values = &NUMBER(-0.0)},
        {.name = "infiniband", .values = &NUMBER(7)},
        {.name = "a \"b\"/c", .values = &NUMBER(9)},
        {.name = "rack", .coded = true, .values = &STRING("r1")},
        {.name = "city", .coded = true, .values = &STRING("Zürich")},
        {.name = "level", .coded = true, .values = &NUMBER(2)},
        {.name = "arch", .coded = true, .values = &STRING("x86_64"), .spell = spell_architecture},
        {.name = "tags", .coded = true, .values = &ARRAY(STRING("ssd"), STRING("r1"), NUMBER(5))},
        {.name = "missing", .values = &NO_VALUE},
    };
    NgError error = {0};
    Formula *formula = formula_compile(text, strlen(text), &error);
    double results[FORMULA_BLOCK];

    if (!CHECK_TEXT(error.message, NULL))
        return INFINITY;
    formula_evaluate(fleet_bind(formula, terms, NG_LENGTH(terms)), 0, everyone, results);
    return results[FORMULA_BLOCK - 1];
}

static bool gives(const char *text, double expected) {
    double result = evaluate(text);
    return isnan(expected) ? isnan(result)
                           : result == expected && !signbit(result) == !signbit(expected);
}

static NgError error_of(const char *text) {
    NgError error = {0};
    CHECK(!formula_compile(text, strlen(text), &error));
    return error;
}

static bool refused(const char *text, NgErrorCode code, int position) {
    NgError error = error_of(text);
    return error.code == code && error.position == position && error.hint;
}

static const char *repeated(const char *before, const char *middle, const char *after, int times) {
    NgText text = {0};
    for (int i = 0; i < times; i++)
        ng_text_append(&text, before, strlen(before));
    ng_text_append(&text, middle, strlen(middle));
    for (int i = 0; i < times; i++)
        ng_text_append(&text, after, strlen(after));
    return text.data;
}

static void grid_engine_formulas(void) {
    GIVES("num_proc", 4);
    GIVES("$num_proc*2", 8);
    GIVES("$num_proc*0.5", 2);
    GIVES("num_proc+1", 5);
    GIVES("$num_proc-2", 2);
    GIVES("1+$num_proc+0.1", 5.1);
    GIVES("slots*yes+slots*(yes-1)", 3);
    GIVES("slots*no+slots*(no-1)", -3);
    GIVES("-np_load_avg*yes-np_load_avg*(yes-1)", -0.25);
    GIVES("-np_load_avg*no-np_load_avg*(no-1)", 0.25);
}

static void without_grid_engine_accidents(void) {
    GIVES("missing", NAN);
    GIVES("slots--1", 4);
    GIVES("slots*-1", -3);
    GIVES("infiniband", 7);
    GIVES("nan_count is null", 1);
}

static void never_minus_zero(void) {
    const char *texts[] = {"-0",
                           "-no",
                           "minus_zero",
                           "no * -1",
                           "no / -1",
                           "-num_proc % 2",
                           "ceil(-np_load_avg)",
                           "sqrt(minus_zero)",
                           "pow(minus_zero, 3)",
                           "min(minus_zero, 1)",
                           "coalesce(minus_zero, 1)",
                           "if(yes, minus_zero, rack)"};
    for (size_t i = 0; i < NG_LENGTH(texts); i++)
        GIVES(texts[i], 0);
}

static void literals_and_names(void) {
    GIVES("1k + 1 KiB + 1kb", 3072);
    GIVES("1.5G", 1.5 * 1024 * 1024 * 1024);
    GIVES(".5 + 1. + 1e1 + 25E-2", 11.75);
    GIVES("0.00001", 0.00001);
    GIVES("12345678901234567890", 12345678901234567890.0);
    GIVES("TRUE + True + false", 2);
    GIVES("null", NAN);
    GIVES("NUM_PROC + \"Num_Proc\" + $\"num_proc\"", 12);
    GIVES("\"a \"\"b\"\"/c\"", 9);
    GIVES("'it''s' like 'it_s'", 1);
    GIVES("$and is null and min is null", 1);
    GIVES("\t1\r\n+ 1 ", 2);
}

static void terms_are_listed_once(void) {
    const char *text = "Cpus + total(CPUS) - used($cpus) * cpus";
    Formula *formula = formula_compile(text, strlen(text), &(NgError){0});

    CHECK(formula_term_count(formula) == 3);
    CHECK_TEXT(formula_term(formula, 1)->name, "cpus");
    CHECK(formula_term(formula, 0)->position == 1 && formula_term(formula, 1)->position == 14);
    CHECK(formula_term(formula, 1)->measure == MEASURE_TOTAL);
    CHECK(formula_term(formula, 2)->measure == MEASURE_USED);
}

static void undefined_results_are_null(void) {
    GIVES("slots / no", NAN);
    GIVES("slots % no", NAN);
    GIVES("sqrt(-slots)", NAN);
    GIVES("ln(no)", NAN);
    GIVES("pow(no, -1)", NAN);
    GIVES("pow(-slots, 0.5)", NAN);
    GIVES("pow(missing, 0)", NAN);
    GIVES("1 / (slots * 1e308)", NAN);
    GIVES("max(1, missing, 2)", NAN);
    GIVES("-7 % slots", -1);
    GIVES("7.5 % -slots", 1.5);
}

static void strings_and_arrays(void) {
    GIVES("rack = 'r1' and rack <> 'R1' and rack < 'r10' and 'Z' < 'a' and city > 'Zz'", 1);
    GIVES("level = '2' or rack = 1 or level like '2'", 0);
    GIVES("level * slots", 6);
    GIVES("rack + 1", NAN);
    GIVES("rack > 1", NAN);
    GIVES("tags", NAN);
    GIVES("tags = 'ssd' and tags = 5 and tags > slots and tags = rack and tags like 's%'", 1);
    GIVES("tags <> 'ssd' or tags not in ('ssd', 'x') or tags not like 'r_'", 0);
    GIVES("tags != 'hdd' and tags not in (1, 'x')", 1);
    GIVES("rack in ('r2', null)", NAN);
    GIVES("coalesce(missing, rack, 'r2') = if(yes, 'r1', 'r3')", 1);
    GIVES("arch = 'amd64' and 'amd64' = arch and arch in ('amd64', 'arm', 'sparc')", 1);
    GIVES("arch like 'amd64'", 0);
}

static void like_patterns(void) {
    GIVES("city like 'Z_rich' and city like '%_ri%' and city not like 'z%'", 1);
    GIVES("'50%' like '50\\%' and '505' not like '50\\%' and 'a\\' like 'a\\\\'", 1);
    GIVES("'' like '%%' and '' not like '_'", 1);
    GIVES(ng_format("'%s' like '%s'", repeated("a", "", "", 500), repeated("%a", "b", "", 100)), 0);
}

static void long_lists(void) {
    GIVES(ng_format("slots in (%s)", repeated("1, ", "3", ", 8", 50)), 1);
    GIVES(ng_format("slots in (%s)", repeated("1, ", "null", ", 8", 50)), NAN);
}

static void errors_point_at_the_fault(void) {
    REFUSED("", NG_SYNTAX, 1);
    REFUSED("load +* 2", NG_SYNTAX, 7);
    REFUSED("(load", NG_SYNTAX, 6);
    REFUSED("load)", NG_SYNTAX, 5);
    REFUSED("load 2", NG_SYNTAX, 6);
    REFUSED("a < b < c", NG_SYNTAX, 7);
    REFUSED("a = 'b", NG_SYNTAX, 5);
    REFUSED("a = \"\"", NG_SYNTAX, 5);
    REFUSED("a in ()", NG_SYNTAX, 7);
    REFUSED("a is 1", NG_SYNTAX, 6);
    REFUSED("a not 1", NG_SYNTAX, 7);
    REFUSED("a and or b", NG_SYNTAX, 7);
    REFUSED("1 + sin(a)", NG_SYNTAX, 5);
    REFUSED("1 + pow(a)", NG_SYNTAX, 5);
    REFUSED("total(1)", NG_SYNTAX, 7);
    REFUSED("optional(a + 1)", NG_SYNTAX, 12);
    REFUSED("1e999", NG_OUT_OF_RANGE, 1);
    REFUSED("1e-999", NG_OUT_OF_RANGE, 1);
    CHECK(error_of("memory > 500m").position == 13);
    CHECK(error_of("memory > 5x").position == 11);
    CHECK_TEXT(error_of("a == 1").hint, "Write = to compare.");
    CHECK_TEXT(error_of("'ü' = +* 2").detail, "At character 8:\n'ü' = +* 2\n       ^");
}

static void senseless_formulas(void) {
    REFUSED("'a' + 1", NG_INVALID, 1);
    REFUSED("'a'", NG_INVALID, 1);
    REFUSED("if(a, 'b', null)", NG_INVALID, 1);
    REFUSED("a and 'b'", NG_INVALID, 7);
    REFUSED("total(cpus) = '8'", NG_INVALID, 15);
    REFUSED("a + 1 in (2, 'b')", NG_INVALID, 14);
    REFUSED("a like 1", NG_INVALID, 8);
    REFUSED("a like 'b\\'", NG_INVALID, 8);
}

static void limits(void) {
    GIVES(repeated("(", "slots", ")", FORMULA_MAX_DEPTH), 3);
    GIVES(repeated("yes+", "yes", "", 16000), 16001);
    GIVES(repeated("level+", "level", "", 10000), 20002);
    CHECK(error_of(repeated("(", "1", ")", FORMULA_MAX_DEPTH + 1)).code == NG_LIMIT);
    CHECK(error_of(repeated("abs(", "1", ")", 10000)).code == NG_LIMIT);
    CHECK(error_of(repeated("-", "1", "", 10000)).code == NG_LIMIT);
    CHECK(error_of(repeated("not ", "1", "", 10000)).code == NG_LIMIT);
    CHECK(error_of(repeated("1+", "1", "", 500000)).code == NG_LIMIT);

    NgText many = {0};
    for (int i = 0; i <= FORMULA_MAX_TERMS; i++)
        ng_text_printf(&many, "+t%d", i);
    CHECK(error_of(many.data).code == NG_LIMIT);
}

static void each_wanted_code_is_decoded_once(void) {
    const char *text = "rack like 'a%' and other is null";
    FleetTerm terms[] = {{.name = "rack",
                          .coded = true,
                          .values = (FormulaValue[]){STRING("a"), STRING("b"), STRING("c")}},
                         {.name = "other", .values = &NO_VALUE}};
    FormulaBinding *binding =
        fleet_bind(formula_compile(text, strlen(text), &(NgError){0}), terms, 2);
    const uint64_t wanted[FORMULA_BLOCK / 64] = {0, ~0ULL, 0, 0};
    double results[FORMULA_BLOCK];

    for (int i = 0; i < FLEET_NODES; i++)
        terms[0].choices[i] = i % FORMULA_BLOCK / 64 == 1 ? i % 2 : 2;
    for (uint32_t block = 0; block < FLEET_BLOCKS; block++) {
        formula_evaluate(binding, block, wanted, results);
        CHECK(results[64] == 1 && results[65] == 0);
    }
    CHECK(terms[0].decodes == 2);
}

int main(void) {
    RUN(grid_engine_formulas);
    RUN(without_grid_engine_accidents);
    RUN(never_minus_zero);
    RUN(literals_and_names);
    RUN(terms_are_listed_once);
    RUN(undefined_results_are_null);
    RUN(strings_and_arrays);
    RUN(like_patterns);
    RUN(long_lists);
    RUN(errors_point_at_the_fault);
    RUN(senseless_formulas);
    RUN(limits);
    RUN(each_wanted_code_is_decoded_once);
    return unit_finish();
}
