# The programs of docs/examples, which the demo and the tests run.

EXAMPLES := $(patsubst docs/%.c,$(BUILD)/%,$(wildcard docs/examples/*.c))

.PHONY: examples

examples: $(EXAMPLES)
test-build: examples

$(BUILD)/examples/%: docs/examples/%.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(USE_LIBRARY) -o $@
