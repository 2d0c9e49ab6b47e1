# `make sweep` fails every call of each kind in turn; with QUICK=1, a fixed part of the dear ones.
# `make tsan` runs sessions under ThreadSanitizer. See docs/reference/checks.md.

FAULTS := $(addprefix $(BUILD)/tests/faults/,inject.so subject)

.PHONY: sweep sweep-build tsan tsan-build

sweep-build: all $(FAULTS)

sweep: sweep-build
	BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) QUICK=$(QUICK) PYTHONPATH=tests/support \
		CHECKER=$(shell $(CC) -print-file-name=$(if $(SANITIZE),libasan.so,liblsan.so)) \
		$(PYTHON) tests/support/run.py tests/faults $(or $(T),test_sweep)

# Not sanitized, as the sanitizer's own start calls it.
$(BUILD)/tests/faults/inject.so: $(addprefix tests/faults/,calls.c plan.c plan.h)
	@mkdir -p $(@D)
	$(CC) $(filter-out $(SANITIZER) -MD -MP,$(ALL_CFLAGS)) -U_FORTIFY_SOURCE -shared -fPIC \
		$(filter %.c,$^) -Wl,-z,now -o $@

$(BUILD)/tests/faults/subject: $(BUILD)/tests/faults/subject.o $(BUILD)/libringtrace.so \
	$(BUILD)/libringtrace-reader.so
	$(CC) $< $(USE_LIBRARY) -lringtrace-reader -o $@

RACES := $(patsubst $(BUILD)/%,$(BUILD)/tsan/%,$(LIBRARY)) $(BUILD)/tsan/tests/faults/races.o
UNWATCHED := open close socket connect accept4 eventfd opendir closedir openat

tsan-build: $(BUILD)/ringtrace $(BUILD)/tsan/races

tsan: tsan-build
	BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/support $(PYTHON) tests/support/run.py tests/faults test_races

# It ignores fences. Ours order a bell's sleeper and ringer, or atomics, and hand over no data.
$(BUILD)/tsan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -fsanitize=thread -Wno-tsan -Og -g1 -fPIE -c $< -o $@

$(BUILD)/tsan/races: $(RACES) $(BUILD)/libringtrace-reader.so
	$(CC) $(RACES) -fsanitize=thread -L$(BUILD) -Wl,-rpath,$(abspath $(BUILD)) $(ALL_LDFLAGS) \
		$(UNWATCHED:%=-Wl,--wrap=%) -lringtrace-reader $(LIBRARY_LIBS) -o $@
