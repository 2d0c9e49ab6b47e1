# The plugin of tests/programs/stateful.c.

STATEFUL_PLUGIN := $(BUILD)/tests/programs/plugins/stateful.so

test-build: $(STATEFUL_PLUGIN)

$(STATEFUL_PLUGIN): tests/programs/plugins/stateful.cpp $(BUILD)/libringtrace.so
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(WARNINGS) $(INCLUDES) -MD -MP $(CXXFLAGS) -shared -fPIC $< $(USE_LIBRARY) -o $@
