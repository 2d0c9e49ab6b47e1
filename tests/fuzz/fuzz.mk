# `make fuzz` gives each target the same few runs every time. `make fuzz FUZZ_SECONDS=600` explores,
# and keeps its corpus in $(FUZZ). F=name picks one target.

FUZZ := $(BUILD)/fuzz
FUZZERS := unwind options messages rings trace intake convert
# The stack's depth would count as coverage, and it varies with where the stack lies.
FUZZ_FLAGS := -O1 -gline-tables-only -pthread -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -fno-sanitize-coverage=stack-depth $(FUZZ_CFLAGS)

fuzzed = $(patsubst %.c,$(FUZZ)/%.o,$(wildcard $(1)))

.PHONY: fuzz fuzz-build $(FUZZERS:%=fuzz/%)

fuzz: $(addprefix fuzz/,$(or $(F),unwind options messages rings))
fuzz-build: $(FUZZERS:%=$(FUZZ)/%)

$(FUZZERS:%=fuzz/%): fuzz/%: $(FUZZ)/%
	@tests/fuzz/run $< $(RUNS) $(FUZZ_SECONDS)

$(FUZZ)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) -std=gnu11 $(WARNINGS) $(INCLUDES) -MD -MP $(FUZZ_FLAGS) -c $< -o $@

# Clang 14's ASan can collide with a program that is loaded at a random address.
$(FUZZERS:%=$(FUZZ)/%): $(call fuzzed,tests/fuzz/fuzz.c nettrace/buffer.c)
	$(CLANG) $(FUZZ_FLAGS) -no-pie $^ $(FUZZ_LIBS) -o $@

$(filter-out %/convert,$(FUZZERS:%=$(FUZZ)/%)): $(FUZZ)/%: $(FUZZ)/tests/fuzz/%.o

fuzz/unwind: RUNS = 10000
$(FUZZ)/unwind: FUZZ_LIBS = $(call libs,libelf)
$(FUZZ)/unwind: $(call fuzzed,user/profiler/tables/elf_rows.c \
	$(addprefix user/unwind/,cfi.c cfi_entries.c instructions.c rule.c stubs.c table.c))

FUZZED_OPTIONS := $(call fuzzed,user/options/*.c user/base/log.c user/base/words.c ring/set.c \
	ring/system.c user/cli/arguments.c)

fuzz/options: RUNS = 20000
$(FUZZ)/options: $(FUZZED_OPTIONS) $(call fuzzed,user/cli/input_filter.c user/ipc/name.c \
	user/server/ports.c user/server/listener.c user/spans/traceparent.c)

fuzz/messages: RUNS = 10000
$(FUZZ)/messages: FUZZ_LIBS = $(call libs,yajl) -lunistring
$(FUZZ)/messages: $(FUZZED_OPTIONS) $(call fuzzed,tests/fuzz/output.c nettrace/table.c \
	nettrace/text.c user/ipc/call.c user/ipc/message.c user/server/collect.c user/records/schema.c \
	user/analysis/json.c user/analysis/text.c user/cli/client.c user/cli/list.c user/cli/messages.c)

FUZZED_FORMAT := $(call fuzzed,tests/fuzz/read_back.c nettrace/*.c nettrace/read/*.c \
	user/base/files.c)

fuzz/rings: RUNS = 2000
$(FUZZ)/rings: FUZZ_LIBS = -Wl,--wrap=clock_gettime $(call libs,yajl) -lunistring
$(FUZZ)/rings: $(FUZZED_OPTIONS) $(FUZZED_FORMAT) $(call fuzzed,tests/fuzz/output.c ring/drain.c \
	ring/clock.c user/records/*.c user/recovery/*.c user/cli/recover/rings.c user/ipc/name.c \
	user/cli/messages.c user/analysis/text.c \
	$(filter-out %/profiler_load.c,$(wildcard user/sources/*.c)))

fuzz/trace fuzz/convert: RUNS = 2000
$(FUZZ)/trace $(FUZZ)/convert: FUZZ_LIBS = $(call libs,yajl libzstd) -lunistring
$(FUZZ)/trace $(FUZZ)/convert: $(FUZZED_OPTIONS) $(FUZZED_FORMAT) $(call fuzzed,tests/fuzz/output.c \
	tests/fuzz/written.c user/analysis/*.c user/reader/names*.c user/reader/source.c \
	$(addprefix user/cli/,info.c dump.c report/*.c input*.c messages.c text.c))

$(FUZZ)/convert: FUZZ_LIBS += $(call libs,libprotobuf-c zlib) -lresolv
$(FUZZ)/convert: $(PPROF_MESSAGES).o $(PAGE)/page.o $(call fuzzed,tests/fuzz/trace.c user/cli/convert*.c user/export/*.c \
	$(filter-out %/page.c,$(wildcard user/page/*.c)))
$(FUZZ)/user/export/pprof.o: | $(PPROF_MESSAGES).c

fuzz/intake: RUNS = 1000
$(FUZZ)/intake: FUZZ_LIBS = -Wl,--wrap=fsync $(call libs,libzstd libmicrohttpd)
$(FUZZ)/intake: $(FUZZED_FORMAT) $(call fuzzed,tests/fuzz/written.c user/base/log.c \
	$(addprefix user/collector/,access.c catalog.c live.c name.c segment.c store.c upload.c verdict.c))
