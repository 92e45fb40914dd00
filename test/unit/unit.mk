# Unit and property tests: core/ and formats/ on plain malloc, under the sanitizers.
UNIT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -g -O1 -Wall -Wextra -ffp-contract=off -MMD -MP \
	-fsanitize=address,undefined -fno-sanitize-recover=all -I$(ROOT)/src
UNIT_SOURCES := $(wildcard $(ROOT)/src/core/*.c $(ROOT)/src/formats/*.c) $(ROOT)/test/unit/unit.c
UNIT_OBJS := $(UNIT_SOURCES:$(ROOT)/%.c=build/unit/%.o)
UNIT_TESTS := $(patsubst $(ROOT)/test/unit/%.c,build/unit/%,$(wildcard $(ROOT)/test/unit/*_test.c))

build/unit/%.o: $(ROOT)/%.c
	@mkdir -p $(dir $@)
	$(CC) $(UNIT_CFLAGS) -c -o $@ $<

$(UNIT_TESTS): build/unit/%: build/unit/test/unit/%.o $(UNIT_OBJS)
	$(CC) $(UNIT_CFLAGS) -o $@ $^ -lm

-include $(wildcard build/unit/*/*/*.d)

.PHONY: unit
unit: $(UNIT_TESTS)
	prove --exec '' $(UNIT_TESTS)
