# make interop: the real dotnet-trace and TraceEvent read our traces. Needs the .NET SDK 9 or later.

DOTNET_TRACE_VERSION := 10.0.731102
DOTNET_COUNTERS_VERSION := 10.0.750501
# The first is the one inside that dotnet-trace.
TRACEEVENT_OLD := 3.1.23
TRACEEVENT_NEW := 4.0.0

INTEROP := $(BUILD)/interop
DOTNET_TRACE := $(INTEROP)/dotnet-trace-$(DOTNET_TRACE_VERSION)/dotnet-trace
DOTNET_COUNTERS := $(INTEROP)/dotnet-counters-$(DOTNET_COUNTERS_VERSION)/dotnet-counters
LIVE_READER := $(INTEROP)/live/Live.dll
DOTNET := DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 dotnet
REFERENCE_READERS := $(foreach version,$(TRACEEVENT_OLD) $(TRACEEVENT_NEW),\
	$(INTEROP)/$(version)/Reader.dll)

.PHONY: interop interop-build

interop-build: all examples $(PROGRAMS) $(BUILD)/tests/interop/corners $(DOTNET_TRACE) \
	$(REFERENCE_READERS) $(LIVE_READER)

interop: interop-build
	BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) DOTNET_TRACE=$(abspath $(DOTNET_TRACE)) \
		DOTNET_COUNTERS=$(abspath $(DOTNET_COUNTERS)) LIVE_READER=$(abspath $(LIVE_READER)) \
		TRACEEVENT_VERSIONS="$(TRACEEVENT_OLD) $(TRACEEVENT_NEW)" \
		$(PYTHON) tests/support/run.py tests/interop $(T)

$(BUILD)/tests/interop/corners: $(BUILD)/tests/interop/corners.o $(BUILD)/tests/internals.a
	$(CC) $^ $(ALL_LDFLAGS) -o $@

$(DOTNET_TRACE):
	$(DOTNET) tool install dotnet-trace --version $(DOTNET_TRACE_VERSION) --tool-path $(@D)

$(DOTNET_COUNTERS):
	$(DOTNET) tool install dotnet-counters --version $(DOTNET_COUNTERS_VERSION) --tool-path $(@D)

$(LIVE_READER): $(wildcard tests/interop/live/*.cs*) $(DOTNET_COUNTERS)
	$(DOTNET) build tests/interop/live --disable-build-servers --verbosity quiet \
		--artifacts-path $(@D)-build --output $(@D) -p:Tool=$(abspath $(dir $(DOTNET_COUNTERS)).store)
	@touch $@

$(INTEROP)/$(TRACEEVENT_OLD)/Reader.dll: TRACEEVENT = Tool=$(abspath $(dir $(DOTNET_TRACE)).store)
$(INTEROP)/$(TRACEEVENT_NEW)/Reader.dll: TRACEEVENT = Version=$(TRACEEVENT_NEW)

$(INTEROP)/%/Reader.dll: $(wildcard tests/interop/reader/*.cs*) $(DOTNET_TRACE)
	$(DOTNET) build tests/interop/reader --disable-build-servers --verbosity quiet \
		--artifacts-path $(@D)-build --output $(@D) -p:TraceEvent$(TRACEEVENT)
	@touch $@
