# `make fuzz` gives each target the same few runs every time. `make fuzz FUZZ_SECONDS=600` explores,
# and keeps its corpus in $(FUZZ). F=name picks one target.

FUZZ := $(BUILD)/fuzz$(if $(FUZZ_SECONDS),-long)
FUZZERS := unwind options messages rings trace intake spool
# The stack's depth would count as coverage, and it varies with where the stack lies.
FUZZ_FLAGS := -O1 -gline-tables-only -pthread -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -fno-sanitize-coverage=stack-depth
# The short run does without what takes a third of the time to compile, and finds least.
FUZZ_FLAGS += $(if $(FUZZ_SECONDS),,-fno-sanitize=null -fno-sanitize=object-size \
	-fno-sanitize=alignment -fno-sanitize-coverage=trace-cmp)

fuzzed = $(patsubst %.c,$(FUZZ)/%.o,$(wildcard $(1)))

.PHONY: fuzz fuzz-build $(FUZZERS:%=fuzz/%)

fuzz: $(addprefix fuzz/,$(or $(F),$(FUZZERS)))
fuzz-build: $(FUZZERS:%=$(FUZZ)/%)

$(FUZZERS:%=fuzz/%): fuzz/%: $(FUZZ)/%
	@PYTHON=$(PYTHON) tests/fuzz/run $< $(RUNS) $(FUZZ_SECONDS)

$(FUZZ)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) -std=gnu11 $(WARNINGS) $(INCLUDES) -MD -MP $(FUZZ_FLAGS) -c $< -o $@

# Clang 14's ASan can collide with a program that is loaded at a random address.
$(FUZZERS:%=$(FUZZ)/%): $(FUZZ)/%: $(FUZZ)/tests/fuzz/%.o \
	$(call fuzzed,tests/fuzz/fuzz.c nettrace/buffer.c)
	$(CLANG) $(FUZZ_FLAGS) -no-pie $^ $(FUZZ_LIBS) -o $@

FUZZED_OPTIONS := $(call fuzzed,user/options/*.c user/base/log.c user/base/words.c ring/set.c \
	ring/system.c user/base/command_line.c user/cli/arguments.c)
FUZZED_FORMAT := $(call fuzzed,tests/fuzz/read_back.c nettrace/*.c nettrace/read/*.c \
	user/base/files.c)
FUZZED_OUTPUT := $(call fuzzed,tests/fuzz/output.c user/analysis/text.c user/cli/messages.c)

fuzz/unwind: RUNS = 10000
$(FUZZ)/unwind: FUZZ_LIBS = $(call libs,libelf libdw)
$(FUZZ)/unwind: $(call fuzzed,user/profiler/tables/elf_rows.c \
	$(addprefix user/unwind/,cfi.c cfi_entries.c instructions.c rule.c stubs.c table.c))

fuzz/options: RUNS = 20000
$(FUZZ)/options: $(FUZZED_OPTIONS) $(call fuzzed,user/cli/input/filter.c user/analysis/date.c \
	user/ipc/name.c user/server/ports.c user/server/listener.c user/spans/traceparent.c)

fuzz/messages: RUNS = 10000
$(FUZZ)/messages: FUZZ_LIBS = $(call libs,yajl) -lunistring
$(FUZZ)/messages: $(FUZZED_OPTIONS) $(FUZZED_OUTPUT) $(call fuzzed,nettrace/table.c nettrace/text.c \
	user/ipc/call.c user/ipc/message.c user/server/collect.c user/records/schema.c \
	user/analysis/json.c $(addprefix user/cli/,client/client.c client/program.c capture.c list.c))

fuzz/rings: RUNS = 2000
$(FUZZ)/rings: FUZZ_LIBS = -Wl,--wrap=clock_gettime $(call libs,yajl) -lunistring
$(FUZZ)/rings: $(FUZZED_OPTIONS) $(FUZZED_FORMAT) $(FUZZED_OUTPUT) $(call fuzzed,ring/drain.c \
	ring/clock.c user/records/*.c user/recovery/*.c user/cli/recover/rings.c user/ipc/name.c \
	user/sources/*.c)

fuzz/trace: RUNS = 2000
$(FUZZ)/trace: FUZZ_LIBS = $(call libs,yajl libzstd libprotobuf-c zlib) -lunistring -lresolv
$(FUZZ)/trace: $(FUZZED_OPTIONS) $(FUZZED_FORMAT) $(FUZZED_OUTPUT) $(BUILD)/user/export/pprof.pb-c.o \
	$(call fuzzed,tests/fuzz/written.c user/analysis/*.c user/reader/*.c user/export/*.c \
	user/sinks/path.c user/base/private_file.c \
	user/page/*.c $(addprefix user/cli/,info.c dump.c report/*.c convert.c input/*.c output.c text.c))
$(FUZZ)/user/export/pprof.o: | $(BUILD)/user/export/pprof.pb-c.c
$(FUZZ)/user/page/page.o: $(PAGE)/whole.html
$(FUZZ)/user/page/page.o: FUZZ_FLAGS += -Wa,-I$(BUILD)

fuzz/intake: RUNS = 1000
$(FUZZ)/intake: FUZZ_LIBS = -Wl,--wrap=fsync $(call libs,libzstd libmicrohttpd)
$(FUZZ)/intake: $(FUZZED_FORMAT) $(call fuzzed,tests/fuzz/written.c user/base/log.c $(addprefix \
	user/collector/,access.c catalog.c intake.c live.c name.c segment.c store.c verdict.c))

fuzz/spool: RUNS = 5000
$(FUZZ)/spool: $(call fuzzed,user/upload/recording.c)
