# The consumers of the exports, for `make interop`. Needs npm, and Go for its pprof.

# From before version 6 of the format.
TRACEEVENT_V4 := 3.1.8
VIEWERS := speedscope@1.25.0 ajv@8.17.1 @paulirish/trace_engine@0.0.65

interop-build: $(BUILD)/interop/viewers/.installed \
	$(BUILD)/interop/$(TRACEEVENT_V4)/Reader.dll
interop: export TRACEEVENT_V4 := $(TRACEEVENT_V4)

$(BUILD)/interop/$(TRACEEVENT_V4)/Reader.dll: TRACEEVENT = Version=$(TRACEEVENT_V4)

$(BUILD)/interop/viewers/.installed: tests/interop/exports.mk
	@mkdir -p $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error $(VIEWERS)
	@touch $@
