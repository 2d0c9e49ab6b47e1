# Check suites (tests/unit), and the programs (tests/programs) that end-to-end tests run.

PYTHON ?= python3

UNIT := $(call objects,tests/unit/*.c)
PROGRAMS := $(patsubst tests/programs/%,$(BUILD)/tests/programs/%,\
	$(basename $(wildcard tests/programs/*.c tests/programs/*.cpp)))

PLUGINS := $(addprefix $(BUILD)/tests/programs/plugins/,plugin.so plugin-static.so)

# A program that calls nothing of ours does not load the library.
USE_LIBRARY = -L$(BUILD) -Wl,-rpath,$(abspath $(BUILD)) $(ALL_LDFLAGS) -lringtrace $(LDLIBS)

.PHONY: test test-build test-unit test-e2e

test: test-unit test-e2e

test-build: all $(BUILD)/tests/check $(PROGRAMS) $(PLUGINS)

test-unit: $(BUILD)/tests/check
	$<

# T=word runs the tests that have it in their name.
test-e2e: test-build
	BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) KERNEL_UNWIND=$(KERNEL_UNWIND) \
		$(PYTHON) tests/support/run.py tests/e2e $(T)

# Tests take from here what they use.
INTERNALS := $(BUILD)/tests/internals.a

$(INTERNALS): $(PRODUCT)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcsT $@ $(abspath $^)

$(BUILD)/tests/check: $(UNIT) $(INTERNALS)
	$(CC) $^ $(ALL_LDFLAGS) $(CLI_LIBS) $(PROFILER_LIBS) $(call libs,check) -o $@

$(BUILD)/tests/programs/%: tests/programs/%.c $(BUILD)/libringtrace.so \
	$(if $(SANITIZE),$(BUILD)/tests/support/quiet_fork.o)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(filter %/quiet_fork.o,$^) $(USE_LIBRARY) -o $@

$(BUILD)/tests/programs/%: tests/programs/%.cpp $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(WARNINGS) $(INCLUDES) -MD -MP $(CXXFLAGS) $< $(USE_LIBRARY) -o $@

$(BUILD)/tests/programs/plugins/%.so: tests/programs/plugins/%.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -shared -fPIC $< $(USE_LIBRARY) -o $@

$(BUILD)/tests/programs/plugins/%-static.so: tests/programs/plugins/%.c $(BUILD)/libringtrace.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -shared -fPIC $< $(BUILD)/libringtrace.a $(ALL_LDFLAGS) $(LIBRARY_LIBS) -o $@
