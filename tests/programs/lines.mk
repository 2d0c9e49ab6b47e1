# Tests plant their truth in the functions that these have, and not in those that get inlined.
$(PROGRAMS) $(PLUGINS): private ALL_CFLAGS += -g0
$(PROGRAMS): private override CXXFLAGS += -g0

# The client of the resolver, by itself.

$(BUILD)/tests/programs/resolve: $(BUILD)/tests/internals.a
$(BUILD)/tests/programs/resolve: private LDLIBS += $(BUILD)/tests/internals.a
