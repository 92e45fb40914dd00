# SANITIZE=address: the library under clang's ASan and UBSan, with libFuzzer linked in.
SANITIZERS = -fsanitize=address,undefined -shared-libasan
RUNTIMES := $(shell $(CC) -print-runtime-dir)
FUZZER = $(RUNTIMES)/libclang_rt.fuzzer_no_main
FENCED = palloc palloc0 palloc_extended repalloc_huge pnstrdup pstrdup

override CFLAGS += $(SANITIZERS) -fsanitize=fuzzer-no-link -O1 -fno-wrapv -w
SHLIB_LINK += $(FENCED:%=-Wl,--wrap=%) -lstdc++ \
	$(wildcard $(FUZZER).a $(FUZZER)-$(host_cpu).a)

# Preloaded to start ASan before any other library's constructor, one of which deadlocks with it.
staged: $(BUILD_DIR)/asan_first.so
$(BUILD_DIR)/asan_first.so:
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) -shared -fPIC -Wl,-z,initfirst,-rpath,$(RUNTIMES) -o $@ -x c /dev/null
