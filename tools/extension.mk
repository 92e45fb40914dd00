# The PGXS build. Objects go under build/, in one folder for each server version and variant.
PG_RELEASE := $(word 2,$(shell $(PG_CONFIG) --version))
BUILD_DIR = build/pg$(PG_RELEASE)$(SANITIZE:%=-%)

ifeq ($(SANITIZE),address)
SOURCES += $(wildcard $(ROOT)/test/fuzz/server/*.c)
endif
OBJS = $(SOURCES:$(ROOT)/%.c=$(BUILD_DIR)/%.o)
CREATE_SCRIPT = nodegroup--$(VERSION_NUMBER).sql
UPDATE_SCRIPTS = $(notdir $(wildcard $(ROOT)/update/nodegroup--*.sql))
DATA_built = $(CREATE_SCRIPT) $(UPDATE_SCRIPTS)
PG_CPPFLAGS = -I$(ROOT)/src -idirafter $(ROOT)/tools/compat -DNODEGROUP_VERSION='"$(VERSION_NUMBER)"'
SHLIB_LINK = -lm
EXTRA_CLEAN = build

REGRESS = $(sort $(basename $(notdir $(wildcard $(ROOT)/sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard $(ROOT)/test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=$(ROOT)/test --encoding=UTF8 --no-locale

# Nothing here gains from JIT inlining, and bitcode would double the build time.
override with_llvm = no

include $(PGXS)

# A packaged server may have been built with a compiler that is not here, or a newer one.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

# Fused multiply-add would make a formula's result depend on the CPU.
override CFLAGS += -std=gnu11 -Wno-declaration-after-statement -ffp-contract=off $(WERROR)

ifneq ($(findstring --enable-cassert,$(shell $(PG_CONFIG) --configure))$(SANITIZE),)
override CPPFLAGS += -DNG_CHECK_ASSERTIONS
endif

# Before 16 a module exports every symbol. Our own calls stay direct, and ours.
ifeq ($(PORTNAME),linux)
override CFLAGS += -fno-semantic-interposition
SHLIB_LINK += -Wl,-Bsymbolic-functions
endif

ifeq ($(SANITIZE),address)
include $(ROOT)/test/fuzz/server/server.mk
else ifdef SANITIZE
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-wrapv
endif

# Rewrites a file only when its text changes, so that what depends on the text is rebuilt.
remember = @mkdir -p $(@D); text='$(subst ','\'',$(1))'; \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@

.PHONY: always staged
$(BUILD_DIR)/flags: always
	$(call remember,$(VERSION) $(CFLAGS) $(CPPFLAGS))
$(BUILD_DIR)/objects build/objects: always
	$(call remember,$(OBJS))

$(OBJS): $(BUILD_DIR)/%.o: $(ROOT)/%.c $(BUILD_DIR)/flags
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<
-include $(OBJS:.o=.d)

$(CREATE_SCRIPT) $(BUILD_DIR)/$(CREATE_SCRIPT): $(SQL_PARTS) $(SCRIPT_LISTS)
	@mkdir -p $(@D)
	cat $(SQL_PARTS) >$@

$(UPDATE_SCRIPTS) $(UPDATE_SCRIPTS:%=$(BUILD_DIR)/%): $(SQL_PARTS) \
		$(wildcard $(ROOT)/update/*.sql $(ROOT)/update/*/*.sql)
	@mkdir -p $(@D)
	awk -v root=$(ROOT) -f $(ROOT)/tools/expand-update.awk $(ROOT)/update/$(@F) >$@

# `make install` takes the copies in the top folder; the throw-away servers take these.
all staged: $(BUILD_DIR)/$(shlib) $(DATA_built:%=$(BUILD_DIR)/%)
$(shlib): build/objects
$(BUILD_DIR)/$(shlib): $(OBJS) $(BUILD_DIR)/objects
	$(LINK.shared) -o $@ $(OBJS) $(LDFLAGS) $(LDFLAGS_SL) $(SHLIB_LINK)
