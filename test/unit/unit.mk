# Unit tests and fuzz targets: core/ on plain malloc, under the sanitizers.
UNIT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DNG_CHECK_ASSERTIONS -g -O1 -Wall -Wextra -ffp-contract=off -MMD -MP \
	-fsanitize=address,undefined -fno-sanitize-recover=all -I$(ROOT)/src -I$(ROOT)/test/unit
UNIT_SOURCES := $(wildcard $(CORE_FOLDERS:%=$(ROOT)/src/%/*.c)) $(ROOT)/test/unit/unit.c
UNIT_TESTS := $(patsubst $(ROOT)/test/unit/%.c,build/unit/%,$(wildcard $(ROOT)/test/unit/*_test.c))
FUZZERS := $(patsubst $(ROOT)/test/fuzz/%.c,build/fuzz/%,$(wildcard $(ROOT)/test/fuzz/*_fuzz.c))
FUZZ_CC = clang

build/unit/%.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(CC) $(UNIT_CFLAGS) -c -o $@ $<

$(UNIT_TESTS): build/unit/%: build/unit/test/unit/%.o $(UNIT_SOURCES:$(ROOT)/%.c=build/unit/%.o)
	$(CC) $(UNIT_CFLAGS) -o $@ $^ -lm

build/fuzz/%.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(UNIT_CFLAGS) -w -fsanitize=fuzzer-no-link -c -o $@ $<

$(FUZZERS): build/fuzz/%: build/fuzz/test/fuzz/%.o $(UNIT_SOURCES:$(ROOT)/%.c=build/fuzz/%.o)
	$(FUZZ_CC) $(UNIT_CFLAGS) -fsanitize=fuzzer -o $@ $^ -lm

-include $(shell find build/unit build/fuzz -name '*.d' 2>/dev/null)

.PHONY: unit-programs
unit-programs: $(UNIT_TESTS)
