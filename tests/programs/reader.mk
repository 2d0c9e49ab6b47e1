# What reads traces through libringtrace-reader, and the benchmark of reading.

READING_PROGRAMS := $(addprefix $(BUILD)/,tests/programs/decode tests/programs/mutate \
	tests/programs/locations examples/print_events)

$(READING_PROGRAMS): $(BUILD)/libringtrace-reader.so
$(READING_PROGRAMS): private LDLIBS += -lringtrace-reader

# The rows `peers` and `exports` need .NET.
.SECONDEXPANSION:
bench: examples $(BUILD)/tests/programs/decode $(BUILD)/tests/programs/flood \
	$(if $(filter peers reading exports printing,$(or $(B),reading)),$$(call if_dotnet,$$(lastword $$(REFERENCE_READERS))))
bench: export DOTNET_TRACE_TOOL = $(abspath $(DOTNET_TRACE))
