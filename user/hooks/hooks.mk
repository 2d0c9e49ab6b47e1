# The library's calls for allocators and runtimes. The recorder demangles the types of exceptions.

HOOKS := $(call objects,user/hooks/*.c)
LIBRARY += $(HOOKS)
CLI_LIBS += -liberty

$(BUILD)/$(SONAME) $(BUILD)/libringtrace.a: $(HOOKS)
$(BUILD)/ringtrace: $(BUILD)/user/profiler/names/symbols_demangle.o
