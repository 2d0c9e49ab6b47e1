# The program whose samples carry spans, in each way that the library can come to be in a process.

REQUESTS := $(BUILD)/tests/programs/plugins/requests

test-build: $(addprefix $(REQUESTS),.so -static.so -static) $(REQUESTS)
interop-build vm bench: $(REQUESTS)

$(REQUESTS)-static: tests/programs/plugins/requests.c $(BUILD)/libringtrace.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(BUILD)/libringtrace.a $(ALL_LDFLAGS) $(LIBRARY_LIBS) \
		-Wl,-rpath,$(abspath $(BUILD)) -o $@

bench: $(BUILD)/tests/bench/with_spans

$(BUILD)/tests/bench/with_spans: tests/bench/with_spans.c $(BUILD)/libringtrace.so \
	$(addprefix $(BUILD)/tests/bench/,load.o session.o)
	$(CC) $(ALL_CFLAGS) $< $(filter %.o,$^) $(USE_LIBRARY) -o $@
