# `make bench`. B='word...' picks rows, ROUNDS how often each is run, BENCH_DIR the disk.

ROUNDS ?= 5
BENCH_DIR ?= $(BUILD)
BENCH_PROGRAMS := $(addprefix $(BUILD)/tests/bench/with_,floor ringtrace lttng)

.PHONY: bench

bench: $(BENCH_PROGRAMS) $(BUILD)/ringtrace
	@BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) tests/bench/bench.py \
		--rounds $(ROUNDS) --dir $(BENCH_DIR) $(B)

$(BUILD)/tests/bench/with_lttng: LDLIBS += $(call libs,lttng-ust)

$(BENCH_PROGRAMS): $(BUILD)/%: %.c $(BUILD)/tests/bench/load.o $(BUILD)/libringtrace.so
	$(CC) $(ALL_CFLAGS) $< $(BUILD)/tests/bench/load.o $(USE_LIBRARY) -o $@
