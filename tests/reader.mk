# What reads traces through libringtrace-reader, and the benchmark of reading.

READING_PROGRAMS := $(BUILD)/tests/programs/decode $(BUILD)/examples/print_events

$(READING_PROGRAMS): $(BUILD)/libringtrace-reader.so
$(READING_PROGRAMS): private LDLIBS += -lringtrace-reader
