PROTOC_C ?= protoc-c
PPROF_MESSAGES := $(BUILD)/user/export/pprof.pb-c

CLI_LIBS += $(call libs,libprotobuf-c zlib)
$(BUILD)/ringtrace: $(PPROF_MESSAGES).o
$(BUILD)/user/export/pprof.o tidy/user/export/pprof.c: | $(PPROF_MESSAGES).c

$(BUILD)/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --c_out=$(BUILD) $<

$(BUILD)/%.pb-c.o: $(BUILD)/%.pb-c.c
	$(CC) $(ALL_CFLAGS) -c $< -o $@
