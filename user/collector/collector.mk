# `ringtrace collect`.

$(BUILD)/ringtrace: $(call objects,user/collector/*.c)
CLI_LIBS += $(call libs,libmicrohttpd)

bench: $(BUILD)/tests/programs/flood
