EXTENSION = nodegroup
VERSION_NUMBER = 0.1.0
MODULE_big = nodegroup
ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

# A folder includes only those before it. Its file `scripts` orders its SQL.
FOLDERS = core formats types inventory index placement reservation workflow console
SOURCES := $(wildcard $(ROOT)/src/*.c $(FOLDERS:%=$(ROOT)/src/%/*.c))
SCRIPT_LISTS := $(wildcard $(FOLDERS:%=$(ROOT)/src/%/scripts))
SQL_PARTS := $(ROOT)/src/nodegroup.sql \
	$(foreach list,$(SCRIPT_LISTS),$(addprefix $(dir $(list)),$(shell cat $(list))))

OBJS = $(SOURCES:$(ROOT)/%.c=%.o)
DATA_built = nodegroup--$(VERSION_NUMBER).sql
PG_CPPFLAGS = -I$(ROOT)/src
EXTRA_CLEAN = $(OBJS:.o=.d) build/unit

REGRESS = $(sort $(basename $(notdir $(wildcard $(ROOT)/sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard $(ROOT)/test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=$(ROOT)/test

# Nothing here gains from JIT inlining, and bitcode would double the build time.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Fused multiply-add would make a formula's result depend on the CPU.
override CFLAGS += -std=gnu11 -Wno-declaration-after-statement -ffp-contract=off -MMD -MP
-include $(OBJS:.o=.d)

$(DATA_built): $(SQL_PARTS) $(SCRIPT_LISTS)
	cat $(SQL_PARTS) >$@

include $(ROOT)/test/unit/unit.mk
