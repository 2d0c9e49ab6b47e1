PROTOC_C ?= protoc-c
PPROF_MESSAGES := $(BUILD)/user/export/pprof.pb-c

CLI_LIBS += $(call libs,libprotobuf-c zlib)
$(BUILD)/ringtrace: $(PPROF_MESSAGES).o
$(BUILD)/user/export/pprof.o tidy/user/export/pprof.c: | $(PPROF_MESSAGES).c

$(PPROF_MESSAGES).c: user/export/pprof.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --c_out=$(BUILD) $<

$(PPROF_MESSAGES).o: $(PPROF_MESSAGES).c
	$(CC) $(ALL_CFLAGS) -c $< -o $@
