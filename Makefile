EXTENSION = nodegroup
VERSION_NUMBER = 0.2.0
MODULE_big = nodegroup
ROOT := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

# A folder includes only those before it. Its file `scripts` orders its SQL.
CORE_FOLDERS = $(addprefix core/,base values timeline formula dag model devices caps \
	fleet/columns fleet/calendars fleet solver \
	formats/text formats/nodes formats/nodes/sheet formats/nodes/slurm \
	formats/jobs $(addprefix formats/jobs/,slurm pbs htcondor jsdl) formats/dagman)
FOLDERS = $(CORE_FOLDERS) pg types tables/nodes tables index/scan index/log index/copies index history request caps \
	$(addprefix placement/,search eligibility choice earliest) placement explain events \
	reservation/write reservation reservation/change workflow/dags workflow/cycle workflow polling \
	connect/import connect/attach connect/translate console
SOURCES := $(sort $(wildcard $(ROOT)/src/*.c $(FOLDERS:%=$(ROOT)/src/%/*.c)))
SCRIPT_LISTS := $(wildcard $(FOLDERS:%=$(ROOT)/src/%/scripts))
SQL_PARTS := $(ROOT)/src/nodegroup.sql \
	$(foreach list,$(SCRIPT_LISTS),$(addprefix $(dir $(list)),$(shell cat $(list))))

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
SERVER_HEADER := $(wildcard $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/postgres.h)

.DEFAULT_GOAL = all
ifneq ($(and $(PGXS),$(SERVER_HEADER)),)
include $(ROOT)/tools/extension.mk
else
all install installcheck uninstall:
	@echo "$(PG_CONFIG) does not lead to PostgreSQL's server development files." >&2
	@echo "Run tools/setup to install them, or name another with PG_CONFIG=." >&2
	@exit 1
clean:
	rm -rf build
endif
include $(ROOT)/test/unit/unit.mk

# These reach the scripts as typed: neither make nor a shell expands them.
override FILE := $(value FILE)
override REQUEST := $(value REQUEST)
export FILE REQUEST

# Each is a script that installs what it needs and then builds, so none needs PGXS yet.
COMMANDS = demo psql test check-data lint fuzz bench dist deb
.PHONY: $(COMMANDS)
$(COMMANDS):
	@$(ROOT)/tools/$@
