$(BUILD)/tests/programs/listen: $(BUILD)/libringtrace-reader.so
$(BUILD)/tests/programs/listen: private LDLIBS += -lringtrace-reader
