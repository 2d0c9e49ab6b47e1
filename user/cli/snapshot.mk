# The recorder answers `ringtrace snapshot` as the library's server would.
$(BUILD)/ringtrace: $(BUILD)/user/server/call.o
