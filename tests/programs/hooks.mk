# What the tests of allocations and exceptions record. A sanitizer would replace their malloc.

HOOKED := $(BUILD)/tests/programs/hooks
HOOKED_FLAGS = $(WARNINGS) -D_GNU_SOURCE -O1 -g -pthread -fno-builtin

test-build: $(addprefix $(HOOKED)/,allocate early-static early.so throw throw.so throw-hidden \
	throw-own.so report report-static coroutine bypass bypass-plugin.so bypass-c23.so)

$(HOOKED):
	mkdir -p $@

$(HOOKED)/early-static: HOW = -static
$(HOOKED)/early.so $(HOOKED)/throw.so: HOW = -shared -fPIC
$(HOOKED)/throw-hidden: HOW = -static-libstdc++
$(HOOKED)/throw-own.so: HOW = -shared -fPIC -static-libstdc++

$(HOOKED)/allocate: tests/programs/hooks/allocate.c | $(HOOKED)
	$(CC) $(HOOKED_FLAGS) $< -o $@

$(HOOKED)/early-static $(HOOKED)/early.so: tests/programs/hooks/early.c | $(HOOKED)
	$(CC) $(HOOKED_FLAGS) $< $(HOW) -o $@

$(addprefix $(HOOKED)/,throw throw.so throw-hidden throw-own.so): tests/programs/hooks/throw.cpp | $(HOOKED)
	$(CXX) -std=c++17 $(HOOKED_FLAGS) $< $(HOW) -o $@

$(HOOKED)/bypass-plugin.so: HOW = -shared -fPIC -DPLUGIN
$(HOOKED)/bypass-c23.so: HOW = -shared -fPIC -DALLOCATOR
$(addprefix $(HOOKED)/,bypass bypass-plugin.so bypass-c23.so): tests/programs/hooks/bypass.c | $(HOOKED)
	$(CC) $(HOOKED_FLAGS) $< $(HOW) -o $@

$(HOOKED)/coroutine: tests/programs/hooks/coroutine.cpp $(BUILD)/libringtrace.so | $(HOOKED)
	$(CXX) -std=c++17 $(HOOKED_FLAGS) -Iuser/include $< -Wl,-z,now $(USE_LIBRARY) -o $@

$(HOOKED)/report-static: tests/programs/hooks/report.c $(BUILD)/libringtrace.a | $(HOOKED)
	$(CC) $(ALL_CFLAGS) $< $(BUILD)/libringtrace.a $(ALL_LDFLAGS) $(LIBRARY_LIBS) -o $@

interop-build: $(HOOKED)/throw $(HOOKED)/report
