# `make bench`. B='word...' picks rows, ROUNDS how often each is run, BENCH_DIR the disk.

ROUNDS ?= 5
BENCH_DIR ?= $(BUILD)
BENCH := $(BUILD)/tests/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,with_floor with_ringtrace with_stacks with_lttng pauses \
	table_time frames)

# A peer that is not installed is not built, and its rows say so.
on_path = $(wildcard $(addsuffix /$(1),$(subst :, ,$(PATH))))
if_dotnet = $(if $(call on_path,dotnet),$(1))
NO_LTTNG := $(shell $(PKG_CONFIG) --exists lttng-ust || echo $(BENCH)/with_lttng)

.PHONY: bench

bench: all $(filter-out $(NO_LTTNG),$(BENCH_PROGRAMS)) $(BENCH)/with_static \
	$(BUILD)/tests/programs/guest $(call if_dotnet,$(BENCH)/eventpipe/EventPipe.dll)
	@BUILD=$(abspath $(BUILD)) REFERENCE_READER=$(abspath $(lastword $(REFERENCE_READERS))) PYTHONPATH=tests/support \
		$(PYTHON) tests/bench/bench.py --rounds $(ROUNDS) --dir $(BENCH_DIR) $(B)

$(filter $(BENCH)/with_%,$(BENCH_PROGRAMS)): $(BENCH)/load.o
$(BENCH)/with_ringtrace $(BENCH)/with_stacks: $(BENCH)/session.o
$(BENCH)/with_lttng: LDLIBS += $(call libs,lttng-ust)
$(BENCH)/table_time $(BENCH)/frames: $(BUILD)/tests/internals.a
$(BENCH)/table_time: LDLIBS += $(PROFILER_LIBS)
$(BENCH)/frames: LDLIBS += $(CLI_LIBS)

$(BENCH_PROGRAMS): $(BUILD)/%: %.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(filter %.o %.a,$^) $(USE_LIBRARY) -o $@

$(BENCH)/with_static: tests/bench/with_ringtrace.c $(BENCH)/load.o $(BENCH)/session.o \
	$(BUILD)/libringtrace.a
	$(CC) $(ALL_CFLAGS) $< $(filter %.o %.a,$^) $(ALL_LDFLAGS) $(LIBRARY_LIBS) -o $@

$(BENCH)/eventpipe/EventPipe.dll: $(wildcard tests/bench/eventpipe/*.cs*)
	$(DOTNET) build tests/bench/eventpipe --disable-build-servers --verbosity quiet \
		--configuration Release --artifacts-path $(@D)-build --output $(@D)
	@touch $@
