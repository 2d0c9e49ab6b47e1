# What the rows of library.py need.

LIBRARY_BENCHES := $(addprefix $(BUILD)/tests/bench/,ways defining listening children)

bench: $(LIBRARY_BENCHES) $(BUILD)/tests/bench/ways_cplusplus

$(BUILD)/tests/bench/listening: $(BUILD)/libringtrace-reader.so
$(BUILD)/tests/bench/listening: private LDLIBS += -lringtrace-reader

$(LIBRARY_BENCHES): $(BUILD)/%: %.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(USE_LIBRARY) -o $@

$(BUILD)/tests/bench/ways_cplusplus: tests/bench/ways.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CXX) $(filter-out -std=%,$(ALL_CFLAGS)) -x c++ $< $(USE_LIBRARY) -o $@
