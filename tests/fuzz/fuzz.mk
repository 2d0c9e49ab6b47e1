# `make fuzz` gives each target the same few runs every time. `make fuzz FUZZ_SECONDS=600` explores,
# and keeps its corpus in $(FUZZ). F=name picks one target.

FUZZ := $(BUILD)/fuzz$(if $(FUZZ_SECONDS),-long)
FUZZERS := dotnet python unwind options messages rings trace intake spool btf dwarf jit go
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

FUZZED := $(patsubst $(BUILD)/%,$(FUZZ)/%,$(filter-out $(MESSAGES),$(PRODUCT))) \
	$(call fuzzed,$(filter-out $(FUZZERS:%=tests/fuzz/%.c) %/fuzz.c,$(wildcard tests/fuzz/*.c)))

$(FUZZED): | $(SKELETONS) $(MESSAGES)
$(FUZZ)/user/tools/viewer/page.o: $(PAGE)/whole.html
$(FUZZ)/user/tools/viewer/page.o: FUZZ_FLAGS += -Wa,-I$(BUILD)

# A target takes from here what it uses, and does not define itself.
$(FUZZ)/product.a: $(FUZZED) $(MESSAGES)
	rm -f $@ && $(AR) qcsT $@ $(abspath $^)

# Clang 14's ASan can collide with a program that is loaded at a random address.
$(FUZZERS:%=$(FUZZ)/%): $(FUZZ)/%: $(FUZZ)/tests/fuzz/%.o $(FUZZ)/tests/fuzz/fuzz.o $(FUZZ)/product.a
	$(CLANG) $(FUZZ_FLAGS) -no-pie $^ $(WRAP) -Wl,--as-needed $(CLI_LIBS) $(PROFILER_LIBS) -o $@

$(FUZZ)/rings: WRAP = -Wl,--wrap=clock_gettime
$(FUZZ)/intake: WRAP = -Wl,--wrap=fsync

fuzz/python: RUNS = 5000
fuzz/unwind: RUNS = 10000
fuzz/options: RUNS = 20000
fuzz/messages: RUNS = 10000
fuzz/rings: RUNS = 2000
fuzz/trace: RUNS = 2000
fuzz/intake: RUNS = 1000
fuzz/spool: RUNS = 5000
fuzz/dwarf: RUNS = 10000
fuzz/jit: RUNS = 5000
fuzz/btf: RUNS = 5000
fuzz/dotnet: RUNS = 5000
fuzz/go: RUNS = 10000
