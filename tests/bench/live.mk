# What the rows of live.py need. Only the row `latency` needs .NET.

$(BUILD)/tests/bench/served: tests/bench/served.c $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(USE_LIBRARY) -o $@

.SECONDEXPANSION:
bench: $(BUILD)/tests/bench/served \
	$(if $(filter latency live,$(or $(B),live)),$$(call if_dotnet,$$(LIVE_READER)))
