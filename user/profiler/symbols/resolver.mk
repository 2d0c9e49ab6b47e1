# The loader can run libringtrace-profile.so as a program, which is then the resolver.

PROFILER_LIBS += $(call libs,libzstd)

$(BUILD)/libringtrace-profile.so: $(call folders,user/protocol/ipc)
$(BUILD)/libringtrace-profile.so: private PROFILER_LIBS += $$($(CC) -print-file-name=Scrt1.o) \
	-Wl,--defsym,main=rt_resolver_main,--version-script,user/profiler/symbols/profile.map
