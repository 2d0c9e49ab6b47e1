OTLP_MESSAGES := $(BUILD)/user/upload/otlp.pb-c
OTLP_SOURCES := $(wildcard user/upload/otlp*.c)

$(BUILD)/ringtrace: $(OTLP_MESSAGES).o
$(call objects,$(OTLP_SOURCES)) $(addprefix tidy/,$(OTLP_SOURCES)): | $(OTLP_MESSAGES).c
