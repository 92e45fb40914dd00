#include "unit.h"

#include "core/values/hostlist.h"

static NgErrorCode error_of(const char *text) {
    Hostlist hosts;
    NgError error = {0};
    hostlist_expand(text, strlen(text), &hosts, &error);
    return error.code;
}

static Hostlist expand(const char *text) {
    Hostlist hosts = {0};
    NgError error = {0};
    CHECK(hostlist_expand(text, strlen(text), &hosts, &error));
    return hosts;
}

static const char *names_of(const char *text) {
    Hostlist hosts = expand(text);
    NgText out = {0};
    for (int i = 0; i < hosts.count; i++)
        ng_text_printf(&out, "%s%s", i ? "|" : "", hosts.names[i]);
    return out.data;
}

static const char *fold(Hostlist hosts) {
    NgText out = {0};
    hostlist_fold(&out, &hosts);
    return out.data;
}

static void expands_as_slurm_does(void) {
    CHECK_TEXT(names_of("n[098-100]"), "n098|n099|n100");
    CHECK_TEXT(names_of("n[9-011]"), "n9|n10|n11");
    CHECK_TEXT(names_of("r1[0-1][5, 2-3]x\tb,\n"), "r105x|r102x|r103x|r115x|r112x|r113x|b");
    CHECK_TEXT(names_of("\"a[1]\" \"\"\"\""), "a[1]|\"");
    CHECK(expand("n[08-100]").count == 93);
}

static void refuses_malformed_and_huge_lists(void) {
    static const char *const malformed[] = {"n[3-1]", "n[]",   "n[1,,2]", "n[a-c]",
                                            "n[1-]",  "n[1-2", "n[1[2]]", "n1]",
                                            "n[-1]",  "\"a",   "\"a\"b",  "a\"b\""};
    for (size_t i = 0; i < NG_LENGTH(malformed); i++)
        CHECK(error_of(malformed[i]) == NG_SYNTAX);
    CHECK(error_of("n[0-2000000]") == NG_LIMIT);
    CHECK(error_of("n[1-2000000],x") == NG_LIMIT);
    CHECK(error_of("[1-65536][1-65536][1-65536][1-65536]") == NG_LIMIT);
    CHECK(error_of("n[18446744073709551617]") == NG_LIMIT);
}

static void folds_in_natural_order(void) {
    CHECK_TEXT(fold(expand("n[08-100]")), "n[08-100]");
    CHECK_TEXT(fold(expand("n10,n9,n,n9,n011")), "n,n[9-10,011]");
    CHECK_TEXT(fold(expand("r10n[1-2],r2n[2,1]")), "r2n[1-2],r10n[1-2]");
    CHECK_TEXT(fold(expand("n[1-2].dc1.example,10.0.0.[1-2]")), "10.0.0.[1-2],n[1-2].dc1.example");
    CHECK_TEXT(fold(expand("")), "");
}

static int occurrences(const Hostlist *hosts, const char *name) {
    int count = 0;
    for (int i = 0; i < hosts->count; i++)
        count += strcmp(hosts->names[i], name) == 0;
    return count;
}

static void any_names_survive_folding(void) {
    static const char *const pieces[] = {
        "0", "1", "9", "10", "99", "n",  "n", "-",
        ".", "[", "]", ",",  " ",  "\"", "é", "999999999999999999"};
    for (int round = 0; round < 2000; round++) {
        Hostlist hosts = {.count = (int)unit_random(40), .names = NG_NEW(char *, 40)};
        uint64_t variety = round % 2 ? 7 : NG_LENGTH(pieces);
        for (int i = 0; i < hosts.count; i++) {
            hosts.names[i] = "";
            for (uint64_t left = unit_random(4); left > 0; left--)
                hosts.names[i] = ng_format("%s%s", hosts.names[i], pieces[unit_random(variety)]);
        }
        const char *folded = fold(hosts);
        Hostlist back = expand(folded);
        for (int i = 0; i < hosts.count; i++)
            CHECK(occurrences(&back, hosts.names[i]) == 1);
        for (int i = 0; i < back.count; i++)
            CHECK(occurrences(&hosts, back.names[i]) > 0);
        CHECK_TEXT(fold(back), folded);
        unit_free_all();
    }
}

int main(void) {
    RUN(expands_as_slurm_does);
    RUN(refuses_malformed_and_huge_lists);
    RUN(folds_in_natural_order);
    RUN(any_names_survive_folding);
    return unit_finish();
}
