# `make bench`. B='word...' picks rows, ROUNDS how often each is run, BENCH_DIR the disk.

ROUNDS ?= 5
BENCH_DIR ?= $(BUILD)
BENCH := $(BUILD)/tests/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,with_floor with_ringtrace with_stacks with_lttng pauses \
	table_time)

.PHONY: bench

# Only the row `stacks` needs .NET.
.SECONDEXPANSION:
bench: all $(BENCH_PROGRAMS) $(BUILD)/tests/programs/guest \
	$(if $(filter stacks events,$(or $(B),events)),\
	$(BENCH)/eventpipe/EventPipe.dll $$(lastword $$(REFERENCE_READERS)))
	@BUILD=$(abspath $(BUILD)) REFERENCE_READER=$(lastword $(REFERENCE_READERS)) PYTHONPATH=tests \
		$(PYTHON) tests/bench/bench.py --rounds $(ROUNDS) --dir $(BENCH_DIR) $(B)

$(filter $(BENCH)/with_%,$(BENCH_PROGRAMS)): $(BENCH)/load.o
$(BENCH)/with_ringtrace $(BENCH)/with_stacks: $(BENCH)/session.o
$(BENCH)/with_lttng: LDLIBS += $(call libs,lttng-ust)
$(BENCH)/table_time: $(BUILD)/user/profiler/tables/elf_rows.o $(UNWINDER) $(CONTAINERS)
$(BENCH)/table_time: LDLIBS += $(PROFILER_LIBS)

$(BENCH_PROGRAMS): $(BUILD)/%: %.c $(BUILD)/libringtrace.so
	$(CC) $(ALL_CFLAGS) $< $(filter %.o,$^) $(USE_LIBRARY) -o $@

$(BENCH)/eventpipe/EventPipe.dll: $(wildcard tests/bench/eventpipe/*.cs*)
	$(DOTNET) build tests/bench/eventpipe --disable-build-servers --verbosity quiet \
		--configuration Release --artifacts-path $(@D)-build --output $(@D)
	@touch $@
